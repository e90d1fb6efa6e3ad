"""The `sql` provider: one statement as a tool, or a whole database as a source."""

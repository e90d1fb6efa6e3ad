"""The `sql` provider: one statement as a tool."""

"""The `rest` provider: an HTTP endpoint as a tool."""

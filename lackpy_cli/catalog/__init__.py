"""Sources of tools, views over them, and the one way to call a tool."""

"""The catalog, served over MCP."""

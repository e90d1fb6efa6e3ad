"""The `mcp` source: the tools of an MCP server."""

"""`lackpy import mcp`: the servers that an MCP client is configured with, as a manifest."""

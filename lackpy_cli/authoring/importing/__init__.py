"""`lackpy import`: an OpenAPI document, or the servers of an MCP client, as a manifest."""

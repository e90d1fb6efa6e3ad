"""The `openapi` source: each operation of a document, as a `rest` tool."""

"""The `lsp` source: questions about code, put to a language server."""

# pip install ty
# lackpy --manifest manifests/examples/lsp.yaml call code_symbols --path units.py
version: 1
sources:
  - name: code
    provider: lsp
    provider_config: {command: [ty, server], root: .}
    prefix: code

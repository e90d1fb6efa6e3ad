# npm install -g @modelcontextprotocol/server-filesystem
# lackpy --manifest manifests/examples/mcp.yaml call fs_list_directory --path .
version: 1
sources:
  - name: files
    provider: mcp
    provider_config: {command: [mcp-server-filesystem, .]}
    include: ["list_*", read_text_file]
    prefix: fs
    trust_hints: true

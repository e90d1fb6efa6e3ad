"""The daemon, which makes commands quick and keeps servers running between them.

It is a broker and two kinds of background process:

- A fork server (`forkserver`) has lackpy loaded, and forks a worker for each command that a
  `client` hands over.
- A host (`host`) keeps one object, such as a provider with its MCP server, or the model. Commands
  call it through `remote`; `warm` and `proxies` decide what is kept.

The `broker` only passes each connection on to the process that it asks for.
"""

"""Write a client's servers as the sources of a manifest."""

import os
from pathlib import Path
from typing import Any, NamedTuple

from lackpy_cli.call.environment import current_environment
from lackpy_cli.errors import UsageError
from lackpy_cli.providers.mcp.importing.clients import SECTIONS, Server, read_servers
from lackpy_cli.providers.mcp.importing.variables import Variables
from lackpy_cli.spec.names import unique_names
from lackpy_cli.text import yamltext


class Imported(NamedTuple):
    manifest: str
    secrets: dict[str, str]
    """The values that were moved out, by variable."""
    asked: set[str]
    """The variables whose values the file did not hold."""


def import_servers(path: Path) -> Imported:
    file = Path(os.path.abspath(current_environment().directory / path))
    servers = list(read_servers(file, path))
    if not servers:
        raise UsageError(
            f"{path} has no server to import", f"they go under one of {', '.join(SECTIONS)}"
        )
    workspace = _workspace(file)
    variables = Variables(workspace or current_environment().directory)
    names = unique_names([server.name for server in servers])
    sources = [
        _source(name, server, variables, workspace)
        for name, server in zip(names, servers, strict=True)
    ]
    manifest = yamltext.dump({"version": 1, "sources": sources})
    return Imported(manifest, variables.moved, variables.asked)


def _workspace(file: Path) -> Path | None:
    """The project that the file belongs to, which is where its client starts the servers."""
    folder = file.parent
    if folder.name in (".vscode", ".cursor"):
        return folder.parent
    if folder.name in (".codex", ".gemini", ".zed") and folder.parent != Path.home():
        return folder.parent
    return folder if file.name in (".mcp.json", "mcporter.json") else None


def _source(
    name: str, server: Server, variables: Variables, workspace: Path | None
) -> dict[str, Any]:
    if server.argv:
        config = _local(name, server, variables, workspace)
    else:
        config = _remote(name, server, variables)
    if server.timeout:
        config["timeout"] = server.timeout
    source = {
        "name": name,
        "provider": "mcp",
        "description": server.description,
        "prefix": name,  # With a prefix, two servers may both have a tool named `search`.
        "provider_config": config | {"parse": "json"},
        "include": server.include,
        "exclude": server.exclude,
    }
    return {key: value for key, value in source.items() if value}


def _local(
    name: str, server: Server, variables: Variables, workspace: Path | None
) -> dict[str, Any]:
    argv = variables.argv(name, server.argv)
    config: dict[str, Any] = {"command": argv}
    cwd = variables.text(name, server.cwd)
    if workspace and not cwd.startswith(("$", "~")):
        cwd = str(workspace / cwd)
    if cwd:
        config["cwd"] = cwd
        # The client finds the program from there, and lackpy from the manifest's folder.
        if "/" in argv[0] and not argv[0].startswith(("$", "~")):
            argv[0] = os.path.join(cwd, argv[0])
    for key, value in server.env.items():
        template = None if value is None else variables.env(name, key, value)
        config.setdefault("env", {})[key] = template
    return config


def _remote(name: str, server: Server, variables: Variables) -> dict[str, Any]:
    config: dict[str, Any] = {"url": variables.text(name, server.url)}
    for key, value in server.headers.items():
        config.setdefault("headers", {})[key] = variables.header(name, key, value)
    if server.login is not None:
        config["auth"] = {"type": "login", **server.login}
    return config

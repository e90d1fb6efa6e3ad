"""Read the file of Claude Desktop, Claude Code, Cursor or VS Code, and write its sources."""

import json
import os
import re
import shlex
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from lackpy_cli.call.environment import current_environment
from lackpy_cli.call.notices import warn
from lackpy_cli.errors import UsageError, explain
from lackpy_cli.providers.jsonschemas import listed, mapping
from lackpy_cli.providers.mcp.importing.variables import Variables
from lackpy_cli.spec.names import unique_names
from lackpy_cli.text import yamltext
from lackpy_cli.text.values import to_text

INHERITED = ("PATH", "HOME", "USER", "LOGNAME", "SHELL", "TERM", "LANG", "TMPDIR")
"""About what desktop clients pass on, so a server that ran there needs no more."""

_STRING = r'"(?:[^"\\\n]|\\.)*"'
_COMMENT = re.compile(rf"({_STRING})|//[^\n]*|/\*(?s:.*?)\*/")
_TRAILING_COMMA = re.compile(rf"({_STRING})|,(?=\s*[}}\]])")
_ADDRESS_KEYS = ("url", "serverUrl", "httpUrl")
_NOT_IMPORTED = {
    "envFile": "pass that file as --env-file, and add its names to `inherit_env`",
    "auth": "set `auth` yourself, such as {type: login}",
    "oauth": "set `auth: {type: login}`",
}


class Imported(NamedTuple):
    manifest: str
    secrets: dict[str, str]
    """The values that were moved out, by variable."""
    asked: set[str]
    """The variables whose values the file did not hold."""


def import_servers(path: Path) -> Imported:
    file = current_environment().directory / path
    servers = _servers(_load(file, path))
    workspace = _workspace(file)
    variables = Variables(workspace or current_environment().directory)
    sources = []
    for name, written in zip(unique_names(list(servers)), servers, strict=True):
        if source := _source(name, mapping(servers[written]), variables, workspace):
            sources.append(source)
    if not sources:
        raise UsageError(
            f"{path} has no server to import", 'they go under "mcpServers" or "servers"'
        )
    manifest = yamltext.dump({"version": 1, "sources": sources})
    return Imported(manifest, variables.moved, variables.asked)


def _load(file: Path, shown: Path) -> Any:
    """Editors allow comments and trailing commas. They go, but line numbers stay."""
    try:
        text = yamltext.decode(file.read_bytes())
        for extra in (_COMMENT, _TRAILING_COMMA):
            text = extra.sub(lambda found: found[1] or "\n" * found[0].count("\n"), text)
        return json.loads(text)
    except json.JSONDecodeError as error:
        raise UsageError(f"{shown}:{error.lineno} is not JSON: {error.msg}") from None
    except OSError as error:
        raise UsageError(f"{shown}: {error.strerror}") from None
    except (yamltext.YamlError, RecursionError) as error:
        raise UsageError(f"{shown}: {explain(error)}") from None


def _servers(document: Any) -> dict[str, Any]:
    top = mapping(document)
    in_settings = mapping(top.get("mcp")).get("servers") or top.get("mcp.servers")  # VS Code's.
    return mapping(top.get("mcpServers") or top.get("servers") or in_settings)


def _workspace(file: Path) -> Path | None:
    """The project that the file belongs to, which is where its client starts the servers."""
    folder = Path(os.path.abspath(file)).parent
    if folder.name in (".vscode", ".cursor"):
        return folder.parent
    return folder if file.name == ".mcp.json" else None


def _source(
    name: str, server: dict[str, Any], variables: Variables, workspace: Path | None
) -> dict[str, Any] | None:
    if server.get("disabled") is True or server.get("enabled") is False:
        warn(f'"{name}" is left out, since it is disabled')
        return None
    address = next(filter(None, map(server.get, _ADDRESS_KEYS)), "")
    if server.get("command"):
        config = _local(name, server, variables, workspace)
    elif address and not to_text(address).startswith("ws"):
        config = _remote(name, to_text(address), mapping(server.get("headers")), variables)
    else:
        warn(f'"{name}" is left out, since it has neither a `command` nor an HTTP `url`')
        return None
    for key, way_out in _NOT_IMPORTED.items():
        if server.get(key):
            warn(f'the `{key}` of "{name}" is not imported; {way_out}')
    # With a prefix, two servers may both have a tool named `search`.
    source: dict[str, Any] = {"name": name, "provider": "mcp", "prefix": name}
    source["provider_config"] = config | {"parse": "json"}
    if hidden := listed(server.get("disabledTools") or server.get("excludeTools")):
        source["exclude"] = hidden
    return source


def _local(
    name: str, server: dict[str, Any], variables: Variables, workspace: Path | None
) -> dict[str, Any]:
    argv = variables.argv(name, _argv(server))
    config: dict[str, Any] = {"command": argv}
    if workspace and "/" in argv[0] and not argv[0].startswith(("$", "~")):
        argv[0] = str(workspace / argv[0])
    if cwd := server.get("cwd"):
        config["cwd"] = variables.text(name, to_text(cwd))
    elif workspace:
        config["cwd"] = str(workspace)
    for key, value in mapping(server.get("env")).items():
        template = None if value is None else variables.env(name, key, to_text(value))
        config.setdefault("env", {})[key] = template
    return config | {"inherit_env": list(INHERITED)}


def _argv(server: dict[str, Any]) -> list[str]:
    command, args = server["command"], listed(server.get("args"))
    words = listed(command) or [command]
    # Cursor takes a whole line as the command.
    if isinstance(command, str) and not args and not _is_one_path(command):
        with suppress(ValueError):
            words = shlex.split(command) or words
    return [to_text(item) for item in (*words, *args)]


def _is_one_path(command: str) -> bool:
    """A path may hold spaces, and may be that of another machine."""
    if re.match(r"/|[A-Za-z]:\\", command):
        return not os.path.isfile(command.split()[0])
    return os.path.exists(command)


def _remote(
    name: str, address: str, headers: dict[str, Any], variables: Variables
) -> dict[str, Any]:
    config: dict[str, Any] = {"url": variables.text(name, address)}
    for key, value in headers.items():
        config.setdefault("headers", {})[key] = variables.header(name, key, to_text(value))
    return config

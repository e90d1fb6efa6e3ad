"""Read the servers in an MCP client's settings. Whatever is not taken over is named in a warning.

The clients are Claude Desktop, Claude Code, Codex, Cursor, Gemini CLI, mcporter, VS Code and Zed.
They differ mostly in spelling, so every spelling is accepted in every file.
"""

import json
import os
import re
import shlex
import tomllib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from lackpy_cli.call.notices import warn
from lackpy_cli.errors import UsageError, explain
from lackpy_cli.providers.jsonschemas import listed, mapping
from lackpy_cli.text import yamltext
from lackpy_cli.text.values import to_text

SECTIONS = ("mcpServers", "servers", "mcp_servers", "context_servers", "mcp.servers")

_STRING = r'"(?:[^"\\\n]|\\.)*"'
_COMMENT = re.compile(rf"({_STRING})|//[^\n]*|/\*(?s:.*?)\*/")
_TRAILING_COMMA = re.compile(rf"({_STRING})|,(?=\s*[}}\]])")
_BARE_VARIABLE = re.compile(r"\$(?:env:)?([A-Za-z_]\w*)", re.ASCII)
_ONLY_A_VARIABLE = re.compile(r"(\w+ )?\$(env:\w+|[A-Z][A-Z0-9_]*)", re.ASCII)
_GEMINI_KEYS = {"httpUrl", "includeTools", "excludeTools", "trust"}
_WAYS_OUT = {
    "envFile": "pass that file as --env-file, and name its variables in `env`",
    "auth": "set `auth` yourself, such as {type: login}",
    "timeout": "set `timeout`, in seconds",
    **dict.fromkeys(
        ("trust", "autoApprove", "alwaysAllow"),
        "a tool counts as a change until `trust_hints` or `overrides` grades it",
    ),
}


@dataclass
class Server:
    """One entry, in one spelling. Its texts still hold secrets and the client's placeholders."""

    name: str
    description: str = ""
    argv: list[str] = field(default_factory=list)
    cwd: str = ""
    env: dict[str, str | None] = field(default_factory=dict)
    url: str = ""
    headers: dict[str, str] = field(default_factory=dict)
    login: dict[str, str] | None = None
    """The settings of `auth`, for a server that the client logs in to."""
    timeout: float | None = None
    include: list[str] | None = None
    exclude: list[str] = field(default_factory=list)


def read_servers(file: Path, shown: Path) -> Iterator[Server]:
    top = mapping(_load(file, shown))
    options = mapping(top.get("mcp"))
    entries = dict(mapping(options.get("servers")))
    for section in SECTIONS:
        entries |= mapping(top.get(section))
    _name_other_places(top)
    is_gemini = ".gemini" in file.parts or (file.name == "settings.json" and "mcpServers" in top)
    is_gemini |= any(_GEMINI_KEYS & mapping(entry).keys() for entry in entries.values())
    allowed = options.get("allowed", top.get("allowMCPServers"))
    excluded = listed(options.get("excluded", top.get("excludeMCPServers")))
    for name, written in entries.items():
        entry = _Entry(name, mapping(_with_braces(written) if is_gemini else written))
        is_off = entry.take("disabled") is True or entry.take("enabled") is False
        if is_off or name in excluded or (allowed and name not in listed(allowed)):
            warn(f'"{name}" is left out, since it is disabled')
        elif server := _server(entry, is_gemini):
            entry.name_the_rest()
            yield server


def _load(file: Path, shown: Path) -> Any:
    """Editors allow comments and trailing commas in JSON. They go, but line numbers stay."""
    try:
        text = yamltext.decode(file.read_bytes())
        if file.suffix == ".toml" or re.search(r"(?m)^\s*\[mcp_servers\b", text):
            return tomllib.loads(text)
        for extra in (_COMMENT, _TRAILING_COMMA):
            text = extra.sub(lambda found: found[1] or "\n" * found[0].count("\n"), text)
        return json.loads(text)
    except json.JSONDecodeError as error:
        raise UsageError(f"{shown}:{error.lineno} is not JSON: {error.msg}") from error
    except tomllib.TOMLDecodeError as error:
        raise UsageError(f"{shown} is not TOML: {error}") from error
    except OSError as error:
        raise UsageError(f"{shown}: {error.strerror}") from error
    except (yamltext.YamlError, RecursionError) as error:
        raise UsageError(f"{shown}: {explain(error)}") from error


def _name_other_places(top: dict[str, Any]) -> None:
    """mcporter's `imports`, and the projects in Claude Code's own file."""
    if others := ", ".join(map(to_text, listed(top.get("imports")))):
        warn(f"the servers that `imports` takes from {others} are left out; import each one's file")
    for folder, project in mapping(top.get("projects")).items():
        if names := ", ".join(mapping(mapping(project).get("mcpServers"))):
            warn(
                f"the servers of the project {folder} are left out ({names}); import its .mcp.json"
            )


def _with_braces(value: Any) -> Any:
    """Each `$NAME` and `$env:NAME` in a JSON value as `${NAME}`."""
    if isinstance(value, dict):
        return {key: _with_braces(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_with_braces, value))
    return _BARE_VARIABLE.sub(r"${\1}", value) if isinstance(value, str) else value


class _Entry:
    """A server's settings. It knows which of them have not been read."""

    def __init__(self, name: str, settings: dict[str, Any]) -> None:
        self.name = name
        self.unread = dict(settings)

    def take(self, *spellings: str) -> Any:
        """The value of the first that is there. A second one stays unread."""
        for spelling in spellings:
            if self.unread.get(spelling) not in (None, ""):
                return self.unread.pop(spelling)
        return None

    def take_texts(self, *spellings: str) -> dict[str, Any]:
        """Variables or headers. One that is just `$NAME` cannot be meant as that text."""
        texts = {}
        for key, value in mapping(self.take(*spellings)).items():
            texts[key] = None if value is None else to_text(value)
            if isinstance(value, str) and _ONLY_A_VARIABLE.fullmatch(value):
                texts[key] = _with_braces(value)
                if "$env:" not in value:
                    warn(f'in "{self.name}", the value of {key} is taken for a variable\'s name')
        return texts

    def unfold(self, key: str) -> None:
        """Make each member of a nested object a setting of its own, such as `oauth.scopes`."""
        if isinstance(self.unread.get(key), dict):
            self.unread |= {f"{key}.{name}": each for name, each in self.unread.pop(key).items()}

    def name_the_rest(self) -> None:
        for key, value in self.unread.items():
            if value:
                way_out = f"; {_WAYS_OUT[key]}" if key in _WAYS_OUT else ""
                warn(f'the `{key}` of "{self.name}" is not imported{way_out}')


def _server(entry: _Entry, is_gemini: bool) -> Server | None:
    server = Server(entry.name, to_text(entry.take("description") or ""))
    for key in ("type", "transport", "source"):  # lackpy finds out by itself.
        entry.take(key)
    entry.unfold("command")  # Zed's older form.
    if command := entry.take("command", "command.path", "executable"):
        _read_local(entry, server, command)
    elif url := entry.take("httpUrl", "url", "serverUrl", "server_url", "baseUrl", "base_url"):
        _read_remote(entry, server, to_text(url))
    if not server.argv and (not server.url or server.url.startswith("ws")):
        reason = "it has neither a `command` nor an HTTP `url`"
        if "settings" in entry.unread:
            reason = "an extension of Zed starts it; declare that server's own command"
        warn(f'"{entry.name}" is left out, since {reason}')
        return None
    seconds = entry.take("tool_timeout_sec")
    if is_gemini and isinstance(entry.unread.get("timeout"), int | float):
        seconds = entry.take("timeout") / 1000  # Other clients count it in other units.
    server.timeout = seconds if isinstance(seconds, int | float) and seconds > 0 else None
    for key in ("disabledTools", "excludeTools", "disabled_tools", "blockedTools", "blocked_tools"):
        server.exclude += _names(entry.take(key))
    only = entry.take("includeTools", "enabled_tools", "allowedTools", "allowed_tools")
    if only == []:
        warn(f'"{entry.name}" is left out, since none of its tools is enabled')
        return None
    server.include = _names(only) or None
    return server


def _read_local(entry: _Entry, server: Server, command: Any) -> None:
    args = listed(entry.take("args", "command.args"))
    words = listed(command) or [command]
    # Cursor and mcporter take a whole line as the command.
    if isinstance(command, str) and not args and not _is_one_path(command):
        with suppress(ValueError):
            words = shlex.split(command) or words
    server.argv = [to_text(item) for item in (*words, *args)]
    server.cwd = to_text(entry.take("cwd") or "")
    for each in listed(entry.take("env_vars")):  # Codex passes these on, where they are set.
        name = to_text(mapping(each).get("name", each))
        server.env[name] = f"${{{name}:-}}"
    server.env |= entry.take_texts("env", "command.env")


def _read_remote(entry: _Entry, server: Server, url: str) -> None:
    server.url = url
    headers = entry.take_texts("headers", "http_headers")
    server.headers = {name: value for name, value in headers.items() if value is not None}
    for header, variable in mapping(entry.take("env_http_headers")).items():
        server.headers[header] = f"${{{variable}}}"
    if variable := entry.take("bearer_token_env_var", "bearerTokenEnv", "bearer_token_env"):
        server.headers["Authorization"] = f"Bearer ${{{variable}}}"
    elif token := entry.take("bearer_token", "bearerToken"):
        server.headers["Authorization"] = f"Bearer {token}"
    logs_in = bool(entry.unread.get("oauth") or entry.unread.get("scopes"))
    if entry.unread.get("auth") == "oauth":
        logs_in = bool(entry.take("auth"))
    entry.unfold("oauth")
    if logs_in and entry.take("oauth.enabled", "oauth") is not False:
        given = {
            "client_id": entry.take("oauth.clientId"),
            "scope": " ".join(_names(entry.take("oauth.scopes", "scopes"))),
            "resource": entry.take("oauth_resource"),
        }
        server.login = {key: to_text(value) for key, value in given.items() if value}


def _names(value: Any) -> list[str]:
    return [value] if isinstance(value, str) else [to_text(each) for each in listed(value)]


def _is_one_path(command: str) -> bool:
    """A path may hold spaces, and may be that of another machine."""
    if re.match(r"/|[A-Za-z]:\\", command):
        return not os.path.isfile(command.split()[0])
    return os.path.exists(command)

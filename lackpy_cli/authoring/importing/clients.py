"""The servers in an MCP client's settings as a manifest. A warning names all that is left out.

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
from pathlib import Path
from typing import Any, NamedTuple

from lackpy_cli.authoring.importing.variables import Variables
from lackpy_cli.call.environment import current_environment
from lackpy_cli.call.notices import warn
from lackpy_cli.errors import UsageError, explain
from lackpy_cli.providers.jsonschemas import listed, mapping
from lackpy_cli.spec.names import unique_names
from lackpy_cli.text import yamltext
from lackpy_cli.text.values import to_text

SECTIONS = ("mcpServers", "servers", "mcp_servers", "context_servers", "mcp.servers")

_STRING = r'"(?:[^"\\\n]|\\.)*"'
_COMMENT = re.compile(rf"({_STRING})|//[^\n]*|/\*(?s:.*?)\*/")
_TRAILING_COMMA = re.compile(rf"({_STRING})|,(?=\s*[}}\]])")
_BARE_VARIABLE = re.compile(r"\$(?:env:)?([A-Za-z_]\w*)", re.ASCII)
# Also after a scheme or an option, as in `Bearer $NAME` and `--token=$NAME`.
_ONLY_A_VARIABLE = re.compile(
    r"(?:(?:[\w-]+: ?)?(?:Bearer|Basic|[Tt]oken) |[\w-]+=)?(\$(?:env:\w+|[A-Z][A-Z0-9_]*))",
    re.ASCII,
)
_GEMINI_KEYS = {"httpUrl", "includeTools", "excludeTools", "trust"}
_EXCLUDING = ("disabledTools", "excludeTools", "disabled_tools", "blockedTools", "blocked_tools")
_WAYS_OUT = {
    "envFile": "pass that file as --env-file, and name its variables in `env`",
    "auth": "set `auth` yourself, such as {type: login}",
    "timeout": "set `timeout`, in seconds",
    **dict.fromkeys(
        ("trust", "autoApprove", "alwaysAllow"),
        "a tool counts as a change until `trust_hints` or `overrides` grades it",
    ),
}


class Imported(NamedTuple):
    manifest: str
    variables: Variables


def import_servers(path: Path) -> Imported:
    file = Path(os.path.abspath(current_environment().directory / path))
    workspace = _workspace(file)
    variables = Variables(workspace or current_environment().directory)
    servers = [server for server in _servers(file, path) if server.is_usable()]
    if not servers:
        hint = f"they go under one of {', '.join(SECTIONS)}"
        raise UsageError(f"{path} has no server to import", hint)
    names = unique_names([server.name for server in servers])
    sources = [
        server.to_source(name, variables, workspace)
        for name, server in zip(names, servers, strict=True)
    ]
    return Imported(yamltext.dump({"version": 1, "sources": sources}), variables)


def _workspace(file: Path) -> Path | None:
    """Return the file's project, which is where its client starts the servers."""
    folder = file.parent
    if folder.name in (".vscode", ".cursor"):
        return folder.parent
    if folder.name in (".codex", ".gemini", ".zed") and folder.parent != Path.home():
        return folder.parent
    return folder if file.name in (".mcp.json", "mcporter.json") else None


def _servers(file: Path, shown: Path) -> Iterator["_Server"]:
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
        settings = mapping(written)
        is_off = settings.pop("disabled", False) is True or settings.pop("enabled", True) is False
        if is_off or name in excluded or (allowed and name not in listed(allowed)):
            warn(f'"{name}" is left out, since it is disabled')
        else:
            yield _Server(name, settings, is_gemini)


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


class _Server:
    """One entry. It knows which of its settings have not been read."""

    def __init__(self, name: str, settings: dict[str, Any], is_gemini: bool) -> None:
        self.name = name
        self._is_gemini = is_gemini
        self._unread = self._with_braces(settings)
        self._unfold("command")  # Zed's older form.
        self._command = self._take("command", "command.path", "executable")
        urls = ("httpUrl", "url", "serverUrl", "server_url", "baseUrl", "base_url")
        self._url = "" if self._command else to_text(self._take(*urls) or "")
        self._only = self._take("includeTools", "enabled_tools", "allowedTools", "allowed_tools")
        for key in ("type", "transport", "source"):  # lackpy finds out by itself.
            self._take(key)

    def is_usable(self) -> bool:
        if self._only == []:
            reason = "none of its tools is enabled"
        elif self._command or (self._url and not self._url.startswith("ws")):
            return True
        elif "settings" in self._unread:
            reason = "an extension of Zed starts it; declare that server's own command"
        else:
            reason = "it has neither a `command` nor an HTTP `url`"
        warn(f'"{self.name}" is left out, since {reason}')
        return False

    def to_source(self, name: str, variables: Variables, workspace: Path | None) -> dict[str, Any]:
        if self._command:
            config = self._local(name, variables, workspace)
        else:
            config = self._remote(name, variables)
        seconds = self._take("tool_timeout_sec")
        if self._is_gemini and isinstance(self._unread.get("timeout"), int | float):
            seconds = self._take("timeout") / 1000  # Other clients count it in other units.
        if isinstance(seconds, int | float) and seconds > 0:
            config["timeout"] = seconds
        source = {
            "name": name,
            "provider": "mcp",
            "description": to_text(self._take("description") or ""),
            "prefix": name,  # With a prefix, two servers may both have a tool named `search`.
            "provider_config": config | {"parse": "json"},
            "include": _names(self._only),
            "exclude": [tool for key in _EXCLUDING for tool in _names(self._take(key))],
        }
        for key in filter(self._unread.get, self._unread):
            way_out = f"; {_WAYS_OUT[key]}" if key in _WAYS_OUT else ""
            warn(f'the `{key}` of "{self.name}" is not imported{way_out}')
        return {key: value for key, value in source.items() if value}

    def _local(self, name: str, variables: Variables, workspace: Path | None) -> dict[str, Any]:
        command, args = self._command, listed(self._take("args", "command.args"))
        words = listed(command) or [command]
        # Cursor and mcporter take a whole line as the command.
        if isinstance(command, str) and not args and not _is_one_path(command):
            with suppress(ValueError):
                words = shlex.split(command) or words
        argv = variables.argv(name, [to_text(item) for item in (*words, *args)])
        config: dict[str, Any] = {"command": argv}
        cwd = variables.text(name, to_text(self._take("cwd") or ""))
        if workspace and not cwd.startswith(("$", "~")):
            cwd = str(workspace / cwd)
        if cwd:
            config["cwd"] = cwd
            # The client finds the program from there, and lackpy from the manifest's folder.
            if "/" in argv[0] and not argv[0].startswith(("$", "~")):
                argv[0] = os.path.join(cwd, argv[0])
        for each in listed(self._take("env_vars")):  # Codex passes these on, where they are set.
            key = to_text(mapping(each).get("name", each))
            config.setdefault("env", {})[key] = f"${{{key}:-}}"
        for key, value in mapping(self._take("env", "command.env")).items():
            template = None if value is None else variables.env(name, key, to_text(value))
            config.setdefault("env", {})[key] = template
        return config

    def _remote(self, name: str, variables: Variables) -> dict[str, Any]:
        headers = mapping(self._take("headers", "http_headers"))
        for header, variable in mapping(self._take("env_http_headers")).items():
            headers[header] = f"${{{variable}}}"
        if variable := self._take("bearer_token_env_var", "bearerTokenEnv", "bearer_token_env"):
            headers["Authorization"] = f"Bearer ${{{variable}}}"
        elif token := self._take("bearer_token", "bearerToken"):
            headers["Authorization"] = f"Bearer {token}"
        config: dict[str, Any] = {"url": variables.text(name, self._url)}
        for key, value in headers.items():
            if value is not None:
                config.setdefault("headers", {})[key] = variables.header(name, key, to_text(value))
        logs_in = self._unread.get("oauth") or self._unread.get("scopes")
        if self._unread.get("auth") == "oauth":
            logs_in = self._take("auth")
        self._unfold("oauth")
        if logs_in and self._take("oauth.enabled", "oauth") is not False:
            login = {
                "type": "login",
                "client_id": self._take("oauth.clientId"),
                "scope": " ".join(_names(self._take("oauth.scopes", "scopes"))),
                "resource": self._take("oauth_resource"),
            }
            config["auth"] = {key: to_text(value) for key, value in login.items() if value}
        return config

    def _take(self, *spellings: str) -> Any:
        """Return the value of the first that is there. A second one stays unread."""
        for spelling in spellings:
            if self._unread.get(spelling) not in (None, ""):
                return self._unread.pop(spelling)
        return None

    def _unfold(self, key: str) -> None:
        """Make each member of a nested object a setting of its own, such as `oauth.scopes`."""
        if isinstance(self._unread.get(key), dict):
            self._unread |= {f"{key}.{name}": each for name, each in self._unread.pop(key).items()}

    def _with_braces(self, value: Any) -> Any:
        """Write Gemini CLI's `$NAME` and mcporter's `$env:NAME` as `${NAME}`."""
        if isinstance(value, dict):
            return {key: self._with_braces(item) for key, item in value.items()}
        if isinstance(value, list):
            return list(map(self._with_braces, value))
        if not isinstance(value, str):
            return value
        if not self._is_gemini:
            # A text that is only a variable's name cannot be meant as that text, in any client.
            if not (whole := _ONLY_A_VARIABLE.fullmatch(value)):
                return value
            if not whole[1].startswith("$env:"):
                warn(f'in "{self.name}", {whole[1]} is taken for a variable')
        return _BARE_VARIABLE.sub(r"${\1}", value)


def _names(value: Any) -> list[str]:
    return [value] if isinstance(value, str) else [to_text(each) for each in listed(value)]


def _is_one_path(command: str) -> bool:
    """A path may hold spaces, and may be that of another machine."""
    if re.match(r"/|[A-Za-z]:\\", command):
        return not os.path.isfile(command.split()[0])
    return os.path.exists(command)

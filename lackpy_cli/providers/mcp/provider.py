"""The provider itself. The SDK takes a second to import, so a cached listing does without it."""

import os
import threading
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypeVar

from lackpy_cli.call.context import Caller, current_call
from lackpy_cli.call.templates import fill
from lackpy_cli.call.threads import within
from lackpy_cli.errors import Effect, ToolError, failing_with
from lackpy_cli.providers.connections import Connections
from lackpy_cli.providers.jsonschemas import mapping
from lackpy_cli.providers.mcp.results import take_warnings, to_value
from lackpy_cli.providers.mcp.tools import ToolSettings, metadata_of, on_the_wire, to_specs
from lackpy_cli.providers.processes import Child, Launch, ServerSettings
from lackpy_cli.providers.scripts import files_of_server, filled_texts
from lackpy_cli.spec.names import to_name
from lackpy_cli.spec.provider import BaseProvider, Finding, Fingerprint
from lackpy_cli.spec.settings import read_settings
from lackpy_cli.spec.specs import SourceSpec, ToolSpec
from lackpy_cli.system.cache import digest

if TYPE_CHECKING:
    from lackpy_cli.providers.mcp.connection import Connection
    from lackpy_cli.providers.mcp.wire import Transport

T = TypeVar("T")
Json = dict[str, Any]

KEEP_SECONDS = 600
_SCRIPTS = (".py", ".js", ".mjs", ".cjs", ".ts", ".sh", ".rb", ".jar")
# For each way to reach a server, the newer settings that only the other way uses.
_NOT_WITH = {"command": ("auth", "tls"), "url": ("inherit_env",)}

# Sources connect side by side, and Python deadlocks if two threads enter the SDK's circular
# imports at different modules.
_importing_sdk = threading.Lock()


@dataclass(frozen=True, kw_only=True)
class McpSettings(ServerSettings):
    """A source's `provider_config`. `headers`, `auth` and `tls` are read as for any HTTP API."""

    url: str | None = None
    cwd: str | None = None
    parse: Literal["text", "json"] = "text"
    paginate: Literal["auto"] | None = None
    timeout: float | None = None
    auth: dict[str, str] | None = None

    @classmethod
    def of(cls, spec: ToolSpec | SourceSpec) -> "McpSettings":
        return read_settings(cls, spec.provider_config)


class _Listed(NamedTuple):
    """What a server said when its tools were last listed."""

    instructions: str
    tools: dict[str, Json]


class McpProvider(BaseProvider):
    name = "mcp"
    timeout = 30
    keeps_state = True
    proxies = True

    def __init__(self) -> None:
        self._connections: Connections[Connection] = Connections(self._connect)
        self._revisions: Counter[str] = Counter()
        """For each server, how often its tools may have changed."""
        self._started_from: dict[str, str] = {}
        """For each server, the digest of its scripts when it was last started."""
        self._named: dict[str, list[Path]] = {}
        """For each server, the files that its command names. A server asks for them often."""
        self._listed: dict[str, _Listed] = {}

    def resolve(self, spec: ToolSpec) -> Callable[..., Any]:
        if (source := spec.source) is None:
            raise ToolError("`mcp` gives a whole catalog", "declare it under `sources`")

        returns_record = read_settings(ToolSettings, spec.provider_config).returns_record
        settings = McpSettings.of(source)

        def call(**args: Any) -> Any:
            name, arguments = on_the_wire(spec, args)
            result = take_warnings(self._ask(source, lambda peer: peer.call_tool(name, arguments)))
            current_call().keep_native("mcp", result)
            if "outputSchema" in self._as_listed(source, name) and not settings.paginate:
                current_call().keep_native("mcp-typed", True)
            return to_value(result, returns_record=returns_record, parse=settings.parse, name=name)

        return call

    def configured(self, spec: ToolSpec) -> ToolSpec:
        parses = spec.source and McpSettings.of(spec.source).parse == "json"
        return replace(spec, returns="Any") if parses and spec.returns == "str" else spec

    def preview(self, spec: ToolSpec, args: Json) -> Json:
        name, arguments = on_the_wire(spec, args)
        return {"method": "tools/call", "params": {"name": name, "arguments": arguments}}

    def check(self, source: SourceSpec) -> Iterator[Finding]:
        config = source.provider_config
        if "url" in config and "command" in config:
            message = "there is both a `command` and a `url`"
            yield Finding(("provider_config", "url"), "invalid-value", message, "keep one of them")
            return
        way = "url" if "url" in config else "command"
        for key in _NOT_WITH[way]:
            if key in config:
                message = f"`{key}` has no effect beside `{way}`"
                yield Finding(("provider_config", key), "invalid-value", message, "remove it")

    def named_paths(self, spec: ToolSpec | SourceSpec) -> Iterable[Path]:
        config = spec.provider_config
        certificates = [spec.folder / text for text in filled_texts(config.get("tls"))]
        return [*files_of_server(spec, McpSettings.of(spec).cwd), *map(Path.resolve, certificates)]

    def fingerprint(self, source: SourceSpec) -> Fingerprint:
        """A listing is good for a while, or until a script that the command names is edited."""
        return Fingerprint(
            self._digest_of_scripts(source), KEEP_SECONDS, self._revisions[source.name]
        )

    def discover(self, source: SourceSpec) -> Iterator[ToolSpec | str]:
        if self._started_from.get(source.server_key) != self._digest_of_scripts(source):
            self._connections.release(source)
        tools, instructions = self._ask_in_time(
            source, lambda peer: (peer.items("tools"), peer.instructions)
        )
        named = {str(tool.get("name")): tool for tool in map(mapping, tools)}
        self._listed[source.server_key] = _Listed(instructions, named)
        return to_specs(tools, source)

    def instructions(self, source: SourceSpec) -> str:
        """What the server says about using its tools, if this process has listed them."""
        listed = self._listed.get(source.server_key)
        return listed.instructions if listed else ""

    def metadata(self, spec: ToolSpec) -> Json:
        """The title, icons, `_meta`, `outputSchema` and annotations that the server gave a tool."""
        if (source := spec.source) is None:
            return {}
        name = read_settings(ToolSettings, spec.provider_config).tool
        # A grade that the manifest sets says more than the server's hints.
        overridden = {key for override in source.overrides_of(to_name(name)) for key in override}
        trusted = source.trust_hints and not overridden & {"grade_w", "effects_ceiling"}
        metadata = metadata_of(self._as_listed(source, name), trusted)
        if McpSettings.of(source).paginate:  # Joined pages have another shape than one page.
            metadata.pop("outputSchema", None)
        return metadata

    def resources(self, source: SourceSpec) -> list[Json]:
        return self._listing(source, "resources", "uri")

    def resource_templates(self, source: SourceSpec) -> list[Json]:
        return self._listing(source, "resourceTemplates", "uriTemplate")

    def prompts(self, source: SourceSpec) -> list[Json]:
        return self._listing(source, "prompts", "name")

    def read_resource(self, source: SourceSpec, uri: str) -> Json:
        return self._ask_in_time(source, lambda peer: peer.read_resource(uri))

    def get_prompt(self, source: SourceSpec, name: str, arguments: dict[str, str]) -> Json:
        return self._ask_in_time(source, lambda peer: peer.get_prompt(name, arguments))

    def release(self, source: SourceSpec) -> None:
        self._connections.release(source)

    def close(self) -> None:
        self._connections.close()

    def _as_listed(self, source: SourceSpec, name: str) -> Json:
        listed = self._listed.get(source.server_key)
        return listed.tools.get(name, {}) if listed else {}

    def _digest_of_scripts(self, source: SourceSpec) -> str:
        """Scripts and programs count; a database that the server writes to must not restart it."""
        key = source.server_key
        if key not in self._named:
            self._named[key] = sorted(files_of_server(source, McpSettings.of(source).cwd))
        marks = []
        for path in self._named[key]:
            if os.path.isfile(path) and (path.suffix in _SCRIPTS or os.access(path, os.X_OK)):
                status = path.stat()
                marks.append(f"{path} {status.st_size} {status.st_ctime_ns}")
        return digest(*marks)

    def _listing(self, source: SourceSpec, kind: str, key: str) -> list[Json]:
        """Without an item that lacks its `key`, since nothing could ask for it."""
        items = self._ask_in_time(source, lambda peer: peer.items(kind))
        return [item for item in items if isinstance(item, dict) and isinstance(item.get(key), str)]

    def _ask_in_time(self, source: SourceSpec, request: Callable[["Connection"], T]) -> T:
        """For what is no tool call, and so has no deadline yet."""
        seconds = McpSettings.of(source).timeout or self.timeout
        return within(seconds, lambda: self._ask(source, request))

    def _ask(self, source: SourceSpec, request: Callable[["Connection"], T]) -> T:
        owner = None
        if caller := _owner(source):
            owner = caller.subject or digest(caller.token)
        with failing_with(Effect.NONE):
            connection = self._connections.get(source, owner)

        from lackpy_cli.providers.mcp.connection import SessionExpired

        try:
            return request(connection)
        except SessionExpired:
            return request(self._connections.get(source, owner))

    def _connect(self, source: SourceSpec) -> "Connection":
        def tools_changed() -> None:
            self._revisions[source.name] += 1

        scripts = self._digest_of_scripts(source)
        transport = _transport(source)
        with _importing_sdk:
            from lackpy_cli.providers.mcp.connection import Connection

        owner = _owner(source)
        if source.server_key in self._started_from and owner is None:
            tools_changed()  # A server that has restarted may have other tools.
        self._started_from[source.server_key] = scripts
        return Connection(source.name, transport, tools_changed, owner)


def _owner(source: SourceSpec) -> Caller | None:
    """After a token exchange the server knows who calls, so callers cannot share a session."""
    auth = McpSettings.of(source).auth or {}
    return current_call().caller if auth.get("type") == "exchange" else None


def _transport(source: SourceSpec) -> "Transport":
    settings = McpSettings.of(source)
    if settings.url:
        with _importing_sdk:
            from lackpy_cli.providers.mcp.web import WebTransport

        return WebTransport(source)
    launch = Launch.of_server(source, source.folder / fill(settings.cwd or "."))
    child = Child(launch)  # It starts up while the SDK is being imported.
    with _importing_sdk:
        from lackpy_cli.providers.mcp.stdio import StdioTransport

    return StdioTransport(launch, child, inherits_by_default=settings.inherit_env is None)

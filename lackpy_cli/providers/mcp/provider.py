"""The provider itself. The SDK takes a second to import, so a cached listing does without it."""

import base64
import os
import shutil
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from lackpy_cli.core.call.secrets import excerpt
from lackpy_cli.core.call.templates import fill
from lackpy_cli.core.call.threads import within
from lackpy_cli.core.errors import ToolError
from lackpy_cli.core.spec.names import unique_names
from lackpy_cli.core.spec.provider import BaseProvider, Finding, Stamp
from lackpy_cli.core.spec.specs import SourceSpec, ToolSpec
from lackpy_cli.core.system.cache import digest
from lackpy_cli.core.text.values import dumps, to_text
from lackpy_cli.providers.connections import Connections
from lackpy_cli.providers.jsonschemas import SchemaReader
from lackpy_cli.providers.processes import Child, Launch
from lackpy_cli.providers.rest.draft import filled_headers
from lackpy_cli.providers.scripts import files_of_server

if TYPE_CHECKING:
    from lackpy_cli.providers.mcp.connection import Connection

KEEP_SECONDS = 600


class McpProvider(BaseProvider):
    name = "mcp"
    timeout = 30
    discovers = True
    keeps_state = True

    def __init__(self) -> None:
        self._servers: Connections[Connection] = Connections(self._connect)
        self._revisions: dict[str, int] = {}

    def resolve(self, spec: ToolSpec) -> Callable[..., Any]:
        if (source := spec.source) is None:
            raise ToolError("`mcp` gives a whole catalog; declare it under `sources`")
        return lambda **args: _value(self._servers.get(source).call(*_on_the_wire(spec, args)))

    def preview(self, spec: ToolSpec, args: dict[str, Any]) -> dict[str, Any]:
        name, arguments = _on_the_wire(spec, args)
        return {"method": "tools/call", "params": {"name": name, "arguments": arguments}}

    def check(self, source: SourceSpec) -> Iterator[Finding]:
        if source.provider_config.keys() >= {"url", "command"}:
            yield Finding(
                ("provider_config", "url"),
                "invalid-value",
                "there is both a `command` and a `url`",
                "keep one of them",
            )

    def fingerprint(self, source: SourceSpec) -> Stamp:
        """A listing is good for a while, or until a file that the command names is edited."""
        config = source.provider_config
        if "url" in config:
            marks = [fill(config["url"]), dumps(filled_headers(config))]
        else:
            launch = _launch(source)
            launch.executable()
            named = [shutil.which(launch.argv[0]) or "", *launch.argv[1:]]
            marks = [dumps(launch), *(_mark(launch.cwd / item) for item in named)]
        return Stamp(digest(*marks), KEEP_SECONDS, self._revisions.get(source.name, 0))

    def discover(self, source: SourceSpec) -> Iterator[ToolSpec]:
        if (running := self._servers.peek(source)) and running.made_from != self.fingerprint(
            source
        ).digest:
            self._servers.release(source)
        seconds = source.provider_config.get("timeout", self.timeout)
        for tool in within(seconds, lambda: self._servers.get(source).tools()):
            yield _spec(tool, source)

    def named_paths(self, spec: ToolSpec | SourceSpec) -> Iterable[Path]:
        return files_of_server(spec, spec.provider_config.get("cwd"))

    def release(self, source: SourceSpec) -> None:
        self._servers.release(source)

    def close(self) -> None:
        self._servers.close()

    def _connect(self, source: SourceSpec) -> "Connection":
        def changed() -> None:
            self._revisions[source.name] = self._revisions.get(source.name, 0) + 1

        config = source.provider_config
        # The server starts up while the SDK is being imported.
        peer = (
            (fill(config["url"]), filled_headers(config))
            if "url" in config
            else Child(_launch(source))
        )

        from lackpy_cli.providers.mcp.connection import Connection

        if source.name in self._revisions:
            changed()  # A server that has restarted may have other tools.
        self._revisions.setdefault(source.name, 0)
        return Connection(peer, changed, self.fingerprint(source).digest)


def _launch(source: SourceSpec) -> Launch:
    return Launch.of_server(source, source.folder / fill(source.provider_config.get("cwd", ".")))


def _mark(path: Path) -> str:
    """Scripts count; a database that the server itself writes to must not restart it."""
    script = path.suffix in (".py", ".js", ".mjs", ".cjs", ".ts", ".sh", ".rb", ".jar")
    if os.path.isfile(path) and (script or os.access(path, os.X_OK)):
        return f"{path} {path.stat().st_size} {path.stat().st_ctime_ns}"
    return ""


def _on_the_wire(spec: ToolSpec, args: dict[str, Any]) -> tuple[str, dict[str, Any]]:
    names = spec.provider_config["arguments"]
    return spec.provider_config["tool"], {names[name]: value for name, value in args.items()}


def _spec(tool: dict[str, Any], source: SourceSpec) -> ToolSpec:
    reader = SchemaReader(tool["inputSchema"])
    fields = reader.fields(tool["inputSchema"])
    names = dict(zip(unique_names(list(fields), keywords=True), fields, strict=True))
    args = [reader.argument(name, *fields[wire]) for name, wire in names.items()]
    output = tool.get("outputSchema", {})
    wrapped = list(output.get("properties", ())) == ["result"]
    shape = output["properties"]["result"] if wrapped else output
    returns, types = SchemaReader(output).returns(shape, f"{tool['name']}_result")
    reads = source.trust_hints and tool.get("annotations", {}).get("readOnlyHint")
    config = {"tool": tool["name"], "arguments": names}
    description = tool.get("description") or tool.get("title", "")
    return ToolSpec(
        tool["name"],
        "mcp",
        config,
        description,
        args,
        returns,
        *((1, 0) if reads else (3, 3)),
        types,
    )


def _value(result: dict[str, Any]) -> Any:
    blocks = result.get("content", [])
    texts = [block["text"] for block in blocks if block["type"] == "text"]
    structured = result.get("structuredContent")
    if result.get("isError"):
        raise ToolError(
            excerpt("\n".join(texts) or to_text(structured or "the server reports an error"))
        )
    if structured is not None:
        # Structured results had to be objects, so servers wrap any other value in one.
        wrapped = isinstance(structured, dict) and list(structured) == ["result"]
        return structured["result"] if wrapped else structured
    match blocks:
        case []:
            return None
        case [{"type": "image" | "audio", "data": data}] | [{"resource": {"blob": data}}]:
            return base64.b64decode(data)
    return "\n".join(texts) if len(texts) == len(blocks) else blocks

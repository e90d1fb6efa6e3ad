"""The provider itself. Its five tools are always the same, so listing them starts no server."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from lackpy_cli.call.templates import fill
from lackpy_cli.call.threads import within
from lackpy_cli.errors import ToolError
from lackpy_cli.providers.connections import Connections
from lackpy_cli.providers.lsp.client import ServerEnded
from lackpy_cli.providers.lsp.workspace import LspWorkspace
from lackpy_cli.providers.processes import Launch, ServerSettings
from lackpy_cli.providers.scripts import files_of_server
from lackpy_cli.spec.provider import BaseProvider, Finding
from lackpy_cli.spec.settings import read_settings
from lackpy_cli.spec.specs import ArgSpec, SourceSpec, ToolSpec

_FILE = [ArgSpec("path", description="File path, from the root")]
_POSITION = [
    *_FILE,
    ArgSpec("line", "int", "Line, from 1", schema={"minimum": 1}),
    ArgSpec("column", "int", "Column in characters, from 1", schema={"minimum": 1}),
]
_PLACE = {"path": "str", "line": "int", "column": "int"}
_RECORDS = {
    "Location": _PLACE,
    "Symbol": {"name": "str", "kind": "str", "container": "str | None", **_PLACE},
    "Diagnostic": {**_PLACE, "severity": "str", "message": "str"},
}
_TOOLS = (
    ("definition", "Find where the symbol at a position is defined", _POSITION, "Location"),
    ("references", "Find every use of the symbol at a position", _POSITION, "Location"),
    ("hover", "Get the type and documentation of the symbol at a position", _POSITION, ""),
    ("symbols", "List the classes, functions and variables in a file", _FILE, "Symbol"),
    ("diagnostics", "List the errors and warnings in a file", _FILE, "Diagnostic"),
)


@dataclass(frozen=True, kw_only=True)
class LspSettings(ServerSettings):
    root: str = "."
    language: str | None = None
    timeout: float = 30


class LspProvider(BaseProvider):
    name = "lsp"
    timeout = LspSettings.timeout
    keeps_state = True

    def __init__(self) -> None:
        self._servers = Connections(_start)

    def resolve(self, spec: ToolSpec) -> Callable[..., Any]:
        if (source := spec.source) is None:
            raise ToolError("`lsp` gives a whole catalog", "declare it under `sources`")

        def ask(workspace: LspWorkspace, args: dict[str, Any]) -> Any:
            with workspace.lock:
                return getattr(workspace, spec.name)(**args)

        def call(**args: Any) -> Any:
            workspace = self._servers.get(source)
            try:
                return ask(workspace, args)
            except ServerEnded:
                # A dying server looks alive for a moment, and a question can be asked twice.
                return ask(self._servers.get(source), args)

        return call

    def discover(self, source: SourceSpec) -> Iterator[ToolSpec]:
        _launch(source).executable()
        for name, description, args, record in _TOOLS:
            returns, types = (
                (f"list[{record}]", {record: _RECORDS[record]}) if record else ("str | None", {})
            )
            yield ToolSpec(name, self.name, {}, description, args, returns, 1, 0, types)

    def verify_source(self, source: SourceSpec) -> list[Finding]:
        within(_settings(source).timeout, lambda: self._servers.get(source))
        return []

    def named_paths(self, spec: ToolSpec | SourceSpec) -> Iterable[Path]:
        return files_of_server(spec, _settings(spec).root)

    def release(self, source: SourceSpec) -> None:
        self._servers.release(source)

    def close(self) -> None:
        self._servers.close()


def _settings(source: ToolSpec | SourceSpec) -> LspSettings:
    return read_settings(LspSettings, source.provider_config)


def _start(source: SourceSpec) -> LspWorkspace:
    return LspWorkspace(_launch(source), _settings(source).language)


def _launch(source: SourceSpec) -> Launch:
    root = source.folder / fill(_settings(source).root)
    return Launch.of_server(source, root.resolve())

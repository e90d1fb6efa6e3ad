"""The five questions, in paths and 1-based characters in place of URIs and code units."""

import os
import re
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from lackpy_cli.errors import ArgumentError
from lackpy_cli.providers.lsp.client import OWN_TOKEN, Client, when_indexed
from lackpy_cli.providers.processes import Launch

Record = dict[str, Any]

LANGUAGES = {
    "py": "python", "pyi": "python", "js": "javascript", "jsx": "javascriptreact",
    "ts": "typescript", "tsx": "typescriptreact", "rs": "rust", "rb": "ruby", "h": "c",
    "cc": "cpp", "hpp": "cpp", "cs": "csharp", "kt": "kotlin", "sh": "shellscript",
}  # fmt: skip
SYMBOL_KINDS = (
    "file module namespace package class method property field constructor enum interface function "
    "variable constant string number boolean array object key null enum_member struct event "
    "operator type_parameter"
)
SEVERITIES = ("error", "warning", "information", "hint")
_CODECS = {"utf-8": ("utf-8", 1), "utf-16": ("utf-16-le", 2), "utf-32": ("utf-32-le", 4)}
CREATED, CHANGED, DELETED = 1, 2, 3
MORE_DIAGNOSTICS_SECONDS = 1.0
"""Servers publish a quick check's findings first, and a thorough one's a little later."""
_TS_COMMAND = "typescript.tsserverRequest"
_TS_CHECKS = ("syntacticDiagnosticsSync", "semanticDiagnosticsSync", "suggestionDiagnosticsSync")
_TS_SEVERITIES = {"error": 1, "warning": 2, "message": 3, "suggestion": 4}


class LspWorkspace:
    def __init__(self, launch: Launch, language: str | None) -> None:
        self.lock = threading.Lock()
        self._client = Client(launch)
        self._root = launch.cwd
        self._language = language
        encoding = self._client.capabilities.get("positionEncoding", "utf-16")
        self._codec, self._unit = _CODECS[encoding]
        self._version = 0
        self._open: dict[Path, str] = {}
        self._versions: dict[Path, int] = {}
        self._on_disk: dict[str, dict[Path, int]] = {}

    @property
    def alive(self) -> bool:
        return self._client.alive

    def close(self) -> None:
        self._client.close()

    def definition(self, path: str, line: int, column: int) -> list[Record]:
        return self._places(self._ask("textDocument/definition", self._at(path, line, column)))

    def references(self, path: str, line: int, column: int) -> list[Record]:
        params = self._at(path, line, column) | {"context": {"includeDeclaration": True}}
        return self._places(self._ask("textDocument/references", params, whole_project=True))

    def hover(self, path: str, line: int, column: int) -> str | None:
        found = self._ask("textDocument/hover", self._at(path, line, column))
        contents = (found or {}).get("contents")
        parts = contents if isinstance(contents, list) else [contents or ""]
        return (
            "\n\n".join(part if isinstance(part, str) else part["value"] for part in parts) or None
        )

    def symbols(self, path: str) -> list[Record]:
        file, document = self._document(path)
        kinds = dict(enumerate(SYMBOL_KINDS.split(), 1))

        def walk(symbols: list[Record] | None, container: str | None) -> Iterator[Record]:
            for symbol in symbols or ():
                span = symbol.get("selectionRange") or symbol["location"]["range"]
                owner = symbol.get("containerName") or container
                yield {
                    "name": symbol["name"],
                    "kind": kinds.get(symbol["kind"], "other"),
                    "container": owner,
                } | self._place(file, span)
                yield from walk(symbol.get("children"), symbol["name"])

        return list(walk(self._client.request("textDocument/documentSymbol", document), None))

    def diagnostics(self, path: str) -> list[Record]:
        file, document = self._document(path)
        client = self._client
        commands = (client.capabilities.get("executeCommandProvider") or {}).get("commands", ())
        if client.capabilities.get("diagnosticProvider") is not None:
            found = self._ask("textDocument/diagnostic", document)["items"]
        elif _TS_COMMAND in commands:
            found = when_indexed(client, lambda: [*_typescript_diagnostics(client, file.as_uri())])
        else:
            found = when_indexed(client, lambda: self._last_published(file))
        return [
            self._place(file, each["range"])
            | {"severity": SEVERITIES[each.get("severity", 1) - 1], "message": each["message"]}
            for each in found
        ]

    def _ask(self, method: str, params: Record, *, whole_project: bool = False) -> Any:
        def request() -> Any:
            return self._client.request(method, params | {"workDoneToken": OWN_TOKEN})

        return when_indexed(self._client, request, whole_project=whole_project)

    def _last_published(self, file: Path) -> list[Record]:
        version = self._versions[file]

        def current() -> list[Record]:
            """Return the diagnostics of the present text, without late ones about an older text."""
            return [
                news for news in self._published(file) if news.get("version") in (None, version)
            ]

        def is_final() -> bool:
            news = current()
            return bool(news) and time.monotonic() > news[-1]["received"] + MORE_DIAGNOSTICS_SECONDS

        self._client.wait_until(is_final)
        found: list[Record] = current()[-1]["diagnostics"]
        return found

    def _published(self, file: Path) -> list[Record]:
        return [news for uri, news in list(self._client.published.items()) if _path_of(uri) == file]

    def _document(self, path: str) -> tuple[Path, Record]:
        """Show the server this file, and whatever else has changed on disk since last time."""
        file = Path(os.path.realpath(self._root / path))
        if not file.is_relative_to(self._root) or not file.is_file():
            raise ArgumentError("path", f'names no file under {self._root}: "{path}"')
        self._report_changes(file.suffix)
        for each in {*self._open, file}:
            text = _text_of(each) if each.is_file() else ""
            if self._open.get(each) != text:
                self._reopen(each, text)
        return file, {"textDocument": {"uri": file.as_uri()}}

    def _reopen(self, file: Path, text: str) -> None:
        self._version += 1
        self._versions[file] = self._version
        document = {"uri": file.as_uri(), "version": self._version}
        for stale in self._published(file):
            del self._client.published[stale["uri"]]
        if file in self._open:
            self._client.notify(
                "textDocument/didChange",
                {"textDocument": document, "contentChanges": [{"text": text}]},
            )
        else:
            language = self._language or LANGUAGES.get(file.suffix[1:], file.suffix[1:])
            self._client.notify(
                "textDocument/didOpen",
                {"textDocument": document | {"languageId": language, "text": text}},
            )
        self._open[file] = text

    def _report_changes(self, suffix: str) -> None:
        now: dict[Path, int] = {}
        for folder, subfolders, names in os.walk(self._root):
            subfolders[:] = [
                name for name in subfolders if name[0] != "." and name != "node_modules"
            ]
            files = (Path(folder, name) for name in names if name.endswith(suffix))
            now |= {file: file.lstat().st_ctime_ns for file in files}
        before, self._on_disk[suffix] = self._on_disk.get(suffix, now), now
        changes = [
            {
                "uri": file.as_uri(),
                "type": DELETED if file not in now else CHANGED if file in before else CREATED,
            }
            for file in before | now
            if before.get(file) != now.get(file)
        ]
        if changes:
            self._client.notify("workspace/didChangeWatchedFiles", {"changes": changes})

    def _at(self, path: str, line: int, column: int) -> Record:
        file, document = self._document(path)
        lines = _lines(self._open[file])
        if line > len(lines):
            raise ArgumentError("line", f"is past the end of {path}")
        units = len(lines[line - 1][: column - 1].encode(self._codec)) // self._unit
        return document | {"position": {"line": line - 1, "character": units}}

    def _places(self, found: Any) -> list[Record]:
        return [
            self._place(
                _path_of(each.get("uri") or each["targetUri"]),
                each.get("range") or each["targetSelectionRange"],
            )
            for each in (found if isinstance(found, list) else [found] if found else [])
        ]

    def _place(self, file: Path, span: Record) -> Record:
        line, units = span["start"]["line"], span["start"]["character"]
        text = " " * units
        if file.is_file():
            text = "".join(_lines(self._open.get(file) or _text_of(file))[line : line + 1])
        before = text.encode(self._codec)[: units * self._unit].decode(self._codec, "ignore")
        shown = file.relative_to(self._root) if file.is_relative_to(self._root) else file
        return {"path": str(shown), "line": line + 1, "column": len(before) + 1}


def _path_of(uri: str) -> Path:
    return Path(unquote(urlsplit(uri).path))


def _text_of(file: Path) -> str:
    return file.read_bytes().decode("utf-8-sig", "replace")


def _lines(text: str) -> list[str]:
    return re.split(r"\r\n|\r|\n", text)


def _typescript_diagnostics(client: Client, uri: str) -> Iterator[Record]:
    """Ask typescript-language-server outright, and yield diagnostics in the protocol's shape.

    It publishes syntax errors first and type errors later, and never says that it has finished.
    """
    for check in _TS_CHECKS:
        params = {"command": _TS_COMMAND, "arguments": [check, {"file": uri}]}
        for found in client.request("workspace/executeCommand", params)["body"]:
            start = {"line": found["start"]["line"] - 1, "character": found["start"]["offset"] - 1}
            severity = _TS_SEVERITIES.get(found["category"], 1)
            yield {"range": {"start": start}, "severity": severity, "message": found["text"]}

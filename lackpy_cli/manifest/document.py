"""One manifest's data, with the position of everything in it and the problems found so far."""

import os
import re
from dataclasses import dataclass, field
from functools import cached_property, reduce
from operator import getitem
from pathlib import Path
from typing import Any, NamedTuple

from lackpy_cli.core.call import secrets, templates
from lackpy_cli.core.spec.provider import KeyPath
from lackpy_cli.core.spec.specs import Origin
from lackpy_cli.core.text import yamltext
from lackpy_cli.core.text.yamltext import Span, YamlError
from lackpy_cli.manifest.finding import ManifestFile
from lackpy_cli.manifest.problems import Problem

TOP_KEYS = ("version", "defaults", "types", "tools", "sources", "kits")
MAX_EXCERPT = 400
START = Span(1, 1, 1, 1)

_TOP_KEY = rf"[\"']?(?:{'|'.join(TOP_KEYS)})[\"']?[ \t]*:"
_SETTING = re.compile(r"""([\w-]+)["']?\s*[:=]\s*("[^"]*"?|'[^']*'?|(?:\$\{[^}]*\}|[^,}&\n])+)""")


@dataclass(eq=False)
class Document:
    path: Path
    text: str = ""
    data: Any = field(default_factory=dict)
    spans: yamltext.Spans = field(default_factory=dict)
    start: Span = START
    readable: bool = True
    problems: dict[object, Problem] = field(default_factory=dict)

    @cached_property
    def lines(self) -> list[str]:
        return yamltext.split_lines(self.text)

    def locate(self, path: KeyPath) -> tuple[Span, Span, bool]:
        """The spans of a key and its value, and whether they exist; else their nearest parent's."""
        value, found = self.data, (self.start, self.start)
        for step in path:
            if step not in self.spans.get(id(value), ()):
                return *found, False
            found = self.spans[id(value)][step]
            value = value.get(step) if isinstance(value, dict) else value[step]
        return *found, True

    def add(self, span: Span, code: str, message: str, hint: str) -> None:
        """Tools that share a mistake, through an anchor or `defaults`, get one message for it."""
        line = "".join(self.lines[span.line - 1 : span.line]).rstrip()
        end = span.end_column if span.end_line == span.line else len(line) + 1
        excerpt = _without_secrets(line) if len(line) <= MAX_EXCERPT else ""
        place = os.path.relpath(self.path), span.line, span.column
        told = secrets.mask(message), secrets.mask(hint)
        problem = Problem(*place, code, *told, max(end - span.column, 1), excerpt)
        self.problems.setdefault((span, code, hint), problem)

    def fail(self, code: str, message: str, hint: str, span: Span = START) -> "Document":
        self.readable, self.data = False, {}
        self.add(span, code, message, hint)
        return self


class Place(NamedTuple):
    """A tool, source, kit or other part of a document."""

    document: Document
    path: KeyPath = ()
    label: str = "the manifest"
    provider: str = ""

    @property
    def origin(self) -> Origin:
        return Origin(str(self.document.path), self.document.locate(self.path)[0].line)

    def written_at(self, path: KeyPath) -> KeyPath:
        """Where a setting is written: a provider's may come from the file's `defaults`."""
        if path[:1] == ("provider_config",) and path[1:] and not self.has(path):
            inherited = ("defaults", self.provider, *path[1:])
            if self.document.locate(inherited)[2]:
                return inherited
        return (*self.path, *path)

    def value(self, path: KeyPath) -> Any:
        return reduce(getitem, self.written_at(path), self.document.data)

    def has(self, path: KeyPath) -> bool:
        return self.document.locate((*self.path, *path))[2]

    def report(
        self, path: KeyPath, code: str, message: str, hint: str, *, key: bool = False
    ) -> None:
        key_span, value_span, exists = self.document.locate(self.written_at(path))
        on_value = exists and not key and value_span.line == key_span.line
        self.document.add(value_span if on_value else key_span, code, message, hint)


def read_document(file: ManifestFile) -> Document | None:
    """None for YAML in a searched folder that is not a manifest."""
    document = Document(file.path)
    if isinstance(file.data, FileNotFoundError):
        return document.fail("no-manifest", "there is no such file or folder", "check the path")
    if isinstance(file.data, OSError):
        reason = f"the file cannot be read: {file.data.strerror}"
        return document.fail("unreadable", reason, "check its permissions")
    try:
        document.text = yamltext.decode(file.data)
        if file.found_in and not re.search(_TOP_KEY, document.text):
            return None
        parsed = yamltext.parse(document.text)
    except YamlError as error:
        if file.found_in and document.text and not re.search(f"(?m)^{_TOP_KEY}", document.text):
            return None
        return document.fail(error.code, error.reason, error.hint, error.span)
    parts = [
        part for part in zip(parsed.documents, parsed.starts, strict=True) if part[0] is not None
    ]
    if file.found_in and not any(isinstance(d, dict) and d.keys() & TOP_KEYS for d, _ in parts):
        return None
    if not parts:
        hint = "delete it, or start it with `version: 1`; `lackpy init` writes an example"
        return document.fail("empty", "the file is empty", hint)
    (document.data, document.start), document.spans = parts[0], parsed.spans
    for _, start in parts[1:]:
        document.add(start, "syntax", "a second YAML document starts here", "give it its own file")
    for slip in parsed.slips:
        document.add(slip.span, slip.code, slip.reason, slip.hint)
    return document


def _without_secrets(line: str) -> str:
    """An excerpt must not print a credential, even from a file that could not be parsed."""
    hidden = set(secrets.URL_PASSWORD.findall(line))
    position = 0
    while setting := _SETTING.search(line, position):
        name, value = setting[1], setting[2].strip("\"' ")
        if secrets.is_credential_header(name) or name == "value":
            hidden |= set(templates.literal_text(value, fallbacks=True).split()[-1:])
        position = setting.start(2)
    for text in hidden - {*secrets.SCHEMES}:
        if len(text) >= secrets.MIN_LENGTH:
            line = line.replace(text, "*" * len(text))
    return str(secrets.mask(line))

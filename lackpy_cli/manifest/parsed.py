"""One manifest's data, with the position of everything in it and the problems found so far."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from lackpy_cli.call import secrets, templates
from lackpy_cli.manifest.finding import ManifestFile
from lackpy_cli.manifest.problems import Problem
from lackpy_cli.spec.provider import KeyPath
from lackpy_cli.spec.specs import Origin
from lackpy_cli.text import yamltext
from lackpy_cli.text.credentials import MIN_LENGTH, SCHEMES, URL_PASSWORD, is_credential_header
from lackpy_cli.text.yamltext import Span, YamlError

MAX_EXCERPT = 400
START = Span(1, 1, 1, 1)

_OWN_KEYS = {"version", "defaults", "types", "tools", "sources", "kits", "glossary"}
_COMMON_KEYS = {"profiles", "access", "include"}
"""Other programs' YAML has these too, so they mark a manifest only when they stand alone."""
_ACCESS_KEYS = {"oidc", "tokens", "roles"}
_ANY_TOP_KEY = re.compile(rf"(?:{'|'.join(sorted(_OWN_KEYS | _COMMON_KEYS))})[\"']?[ \t]*:")
_UNINDENTED_KEY = re.compile(r"""(?m)^["']?([\w-]+)["']?[ \t]*:""")
_SETTING = re.compile(r"""([\w-]+)["']?\s*[:=]\s*("[^"]*"?|'[^']*'?|(?:\$\{[^}]*\}|[^,}&\n])+)""")


class Position(NamedTuple):
    key: Span
    value: Span
    exists: bool
    """Whether the setting is written. If not, the spans are those of the one around it."""


@dataclass(eq=False)
class ParsedManifest:
    path: Path
    text: str = ""
    data: Any = field(default_factory=dict)
    spans: yamltext.Spans = field(default_factory=dict)
    start: Span = START
    readable: bool = True
    included: bool = False
    problems: dict[object, Problem] = field(default_factory=dict)

    @cached_property
    def lines(self) -> list[str]:
        return yamltext.split_lines(self.text)

    def section(self, key: str) -> Any:
        """Return what is under a top-level key, which may be absent or empty."""
        return self.data.get(key) or {}

    def locate(self, path: KeyPath) -> Position:
        value, spans = self.data, (self.start, self.start)
        for step in path:
            if step not in self.spans.get(id(value), ()):
                return Position(*spans, exists=False)
            spans = self.spans[id(value)][step]
            value = value.get(step) if isinstance(value, dict) else value[step]
        return Position(*spans, exists=True)

    def add(self, span: Span, code: str, message: str, hint: str) -> None:
        """Record a problem. One that tools share, by an anchor or `defaults`, is kept once."""
        line = "".join(self.lines[span.line - 1 : span.line]).rstrip()
        end = span.end_column if span.end_line == span.line else len(line) + 1
        excerpt = _without_secrets(line) if len(line) <= MAX_EXCERPT else ""
        place = os.path.relpath(self.path), span.line, span.column
        told = secrets.mask(message), secrets.mask(hint)
        problem = Problem(*place, code, *told, max(end - span.column, 1), excerpt)
        self.problems.setdefault((span, code, hint), problem)

    def fail(self, code: str, message: str, hint: str, span: Span = START) -> "ParsedManifest":
        self.readable, self.data = False, {}
        self.add(span, code, message, hint)
        return self


class Place(NamedTuple):
    """A tool, source, kit or other part of a manifest."""

    manifest: ParsedManifest
    path: KeyPath = ()
    label: str = "the manifest"
    provider: str = ""

    @property
    def origin(self) -> Origin:
        return Origin(str(self.manifest.path), self.manifest.locate(self.path).key.line)

    def written_at(self, path: KeyPath) -> KeyPath:
        """Return where a setting is written: a provider's may come from the file's `defaults`."""
        if path[:1] == ("provider_config",) and path[1:] and not self.has(path):
            inherited = ("defaults", self.provider, *path[1:])
            if self.manifest.locate(inherited).exists:
                return inherited
        return (*self.path, *path)

    def has(self, path: KeyPath) -> bool:
        return self.manifest.locate((*self.path, *path)).exists

    def report(
        self, path: KeyPath, code: str, message: str, hint: str, *, key: bool = False
    ) -> None:
        key_span, value_span, exists = self.manifest.locate(self.written_at(path))
        on_value = exists and not key and value_span.line == key_span.line
        self.manifest.add(value_span if on_value else key_span, code, message, hint)


class Names:
    """The names that are taken, across all files."""

    def __init__(self) -> None:
        self._places: dict[tuple[str, str, str], Place] = {}

    def claim(
        self, kind: str, name: str, place: Place, path: KeyPath = (), *, within: str = ""
    ) -> bool:
        """Take a name, and return whether it was free. A clash is reported."""
        first = self._places.setdefault((within, kind, name), place)
        if first is not place:
            message = f'two {kind}s are named "{name}", at {first.origin} and {place.origin}'
            hint = "rename or remove one of them"
            place.report(path, "duplicate-name", message, hint, key=not path)
        return first is place


def parse_manifest(file: ManifestFile) -> ParsedManifest | None:
    """Parse a file. Returns None for another program's YAML in a folder that was searched."""
    manifest = ParsedManifest(file.path, included=file.included)
    if isinstance(file.data, FileNotFoundError):
        return manifest.fail("no-manifest", "there is no such file or folder", "check the path")
    if isinstance(file.data, OSError):
        reason = f"the file cannot be read: {file.data.strerror}"
        return manifest.fail("unreadable", reason, "check its permissions")
    try:
        manifest.text = yamltext.decode(file.data)
        if file.found_in and not _ANY_TOP_KEY.search(manifest.text):
            return None  # Someone else's file may be large, and is not worth parsing.
        parsed = yamltext.parse(manifest.text)
    except YamlError as error:
        keys = _UNINDENTED_KEY.findall(manifest.text)
        if file.found_in and manifest.text and not _marks_a_manifest(keys):
            return None
        return manifest.fail(error.code, error.reason, error.hint, error.span)
    mappings = [data for data in parsed.documents if isinstance(data, dict)]
    if file.found_in and not any(map(_marks_a_manifest, mappings)):
        return None
    _filled(manifest, parsed)
    for index, failure in file.failed_includes.items():
        hint = failure.hint or "check this include"
        Place(manifest, ("include", index)).report((), "bad-include", failure.message, hint)
    return manifest


def _marks_a_manifest(top_keys: Iterable[str]) -> bool:
    keys = set(top_keys)
    if keys & _OWN_KEYS:
        return True
    # A slip in indentation must not make a file of roles go unnoticed, and a server go open.
    return bool(keys & _COMMON_KEYS) and keys <= _COMMON_KEYS | _ACCESS_KEYS


def _filled(manifest: ParsedManifest, parsed: yamltext.Parsed) -> ParsedManifest:
    pairs = zip(parsed.documents, parsed.starts, strict=True)
    documents = [(data, start) for data, start in pairs if data is not None]
    if not documents:
        hint = "delete it, or start it with `version: 1`; `lackpy init` writes an example"
        return manifest.fail("empty", "the file is empty", hint)
    manifest.data, manifest.start = documents[0]
    manifest.spans = parsed.spans
    for _, start in documents[1:]:
        manifest.add(start, "syntax", "a second YAML document starts here", "give it its own file")
    for error in parsed.errors:
        manifest.add(error.span, error.code, error.reason, error.hint)
    return manifest


def _without_secrets(line: str) -> str:
    """Mask the credentials in a line. It goes by the text, since the file may not parse."""
    hidden = set(URL_PASSWORD.findall(line))
    position = 0
    while setting := _SETTING.search(line, position):
        name, value = setting[1], setting[2].strip("\"' ")
        opens_a_mapping = setting[2].startswith("{")
        if not opens_a_mapping and (is_credential_header(name) or name == "value"):
            words = templates.literal_text(value, fallbacks=True).split()
            hidden.update(words[-1:])  # What comes before it is a scheme, such as Bearer.
        position = setting.start(2)  # A value may hold further settings.
    for text in hidden - {*SCHEMES}:
        if len(text) >= MIN_LENGTH:
            line = line.replace(text, "*" * len(text))
    return str(secrets.mask(line))

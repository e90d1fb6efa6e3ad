"""Change some values of a YAML file, and not one other byte."""

import codecs
import json
import os
import re
import textwrap
from itertools import accumulate
from pathlib import Path
from typing import Any

from lackpy_cli.errors import UsageError
from lackpy_cli.manifest.parsed import ParsedManifest
from lackpy_cli.spec.provider import KeyPath
from lackpy_cli.text import yamltext


def is_blank(path: Path) -> bool:
    """Whether a file is absent, or holds nothing but comments."""
    data = path.read_bytes().removeprefix(codecs.BOM_UTF8) if path.exists() else b""
    return all(line.strip()[:1] in (b"", b"#") for line in data.splitlines())


def with_item_appended(path: Path, key: str, item: Any) -> bytes:
    """Return a manifest's content with one more item in a top-level list. It may not exist yet."""
    if is_blank(path):
        comments = path.read_bytes().rstrip() if path.exists() else b""
        return (comments and comments + b"\n") + yamltext.dump({key: [item]}).encode()
    editor = Editor(path)
    editor.append(key, item)
    return editor.result() or b""


class Editor:
    """Each edit is made to both the text and the data; in the end the two must still agree."""

    def __init__(self, path: Path) -> None:
        self.path = path
        raw = path.read_bytes()
        self._mark = codecs.BOM_UTF8 if raw.startswith(codecs.BOM_UTF8) else b""
        self._text = yamltext.decode(raw)
        parsed = yamltext.parse(self._text)
        self._manifest = ParsedManifest(
            path, self._text, parsed.documents[0], parsed.spans, parsed.starts[0]
        )
        self._starts = [0, *accumulate(map(len, self._manifest.lines))]
        self._newline = "\r\n" if "\r\n" in self._text else "\n"
        self._edits: dict[tuple[int, int], str] = {}
        self._wanted = json.loads(json.dumps(self._manifest.data))  # With nothing shared.

    def value(self, path: KeyPath) -> Any:
        found = self._wanted
        for step in path:
            found = found[step]
        return found

    def replace(self, path: KeyPath, offsets: list[int], old: str, new: str) -> None:
        """In a string, replace the `old` that starts at each of these offsets."""
        value, (start, end) = self.value(path), self._range(path)
        in_value = [found.start() for found in re.finditer(re.escape(old), value)]
        in_text = [
            start + found.start() for found in re.finditer(re.escape(old), self._text[start:end])
        ]
        # From the end, since an anchor or a comment before the value may hold the same text.
        for offset, position in zip(reversed(in_value), reversed(in_text), strict=False):
            if offset in offsets and self._text[start] != "*":
                self._edits[position, position + len(old)] = new
        for offset in sorted(offsets, reverse=True):
            value = value[:offset] + new + value[offset + len(old) :]
        self.value(path[:-1])[path[-1]] = value

    def rename_key(self, path: KeyPath, old: str, new: str) -> None:
        start, end = self._range((*path, old), key=True)
        self._edits[start, end] = self._text[start:end].replace(old, new)
        mapping = self.value(path)
        mapping[new] = mapping.pop(old)

    def add_entry(self, path: KeyPath, key: str, value: Any, text: str) -> None:
        """Put `key: text` in a mapping, before one of its own keys."""
        start, end = self._range(path)
        keys = sorted(self._range((*path, name), key=True)[0] for name in self.value(path))
        own = [position for position in keys if position >= start]
        # The second where there is one, so that `name` stays beside its dash.
        position = own[:2][-1] if own else end
        in_flow = self._text[start:end].endswith("{")
        indent = " " * len(self._before(position))
        separator = ", " if in_flow else self._newline + indent
        if not own:
            separator = ""
        self._edits[position, position] = f"{key}: {text}{separator}"
        self.value(path)[key] = value

    def add_item(self, path: KeyPath, text: str) -> None:
        """Put `text` first in a list that is not empty."""
        start, end = self._range(path)
        position = self._range((*path, 0))[0]
        in_flow = self._text[start:end].endswith("[")
        indent = " " * len(self._before(position).partition("-")[0])
        separator = ", " if in_flow else f"{self._newline}{indent}- "
        self._edits[position, position] = text + separator
        self.value(path).insert(0, text)

    def append(self, key: str, item: Any) -> None:
        """Put `item` last in the list under a top-level key, which may be absent or empty."""
        data, flow = self._manifest.data, json.dumps(item, ensure_ascii=False)
        start, end = self._range((key,)) if key in data else (0, 0)
        is_flow_document = self._text[self._range(())[0]] == "{"
        if key not in data and is_flow_document:
            position = self._range(())[0] + 1
            self._edits[position, position] = f'"{key}": [{flow}]{", " if data else ""}'
        elif data.get(key) and self._text[start:end].endswith("["):
            self._edits[end, end] = f"{flow}, "  # A flow list's end is not known, so it goes first.
            self._wanted[key].insert(0, item)
            return
        elif is_flow_document:
            end = self._text.index("]", start) + 1 if data[key] == [] else end
            self._edits[start, end] = f"[{flow}]"
        else:
            self._append_block(key, item)
        self._wanted[key] = [*(self._wanted.get(key) or ()), item]

    def _append_block(self, key: str, item: Any) -> None:
        data, lines = self._manifest.data, self._manifest.lines
        margin = " " * (self._manifest.start.column - 1)
        indent, heading = f"{margin}  ", "" if key in data else f"{margin}{key}:\n"
        if data.get(key):
            line = lines[self._manifest.locate((key,)).value.end_line - 1]
            indent = line[: len(line) - len(line.lstrip())]
        elif key in data:  # Drop the `[]` or `null`.
            start, end = self._range((key,))
            self._edits[start, self._text.index("]", start) + 1 if data[key] == [] else end] = ""
        # It goes before the next top-level key, and before the comments that introduce that.
        starts = [self._manifest.locate((name,)).key.line for name in data]
        own = self._manifest.locate((key,)).key.line if key in data else max(starts)
        ends = [n for n, line in enumerate(lines, 1) if n > own and re.match(r"\.\.\.|---", line)]
        following = [line for line in (*starts, *ends) if line > own]
        count = min(following) - 1 if following else len(lines)
        while following and re.match(rf"\s*$|{margin}#", lines[count - 1]):
            count -= 1
        position = self._starts[count]
        text = heading + textwrap.indent(yamltext.dump([item]), indent)
        if not self._text[:position].endswith(("\n", "\r")):
            text = f"\n{text}"
        inserted = self._edits.get((position, position), "")
        self._edits[position, position] = inserted + text.replace("\n", self._newline)

    def result(self) -> bytes | None:
        """The new file, or None if it is the same."""
        text = self._text
        for (start, end), new in sorted(self._edits.items(), reverse=True):
            text = text[:start] + new + text[end:]
        try:
            agree = yamltext.parse(text).documents[0] == self._wanted
        except yamltext.YamlError:
            agree = False
        if not agree:
            raise UsageError(
                f"{os.path.relpath(self.path)} cannot be edited safely: an anchor shares the text, "
                "or the name needs quotes. Nothing was changed",
                "edit it by hand",
            )
        return self._mark + text.encode() if self._edits else None

    def _range(self, path: KeyPath, *, key: bool = False) -> tuple[int, int]:
        key_span, value_span, _ = self._manifest.locate(path)
        span = key_span if key else value_span
        start = self._starts[span.line - 1] + span.column - 1
        return start, self._starts[span.end_line - 1] + span.end_column - 1

    def _before(self, position: int) -> str:
        return self._text[self._text.rfind("\n", 0, position) + 1 : position]

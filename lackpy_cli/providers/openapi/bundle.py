"""A document in many files as one tree, in which every `$ref` starts with `#`."""

import re
from collections.abc import Callable
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import quote, urlsplit

from lackpy_cli.errors import LackpyError, ToolError, explain
from lackpy_cli.providers.jsonschemas import listed, mapping
from lackpy_cli.providers.openapi.locations import MAX_FILES, Location, read_file, referred_to
from lackpy_cli.text import yamltext

Fetch = Callable[[str], tuple[bytes, str]]
"""Gives what is at an address, and the address that it came from after any redirects."""

MAX_TOTAL_BYTES = 128 * 2**20
_PARTS = "x-lackpy-parts"
FETCHED_FROM = "x-lackpy-fetched-from"
"""Set on each server that a file's fetched part names: that part's address."""


class Bundle:
    """The other files hang under one key of the root. Each is read when it is first followed."""

    def __init__(self, location: Location, fetch: Fetch) -> None:
        self._fetch = fetch
        self._home = location
        self._numbers: dict[Location, int] = {}
        self._targets: list[Location | ToolError] = []
        self._room = MAX_TOTAL_BYTES
        self.root, base = self._load(location)
        if isinstance(self.root, dict):
            self._rewrite(self.root, base, "#")
            self.root[_PARTS] = _OnDemand(self._part)

    def _load(self, location: Location) -> tuple[Any, Location]:
        if isinstance(location, Path):
            data = read_file(location)
        else:
            data, location = self._fetch(location)
        self._room -= len(data)
        return yamltext.load(yamltext.decode(data)), location

    def _part(self, number: str) -> dict[str, Any] | ToolError:
        target = self._targets[int(number)]
        try:
            if isinstance(target, ToolError):
                raise target
            if self._room < 0 or int(number) >= MAX_FILES:
                limit = f"{MAX_FILES:,} files or {MAX_TOTAL_BYTES // 2**20} MiB"
                raise ToolError(f"the document has more than {limit}")
            if isinstance(target, Path) and not target.is_file():  # A pipe would never end.
                raise ToolError("there is no such file")
            content, base = self._load(target)
        except (LackpyError, OSError, ValueError) as error:
            named = "a `$ref`" if isinstance(target, ToolError) else target
            return ToolError(f"{named} cannot be read: {explain(error)}")
        self._rewrite(content, base, self._pointer(target))
        return {_stem(target): content}

    def _rewrite(self, content: Any, base: Location, own_pointer: str) -> None:
        pending, seen = [content], set()
        for node in pending:
            if not isinstance(node, dict | list) or id(node) in seen:  # YAML aliases share nodes.
                continue
            seen.add(id(node))
            if isinstance(node, list):
                pending += node
                continue
            pending += node.values()
            if isinstance(node.get("$ref"), str):
                node["$ref"] = self._rewritten(node["$ref"], base, own_pointer)
            subtypes = mapping(mapping(node.get("discriminator")).get("mapping"))
            for value, target in subtypes.items():
                if re.search(r"[/#]|\.(json|ya?ml)$", str(target)):  # Else it is a schema's name.
                    subtypes[value] = self._rewritten(str(target), base, own_pointer)
            if isinstance(base, str) and isinstance(self._home, Path):
                for server in listed(node.get("servers")):
                    mapping(server)[FETCHED_FROM] = base

    def _rewritten(self, reference: str, base: Location, own_pointer: str) -> str:
        file, _, fragment = reference.partition("#")
        start = self._pointer_to(file, base) if file else own_pointer
        # "file.yaml#Pet" is a common slip for "file.yaml#/Pet".
        return f"{start}/{fragment.removeprefix('/')}" if fragment else start

    def _pointer_to(self, file: str, base: Location) -> str:
        try:
            return self._pointer(referred_to(file, base))
        except ValueError as error:
            self._targets.append(ToolError(f'"{file}" is no address: {error}'))
        except ToolError as error:
            self._targets.append(error)
        return f"#/{_PARTS}/{len(self._targets) - 1}"

    def _pointer(self, location: Location) -> str:
        """It ends in the file's name, because a record is named after the end of its `$ref`."""
        if location == self._home:
            return "#"
        if location not in self._numbers:
            self._numbers[location] = len(self._targets)
            self._targets.append(location)
        step = quote(_stem(location).replace("~", "~0"))
        return f"#/{_PARTS}/{self._numbers[location]}/{step}"


class _OnDemand(dict[str, Any]):
    def __init__(self, load: Callable[[str], Any]) -> None:
        self._load = load
        self._failures: dict[str, ToolError] = {}

    def __missing__(self, key: str) -> Any:
        if key not in self._failures:
            loaded = self._load(key)
            if not isinstance(loaded, ToolError):
                self[key] = loaded
                return loaded
            self._failures[key] = loaded
        raise ToolError(self._failures[key].message)


def _stem(location: Location) -> str:
    path = location if isinstance(location, Path) else PurePosixPath(urlsplit(location).path)
    return path.stem or "document"

"""`lackpy tools rename`: the declaration, and each kit, role, program and example that uses it."""

import ast
import os
import re
from pathlib import Path
from typing import Any

from lackpy_cli.authoring.editing import Editor
from lackpy_cli.call.notices import warn
from lackpy_cli.catalog.kits import flatten, split_members
from lackpy_cli.catalog.tool import Tool
from lackpy_cli.errors import UsageError
from lackpy_cli.manifest.parsed import Place
from lackpy_cli.manifest.reading import Declared, read_manifests
from lackpy_cli.program.check import bound_names, parse
from lackpy_cli.service import LackpyService
from lackpy_cli.spec.names import is_glob, matches, require_name, to_name
from lackpy_cli.spec.provider import KeyPath, SavedProgram
from lackpy_cli.spec.specs import ToolSpec
from lackpy_cli.system.files import rewrite_files


def rename_tool(service: LackpyService, old: str, new: str) -> list[Path]:
    """Rename a tool, and return the files that changed. A failure changes none."""
    tool = service.toolbox.require(old)
    if require_name(new) in service.project.kits or service.toolbox.get(new):
        raise UsageError(f'the name "{new}" is in use', "choose another")
    if tool.spec.origin is None:
        hint = f"a kit can call it {new} with the member {new}={old}"
        raise UsageError(f'"{old}" is built in', hint)
    contents = _Renaming(service, old, new).contents(tool)
    rewrite_files(contents)
    return list(contents)


class _Renaming:
    def __init__(self, service: LackpyService, old: str, new: str) -> None:
        self._kits = service.project.kits
        self._providers = service.toolbox.providers
        self._reading = read_manifests(service.manifests.files(), service.manifests.chosen)
        self._old, self._new = old, new
        self._editors: dict[Path, Editor] = {}
        self._program_files: dict[Path, bytes] = {}
        self._included: set[Path] = set()
        self._visited: set[tuple[Path, KeyPath]] = set()

    def contents(self, tool: Tool) -> dict[Path, bytes]:
        """Return the new content of each file that changes."""
        if tool.spec.source:
            self._in_source(tool, tool.spec.source.name)
        else:
            self._in_declaration()
        for _, place in self._reading.kits.values():
            self._in_members(place, ())
        for name, role in (self._reading.access.settings or {}).get("roles", {}).items():
            self._in_role(self._reading.access.place_of(("roles", name))[0], role)
        for each in self._reading.tools:
            for index in range(len(each.spec.examples)):
                self._in_code(each, ("examples", index, "code"))
            provider = self._providers.loaded(each.spec.provider)
            program = provider.program(each.spec) if provider else None
            if program and program.kit:
                self._in_program(each, program)
        results = {path: editor.result() for path, editor in sorted(self._editors.items())}
        changed = {path: data for path, data in results.items() if data is not None}
        changed |= self._program_files
        if foreign := sorted(self._included & changed.keys()):
            message = f"{os.path.relpath(foreign[0])} would change, but is included from elsewhere"
            raise UsageError(message, f"a kit can use the member {self._new}={self._old}")
        return changed

    def _editor(self, place: Place) -> Editor:
        file = place.manifest.path
        if place.manifest.included:
            self._included.add(file)
        if file not in self._editors:
            self._editors[file] = Editor(file)
        return self._editors[file]

    def _first_visit(self, place: Place, path: KeyPath) -> bool:
        """Whether a setting is yet to be edited. Tools may share one, through `defaults`."""
        key = (place.manifest.path, path)
        first = key not in self._visited
        self._visited.add(key)
        return first

    def _in_declaration(self) -> None:
        place = next(each.place for each in self._reading.tools if each.spec.name == self._old)
        self._editor(place).replace((*place.path, "name"), [0], self._old, self._new)

    def _in_source(self, tool: Tool, source_name: str) -> None:
        source = next(each for each in self._reading.sources if each.spec.name == source_name)
        start = f"{source.spec.prefix}_" if source.spec.prefix else ""
        if not self._new.startswith(start):
            message = f'names from "{source_name}" start with "{start}"'
            raise UsageError(message, f"try {start}{self._new}")
        original, name = tool.binding.spec.name, require_name(self._new.removeprefix(start))
        editor, path = self._editor(source.place), source.place.path
        if key := next((key for key in source.spec.rename if to_name(key) == original), None):
            editor.replace((*path, "rename", key), [0], source.spec.rename[key], name)
        elif source.place.has(("rename",)):
            editor.add_entry((*path, "rename"), original, name, name)
        else:
            editor.add_entry(path, "rename", {original: name}, f"{{{original}: {name}}}")

    def _in_members(self, place: Place, at: KeyPath) -> None:
        editor, path = self._editor(place), place.written_at(at)
        if not self._first_visit(place, path):
            return
        members = editor.value(path)
        globs = list(filter(is_glob, split_members(members)))
        one_text = isinstance(members, str)
        paths = [path] if one_text else [(*path, index) for index in range(len(members))]
        for each in paths:
            # A whole member, or the part after ALIAS=.
            found = re.finditer(rf"(?:^|[,=])\s*({self._old})\s*(?=,|$)", editor.value(each))
            editor.replace(each, [match.start(1) for match in found], self._old, self._new)
        was_matched, is_matched = matches(self._old, globs), matches(self._new, globs)
        if was_matched and not is_matched and one_text:
            offset = editor.value(path).index(globs[0])
            editor.replace(path, [offset], globs[0], f"{self._new},{globs[0]}")
        elif was_matched and not is_matched:
            editor.add_item(path, self._new)
        elif is_matched and not was_matched:
            warn(f'a glob in {place.label} now takes in "{self._new}"')

    def _in_role(self, place: Place, role: dict[str, Any]) -> None:
        self._in_members(place, ("kit",))
        for pattern in role.get("fixed", ()):
            if pattern == self._old:
                self._editor(place).rename_key((*place.path, "fixed"), self._old, self._new)
            elif matches(self._old, [pattern]) != matches(self._new, [pattern]):
                message = (
                    f'"{pattern}" in the `fixed` of {place.label} matches only one of the names'
                )
                raise UsageError(message, "choose a name that keeps the restriction as it is")

    def _in_program(self, owner: Declared[ToolSpec], program: SavedProgram) -> None:
        pairs = list(flatten(program.kit, self._kits))
        aliases = [alias for alias, name in pairs if alias != name]
        unaliased = [name for alias, name in pairs if alias == name]
        self._in_members(owner.place, program.kit_path)
        if self._old in aliases or not matches(self._old, unaliased):
            return  # In this code the name means something else, or nothing.
        if self._new in aliases:
            message = f'{owner.place.label} has an alias "{self._new}"'
            raise UsageError(message, "choose another name")
        if program.code_path[-1] == "file":
            self._in_file(owner, owner.spec.folder / owner.value(program.code_path))
        else:
            self._in_code(owner, program.code_path)
        self._in_cases(owner)

    def _in_cases(self, owner: Declared[ToolSpec]) -> None:
        editor = self._editor(owner.place)
        for index, case in enumerate(owner.spec.tests):
            path = (*owner.place.path, "tests", index)
            if self._old in case.get("stubs", ()):
                editor.rename_key((*path, "stubs"), self._old, self._new)
            for step, change in enumerate(case.get("changes", ())):
                if change["tool"] == self._old:
                    editor.replace((*path, "changes", step, "tool"), [0], self._old, self._new)

    def _in_code(self, owner: Declared[ToolSpec], at: KeyPath) -> None:
        editor, path = self._editor(owner.place), owner.place.written_at(at)
        if self._first_visit(owner.place, path):
            editor.replace(path, self._uses(owner, editor.value(path)), self._old, self._new)

    def _in_file(self, owner: Declared[ToolSpec], file: Path) -> None:
        written = file.read_bytes().decode()
        code = written.removeprefix("\ufeff")
        mark = written.removesuffix(code)
        for offset in sorted(self._uses(owner, code), reverse=True):
            code = code[:offset] + self._new + code[offset + len(self._old) :]
            self._program_files[file] = (mark + code).encode()
        if owner.place.manifest.included:
            self._included.add(file)

    def _uses(self, owner: Declared[ToolSpec], code: str) -> list[int]:
        """Return the offsets in `code` at which the tool is named."""
        tree = parse(code)
        names = [node for node in ast.walk(tree) if isinstance(node, ast.Name)]
        uses = [node for node in names if node.id == self._old]
        own = bound_names(tree) | {*owner.spec.arg_names}
        if uses and (self._old in own or self._new in own | {node.id for node in names}):
            message = f"{owner.place.label} has its own use for one of these names"
            raise UsageError(message, "edit it by hand")
        return [_offset(code, node) for node in uses]


def _offset(code: str, node: ast.Name) -> int:
    """Return a name's offset in characters. `ast` counts its column in bytes."""
    lines = code.encode().splitlines(keepends=True)
    before = b"".join(lines[: node.lineno - 1]) + lines[node.lineno - 1][: node.col_offset]
    return len(before.decode())

"""`lackpy tools rename`: the declaration, and each kit, program and example that uses the name."""

import ast
import re
from functools import cache
from pathlib import Path

from lackpy_cli.authoring.editing import Editor
from lackpy_cli.catalog.kits import flatten, split_members
from lackpy_cli.catalog.tool import Tool
from lackpy_cli.core.call.notices import warn
from lackpy_cli.core.errors import UsageError
from lackpy_cli.core.spec.names import is_glob, matches, require_name, to_name
from lackpy_cli.core.spec.provider import KeyPath
from lackpy_cli.core.spec.specs import ToolSpec
from lackpy_cli.core.system.files import rewrite_files
from lackpy_cli.manifest.parsed import Place
from lackpy_cli.manifest.reading import Declared, read_manifests
from lackpy_cli.program.check import bound_names, parse
from lackpy_cli.service import LackpyService


def rename_tool(service: LackpyService, old: str, new: str) -> list[Path]:
    """Returns the files that changed: all that needed to, or none."""
    tool = service.toolbox.require(old)
    if require_name(new) in service.project.kits or service.toolbox.get(new):
        raise UsageError(f'the name "{new}" is in use; choose another')
    if tool.spec.provider == "builtin" and "function" not in tool.spec.provider_config:
        raise UsageError(
            f'"{old}" is built in; a kit can call it {new} with the member {new}={old}'
        )
    contents = _Renaming(service, old, new).contents(tool)
    rewrite_files(contents)
    return list(contents)


class _Renaming:
    def __init__(self, service: LackpyService, old: str, new: str) -> None:
        self._kits = service.project.kits
        self._reading = read_manifests(service.manifests.files(), service.manifests.chosen)
        self._old, self._new = old, new
        self._editor_of = cache(Editor)
        self._done: set[tuple[Path, KeyPath]] = set()

    def contents(self, tool: Tool) -> dict[Path, bytes]:
        if tool.spec.source:
            self._in_source(tool, tool.spec.source.name)
        else:
            self._in_declaration()
        for _, place in self._reading.kits.values():
            self._in_members(place, ())
        for each in self._reading.tools:
            for index in range(len(each.spec.examples)):
                self._in_code(each, ("examples", index, "code"))
            if each.spec.provider == "program" and "kit" in each.spec.provider_config:
                self._in_program(each)
        results = {
            path: self._editor_of(path).result()
            for path in sorted({path for path, _ in self._done})
        }
        return {path: data for path, data in results.items() if data is not None}

    def _open(self, place: Place, path: KeyPath) -> tuple[Editor, KeyPath, bool]:
        """The editor, the whole path, and whether it is a first visit: `defaults` are shared."""
        key = place.manifest.path, place.written_at(path)
        first = key not in self._done
        self._done.add(key)
        return self._editor_of(key[0]), key[1], first

    def _in_declaration(self) -> None:
        declared = next(each for each in self._reading.tools if each.spec.name == self._old)
        editor, path, _ = self._open(declared.place, ("name",))
        editor.replace(path, [0], self._old, self._new)

    def _in_source(self, tool: Tool, source_name: str) -> None:
        source = next(each for each in self._reading.sources if each.spec.name == source_name)
        start = f"{source.spec.prefix}_" if source.spec.prefix else ""
        if not self._new.startswith(start):
            raise UsageError(
                f'names from "{source.spec.name}" start with "{start}"; try {start}{self._new}'
            )
        original, name = tool.binding.spec.name, require_name(self._new.removeprefix(start))
        editor, path, _ = self._open(source.place, ())
        if key := next((key for key in source.spec.rename if to_name(key) == original), None):
            editor.replace((*path, "rename", key), [0], source.spec.rename[key], name)
        elif source.place.has(("rename",)):
            editor.add_entry((*path, "rename"), original, name, name)
        else:
            editor.add_entry(path, "rename", {original: name}, f"{{{original}: {name}}}")

    def _in_members(self, place: Place, at: KeyPath) -> None:
        editor, path, first = self._open(place, at)
        if not first:
            return
        members = editor.value(path)
        globs = list(filter(is_glob, split_members(members)))
        for each in (
            [path] if isinstance(members, str) else [(*path, i) for i in range(len(members))]
        ):
            found = re.finditer(rf"(?:^|[,=])\s*({self._old})\s*(?=,|$)", editor.value(each))
            editor.replace(each, [match.start(1) for match in found], self._old, self._new)
        was, now = (matches(name, globs) for name in (self._old, self._new))
        if was and not now and isinstance(members, str):
            editor.replace(
                path, [editor.value(path).index(globs[0])], globs[0], f"{self._new},{globs[0]}"
            )
        elif was and not now:
            editor.add_item(path, self._new)
        elif now and not was:
            warn(f'a glob in {place.label} now takes in "{self._new}"')

    def _in_program(self, program: Declared[ToolSpec]) -> None:
        pairs = list(flatten(program.spec.provider_config["kit"], self._kits))
        aliases = [alias for alias, name in pairs if alias != name]
        self._in_members(program.place, ("provider_config", "kit"))
        if self._old not in aliases and matches(
            self._old, [name for alias, name in pairs if alias == name]
        ):
            if self._new in aliases:
                raise UsageError(
                    f'{program.place.label} has an alias "{self._new}"; choose another name'
                )
            self._in_code(program, ("provider_config", "code"))

    def _in_code(self, owner: Declared[ToolSpec], at: KeyPath) -> None:
        editor, path, first = self._open(owner.place, at)
        code = editor.value(path)
        tree, lines = parse(code), code.encode().splitlines(keepends=True)
        uses = [
            node for node in ast.walk(tree) if isinstance(node, ast.Name) and node.id == self._old
        ]
        if not (first and uses):
            return
        own = bound_names(tree) | {*owner.spec.arg_names}
        named = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}
        if self._old in own or self._new in own | named:
            raise UsageError(
                f"{owner.place.label} has its own use for one of these names; edit it by hand"
            )
        before = (
            b"".join(lines[: node.lineno - 1]) + lines[node.lineno - 1][: node.col_offset]
            for node in uses
        )
        editor.replace(path, [len(text.decode()) for text in before], self._old, self._new)

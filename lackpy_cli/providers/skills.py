"""The `skills` source: each Agent Skill in a folder, as a tool that gives its instructions."""

import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from lackpy_cli.core.call.templates import fill
from lackpy_cli.core.errors import LackpyError, ToolError, explain
from lackpy_cli.core.spec.provider import Stamp
from lackpy_cli.core.spec.specs import SourceSpec, ToolSpec
from lackpy_cli.core.system.cache import digest

FILE = "SKILL.md"
_FRONT_MATTER = re.compile(r"\s*---[ \t]*(\n.*?)^---[ \t]*$", re.DOTALL | re.MULTILINE)


class SkillsProvider:
    name = "skills"

    def available(self) -> bool:
        return True

    def resolve(self, spec: ToolSpec) -> Callable[..., Any]:
        assert spec.source
        path = _folder(spec.source) / spec.provider_config["skill"] / FILE
        return lambda: _read(path)[1]

    def stamp(self, source: SourceSpec) -> Stamp:
        marks = ((path, path.stat()) for path in _files(source))
        return Stamp(digest(*(f"{path} {mark.st_size} {mark.st_ctime_ns}" for path, mark in marks)))

    def discover(self, source: SourceSpec) -> Iterator[ToolSpec | str]:
        for path in _files(source):
            folder = path.parent.name
            try:
                facts, _ = _read(path)
            except (LackpyError, OSError) as error:
                yield f"{folder}/{FILE} is skipped: {explain(error)}"
                continue
            name, description = str(facts.get("name") or folder), str(facts["description"]).strip()
            yield ToolSpec(name, self.name, {"skill": folder}, description, [], "str", 1, 0)


def _folder(source: SourceSpec) -> Path:
    return source.folder / Path(fill(source.provider_config["folder"])).expanduser()


def _files(source: SourceSpec) -> list[Path]:
    if not (folder := _folder(source)).is_dir():
        raise ToolError(f"the folder {folder} does not exist")
    return sorted(folder.glob(f"*/{FILE}"))


def _read(path: Path) -> tuple[dict[str, Any], str]:
    from lackpy_cli.core.text import yamltext

    text = yamltext.decode(path.read_bytes()).replace("\r\n", "\n")
    front = _FRONT_MATTER.match(text)
    facts = yamltext.load(front[1]) if front else None
    if not (front and isinstance(facts, dict) and facts.get("description")):
        raise ToolError("it must start with a `name` and a `description` between two --- lines")
    return facts, text[front.end() :].lstrip("\n")

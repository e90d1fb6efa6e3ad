"""The `skills` source: each Agent Skill in a folder, as a tool that gives its instructions."""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from lackpy_cli.call.templates import fill
from lackpy_cli.errors import LackpyError, ToolError, explain
from lackpy_cli.providers.scripts import filled_texts
from lackpy_cli.spec.provider import BaseProvider, Fingerprint
from lackpy_cli.spec.settings import read_settings
from lackpy_cli.spec.specs import SourceSpec, ToolSpec
from lackpy_cli.system.cache import digest

FILE = "SKILL.md"
MAX_FILES_NAMED = 50

_FRONT_MATTER = re.compile(r"\s*---[ \t]*(\n.*?)^---[ \t]*$", re.DOTALL | re.MULTILINE)
_FIELD = re.compile(r"^(name|description):(.*(?:\n[ \t]+.*)*)", re.MULTILINE)


@dataclass(frozen=True, kw_only=True)
class SkillsSettings:
    folder: str


class SkillsProvider(BaseProvider):
    name = "skills"

    def resolve(self, spec: ToolSpec) -> Callable[..., Any]:
        if (source := spec.source) is None:
            raise ToolError("`skills` gives a whole catalog", "declare it under `sources`")
        return lambda: _instructions(_folder(source) / spec.provider_config["skill"])

    def fingerprint(self, source: SourceSpec) -> Fingerprint:
        marks = []
        for path in _skill_files(source):
            status = path.stat()
            marks.append(f"{path} {status.st_size} {status.st_ctime_ns}")
        return Fingerprint(digest(*marks))

    def discover(self, source: SourceSpec) -> Iterator[ToolSpec | str]:
        for path in _skill_files(source):
            folder = path.parent.name
            try:
                fields, _ = _read(path)
            except (LackpyError, OSError) as error:
                yield f"{folder}/{FILE} is skipped: {explain(error)}"
                continue
            name = str(fields.get("name") or folder)
            description = str(fields["description"]).strip()
            yield ToolSpec(name, self.name, {"skill": folder}, description, [], "str", 1, 0)

    def named_paths(self, spec: ToolSpec | SourceSpec) -> Iterable[Path]:
        for text in filled_texts(read_settings(SkillsSettings, spec.provider_config).folder):
            folder = spec.folder / Path(text).expanduser()
            # A skill is often a link to a folder elsewhere.
            for path in (folder, *folder.glob("*")):
                yield Path(os.path.realpath(path))


def _folder(source: SourceSpec) -> Path:
    settings = read_settings(SkillsSettings, source.provider_config)
    return source.folder / Path(fill(settings.folder)).expanduser()


def _skill_files(source: SourceSpec) -> list[Path]:
    if not (folder := _folder(source)).is_dir():
        raise ToolError(f"the folder {folder} does not exist")
    return sorted(folder.glob(f"*/{FILE}"))


def _instructions(skill: Path) -> str:
    """They refer to the skill's other files by relative paths, so the reader needs the folder."""
    _, text = _read(skill / FILE)
    files = list(islice(_other_files(skill), MAX_FILES_NAMED + 1))
    if not files:
        return text
    lines = [f"- {name}\n" for name in files[:MAX_FILES_NAMED]]
    if len(files) > MAX_FILES_NAMED:
        lines.append("- and more\n")
    where = f"Relative paths in this skill start from {os.path.abspath(skill)}, which holds:"
    return f"{text.rstrip()}\n\n{where}\n{''.join(lines)}"


def _other_files(skill: Path) -> Iterator[str]:
    for folder, subfolders, names in os.walk(skill):
        subfolders[:] = sorted(name for name in subfolders if not name.startswith("."))
        for name in sorted(names):
            relative = os.path.relpath(Path(folder, name), skill)
            if relative != FILE and not name.startswith("."):
                yield relative


def _read(path: Path) -> tuple[dict[str, Any], str]:
    """Return the front matter's fields, and the text after it."""
    from lackpy_cli.text import yamltext

    text = yamltext.decode(path.read_bytes()).replace("\r\n", "\n")
    if front := _FRONT_MATTER.match(text):
        try:
            fields = yamltext.load(front[1])
        except yamltext.YamlError:
            fields = _as_plain_lines(front[1])
        if isinstance(fields, dict) and fields.get("description"):
            return fields, text[front.end() :].lstrip("\n")
    raise ToolError("it must start with a `name` and a `description` between two --- lines")


def _as_plain_lines(front_matter: str) -> dict[str, str]:
    """Read front matter line by line. Agents accept `description: Use when: ...`; YAML does not."""
    fields = {}
    for key, value in _FIELD.findall(front_matter):
        # Another line may be what broke the YAML, while this one has a block marker or quotes.
        value = re.sub(r"^[>|][+-]? ", "", " ".join(value.split()))
        fields[key] = re.sub(r"""^(["'])([^"']*)\1$""", r"\2", value)
    return fields

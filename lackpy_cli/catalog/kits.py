"""Kits: selections of tools by name, glob, other kit or ALIAS=NAME."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from lackpy_cli.catalog.events import Drain
from lackpy_cli.catalog.source import Source
from lackpy_cli.catalog.tool import Tool
from lackpy_cli.catalog.toolbox import Toolbox
from lackpy_cli.core.errors import UsageError, did_you_mean
from lackpy_cli.core.names import is_glob, matches, require_name
from lackpy_cli.core.specs import Grade, ToolSpec

Kit = dict[str, Tool]
NamedKits = Mapping[str, Sequence[str]]


def split_members(members: str | Iterable[str]) -> list[str]:
    texts = [members] if isinstance(members, str) else members
    return [part.strip() for text in texts for part in text.split(",") if part.strip()]


def resolve_kit(
    members: str | Iterable[str], toolbox: Toolbox, named: NamedKits, *, without: str = ""
) -> Kit:
    """The tools that `members` select, by the names they go by. Globs pass over `without`."""
    kit: Kit = {}
    if not (members := split_members(members)) and not without:
        raise UsageError("the kit is empty; name at least one tool")
    for alias, name in _expand(members, toolbox, named, without, ()):
        tool = toolbox.get(name)
        if tool is None:
            raise toolbox.not_found(name, named)
        if alias in kit and (kit[alias].alias_of or alias) != name:
            raise UsageError(f'the kit has two tools named "{alias}"; choose another alias')
        kit[alias] = tool if alias == name else replace(tool.named(alias), alias_of=name)
    return kit


def _expand(
    members: Iterable[str], toolbox: Toolbox, named: NamedKits, without: str, within: Sequence[str]
) -> Iterator[tuple[str, str]]:
    for member in members:
        alias, aliased, name = (part.strip() for part in member.partition("="))
        if aliased:
            yield require_name(alias), name
        elif member in within:
            raise UsageError(f"the kit includes itself: {' -> '.join([*within, member])}")
        elif member in named:
            inner = split_members(named[member])
            yield from _expand(inner, toolbox, named, without, [*within, member])
        elif is_glob(member):
            names = toolbox.names()
            found = [name for name in names if name != without and matches(name, [member])]
            if not found:
                hint = did_you_mean(member, names) or "`lackpy tools list` shows the names"
                raise UsageError(f'"{member}" matches no tool; {hint}')
            yield from ((name, name) for name in found)
        else:
            yield member, member


def kit_grade(kit: Kit) -> Grade:
    return Grade.highest(tool.spec.grade for tool in kit.values())


class KitSource(Source):
    """A kit as a static source, so that views stack on it."""

    def __init__(self, kit: Kit) -> None:
        self._kit = kit
        super().__init__()

    def specs(self) -> list[ToolSpec]:
        return [tool.spec for tool in self._kit.values()]

    def get(self, name: str) -> Tool | None:
        return self._kit.get(name)

    def subscribe(self) -> Drain:
        return list

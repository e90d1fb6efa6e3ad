"""Kits: selections of tools by name, glob, other kit or ALIAS=NAME."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NoReturn

from lackpy_cli.catalog.events import Drain
from lackpy_cli.catalog.source import Source
from lackpy_cli.catalog.tool import Tool
from lackpy_cli.catalog.toolbox import Toolbox
from lackpy_cli.errors import LackpyError, UsageError
from lackpy_cli.spec.names import is_glob, matches, require_name
from lackpy_cli.spec.specs import Grade, ToolSpec

Kit = dict[str, Tool]
NamedKits = Mapping[str, Sequence[str]]


class KitCycle(UsageError):
    def __init__(self, names: list[str]) -> None:
        super().__init__(f"the kit includes itself: {' -> '.join(names)}")
        self.names = names


class AliasTaken(UsageError):
    def __init__(self, alias: str) -> None:
        super().__init__(f'the kit has two tools named "{alias}"', "choose another alias")


def split_members(members: str | Iterable[str]) -> list[str]:
    texts = [members] if isinstance(members, str) else members
    return [part.strip() for text in texts for part in text.split(",") if part.strip()]


def flatten(
    members: str | Iterable[str], named: NamedKits, within: Sequence[str] = ()
) -> Iterator[tuple[str, str]]:
    """Yield (alias, name or glob) for each member, with named kits spelt out."""
    for member in split_members(members):
        alias, aliased, name = (part.strip() for part in member.partition("="))
        if aliased:
            yield require_name(alias), name
        elif member in within:
            raise KitCycle([*within[within.index(member) :], member])
        elif member in named:
            yield from flatten(named[member], named, [*within, member])
        else:
            yield member, member


def _fail(error: LackpyError) -> NoReturn:
    raise error


def resolve_kit(
    members: str | Iterable[str],
    toolbox: Toolbox,
    named: NamedKits,
    *,
    without: str = "",
    missing: Callable[[LackpyError], object] = _fail,
) -> Kit:
    """Return the tools that `members` select, by the names they go by.

    Globs pass over `without`.
    """
    if not (members := split_members(members)) and not without:
        raise UsageError("the kit is empty", "name at least one tool")
    pairs = []
    for alias, name in flatten(members, named):
        if not is_glob(alias):
            pairs.append((alias, name))
            continue
        names = toolbox.names()
        found = [(each, each) for each in names if each != without and matches(each, [name])]
        if not found:
            missing(toolbox.not_found(name))
        pairs += found
    kit: Kit = {}
    for alias, name in pairs:
        if (tool := toolbox.get(name)) is None:
            missing(toolbox.not_found(name, named))
        elif alias in kit and (kit[alias].alias_of or alias) != name:
            raise AliasTaken(alias)
        elif alias == name:
            kit[alias] = tool
        else:
            kit[alias] = replace(tool.named(alias), alias_of=name)
    return kit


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

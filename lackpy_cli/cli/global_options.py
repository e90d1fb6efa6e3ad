"""Global options may stand anywhere. The parser takes them only first, so they are moved there."""

from collections.abc import Collection, Iterable
from contextlib import redirect_stderr
from io import StringIO
from pathlib import Path
from typing import Any, NamedTuple

from typer._click.exceptions import ClickException

from lackpy_cli.core.errors import LackpyError, UsageError

# In the order in which they can decide whether a tool exists at all.
GLOBAL_OPTIONS = ("--manifest", "--env-file", "--profile", "--refresh")


class _Item(NamedTuple):
    """An option with its value, or any other word."""

    flag: str
    words: list[str]


class CommandLine:
    def __init__(self, root: Any, words: list[str]) -> None:
        self._root = root
        self._front: list[_Item] = []
        self._rest = list(words)
        while self._rest and self._rest[0].startswith("-"):
            self._front.append(_take(self._rest, _options(root)))
        self.command = self._rest[0] if self._rest else ""

    def with_global_options_first(self) -> list[str]:
        """A command or a tool that has a flag of the same name keeps it."""
        if self.command in self._root.commands and self._mentioned(self._rest):
            self._move_from(self._root.commands[self.command])
        return [*_words(self._front), *self._rest]

    def _move_from(self, command: Any) -> None:
        pending = self._rest[1:]
        self._rest = self._rest[:1]
        while pending and pending[0] != "--":
            own = _options(command)
            item = _take(pending, _options(self._root) | own)
            if item.flag in GLOBAL_OPTIONS and item.flag not in own:
                self._to_front(item)
                continue
            self._rest += item.words
            if not item.flag and hasattr(command, "commands"):
                name = item.words[0]
                if name not in command.commands:
                    pending = self._move_from_tool(command, name, pending)
                    break
                command = command.commands[name]
        self._rest += pending

    def _move_from_tool(self, group: Any, name: str, words: list[str]) -> list[str]:
        """Only the tool knows its flags, and it may take one of these options to find the tool."""
        for flag in self._mentioned(words):
            own = self._flags_of_tool(group, name)
            if own is not None:
                return self._move(words, set(GLOBAL_OPTIONS) - own.keys(), own)
            words = self._move(words, [flag], {})
        return words

    def _move(self, words: list[str], flags: Collection[str], own: dict[str, bool]) -> list[str]:
        """Move these flags to the front, and give the words that stay."""
        pending, staying = list(words), []
        while pending and pending[0] != "--":
            item = _take(pending, _options(self._root) | own)
            if item.flag in flags:
                self._to_front(item)
            else:
                staying += item.words
        return [*staying, *pending]

    def _flags_of_tool(self, group: Any, name: str) -> dict[str, bool] | None:
        """None if the options so far lead to no such tool. The real run will say what is wrong."""
        front = _words(item for item in self._front if not _reads_a_pipe(item))
        try:
            with (
                redirect_stderr(StringIO()),
                self._root.make_context("lackpy", [*front, self.command]) as context,
            ):
                tool = group.get_command(context, name)
        except (LackpyError, ClickException):
            return None
        return _options(tool) if tool else None

    def _to_front(self, item: _Item) -> None:
        # At the front it would take the command's name for its value.
        if _options(self._root).get(item.flag) and item.words == [item.flag]:
            raise UsageError(f"option '{item.flag}' requires an argument")
        self._front.append(item)

    def _mentioned(self, words: list[str]) -> list[str]:
        flags = {word.partition("=")[0] for word in words}
        return [flag for flag in GLOBAL_OPTIONS if flag in flags]


def _words(items: Iterable[_Item]) -> list[str]:
    return [word for item in items for word in item.words]


def _reads_a_pipe(item: _Item) -> bool:
    """Such as `--env-file <(decrypt)`, which can be read only once."""
    value = item.words[-1].removeprefix(f"{item.flag}=")
    return item.flag in ("--env-file", "--manifest") and (value == "-" or Path(value).is_fifo())


def _options(command: Any) -> dict[str, bool]:
    """Each flag of a command, and whether it takes a value."""
    found = {}
    for parameter in command.params:
        if parameter.param_type_name == "option":
            for flag in (*parameter.opts, *parameter.secondary_opts):
                found[flag] = not parameter.is_flag
    return found


def _take(words: list[str], options: dict[str, bool]) -> _Item:
    """Remove the first item from `words`."""
    word = words.pop(0)
    if not word.startswith("-"):
        return _Item("", [word])
    if options.get(word) and words:
        return _Item(word, [word, words.pop(0)])
    return _Item(word.partition("=")[0], [word])

"""Global options may stand anywhere. The parser takes them only first, so they are moved there."""

import json
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Any, NamedTuple

from lackpy_cli.daemon.client import python_command
from lackpy_cli.errors import UsageError

GLOBAL_OPTIONS = {"--manifest": True, "--env-file": True, "--profile": True, "--refresh": False}
"""Each flag, and whether it takes a value."""


class _Item(NamedTuple):
    """An option with its value, or any other word."""

    flag: str
    words: list[str]


def command_named(words: list[str]) -> str:
    """The first word that is not a global option or its value."""
    pending = list(words)
    while pending:
        item = _take(pending, GLOBAL_OPTIONS)
        if item.flag not in GLOBAL_OPTIONS:
            return item.words[0]
    return ""


class CommandLine:
    def __init__(self, root: Any, words: list[str]) -> None:
        self._root = root
        self._front: list[_Item] = []
        self._rest = list(words)
        while self._rest and self._rest[0].startswith("-"):
            self._front.append(_take(self._rest, GLOBAL_OPTIONS))
        self._command = self._rest[0] if self._rest else ""

    def with_global_options_first(self) -> list[str]:
        """A command or a tool that has a flag of the same name keeps it."""
        if self._command in self._root.commands and self._mentioned(self._rest):
            self._move_from(self._root.commands[self._command])
        return [*_words(self._front), *self._rest]

    def _move_from(self, command: Any) -> None:
        pending = self._rest[1:]
        self._rest = self._rest[:1]
        while pending and pending[0] != "--":
            own = _options(command)
            item = _take(pending, GLOBAL_OPTIONS | own)
            if item.flag in GLOBAL_OPTIONS and item.flag not in own:
                self._to_front(item)
                continue
            self._rest += item.words
            if not item.flag and hasattr(command, "commands"):
                name = item.words[0]
                if name not in command.commands:
                    if self._command == "call":
                        pending = self._move_from_tool(name, pending)
                    break
                command = command.commands[name]
        self._rest += pending

    def _move_from_tool(self, name: str, words: list[str]) -> list[str]:
        """Only the tool knows its flags, and it may take some of these options to find the tool."""
        mentioned = self._mentioned(words)
        own: dict[str, bool] = {}
        if mentioned:
            # Most likely all are global. Else one that is the tool's may hide the tool.
            guesses = [mentioned, [], *([flag] for flag in mentioned if len(mentioned) > 1)]
            for guess in guesses:
                moved, _ = self._split(words, guess, {})
                if (found := _flags_of_tool(name, [*self._front, *moved])) is not None:
                    own = found
                    break
        moved, staying = self._split(words, set(GLOBAL_OPTIONS) - own.keys(), own)
        for item in moved:
            self._to_front(item)
        return staying

    def _split(
        self, words: list[str], flags: Collection[str], own: dict[str, bool]
    ) -> tuple[list[_Item], list[str]]:
        """The options that have these flags, and the other words."""
        pending, moved, staying = list(words), [], []
        while pending and pending[0] != "--":
            item = _take(pending, GLOBAL_OPTIONS | own)
            if item.flag in flags:
                moved.append(item)
            else:
                staying += item.words
        return moved, [*staying, *pending]

    def _to_front(self, item: _Item) -> None:
        # At the front it would take the command's name for its value.
        if GLOBAL_OPTIONS.get(item.flag) and item.words == [item.flag]:
            raise UsageError(f"option '{item.flag}' requires an argument")
        self._front.append(item)

    def _mentioned(self, words: list[str]) -> list[str]:
        flags = {word.partition("=")[0] for word in words}
        return [flag for flag in GLOBAL_OPTIONS if flag in flags]


def _flags_of_tool(name: str, options: list[_Item]) -> dict[str, bool] | None:
    """None if these options lead to no such tool; the real run will say what is wrong.

    Another process looks: that may import a project's Python code, which here would stay loaded
    with the variables of a wrong guess.
    """
    import subprocess

    from lackpy_cli.cli.flags import flag_name

    usable = [item for item in options if item.flag != "--refresh" and not _reads_a_pipe(item)]
    argv = [
        *python_command(),
        "-P",
        "-m",
        "lackpy_cli",
        *_words(usable),
        "tools",
        "show",
        "--json",
        name,
    ]
    shown = subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True)
    if shown.returncode or not shown.stdout.startswith(b"{"):
        return None
    arguments = json.loads(shown.stdout)["args"]
    return {flag_name(each["name"]): each["type"] != "bool" for each in arguments}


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

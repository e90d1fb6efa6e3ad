"""Global options may stand anywhere. The parser takes them only first, so they are moved there."""

import json
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from lackpy_cli.daemon.handover import python_command
from lackpy_cli.errors import UsageError

Flags = Mapping[str, bool]
"""Each flag, and whether it takes a value."""
Item = list[str]
"""An option with its value, or any other word."""

_CHOOSING: Flags = {"--manifest": True, "--env-file": True, "--profile": True}
"""The options that decide which tools there are."""
GLOBAL_OPTIONS: Flags = {
    **_CHOOSING,
    "--refresh": False,
    "--verbose": False,
    "--changes": True,
    "--audit": True,
}


def command_named(words: list[str]) -> str:
    """Return the first word that is not a global option or its value."""
    _, others = _split(words, GLOBAL_OPTIONS, {})
    return others[0] if others else ""


def with_global_options_first(root: Any, words: list[str]) -> list[str]:
    """Reorder a command line. A command or a tool that has a flag of the same name keeps it."""
    command, pending = root, list(words)
    front: list[Item] = []
    rest: list[str] = []
    while pending and pending[0] != "--":
        own = {} if command is root else _flags_of_command(command)
        item = _take(pending, {**GLOBAL_OPTIONS, **own})
        if _flag(item) in GLOBAL_OPTIONS.keys() - own.keys():
            front.append(item)
            continue
        rest += item
        if item[0].startswith("-") or not hasattr(command, "commands"):
            continue
        if item[0] not in command.commands:
            if command.name == "call":
                own = _flags_of_tool(item[0], front, pending)
                moved, pending = _split(pending, GLOBAL_OPTIONS.keys() - own.keys(), own)
                front += moved
            break
        command = command.commands[item[0]]
    for item in front:
        if (
            GLOBAL_OPTIONS.get(item[-1]) and not item[1:]
        ):  # It would take the command for its value.
            raise UsageError(f"option '{item[0]}' requires an argument")
    return [word for item in (*front, rest, pending) for word in item]


def _flags_of_tool(name: str, front: list[Item], words: list[str]) -> Flags:
    """Return a tool's flags, if any word after its name looks like a global option.

    Those very options may be needed to find the tool, or may be its own and hide it, so each
    reading is tried. The real run reports a tool that none of them finds.
    """
    mentioned = GLOBAL_OPTIONS.keys() & {_flag([word]) for word in words}
    choosing = [flag for flag in _CHOOSING if flag in mentioned]
    readings = dict.fromkeys([tuple(choosing), (), *zip(choosing)]) if mentioned else {}
    for reading in readings:
        moved, _ = _split(words, reading, {})
        if (flags := _look_up(name, [*front, *moved])) is not None:
            return flags
    return {}


def _look_up(name: str, options: list[Item]) -> Flags | None:
    """Return the tool's flags, or None if these options lead to no such tool.

    Another process looks, so that no project code stays loaded with a wrong reading's variables.
    """
    import subprocess

    from lackpy_cli.cli.flags import flag_name

    usable = [item for item in options if _flag(item) in _CHOOSING and not _reads_a_pipe(item)]
    words = [*(word for item in usable for word in item), "tools", "show", "--json", name]
    argv = [*python_command(), "-P", "-m", "lackpy_cli", *words]
    shown = subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True)
    if shown.returncode or not shown.stdout.startswith(b"{"):
        return None
    arguments = json.loads(shown.stdout)["args"]
    return {flag_name(each["name"]): not each["type"].startswith("bool") for each in arguments}


def _reads_a_pipe(item: Item) -> bool:
    """Such as `--env-file <(decrypt)`, which can be read only once."""
    value = item[-1].removeprefix(f"{_flag(item)}=")
    return _flag(item) != "--profile" and (value == "-" or Path(value).is_fifo())


def _flags_of_command(command: Any) -> Flags:
    options = [each for each in command.params if each.param_type_name == "option"]
    return {flag: not each.is_flag for each in options for flag in each.opts + each.secondary_opts}


def _split(words: list[str], flags: Collection[str], own: Flags) -> tuple[list[Item], list[str]]:
    """Return the options that have these flags, and the other words."""
    pending, moved, staying = list(words), [], []
    while pending and pending[0] != "--":
        item = _take(pending, {**GLOBAL_OPTIONS, **own})
        if _flag(item) in flags:
            moved.append(item)
        else:
            staying += item
    return moved, [*staying, *pending]


def _take(words: list[str], flags: Flags) -> Item:
    """Remove the first item from `words`, and return it."""
    word = words.pop(0)
    return [word, words.pop(0)] if flags.get(word) and words else [word]


def _flag(item: Item) -> str:
    return item[0].partition("=")[0]

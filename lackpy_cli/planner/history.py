"""A project's last request, which `delegate --continue` amends."""

import json
from pathlib import Path
from typing import NamedTuple

from lackpy_cli.call.secrets import mask
from lackpy_cli.errors import UsageError
from lackpy_cli.system import cache


class LastRequest(NamedTuple):
    intent: str
    kit: list[str] | None
    model: str | None
    answer: str
    """The query or program that it got, or the best reading if it was declined."""
    saw_values: bool
    """The model had values of replies in view, so the answer may hold some."""


def remember(project: Path, last: LastRequest) -> None:
    """One that holds a secret is not stored, and the one before it is forgotten."""
    text = json.dumps(last)
    if mask([last.intent, last.answer]) == [last.intent, last.answer]:
        _entry(project).write(text.encode())
    else:
        _entry(project).forget()


def recall(project: Path) -> LastRequest:
    if stored := _entry(project).read():
        return LastRequest(*json.loads(stored))
    raise UsageError("there is no request to continue in this project", "ask without --continue")


def _entry(project: Path) -> cache.Entry:
    return cache.Entry("requests", str(project.resolve()))

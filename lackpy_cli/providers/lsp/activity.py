"""Whether a language server has read the project yet. Until then it answers from a part of it.

The protocol has no word for that, so it is told from the work that the server reports, and from
its first diagnostics, which servers send only once they know the project's files.
"""

import time
from typing import Any

PAUSE_SECONDS = 0.25
"""A server may rest this long between two stages of its work, or before the first."""


class Activity:
    def __init__(self) -> None:
        self.started = time.monotonic()
        self.has_read_project = False
        self.stages_begun = 0
        self._running: dict[str | int, str] = {}
        self._last_busy = self.started

    def start(self) -> None:
        """The server is initialized, and may now begin."""
        self.started = self._last_busy = time.monotonic()

    def announce(self, token: str | int) -> None:
        """Its `begin` may come well after this."""
        self._running[token] = "at work"
        self.stages_begun += 1

    def report(self, token: str | int, value: Any) -> None:
        match value:
            case {"kind": "begin"}:
                self.announce(token)
                self._running[token] = str(value.get("title") or "at work")
            case {"kind": "end"}:
                self._last_busy = time.monotonic()
                self.has_read_project = True
                self._running.pop(token, None)

    @property
    def work(self) -> str | None:
        """What the server says that it is doing."""
        return next(iter(list(self._running.values())), None)

    @property
    def is_at_rest(self) -> bool:
        return not self._running and time.monotonic() > self._last_busy + PAUSE_SECONDS

    @property
    def age(self) -> float:
        return time.monotonic() - self.started

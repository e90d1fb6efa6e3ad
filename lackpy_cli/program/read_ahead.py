"""Find the reads that a loop will make, by running copies of the sandbox through it."""

from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from lackpy_cli.catalog.tool import Tool, check_arguments
from lackpy_cli.program.instrument import Signal
from lackpy_cli.program.plan import Call
from lackpy_cli.program.reads import Read, ReadCache
from lackpy_cli.program.sandbox import MAX_CALLS, Fork, NotYetKnown

MAX_ROUNDS = 4
"""Each round finds one more read for each item, such as one that needs the result of the last."""


class _LoopEnded(BaseException):
    """The copy has shown all that it can."""


class _Scout:
    """The host of one copy. It answers reads that were made already, and notes the others."""

    def __init__(self, kit: dict[str, Tool], reads: ReadCache) -> None:
        self._kit = kit
        self._reads = reads
        self._item_is_stuck = False
        self.seen: list[Read] = []

    def call(self, name: str, args: dict[str, Any]) -> Any:
        tool = self._kit[name]
        if not tool.spec.read_only:
            raise _LoopEnded
        # The program may have caught NotYetKnown, but what it does next is not what it will do.
        if self._item_is_stuck:
            raise NotYetKnown
        call = Call(name, check_arguments(tool, args))
        self.seen.append((tool, call))
        step = self._reads.peek(call)
        if step is None:
            self._item_is_stuck = True
            raise NotYetKnown
        if step.error:
            raise step.error
        return step.result

    def signal(self, signal: Signal, fork: Fork) -> None:
        if signal is Signal.NEXT_ITEM:
            self._item_is_stuck = False
        elif signal is not Signal.LOOP:
            raise _LoopEnded

    def sleep(self, seconds: float) -> None:
        raise _LoopEnded


def read_ahead(
    fork: Fork, kit: dict[str, Tool], reads: ReadCache, fetch: Callable[[Sequence[Read]], bool]
) -> None:
    """Have `reads` hold what the loop is about to ask for. `fetch` says whether to go on."""
    for _ in range(MAX_ROUNDS):
        scout = _Scout(kit, reads)
        with suppress(_LoopEnded):
            fork(scout)
        seen = scout.seen[:MAX_CALLS]
        distinct = {call.key: (tool, call) for tool, call in seen}
        if len(distinct) < 2:  # The same read again and again may count, or poll.
            return
        missing = [read for read in distinct.values() if reads.peek(read[1]) is None]
        if not missing:
            # Only now is it known which reads the program repeats, and which it remembers.
            fetch(_repeats(seen, reads))
            return
        if not fetch(missing):
            return


def _repeats(seen: Sequence[Read], reads: ReadCache) -> list[Read]:
    times: Counter[str] = Counter()
    repeats = []
    for tool, call in seen:
        times[call.key] += 1
        if times[call.key] > reads.count(call):
            repeats.append((tool, call))
    return repeats

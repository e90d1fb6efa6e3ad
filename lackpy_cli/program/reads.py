"""Reads that were made before the program asked for them, by a rehearsal or side by side."""

import threading
from collections import Counter, deque
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any

from lackpy_cli.call.context import CallContext
from lackpy_cli.call.threads import Task
from lackpy_cli.catalog.tool import Tool, check_arguments, invoke
from lackpy_cli.errors import UsageError
from lackpy_cli.program.instrument import Signal
from lackpy_cli.program.plan import Call, Step
from lackpy_cli.program.sandbox import MAX_CALLS, Fork, NotYetRead

MAX_AT_ONCE = 16
MAX_ROUNDS = 4
"""Each round finds one more read for each item, such as one that needs the result of the last."""

Read = tuple[Tool, Call]


class ReadCache:
    """Finished reads by their call. A rehearsal looks at them; a real run uses each one up."""

    def __init__(self) -> None:
        self._steps: dict[str, deque[Step]] = {}

    def step(self, tool: Tool, args: Mapping[str, Any]) -> Step:
        """Make a read that a program may soon make too. Its warnings are not shown."""
        if not tool.spec.read_only:
            raise UsageError(f"{tool.spec.name} is not read-only, so it cannot be tried")
        call = Call(tool.spec.name, check_arguments(tool, args))
        return self.peek(call) or self.add(_read(tool, call))

    def add(self, step: Step) -> Step:
        self._steps.setdefault(step.call.key, deque()).append(step)
        return step

    def count(self, call: Call) -> int:
        return len(self._steps.get(call.key, ()))

    def peek(self, call: Call) -> Step | None:
        steps = self._steps.get(call.key)
        return steps[0] if steps else None

    def take(self, call: Call) -> Step | None:
        steps = self._steps.get(call.key)
        return steps.popleft() if steps else None

    def clear(self) -> None:
        self._steps.clear()

    def fetch(self, reads: Sequence[Read], *, past_failures: bool) -> bool:
        """Make these reads side by side, starting them in order. Returns whether all are kept."""
        waiting = deque(enumerate(reads))
        finished: dict[int, Step] = {}
        lock = threading.Lock()

        def next_read() -> tuple[int, Read] | None:
            with lock:
                return waiting.popleft() if waiting and not context.cancelled else None

        def work() -> None:
            while turn := next_read():
                index, (tool, call) = turn
                step = _read(tool, call)
                # A tool with no timeout otherwise runs on the program's own thread, and may hold
                # something that works only there, such as a SQLite connection. It is tried again.
                needs_own_thread = step.error and tool.binding.timeout() is None
                if not needs_own_thread:
                    finished[index] = step
                if needs_own_thread or (step.error and not past_failures):
                    with lock:
                        waiting.clear()

        with CallContext().active() as context:
            try:
                for worker in [Task(work) for _ in reads[:MAX_AT_ONCE]]:
                    worker.result()
            except BaseException:
                context.cancel()
                raise
        for index in sorted(finished):
            self.add(finished[index])
        return len(finished) == len(reads)


def _read(tool: Tool, call: Call) -> Step:
    return Step(call, changes=False).make(lambda: invoke(tool, call.args))


class _LoopEnded(BaseException):
    """The copy has shown all that it can."""


class _CopyHost:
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
        # The program may have caught NotYetRead, but what it does next is not what it will do.
        if self._item_is_stuck:
            raise NotYetRead
        call = Call(name, check_arguments(tool, args))
        self.seen.append((tool, call))
        step = self._reads.peek(call)
        if step is None:
            self._item_is_stuck = True
            raise NotYetRead
        if step.error:
            raise step.error
        return step.result

    def signal(self, signal: Signal, fork: Fork) -> int:
        if signal is Signal.NEXT_ITEM:
            self._item_is_stuck = False
        elif signal in (Signal.LOOP_END, Signal.NO_MORE_CHANGES):
            raise _LoopEnded
        return 0

    def sleep(self, seconds: float) -> None:
        raise _LoopEnded


def read_ahead(
    fork: Fork, kit: dict[str, Tool], reads: ReadCache, fetch: Callable[[Sequence[Read]], bool]
) -> None:
    """Have `reads` hold what a loop is about to ask for, by running copies of the sandbox in it.

    `fetch` says whether to go on.
    """
    for _ in range(MAX_ROUNDS):
        host = _CopyHost(kit, reads)
        with suppress(_LoopEnded):
            fork(host)
        seen = host.seen[:MAX_CALLS]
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

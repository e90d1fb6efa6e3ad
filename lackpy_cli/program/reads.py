"""Reads that were made before the program asked for them, by a rehearsal or side by side."""

import threading
from collections import deque
from collections.abc import Mapping, Sequence
from typing import Any

from lackpy_cli.call.context import CallContext
from lackpy_cli.call.threads import Task
from lackpy_cli.catalog.tool import Tool, check_arguments, invoke
from lackpy_cli.errors import UsageError
from lackpy_cli.program.plan import Call, Step

MAX_AT_ONCE = 16

Read = tuple[Tool, Call]


class ReadCache:
    """Finished reads by their call. A rehearsal looks at them; a real run uses each one up."""

    def __init__(self) -> None:
        self._steps: dict[str, deque[Step]] = {}

    def call(self, tool: Tool, args: Mapping[str, Any]) -> Any:
        """The result of a read that a program may soon make too. Its warnings are not shown."""
        step = self.step(tool, args)
        if step.error:
            raise step.error
        return step.result

    def step(self, tool: Tool, args: Mapping[str, Any]) -> Step:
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

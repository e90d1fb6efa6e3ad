"""Two links: one notes each call of a run, and the other answers from such notes."""

from collections import deque
from collections.abc import Iterable
from typing import Any

from lackpy_cli.catalog.tool import Proceed, ToolCall
from lackpy_cli.errors import ProgramError
from lackpy_cli.program.plan import Call, Step
from lackpy_cli.program.reads import ReadCache


class Trace:
    def __init__(self, reads: ReadCache, steps: Iterable[Step] = ()) -> None:
        self._reads = reads
        self.steps = list(steps)

    def __call__(self, call: ToolCall, proceed: Proceed) -> Any:
        changes = not (call.tool.spec.read_only or call.delegates)
        if changes:
            self._reads.clear()  # What was read ahead may no longer be true.
        step = self._reads.take(Call.of(call))
        if step is None:
            step = Step(Call.of(call), changes, delegates=call.delegates)
        self.steps.append(step)
        if not step.done:
            step.make(lambda: proceed(call))
        return step.replay()


class Replay:
    """Brings a program back to where an earlier pass had got, without making any call again."""

    def __init__(self, past: Iterable[Step] = ()) -> None:
        self.pending = deque(step for step in past if not step.delegates)

    def __call__(self, call: ToolCall, proceed: Proceed) -> Any:
        if self.pending and self.pending[0].call.key == Call.of(call).key:
            return self.pending.popleft().replay()
        if self.pending and not call.delegates:
            raise ProgramError("the program did not repeat its earlier calls")
        return proceed(call)

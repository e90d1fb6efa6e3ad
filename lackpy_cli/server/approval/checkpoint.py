"""Where a call stands when a question interrupts it.

Nothing waits in memory for the answer. A program starts again, perhaps on another replica, and
the calls that it has made already are answered from here.
"""

import base64
import time
from dataclasses import dataclass, field
from secrets import randbits
from typing import Any

from lackpy_cli.errors import ToolError
from lackpy_cli.program.plan import Call, Step


@dataclass(frozen=True)
class Checkpoint:
    started: float = field(default_factory=time.time)
    seed: int = field(default_factory=lambda: randbits(32))
    """With `started`, it gives each run of a program the same clock and random numbers."""
    steps: list[Step] = field(default_factory=list)
    """Empty until a change is made: up to then, it is better to read everything afresh."""
    approved: str | None = None
    """The digest of the plan that a person has agreed to, and that comes next."""

    @property
    def changes(self) -> list[Step]:
        return [step for step in self.steps if step.changes]


def step_to_record(step: Step) -> dict[str, Any]:
    record = {"call": step.call, "changes": step.changes, "warnings": step.warnings}
    if step.error:
        status = step.error.status if isinstance(step.error, ToolError) else None
        return record | {"error": [step.error.message, step.error.hint, status]}
    if isinstance(step.result, bytes):
        return record | {"bytes": base64.b64encode(step.result).decode()}
    return record | {"result": step.result}


def step_from_record(record: dict[str, Any]) -> Step:
    step = Step(Call(*record["call"]), record["changes"], done=True, warnings=record["warnings"])
    if "error" in record:
        step.error = ToolError(*record["error"])
    elif "bytes" in record:
        step.result = base64.b64decode(record["bytes"])
    else:
        step.result = record["result"]
    return step

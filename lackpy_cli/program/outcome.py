"""How a run went, in the shape that `--json` prints."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from lackpy_cli.errors import LackpyError
from lackpy_cli.program.plan import Moment, Plan, Step, concealer
from lackpy_cli.program.unknown import readable
from lackpy_cli.spec.specs import Grade
from lackpy_cli.text.values import to_json


@dataclass
class Outcome:
    program: str = ""
    grade: Grade = field(default=Grade(0, 0))
    output: Any = None
    error: LackpyError | None = None
    steps: list[Step] = field(default_factory=list)
    plan: Plan | None = None
    moment: Moment | None = None
    variables: Mapping[str, Any] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    tier: str | None = None
    """Where the program came from: `saved`, `cache`, `model`, or None if the caller wrote it."""
    reading: str | None = None
    """For a request in words: one line that says what is computed or changed."""
    usage: dict[str, int] | None = None
    """A remote model's `turns`, `input_tokens` and `output_tokens`."""
    generation_seconds: float = 0
    execution_seconds: float = 0

    def to_record(self) -> dict[str, Any]:
        conceal = concealer(self.steps)
        return {
            "success": self.error is None,
            "output": to_json(self.output),
            "error": self.error and conceal(str(self.error)),
            "warnings": conceal(self.warnings),
            "program": conceal(self.program),
            "grade": self.grade._asdict(),
            "reading": conceal(self.reading),
            **({"usage": self.usage} if self.usage else {}),
            "generation_tier": self.tier,
            "generation_time_ms": _ms(self.generation_seconds),
            "execution_time_ms": _ms(self.execution_seconds),
            "total_time_ms": _ms(self.generation_seconds + self.execution_seconds),
            "files_read": self._files("read"),
            "files_modified": self._files("modified"),
            "trace": conceal(
                [_trace_entry(number, step) for number, step in enumerate(self.steps)]
            ),
        }

    def _files(self, kind: str) -> list[str]:
        return list(dict.fromkeys(path for step in self.steps for path in step.files.get(kind, ())))


def _trace_entry(number: int, step: Step) -> dict[str, Any]:
    return {
        "step": number,
        "tool": step.call.tool,
        "args": step.call.shown().args,
        "result": readable(to_json(step.result)),
        "duration_ms": _ms(step.seconds),
        "success": step.done and step.error is None,
        "error": str(step.error) if step.error else None if step.done else "not made",
    }


def _ms(seconds: float) -> float:
    return round(seconds * 1000, 2)

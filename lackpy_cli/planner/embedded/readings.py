"""The local model's readings of a request, and whether they make it sure of one result."""

import re
from typing import NamedTuple

from lackpy_cli.planner.embedded.sureness import Asker, sureness
from lackpy_cli.planner.embedded.writers import LineWriter
from lackpy_cli.planner.loop import Attempt, try_out, work_out
from lackpy_cli.planner.workspace import Workspace

CLEAR = 0.15
"""A reading this likely, with no problem, needs no second opinion."""
OTHERS = 3
SURE, LEAD = 0.03, 2
"""The least probability of all readings with one result, and its least ratio to the next's."""


class Scored(NamedTuple):
    attempt: Attempt
    probability: float

    @property
    def result(self) -> str:
        """As a text, in which 3.0 is 3."""
        attempt = self.attempt
        return re.sub(r"\.0\b", "", repr((attempt.output, attempt.plan.calls, attempt.error)))


class Readings:
    def __init__(self, workspace: Workspace, ask: Asker) -> None:
        self._workspace = workspace
        self._ask = ask
        self._found: dict[str, Scored] = {}

    def gather(self, writer: LineWriter) -> None:
        """Add the writer's tries. If they leave doubt, add what it nearly wrote instead."""
        tries = [
            Scored(attempt, sureness(writer.lines[attempt.text]))
            for attempt in work_out(writer, self._workspace)
        ]
        self._found |= {each.attempt.text: each for each in tries}
        best = min(tries, key=lambda each: (bool(each.attempt.problem), -each.probability))
        # Those lines are written under no grammar, which a change cannot do without.
        if self._workspace.changing or (best.probability >= CLEAR and not best.attempt.problem):
            return
        *start, last = writer.lines[best.attempt.text]
        for line in self._ask.other_lines(last, OTHERS):
            lines = [*start, line]
            text = writer.finished(lines)
            if text not in self._found and not writer.invents(line):
                writer.lines[text] = lines
                attempt = try_out(text, self._workspace)
                attempt.doubts = [] if attempt.error else writer.doubts(attempt)
                self._found[text] = Scored(attempt, sureness(lines))

    @property
    def has_likely_one(self) -> bool:
        return max(self._support().values(), default=0) >= SURE

    @property
    def is_sure(self) -> bool:
        first, second, *_ = *sorted(self._support().values(), reverse=True), 0, 0
        return self.has_likely_one and first >= LEAD * second

    def ranked(self) -> list[Attempt]:
        """One reading for each result, best first."""
        support = self._support()

        def rank(each: Scored) -> tuple[bool, bool, float, float]:
            error, doubts = bool(each.attempt.error), bool(each.attempt.doubts)
            return error, doubts, -support.get(each.result, 0), -each.probability

        distinct: dict[str, Attempt] = {}
        for each in sorted(self._found.values(), key=rank):
            distinct.setdefault(each.result, each.attempt)
        return list(distinct.values())

    def _support(self) -> dict[str, float]:
        """For each result, the probability of the readings that give it with no problem."""
        support: dict[str, float] = {}
        for each in self._found.values():
            if not each.attempt.problem:
                support[each.result] = support.get(each.result, 0) + each.probability
        return support

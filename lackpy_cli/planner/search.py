"""Find a program with a small model: take its likeliest, and if that is doubtful, its next likeliest.

A candidate's cost is how much less likely the model finds it, plus the weight of every doubt.
"""

import heapq
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from lackpy_cli.catalog.kits import Kit
from lackpy_cli.catalog.search import terms
from lackpy_cli.core.errors import PlannerError, ProgramError
from lackpy_cli.core.notices import working
from lackpy_cli.core.specs import ToolSpec
from lackpy_cli.planner import prompt
from lackpy_cli.planner.doubts import FATAL, Doubt, Request
from lackpy_cli.planner.models.base import Completer, Token
from lackpy_cli.planner.pick import trimmed
from lackpy_cli.planner.shapes import Shapes
from lackpy_cli.program.check import UnknownName, mistakes
from lackpy_cli.program.plan import Reads, forecast
from lackpy_cli.program.runner import Program

MAX_CANDIDATES = 8
MAX_COST_OF_READ = 7.0
MAX_COST_OF_CHANGE = 5.0
LEAD = 2.0
"""How much sooner a branch is tried when it starts on something that a doubt asks for."""


@dataclass
class Candidate:
    body: str
    regret: float
    code: str = ""
    doubts: list[Doubt] = field(default_factory=list)
    changes: bool = False
    impossible: str = ""
    """Why the kit cannot do this, if the model says that it cannot."""

    @property
    def cost(self) -> float:
        return self.regret + sum(doubt.weight for doubt in self.doubts)


class Branch(NamedTuple):
    priority: float
    regret: float
    start: str


def search(intent: str, kit: Kit, model: Completer, reads: Reads) -> str:
    shapes = Shapes(kit, reads)
    shapes.probe()
    while True:
        tried = []
        attempt = _Attempt(intent, kit, shapes.specs, model, reads)
        for candidate in attempt.candidates():
            tried.append(candidate)
            if shapes.learn() and attempt.with_specs(shapes.specs).judge(candidate.body, 0).doubts:
                break  # It was written blind: start again, with the fields in view.
        else:
            return _verdict(tried)


def _verdict(tried: Sequence[Candidate]) -> str:
    best = min(tried, key=lambda candidate: candidate.cost)
    if best.cost <= (MAX_COST_OF_CHANGE if best.changes else MAX_COST_OF_READ):
        return best.code
    if tried[0].impossible:
        raise PlannerError(f"the kit cannot do this: {tried[0].impossible}; add tools with --kit")
    reason = best.doubts[0].reason if best.doubts else "the model is too unsure of it"
    raise PlannerError(
        f"found no program to trust, so nothing was changed. The nearest was\n"
        f"    {best.code or best.body.strip()}\nbut {reason}. Reword the request, or use a larger --model."
    )


class _Attempt:
    def __init__(
        self, intent: str, kit: Kit, specs: Mapping[str, ToolSpec], model: Completer, reads: Reads
    ) -> None:
        self._intent, self._kit, self._model, self._reads = intent, kit, model, reads
        self._request = Request(intent, dict(specs), reads)
        self._fixed = prompt.fixed_part([trimmed(spec, intent) for spec in specs.values()])

    def with_specs(self, specs: Mapping[str, ToolSpec]) -> "_Attempt":
        return _Attempt(self._intent, self._kit, specs, self._model, self._reads)

    def candidates(self) -> Iterator[Candidate]:
        branches, taken, best = [Branch(0, 0, "")], set(), MAX_COST_OF_READ
        while branches and len(taken) < MAX_CANDIDATES:
            _, regret, start = heapq.heappop(branches)
            if regret >= best or start in taken:
                continue
            taken.add(start)
            tokens = self._continue(start)
            candidate = self.judge(prompt.trim(start + "".join(t.text for t in tokens)), regret)
            yield candidate
            if not candidate.doubts or (candidate.impossible and not start):
                return
            best = min(best, candidate.cost)
            for branch in _branches(candidate, start, tokens):
                heapq.heappush(branches, branch)

    def _continue(self, start: str) -> list[Token]:
        rest = prompt.question(self._intent) + start
        with working("Writing the program"):
            return self._model.complete(self._fixed, rest, lambda more: prompt.is_complete(start + more))

    def judge(self, body: str, regret: float) -> Candidate:
        candidate = Candidate(body, regret)
        try:
            if body.strip().startswith("raise"):
                candidate.impossible = "the model finds no tool for it"
                raise ProgramError(candidate.impossible)
            candidate.code = prompt.to_program(body, list(self._kit))
            for error in mistakes(candidate.code, self._request.specs):
                raise error
            candidate.doubts = self._request.doubts(candidate.code, None)
            if any(doubt.weight == FATAL for doubt in candidate.doubts):
                return candidate
            seen = forecast(Program(candidate.code, self._kit).play, self._reads)
            if seen.error:
                raise seen.error
            candidate.changes = bool(seen.plan)
            candidate.doubts = self._request.doubts(candidate.code, seen)
        except ProgramError as error:
            if isinstance(error, UnknownName) and self._is_foreign(error.name):
                candidate.impossible = f"it would need a tool such as {error.name}"
            named = re.search(r"""["'](\w+)["']""", error.reason)
            culprit = named[1] if named and named[1] in body else ""
            candidate.doubts = [Doubt(f"it fails: {error.reason}", FATAL, culprit)]
        return candidate

    def _is_foreign(self, name: str) -> bool:
        """Whether an invented function is for something asked that no tool speaks of."""
        known = " ".join(f"{s.name} {s.description} {s.arg_names} {s.types}" for s in self._request.specs.values())
        return bool(set(terms(name)) & self._request.stems - set(terms(known)))


def _branches(candidate: Candidate, start: str, tokens: Sequence[Token]) -> Iterator[Branch]:
    """Each other way to go on, from before the first text that is at fault."""
    body = candidate.body
    ends = [body.find(d.culprit) + len(d.culprit) for d in candidate.doubts if d.culprit and d.culprit in body]
    wanted = [doubt.wanted.lower() for doubt in candidate.doubts if doubt.wanted]
    for token in tokens:
        if len(start) > min(ends, default=math.inf):
            return
        for text, logprob in token.rivals:
            regret = candidate.regret + token.logprob - logprob
            word = text.strip().lower()
            if not _same_but_for_style(token.text, text) and start.strip() + word != "raise":
                sought = len(word) > 1 and any(each.startswith(word) for each in wanted)
                yield Branch(regret - LEAD * sought, regret, start + text)
        start += token.text


def _same_but_for_style(chosen: str, rival: str) -> bool:
    return chosen.strip().replace("'", '"') == rival.strip().replace("'", '"') or "#" in rival

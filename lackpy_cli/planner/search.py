"""Find a program with a small model: its likeliest or, if that is doubtful, its next likeliest.

A candidate's cost is its regret (how much less likely the model finds it than its first choice)
plus the weight of every doubt. Declining is a candidate too.
"""

import heapq
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from lackpy_cli.catalog.kits import Kit
from lackpy_cli.core.errors import PlannerError
from lackpy_cli.core.spec.specs import ToolSpec
from lackpy_cli.planner import prompt
from lackpy_cli.planner.judge import Candidate, Judge
from lackpy_cli.planner.models.base import Completer, Token
from lackpy_cli.planner.pick import trimmed
from lackpy_cli.planner.shapes import Shapes
from lackpy_cli.program.plan import Reads

MAX_CANDIDATES = 12
MAX_TOKENS = 220
MAX_COST_OF_READ = 5.0
MAX_COST_OF_CHANGE = 3.5
COST_OF_DECLINING = 1.0
"""On top of its regret. The model is too quick to give up on requests that are only unusual."""
COST_OF_UNEXPLAINED = 1.8
"""Against declining, for a program that has none of the request's words."""
REGRET_OF_HINT = 0.5
LEAD = 2.0
"""How much sooner a branch is tried when it starts on something that a doubt asks for."""


class Branch(NamedTuple):
    priority: float
    regret: float
    hints: tuple[str, ...]
    start: str


def search(intent: str, kit: Kit, model: Completer, reads: Reads) -> str:
    shapes = Shapes(kit, reads)
    shapes.probe()
    while True:
        tried = []
        attempt = _Attempt(Judge(intent, kit, shapes.specs, reads), intent, shapes.specs, model)
        for candidate in attempt.candidates():
            tried.append(candidate)
            if (
                shapes.learn()
                and Judge(intent, kit, shapes.specs, reads).assess(candidate.answer, 0).doubts
            ):
                break  # It was written blind: start again, with the fields in view.
        else:
            return _verdict(tried, attempt.declining)


def _verdict(tried: Sequence[Candidate], declining: float) -> str:
    best = min(tried, key=lambda candidate: candidate.cost)
    declining -= COST_OF_UNEXPLAINED * best.unexplained
    refused = prompt.is_refusal(tried[0].answer)
    bearable = min(declining, MAX_COST_OF_CHANGE if best.changes else MAX_COST_OF_READ)
    # A read is worth trying against the model's first choice; a change is not.
    if best.cost <= bearable and not (refused and best.changes):
        return best.code
    if not best.doubts or not best.code or refused:
        raise PlannerError(
            "the model finds no way to do this with these tools; add some with --kit, or reword it"
        )
    raise PlannerError(
        f"found no program to trust, so nothing was changed. The nearest was\n    {best.code}\n"
        f"but {best.doubts[0].reason}. Reword the request, or use a larger --model."
    )


class _Attempt:
    def __init__(
        self, judge: Judge, intent: str, specs: Mapping[str, ToolSpec], model: Completer
    ) -> None:
        self._judge, self._intent, self._model = judge, intent, model
        self._fixed = prompt.fixed_part([trimmed(spec, intent) for spec in specs.values()])
        self.declining = math.inf

    def candidates(self) -> Iterator[Candidate]:
        branches, best, spent = [Branch(0, 0, (), "")], MAX_COST_OF_READ, 0
        taken: set[object] = set()
        while branches and len(taken) < MAX_CANDIDATES and spent < MAX_TOKENS:
            branch = heapq.heappop(branches)
            if branch.regret >= min(best, self.declining) or branch[2:] in taken:
                continue
            taken.add(branch[2:])
            tokens = self._continue(branch)
            spent += len(tokens)
            candidate = self._judge.assess(
                branch.start + "".join(token.text for token in tokens), branch.regret
            )
            if prompt.is_refusal(candidate.answer):
                self.declining = min(self.declining, branch.regret + COST_OF_DECLINING)
            for other in _branches(candidate, branch, tokens):
                if prompt.is_refusal(other.start):
                    self.declining = min(self.declining, other.regret + COST_OF_DECLINING)
                else:
                    heapq.heappush(branches, other)
            yield candidate
            if not candidate.doubts:
                return
            best = min(best, candidate.cost)

    def _continue(self, branch: Branch) -> list[Token]:
        def enough(more: str) -> bool:
            return prompt.is_complete(branch.start + more) or bool(
                self._judge.dead_end(branch.start + more)
            )

        intent = f"{self._intent} ({', '.join(branch.hints)})" if branch.hints else self._intent
        return self._model.complete(self._fixed, prompt.question(intent) + branch.start, enough)


def _branches(candidate: Candidate, branch: Branch, tokens: Sequence[Token]) -> Iterator[Branch]:
    """A fresh start with the doubts' hints, and each other way to go on from before a fault."""
    answer, start = candidate.answer, branch.start
    hints = tuple(
        dict.fromkeys([*branch.hints, *(doubt.hint for doubt in candidate.doubts if doubt.hint)])
    )
    if hints != branch.hints:
        yield Branch(branch.regret - LEAD, branch.regret + REGRET_OF_HINT, hints, "")
    ends = [
        answer.find(d.culprit) + len(d.culprit)
        for d in candidate.doubts
        if d.culprit and d.culprit in answer
    ]
    wanted = [doubt.wanted.lower() for doubt in candidate.doubts if doubt.wanted]
    for token in tokens:
        if len(start) >= min(ends, default=math.inf):
            return
        for text, logprob in token.rivals:
            regret = branch.regret + token.logprob - logprob
            word = text.strip().lower()
            if not _same_but_for_style(token.text, text):
                sought = len(word) > 1 and any(each.startswith(word) for each in wanted)
                yield Branch(regret - LEAD * sought, regret, branch.hints, start + text)
        start += token.text


def _same_but_for_style(chosen: str, rival: str) -> bool:
    return chosen.strip().replace("'", '"') == rival.strip().replace("'", '"') or "#" in rival

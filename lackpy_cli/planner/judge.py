"""Check and rehearse what a small model wrote, and collect the doubts about it."""

import keyword
import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from lackpy_cli.catalog.kits import Kit
from lackpy_cli.core.errors import ProgramError
from lackpy_cli.core.spec.specs import ToolSpec
from lackpy_cli.planner import evidence, prompt
from lackpy_cli.planner.doubts import FATAL, Doubt
from lackpy_cli.planner.request import Request
from lackpy_cli.program.check import BUILTINS, mistakes, parse, tools_used
from lackpy_cli.program.plan import Forecast, Reads, forecast
from lackpy_cli.program.runner import Program
from lackpy_cli.program.signatures import python_name

_TEXT = re.compile(r""""[^"\n]*"?|'[^'\n]*'?|#.*""")
_CALL = re.compile(r"(?<![.\w])(\w+)\((?:\s*(\w+)=(?!=))?")


@dataclass
class Candidate:
    answer: str
    regret: float
    code: str = ""
    doubts: list[Doubt] = field(default_factory=list)
    changes: bool = False
    unexplained: float = 0

    @property
    def cost(self) -> float:
        return self.regret + sum(doubt.weight for doubt in self.doubts)


class Judge:
    def __init__(self, intent: str, kit: Kit, specs: Mapping[str, ToolSpec], reads: Reads) -> None:
        self._kit, self._specs, self._reads = kit, dict(specs), reads
        self._request = Request(intent, self._specs)

    def dead_end(self, answer: str) -> str:
        """A function or argument that does not exist. Nothing written after it can mend that."""
        code = _TEXT.sub('""', prompt.split(answer)[1])
        own = re.findall(r"def (\w+)|import (\w+)|(\w+) = ", code)
        known = {*BUILTINS, *prompt.IMPORTS, *keyword.kwlist, *map("".join, own)}
        for name, argument in _CALL.findall(code):
            if name not in self._specs and name not in known:
                return f"{name}("
            if (
                argument
                and name in self._specs
                and argument not in map(python_name, self._specs[name].arg_names)
            ):
                return f"{argument}="
        return ""

    def assess(self, answer: str, regret: float) -> Candidate:
        candidate = Candidate(answer, regret)
        if fault := prompt.REFUSAL if prompt.is_refusal(answer) else self.dead_end(answer):
            candidate.doubts = [Doubt(f"there is no {fault[:-1]}", FATAL, fault)]
            return candidate
        returns, body = prompt.split(answer)
        try:
            candidate.code = prompt.to_program(body, list(self._kit))
            doubts = self._doubts(candidate, returns)
            candidate.doubts = list({doubt.reason: doubt for doubt in doubts}.values())
        except ProgramError as error:
            named = re.search(r"""["'](\w+)["']|KeyError: (\w+)""", error.reason)
            culprit = named[1] or named[2] if named else ""
            listed = "list indices" in error.reason
            hint = evidence.EACH if listed else self._request.way_to(culprit, body)
            candidate.doubts = [Doubt(f"it fails: {error.reason}", FATAL, culprit, hint=hint)]
        return candidate

    def _doubts(self, candidate: Candidate, returns: str) -> list[Doubt]:
        """Raises ProgramError for a program that does not fit the kit, or fails."""
        code, tree = candidate.code, parse(candidate.code)
        for error in mistakes(code, self._specs):
            raise error
        if not (tools := [self._specs[name] for name in tools_used(tree, self._specs)]):
            return [Doubt("it uses no tool", FATAL)]
        doubts = list(self._request.doubts(tree, tools, evidence.Categories(self._reads)))
        if any(doubt.weight == FATAL for doubt in doubts):
            return doubts
        if (seen := self._rehearse(code)).error:
            raise seen.error
        candidate.changes = bool(seen.plan)
        candidate.unexplained = self._request.unexplained(tree, tools)
        for name in self._request.listers(seen.plan):
            self._rehearse(f"{name}()")
        data, changes = evidence.Categories(self._reads), not all(s.read_only for s in tools)
        return [
            *self._request.doubts(tree, tools, data),
            *evidence.misplaced(tree, data),
            *evidence.misdirected(seen, data),
            *evidence.excludes_nothing(tree, seen),
            *evidence.idle(seen, changes=changes),
            *evidence.unlike(returns, seen, changes=changes),
            *(() if self._request.singles_out else evidence.arbitrary(code, seen, self._rehearse)),
        ]

    def _rehearse(self, code: str) -> Forecast:
        return forecast(Program(code, self._kit).play, self._reads)

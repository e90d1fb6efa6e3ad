"""Check and rehearse what a small model wrote, and collect the doubts about it."""

import keyword
import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from lackpy_cli.catalog.kits import Kit
from lackpy_cli.core.errors import ProgramError
from lackpy_cli.core.specs import ToolSpec
from lackpy_cli.planner import prompt
from lackpy_cli.planner.doubts import FATAL, Doubt, Request
from lackpy_cli.program.check import BUILTINS, mistakes
from lackpy_cli.program.plan import Reads, forecast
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

    @property
    def cost(self) -> float:
        return self.regret + sum(doubt.weight for doubt in self.doubts)


class Judge:
    def __init__(self, intent: str, kit: Kit, specs: Mapping[str, ToolSpec], reads: Reads) -> None:
        self._kit, self._specs, self._reads = kit, dict(specs), reads
        self._request = Request(intent, self._specs, reads)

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
            for error in mistakes(candidate.code, self._specs):
                raise error
            candidate.doubts = self._request.doubts(candidate.code, returns, None)
            if any(doubt.weight == FATAL for doubt in candidate.doubts):
                return candidate
            seen = forecast(Program(candidate.code, self._kit).play, self._reads)
            if seen.error:
                raise seen.error
            candidate.changes = bool(seen.plan)
            candidate.doubts = self._request.doubts(candidate.code, returns, seen)
        except ProgramError as error:
            named = re.search(r"""["'](\w+)["']|KeyError: (\w+)""", error.reason)
            culprit = named[1] or named[2] if named else ""
            candidate.doubts = [
                Doubt(
                    f"it fails: {error.reason}",
                    FATAL,
                    culprit,
                    hint=self._request.way_to(culprit, body),
                )
            ]
        return candidate

"""A request's program: a saved one, the one accepted last time, or a new one from a model."""

import json
import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

from lackpy_cli.call.context import current_call
from lackpy_cli.call.secrets import mask
from lackpy_cli.catalog.kits import Kit
from lackpy_cli.errors import ApprovalDenied, LackpyError, PlannerError, UsageError
from lackpy_cli.planner import saved
from lackpy_cli.planner.history import LastRequest
from lackpy_cli.planner.models import base
from lackpy_cli.planner.request import Example, Request
from lackpy_cli.program.outcome import Outcome
from lackpy_cli.program.reads import ReadCache
from lackpy_cli.spec.specs import ToolSpec
from lackpy_cli.system import cache
from lackpy_cli.text.values import dumps, shorten, to_json

if TYPE_CHECKING:
    from lackpy_cli.planner.loop import Attempt

MAX_INTENT = 2000


class Reading(NamedTuple):
    """One way to understand a request, for a person to choose."""

    text: str
    result: str
    """What it gives or would change, in short."""
    doubt: str


Choose = Callable[[Sequence[Reading]], int | None]
"""Gives the place of the reading that was meant, if one was."""


@dataclass
class Draft:
    """A program, or else the error that says why there is none."""

    code: str = ""
    tier: str = "model"
    reading: str | None = None
    error: LackpyError | None = None
    usage: dict[str, int] | None = None
    seconds: float = 0
    reads: ReadCache = field(default_factory=ReadCache)
    entry: cache.Entry | None = None

    def settle(self, outcome: Outcome) -> Outcome:
        """Say in the outcome where its program came from, and keep the program unless it failed.

        One that only lacked approval is kept, so that a second run makes the changes shown.
        """
        if self.entry and outcome.error and not isinstance(outcome.error, ApprovalDenied):
            self.entry.forget()
        elif self.entry and self.tier != "cache" and mask(self.code) == self.code:
            self.entry.write(json.dumps([self.code, self.reading, self.tier]).encode())
        outcome.tier, outcome.reading, outcome.usage = self.tier, self.reading, self.usage
        outcome.generation_seconds = self.seconds
        return outcome


class Planner:
    def __init__(self) -> None:
        self._loaded: dict[str, Any] = {}
        self._lock = threading.Lock()

    def draft(
        self,
        intent: str,
        kit: Kit,
        model: str | None,
        *,
        fresh: bool = False,
        glossary: Mapping[str, str] | None = None,
        declared: Iterable[ToolSpec] = (),
        earlier: LastRequest | None = None,
        choose: Choose | None = None,
    ) -> Draft:
        """`declared` are the manifests' tools, whose saved programs may serve as examples."""
        if not intent.strip() or len(intent) > MAX_INTENT:
            raise UsageError(f"say what you want in 1 to {MAX_INTENT:,} characters")
        identity = base.identify(model)
        programs = saved.programs_of(kit, declared)
        if not fresh and (call := saved.call_by_pattern(intent, programs)):
            return Draft(call, "saved", saved.reading_of_call(call, programs))
        example = None
        if earlier and (sees_values(model) or not earlier.saw_values):
            example = Example(earlier.intent, earlier.answer)
        request = Request(intent, glossary or {}, example)
        shown = [[t.spec.to_listing(), t.spec.types, t.spec.examples] for t in kit.values()]
        taught = [request.glossary, [program.example for program in programs]]
        subject = [intent, identity, base.server_of(identity), shown, taught]
        entry = cache.Entry("programs", json.dumps(subject, default=str))
        if not fresh and (stored := entry.read()):
            code, reading, tier = json.loads(stored)
            return Draft(code, "saved" if tier == "saved" else "cache", reading, entry=entry)
        draft = Draft(entry=entry)
        try:
            self._write(draft, request, kit, programs, identity, choose)
        except UsageError:
            raise
        except LackpyError as error:
            draft.error = error
        return draft

    def _write(
        self,
        draft: Draft,
        request: Request,
        kit: Kit,
        programs: list[saved.Saved],
        identity: str,
        choose: Choose | None,
    ) -> None:
        from lackpy_cli.planner.workspace import Workspace

        if not kit:
            raise PlannerError("the kit has no tools")
        with self._lock:
            if identity not in self._loaded:
                self._loaded = {identity: base.load(identity)}
            model = self._loaded[identity]
        workspace = Workspace(request, kit, programs)
        draft.reads = workspace.reads
        if base.is_remote(identity):
            from lackpy_cli.planner.chat import ChatWriter

            writer = ChatWriter(workspace, model, share_values=_shares_values())
            draft.usage = writer.usage
            candidates = writer.solve()[-1:]
            is_sure = True
        else:
            from lackpy_cli.planner.embedded.solver import Solver

            candidates, is_sure = Solver(workspace, model).solve()
        best = candidates[0]
        draft.reading = reading_of(best.text)
        working = [attempt for attempt in candidates if not attempt.error]
        if not working:
            raise PlannerError(
                f"no program worked. Its best reading was\n  {draft.reading}\nbut {best.error}"
            )
        if not is_sure:
            place = choose([_offered(attempt) for attempt in working]) if choose else None
            if place is None:
                raise _unsure(best)
            best = working[place]
        draft.code, draft.reading = best.code, reading_of(best.text)
        if reading := saved.reading_of_call(best.text, programs):
            draft.tier, draft.reading = "saved", reading


def sees_values(model: str | None) -> bool:
    """Whether a model may be shown the values in replies."""
    return _shares_values() or not base.is_remote(base.identify(model))


def _shares_values() -> bool:
    call = current_call()
    return (
        bool(call.settings.get("share_values")) or call.variables.get("LACKPY_SHARE_VALUES") == "1"
    )


def reading_of(text: str) -> str:
    """One line for a query or a program: its opening comment, or else itself."""
    first = text.partition("\n")[0]
    line = first.removeprefix("# ") if first.startswith("# ") else text.strip().removesuffix(";")
    lines = [each for each in line.splitlines() if not each.startswith("import ")]
    separator = " " if line.lstrip().upper().startswith(("SELECT", "WITH", "--")) else "; "
    return shorten(separator.join(" ".join(each.split()) for each in lines if each.strip()), 1000)


def _offered(attempt: "Attempt") -> Reading:
    result = f"calls {attempt.plan}" if attempt.plan else f"gives {dumps(to_json(attempt.output))}"
    return Reading(reading_of(attempt.text), shorten(result, 200), str(attempt.problem or ""))


def _unsure(best: "Attempt") -> PlannerError:
    doubt = f"\nbut {best.problem}" if best.problem else ""
    return PlannerError(
        f"it is not sure what is meant. Its best reading was\n  {reading_of(best.text)}{doubt}\n"
        "Ask in a terminal to choose a reading, say more with --continue, or give a larger --model."
    )

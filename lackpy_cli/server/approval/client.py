"""An MCP client as the way of asking.

Nothing waits in memory for the answer. A question ends the attempt at the call, and the next
attempt, perhaps on another replica, starts again from a checkpoint.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from lackpy_cli.catalog.tool import Tool
from lackpy_cli.errors import AccessDenied
from lackpy_cli.program.approval import Approver, AwaitingApproval
from lackpy_cli.program.plan import Moment, Plan, Step, account
from lackpy_cli.program.unknown import holds_unknown, readable
from lackpy_cli.server.snapshot import View
from lackpy_cli.system.cache import digest
from lackpy_cli.text.values import dumps

MAX_CHARACTERS = 100_000


@dataclass(frozen=True)
class Checkpoint:
    """Where a call stands when a question interrupts it."""

    moment: Moment = field(default_factory=Moment.now)
    steps: Sequence[Step] = ()
    """Empty until a change is made: up to then, it is better to read everything afresh."""
    approved: str | None = None
    """The digest of the plan that a person has agreed to, and that comes next."""

    def refusal(self, reason: str, hint: str = "") -> AccessDenied:
        so_far = "Nothing was changed"
        if self.steps:
            so_far = f"Nothing was undone, and the rest was not done. So far {self.account}"
        return AccessDenied(f"not approved: {reason}. {so_far}", hint)

    @property
    def account(self) -> str:
        return "; ".join(account(self.steps))


@dataclass(frozen=True)
class Question:
    plan: Plan
    digest: str
    """Of the calls, and of what each tool is declared to do."""
    checkpoint: Checkpoint
    is_second_look: bool
    """A plan was approved, but the calls would now be other ones."""

    def text(self, profile: str | None) -> str:
        """Every change, with all its arguments: a person cannot approve what was cut off."""
        # Not `plan.shown()`: the agent could hide any text by also passing it as a password.
        calls = self.plan.calls
        what = "this change" if len(calls) == 1 else f"these {len(calls)} changes"
        where = f' in the profile "{profile}"' if profile else ""
        paragraphs = [f"Allow {what}{where}?", "\n".join(_printable(str(call)) for call in calls)]
        if self.is_second_look:
            paragraphs.insert(0, "What would be done has changed since you approved it.")
        if holds_unknown(calls):
            lines = (f"| {_printable(line)}" for line in self.plan.program.split("\n"))
            paragraphs.append("\n".join(["This program works out what is not yet known:", *lines]))
        if self.plan.partial:
            paragraphs.append(
                "More changes may follow from their results. You will be asked again."
            )
        if self.checkpoint.steps:
            paragraphs.append(f"So far {_printable(self.checkpoint.account)}")
        text = "\n\n".join(paragraphs)
        if len(text) > MAX_CHARACTERS:
            reason = f"these changes take over {MAX_CHARACTERS:,} characters, too many to review"
            raise self.checkpoint.refusal(reason, "make fewer or smaller changes at a time")
        return text


class ClientApprover(Approver):
    """For one attempt at a call, which ends in a result or in `question`."""

    def __init__(self, view: View, checkpoint: Checkpoint, *, rehearses: bool) -> None:
        # It never waits: a person answers between two attempts, and each one reads afresh.
        super().__init__(unattended=True, rehearses=rehearses)
        self.looks_ahead = view.may_ask
        self.question: Question | None = None
        self.past, self.moment = checkpoint.steps, checkpoint.moment
        self._view = view
        self._checkpoint = checkpoint

    def needs_approval(self, tool: Tool) -> bool:
        return self._view.must_ask(tool)

    def note(self, steps: Sequence[Step]) -> None:
        self._checkpoint = replace(self._checkpoint, steps=[s for s in steps if not s.delegates])

    def __call__(self, plan: Plan) -> bool:
        tools = [self._view.planned_tool(call.tool) for call in plan.calls]
        # Nobody should be asked for, and no program should begin, what a role will refuse.
        for call, tool in zip(plan.calls, tools, strict=True):
            if tool and self._view.permit:
                self._view.permit.check(tool, call.args)
        if not any(tool is None or self.needs_approval(tool) for tool in tools):
            return True
        calls = dumps([[call.tool, readable(call.args)] for call in plan.calls])
        plan_digest = digest(calls, *map(_definition, tools))
        approved = self._checkpoint.approved
        self._checkpoint = replace(self._checkpoint, approved=None)
        if approved == plan_digest:
            return True
        self.question = Question(plan, plan_digest, self._checkpoint, bool(approved))
        raise AwaitingApproval("a person is being asked")


def _definition(tool: Tool | None) -> str:
    """An edit to a manifest can send the same call somewhere else."""
    if tool is None:
        return ""
    spec = tool.binding.spec
    of_source = spec.source and spec.source.provider_config
    return dumps([spec.provider, spec.provider_config, of_source, spec.fixed, dict(tool.fixed)])


def _printable(text: str) -> str:
    """The model writes the arguments. A line break or a direction mark could pose as our words."""
    if text.isprintable():
        return text
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)

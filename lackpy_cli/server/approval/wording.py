"""What the person is shown, and what the agent is told of a refusal."""

from lackpy_cli.errors import AccessDenied
from lackpy_cli.program.plan import Step
from lackpy_cli.server.approval.attempt import Question
from lackpy_cli.server.approval.checkpoint import Checkpoint

MAX_CHARACTERS = 100_000
MAX_DONE_LISTED = 20


def question_text(question: Question, profile: str | None) -> str:
    """Every change, with all its arguments: a person cannot approve what was cut off."""
    calls = question.plan.calls
    what = "this change" if len(calls) == 1 else f"these {len(calls)} changes"
    where = f' in the profile "{profile}"' if profile else ""
    paragraphs = [f"Allow {what}{where}?", "\n".join(_printable(str(call)) for call in calls)]
    if question.is_second_look:
        paragraphs.insert(0, "What would be done has changed since you approved it.")
    if question.plan.partial:
        paragraphs.append("More changes may follow from their results. You will be asked again.")
    if question.checkpoint.changes:
        paragraphs.append(f"Already done: {_printable(_done(question.checkpoint))}")
    text = "\n\n".join(paragraphs)
    if len(text) > MAX_CHARACTERS:
        reason = f"these changes take over {MAX_CHARACTERS:,} characters, too many to review"
        raise refusal(reason, "make fewer or smaller changes at a time", question.checkpoint)
    return text


def refusal(reason: str, hint: str, checkpoint: Checkpoint) -> AccessDenied:
    if checkpoint.changes:
        account = f"Already done, and not undone: {_done(checkpoint)}. The rest was not done"
    else:
        account = "Nothing was changed"
    return AccessDenied(f"not approved: {reason}. {account}", hint)


def _done(checkpoint: Checkpoint) -> str:
    changes = checkpoint.changes
    listed = ", ".join(map(_described, changes[:MAX_DONE_LISTED]))
    if more := len(changes[MAX_DONE_LISTED:]):
        listed += f" and {more} more"
    return listed


def _described(step: Step) -> str:
    return f"{step.call} (failed)" if step.error else str(step.call)


def _printable(text: str) -> str:
    """The model writes the arguments. A line break or a direction mark could pose as our words."""
    if text.isprintable():
        return text
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)

"""How a call ended, in one word."""

from lackpy_cli.call.context import current_call
from lackpy_cli.errors import AccessDenied, ApprovalDenied
from lackpy_cli.program.approval import AwaitingApproval as AwaitingApproval


def is_rehearsal() -> bool:
    return bool(current_call().settings.get("rehearsal"))


def outcome_of(error: BaseException | None) -> str:
    # A rehearsal stops a saved program on purpose, by something that is not an Exception.
    if error is None or (is_rehearsal() and not isinstance(error, Exception)):
        return "ok"
    if isinstance(error, AwaitingApproval):
        return "asked"
    return "denied" if isinstance(error, AccessDenied | ApprovalDenied) else "error"

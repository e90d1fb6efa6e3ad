"""`--verbose`: what goes over the wire, on stderr and masked."""

from lackpy_cli.call.environment import current_environment
from lackpy_cli.call.notices import tell
from lackpy_cli.call.secrets import excerpt

VARIABLE = "LACKPY_VERBOSE"
"""The flag sets it, so that it reaches every thread and the daemon."""
MAX_SHOWN = 2000


def is_on() -> bool:
    """Whether `--verbose` is on. Ask before making a line that takes time."""
    return current_environment().variables.get(VARIABLE, "") not in ("", "0")


def sent(text: str) -> None:
    """Show a request, a query or a command line."""
    _show(">", text)


def received(text: str) -> None:
    """Show a status, a count of rows or an exit code."""
    _show("<", text)


def note(text: str) -> None:
    """Show what lackpy does in between, such as waiting to try again."""
    _show("*", text)


def _show(mark: str, text: str) -> None:
    if is_on():
        tell("\n".join(f"{mark} {line}" for line in excerpt(text, MAX_SHOWN).splitlines()))

"""The errors that users see. A message names the cause and the way out."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from enum import StrEnum


class Effect(StrEnum):
    """What a call that failed has changed. `apply` repeats it unasked only after NONE."""

    NONE = "none"
    """It was turned away before it acted, or was rolled back."""
    POSSIBLE = "possible"
    """The tool reports a failure, which may have come after some or all of its work."""
    UNKNOWN = "unknown"
    """No answer came, or none that says whether it worked."""


class LackpyError(Exception):
    """Something failed that lackpy can explain: `message` is the cause, `hint` the way out."""

    message = ""
    hint = ""
    effect = Effect.POSSIBLE

    def __init__(self, message: object = "", hint: str = "") -> None:
        super().__init__()
        self.reword(str(message), hint)

    def reword(self, message: str, hint: str) -> None:
        self.message, self.hint = message, hint
        self.args = (f"{message}; {hint}" if hint else message,)

    def __reduce__(self) -> tuple[object, ...]:
        # Pickle would call the class with `args`, which are not what a subclass takes.
        return _rebuilt, (type(self), self.args), vars(self)


def _rebuilt(kind: type[LackpyError], args: tuple[object, ...]) -> LackpyError:
    return kind.__new__(kind, *args)


class UsageError(LackpyError):
    """The request itself is wrong, and nothing was done."""

    effect = Effect.NONE


class UnknownTool(UsageError):
    def __init__(self, name: str, known: Iterable[str], noun: str = "tool") -> None:
        hint = did_you_mean(name, known) or "`lackpy tools list` shows the names"
        super().__init__(f'unknown {noun} "{name}"', hint)


class ArgumentError(UsageError):
    """An argument does not fit the tool."""

    def __init__(self, argument: str, reason: str, hint: str = "") -> None:
        super().__init__(f'argument "{argument}" {reason}', hint)
        self.argument = argument
        self.reason = reason


class ToolError(LackpyError):
    """A tool could not do its work. `status` is the HTTP status, where there is one."""

    status: int | None = None

    def __init__(self, message: object = "", hint: str = "", status: int | None = None) -> None:
        super().__init__(message, hint)
        self.status = status


class AccessDenied(ToolError):
    """The caller may not make this call, and it was not made."""

    effect = Effect.NONE


class OutcomeUnknown(ToolError):
    """The call was begun, and nothing says how it ended."""

    effect = Effect.UNKNOWN


class ToolTimeout(OutcomeUnknown):
    def __init__(self, seconds: float) -> None:
        super().__init__(
            f"timed out after {seconds:g} s, outcome unknown: the call may still have happened",
            "`timeout` in provider_config allows longer",
        )
        self.seconds = seconds


class SourceError(LackpyError):
    """A source could not say which tools it has."""


class ProgramError(LackpyError):
    """A program was refused, or failed as it ran."""

    def __init__(self, reason: str, line: int | None = None, hint: str = "") -> None:
        super().__init__(f"line {line}: {reason}" if line else reason, hint)
        self.reason = reason
        self.line = line


class PlannerError(LackpyError):
    """No program could be written for an intent."""


class ApprovalDenied(LackpyError):
    """A change needed approval and did not get it."""

    effect = Effect.NONE


@contextmanager
def failing_with(effect: Effect) -> Iterator[None]:
    """Give this effect to the errors of a block that do not state their own."""
    try:
        yield
    except LackpyError as error:
        if error.effect is Effect.POSSIBLE:
            error.effect = effect
        raise


def closest(word: str, known: Iterable[str]) -> str | None:
    by_lower = {name.lower(): name for name in known}
    matches = get_close_matches(word.lower(), by_lower, n=1)
    return by_lower[matches[0]] if matches else None


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """Return a suggestion to append to a message, or "" when nothing is close."""
    match = closest(word, known)
    return f'did you mean "{match}"?' if match else ""


def suggest(word: str, known: Iterable[str]) -> str:
    """Return a hint that names the closest choice or, if none is close, the first few."""
    choices = list(known)
    listed = ", ".join(choices[:12]) + (", ..." if len(choices) > 12 else "")
    return did_you_mean(word, choices) or (f"use one of: {listed}" if choices else "there are none")


def explain(error: BaseException) -> str:
    """Return any exception as one line for a person."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if isinstance(error, LackpyError):
        return str(error)
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    return f"{type(error).__name__}: {error}" if str(error) else type(error).__name__

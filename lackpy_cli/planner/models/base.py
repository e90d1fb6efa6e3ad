"""The two kinds of model, and which one a `--model` value means."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple, Protocol, runtime_checkable

from lackpy_cli.core.errors import UsageError

EMBEDDED = "embedded"
REMOTE = ("openai", "ollama", "anthropic")


class Token(NamedTuple):
    text: str
    logprob: float
    rivals: list[tuple[str, float]]
    """The next likeliest tokens at this place."""


@runtime_checkable
class Completer(Protocol):
    """A small local model, which continues code."""

    def complete(self, fixed: str, rest: str, enough: Callable[[str], bool]) -> list[Token]:
        """The likeliest continuation of `fixed + rest`, until `enough` says so of it."""


class Chat(Protocol):
    """A large model, which follows instructions."""

    def reply(self, system: str, messages: list[dict[str, str]]) -> str: ...


def identify(choice: str | None) -> str:
    """A name for the model that changes whenever the model does. Loads nothing."""
    choice = choice or os.environ.get("LACKPY_MODEL") or EMBEDDED
    kind, _, name = choice.partition(":")
    if choice == EMBEDDED or (kind in REMOTE and name):
        return choice
    if not choice.endswith(".gguf"):
        forms = "a .gguf file, openai:NAME, ollama:NAME or anthropic:NAME"
        raise UsageError(f'"{choice}" is not a model; give {forms}, or none for the embedded one')
    if not (path := Path(choice).expanduser()).is_file():
        raise UsageError(f'the model file "{choice}" does not exist')
    return f"file:{path.stat().st_ctime_ns}:{path.resolve()}"


def load(identity: str) -> Completer | Chat:
    kind, _, name = identity.partition(":")
    if kind in REMOTE:
        from lackpy_cli.planner.models import remote

        return remote.Anthropic(name) if kind == "anthropic" else remote.OpenAI(kind, name)
    from lackpy_cli.planner.models.default import prepared_model
    from lackpy_cli.planner.models.local import LocalModel

    return LocalModel(prepared_model() if kind == EMBEDDED else Path(name.partition(":")[2]))

"""What a command and a host say to each other. Both are the same lackpy and the same user."""

import pickle
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from lackpy_cli.call.context import Caller
from lackpy_cli.call.environment import Environment
from lackpy_cli.call.secrets import mask
from lackpy_cli.errors import LackpyError, ToolError, explain
from lackpy_cli.profiles.variables import ProfileVariables


class Setup(NamedTuple):
    """How a new host makes its object, and the environment that it is to run in."""

    make: Callable[[], Any]
    variables: dict[str, str]
    directory: Path
    profile: str | None
    private: set[str]
    on_demand: dict[str, str]
    """A profile's secrets, each with where it comes from. The host asks the command for one."""
    hints: dict[str, str]

    @classmethod
    def of(cls, make: Callable[[], Any], environment: Environment) -> "Setup":
        variables = environment.variables
        on_demand, hints = {}, {}
        if isinstance(variables, ProfileVariables):
            on_demand = {name: secret.identity() for name, secret in variables.secrets.items()}
            hints = variables.hints
        directory, profile = environment.directory, environment.profile
        return cls(make, dict(variables), directory, profile, environment.private, on_demand, hints)


class SecretsRead(dict[str, str]):
    """Shared in a host's environment: the profile's secrets that were read, as they last were."""


class Callback(NamedTuple):
    """Stands for an argument that is a function."""

    number: int


class Request(NamedTuple):
    """One call of a method, with the context that it inherits."""

    setup: Setup
    method: str
    args: list[Any]
    keywords: dict[str, Any]
    timeout: float | None
    caller: Caller | None
    settings: Mapping[str, Any]
    headers: Mapping[str, str]
    wants_progress: bool
    secrets: list[str]


class Failure(NamedTuple):
    """An error by its fields: pickle would call its class with the wrong arguments."""

    kind: type[LackpyError]
    text: tuple[Any, ...]
    fields: dict[str, Any]

    @classmethod
    def of(cls, error: BaseException) -> "Failure":
        if not isinstance(error, LackpyError):
            error = ToolError(mask(explain(error)))
        try:
            failure = cls(type(error), error.args, vars(error))
            pickle.loads(pickle.dumps(failure))
        except Exception:
            plain = ToolError(error.message, error.hint, getattr(error, "status", None))
            return cls(ToolError, plain.args, vars(plain))
        return failure

    def error(self) -> LackpyError:
        error = self.kind.__new__(self.kind)
        error.args = self.text
        vars(error).update(self.fields)
        return error


class Reply(NamedTuple):
    """How the call ended, and what its context gathered."""

    value: Any
    failure: Failure | None
    native: dict[str, Any]
    warnings: list[str]
    files: dict[str, list[str]]
    secrets: list[str]

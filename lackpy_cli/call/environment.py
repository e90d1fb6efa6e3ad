"""What one service runs in: its variables, directory, secrets, and where its notices go."""

import copy
import os
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any, TypeVar

from lackpy_cli.call.masking import Secrets
from lackpy_cli.errors import ApprovalDenied

T = TypeVar("T")

Advance = Callable[[int, int], None]
"""Reports (done, total) of a long step."""


class Notices:
    """Where warnings and progress go: by default, the `lackpy` logger."""

    def warn(self, message: str) -> None:
        import logging

        logging.getLogger("lackpy").warning("%s", message)

    def tell(self, message: str) -> None:
        self.warn(message)

    def confirm(self, question: str) -> bool:
        """Put a yes-or-no question to a person."""
        raise ApprovalDenied(f"a person must answer this, in a terminal: {question}")

    @contextmanager
    def working(self, label: str) -> Iterator[Advance]:
        yield lambda done, total: None


class Environment:
    def __init__(
        self,
        variables: Mapping[str, str] | None = None,
        directory: str | os.PathLike[str] | None = None,
        notices: Notices | None = None,
    ) -> None:
        """Left out, the variables and the directory are the process's, as they are at each use."""
        self.variables: Mapping[str, str] = os.environ if variables is None else variables
        self.secrets = Secrets(self.variables)
        """It scans the variables given here alone, so masking reads none that are added later."""
        self.notices = notices or Notices()
        self.profile: str | None = None
        self.private: set[str] = {"LACKPY_TOKEN"}
        """The names of variables that no child process inherits."""
        self.links: list[Callable[[Any, Any], Any]] = []
        """The links that end every call's chain, whatever its context: the audit, and approval."""
        self._directory = None if directory is None else Path(directory).resolve()
        self._shared: dict[Callable[[], Any], Any] = {}
        self._lock = threading.RLock()

    @property
    def directory(self) -> Path:
        return self._directory or Path.cwd()

    def shared(self, factory: Callable[[], T]) -> T:
        """This environment's one instance of something, such as a pool of connections."""
        with self._lock:
            if factory not in self._shared:
                self._shared[factory] = factory()
            instance: T = self._shared[factory]
        return instance

    def close(self) -> None:
        """Close the shared instances that can be closed. Later use makes new ones."""
        with self._lock:
            instances = list(self._shared.values())
            self._shared.clear()
        for instance in instances:
            if hasattr(instance, "close"):
                instance.close()

    def with_variables(self, variables: Mapping[str, str]) -> "Environment":
        """The same environment, except that these variables win."""
        changed = copy.copy(self)
        changed.variables = _Layered(variables, self.variables)
        return changed

    @contextmanager
    def active(self) -> Iterator["Environment"]:
        token = _current.set(self)
        try:
            yield self
        finally:
            _current.reset(token)


class _Layered(Mapping[str, str]):
    def __init__(self, upper: Mapping[str, str], lower: Mapping[str, str]) -> None:
        self._upper = upper
        self._lower = lower

    def __getitem__(self, name: str) -> str:
        return self._upper[name] if name in self._upper else self._lower[name]

    def __iter__(self) -> Iterator[str]:
        return iter(dict.fromkeys([*self._lower, *self._upper]))

    def __len__(self) -> int:
        return len({*self._lower, *self._upper})


_OUTSIDE_ANY_SERVICE = Environment()
_current: ContextVar[Environment | None] = ContextVar("lackpy_environment", default=None)


def active_environment() -> Environment | None:
    return _current.get()


def current_environment() -> Environment:
    """That of the service whose work is in progress, else the process's own."""
    return _current.get() or _OUTSIDE_ANY_SERVICE

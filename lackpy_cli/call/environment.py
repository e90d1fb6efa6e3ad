"""What one service runs in: its variables, directory, secrets, and where its notices go."""

import copy
import os
import threading
from collections import ChainMap
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any, TypeVar, cast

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
    """One service's surroundings. Two services share no variable, secret or connection."""

    def __init__(
        self,
        variables: Mapping[str, str] | None = None,
        directory: str | os.PathLike[str] | None = None,
        notices: Notices | None = None,
    ) -> None:
        """Left out, the variables and the directory are the process's, as they are at each use."""
        self.variables: Mapping[str, str] = os.environ if variables is None else variables
        self.secrets = Secrets(self.variables)
        """It scans only these variables, so masking never makes a profile read a secret."""
        self.notices = notices or Notices()
        self.profile: str | None = None
        self.private: set[str] = {"LACKPY_TOKEN"}
        """The names of variables that no child process inherits."""
        self.links: list[Callable[[Any, Any], Any]] = []
        """The interceptors that end every chain, whatever the context: the audit and approval."""
        self._directory = None if directory is None else Path(directory).resolve()
        self._shared: dict[Callable[[], Any], Any] = {}
        self._lock = threading.RLock()

    @property
    def directory(self) -> Path:
        return self._directory or Path.cwd()

    def shared(self, factory: Callable[[], T]) -> T:
        """Return this environment's one instance of something, such as a pool of connections."""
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
        """Return a copy in which these variables win."""
        changed = copy.copy(self)
        changed.variables = ChainMap(dict(variables), cast(Any, self.variables))
        return changed

    @contextmanager
    def active(self) -> Iterator["Environment"]:
        token = _current.set(self)
        try:
            yield self
        finally:
            _current.reset(token)


_OUTSIDE_ANY_SERVICE = Environment()
_current: ContextVar[Environment | None] = ContextVar("lackpy_environment", default=None)


def active_environment() -> Environment | None:
    return _current.get()


def current_environment() -> Environment:
    """Return the environment of the service that is at work, or else the process's own."""
    return _current.get() or _OUTSIDE_ANY_SERVICE

"""Objects that outlive a command. With a daemon, each lives in a host process of its own."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cached_property, partial
from typing import Any, TypeVar, cast

from lackpy_cli.call.environment import Environment
from lackpy_cli.daemon import address, client

T = TypeVar("T")

# What an object that all projects share may see: the machine's settings, and no project's secret.
MACHINE_PREFIXES = ("LACKPY_CACHE_DIR", "XDG_", "OMP_", "GGML_", "CUDA_", "HIP_", "TMPDIR")

_allowed: ContextVar[bool] = ContextVar("lackpy_warm", default=False)


class SecretsRead(dict[str, str]):
    """Shared in a host's environment: the profile's secrets that were read, as they last were."""


@contextmanager
def allowed() -> Iterator[None]:
    """Use the daemon in this block, if one runs. Only the command line does."""
    token = _allowed.set(address.is_wanted())
    try:
        yield
    finally:
        _allowed.reset(token)


def is_available() -> bool:
    return _allowed.get()


def kept(label: str, factory: Callable[..., T], *args: Any) -> T:
    """`factory(*args)`, or a proxy for the one that the daemon keeps for all projects.

    A proxy has methods alone. Their arguments and results are pickled, except that a function
    among the arguments is called back in this process.
    """
    if not is_available():
        return factory(*args)
    return cast(T, _Proxy(label, factory, args))


class _Proxy:
    def __init__(self, label: str, factory: Callable[..., Any], args: tuple[Any, ...]) -> None:
        from lackpy_cli.daemon.messages import Setup
        from lackpy_cli.daemon.remote import Host

        variables = client.startup_variables()
        for name, value in os.environ.items():
            if name.startswith(MACHINE_PREFIXES):
                variables[name] = value
        identity = (factory.__module__, factory.__qualname__, args, sorted(variables.items()))
        self._make = partial(factory, *args)
        setup = Setup.of(self._make, Environment(variables, "/"))
        self._host = Host(label, repr(identity), "", setup)

    def __getattr__(self, method: str) -> Callable[..., Any]:
        return partial(self._call, method)

    def close(self) -> None:
        """The daemon closes its own object, once that is idle."""
        if "_local" in vars(self) and hasattr(self._local, "close"):
            self._local.close()

    @cached_property
    def _local(self) -> Any:
        return self._make()

    def _call(self, method: str, /, *args: Any, **keywords: Any) -> Any:
        from lackpy_cli.daemon.remote import NoHost

        try:
            return self._host.call(address.START_AND_WAIT, method, *args, **keywords)
        except NoHost:
            return getattr(self._local, method)(*args, **keywords)

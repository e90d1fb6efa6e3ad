"""Have the daemon, if one runs, keep an object between commands. Else it lives in this process."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar, cast

from lackpy_cli.daemon import address
from lackpy_cli.spec.provider import BaseProvider, Provider

T = TypeVar("T")

_allowed: ContextVar[bool] = ContextVar("lackpy_warm", default=False)
_restarting: ContextVar[bool] = ContextVar("lackpy_restarting", default=False)


@contextmanager
def allowed() -> Iterator[None]:
    """Use the daemon in this block, if one runs. Only the command line does."""
    token = _allowed.set(address.is_wanted())
    try:
        yield
    finally:
        _allowed.reset(token)


def restart_servers() -> None:
    """Have each server that this command goes on to use started anew, as `--refresh` asks."""
    _restarting.set(True)


def kept(label: str, factory: Callable[..., T], *args: Any) -> T:
    """Return `factory(*args)`, or a proxy for the one that the daemon keeps for all projects.

    A proxy has methods alone, whose arguments and results are pickled.
    """
    if not _allowed.get():
        return factory(*args)
    from lackpy_cli.daemon.proxies import ObjectProxy

    return cast(T, ObjectProxy(label, factory, args))


def kept_warm(provider: BaseProvider, load: Callable[[], Provider]) -> BaseProvider:
    """Return `provider`, or a proxy whose servers live in hosts, each of which calls `load`."""
    if not _allowed.get():
        return provider
    from lackpy_cli.daemon.proxies import ProviderProxy

    return ProviderProxy(provider, load, restart=_restarting.get())

"""The sandbox's worker processes, which its library starts."""

import os
import signal
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from lackpy_cli.system.posix.processes import end_with_us, forget


@contextmanager
def ending_with_us(pid: int | None) -> Iterator[None]:
    """An idle worker ends when its pipe closes, but a busy one would not notice."""
    if pid is None:
        yield
        return
    end_with_us(pid)
    try:
        yield
    finally:
        forget(pid)


def kill(pid: int | None) -> None:
    if pid:
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)

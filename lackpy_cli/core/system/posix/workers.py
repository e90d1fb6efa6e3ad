"""The sandbox's worker processes, which its library starts."""

import os
import signal
from collections.abc import Iterator
from contextlib import contextmanager, suppress


@contextmanager
def ending_with_us(pid: int | None) -> Iterator[None]:
    yield


def kill(pid: int | None) -> None:
    if pid:
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)

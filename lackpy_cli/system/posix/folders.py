"""A lock on a folder, for files that are replaced and so cannot hold a lock themselves."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path


@contextmanager
def folder_locked(folder: Path) -> Iterator[None]:
    """Wait for other processes that lock it. A missing folder, or one on NFS, stays unlocked."""
    with ExitStack() as stack:
        with suppress(OSError):
            descriptor = os.open(folder, os.O_RDONLY)
            stack.callback(os.close, descriptor)
            fcntl.flock(descriptor, fcntl.LOCK_EX)
            # Closing would not unlock it while a child that was just forked has a copy.
            stack.callback(fcntl.flock, descriptor, fcntl.LOCK_UN)
        yield

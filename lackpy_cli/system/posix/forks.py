"""Forked workers: watch them from the parent, and have one take over from another process."""

import fcntl
import io
import os
import select
import signal
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any, TextIO

from lackpy_cli.system.posix.channel import Channel
from lackpy_cli.system.posix.handover import FORWARDED_SIGNALS


class Forks:
    """The children of a process that has a single thread."""

    def __init__(self) -> None:
        self._woken, self._waker = os.pipe()
        os.set_blocking(self._waker, False)
        # The handler does nothing: it is there so that a child's end writes to the pipe.
        signal.signal(signal.SIGCHLD, lambda number, frame: None)
        signal.set_wakeup_fd(self._waker, warn_on_full_buffer=False)

    def fork(self) -> int:
        """The child's pid; in the child, 0."""
        pid = os.fork()
        if pid == 0:
            signal.set_wakeup_fd(-1)
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            os.close(self._woken)
            os.close(self._waker)
        return pid

    def wait(self, to_read: Iterable[Channel], to_hang_up: Iterable[Channel]) -> set[int]:
        """Until a child ends or a channel is ready. Gives the descriptors of those that are."""
        poll = select.poll()
        poll.register(self._woken, select.POLLIN)
        for channel in to_read:
            poll.register(channel, select.POLLIN)
        for channel in to_hang_up:
            poll.register(channel, select.POLLHUP)
        ready = {descriptor for descriptor, _ in poll.poll()}
        if self._woken in ready:
            os.read(self._woken, 4096)
        return ready

    def ended(self) -> Iterator[tuple[int, int]]:
        """The pid and exit code of each child that has ended; a signal gives a negative code."""
        with suppress(ChildProcessError):
            while True:
                pid, status = os.waitpid(-1, os.WNOHANG)
                if pid == 0:
                    return
                yield pid, os.waitstatus_to_exitcode(status)

    def kill(self, pid: int) -> None:
        os.kill(pid, signal.SIGKILL)


def take_over(state: dict[str, Any], files: list[int], channel: Channel) -> Channel:
    """Become the process that `handover.process_state` described. Gives `channel`, moved."""
    directory, *inherited = files
    os.fchdir(directory)
    os.close(directory)
    os.umask(state["umask"])
    # In that process's group, the terminal treats this one alike: Ctrl-Z, `fg`, and who may read.
    os.setpgid(0, state["group"] or 0)
    for number in FORWARDED_SIGNALS:
        signal.signal(number, signal.SIG_IGN if number in state["ignored"] else signal.SIG_DFL)
    os.environb.clear()
    os.environb.update(state["variables"])
    time.tzset()

    # Everything moves above the wanted numbers first, so that placing one file closes no other.
    above = max(state["descriptors"]) + 1
    moved = Channel(fcntl.fcntl(channel.fileno(), fcntl.F_DUPFD_CLOEXEC, above))
    channel.close()
    copies = [fcntl.fcntl(file, fcntl.F_DUPFD_CLOEXEC, above) for file in inherited]
    for file in inherited:
        os.close(file)
    for copy, number in zip(copies, state["descriptors"], strict=True):
        os.dup2(copy, number)
        os.close(copy)
    _reopen_streams()
    return moved


def _reopen_streams() -> None:
    """Python chose their buffering, and noted whether they can seek, for the files they were."""
    for name, number in (("stdin", 0), ("stdout", 1), ("stderr", 2)):
        stream = _reopened(getattr(sys, name), number)
        setattr(sys, name, stream)
        setattr(sys, f"__{name}__", stream)


def _reopened(old: io.TextIOWrapper, number: int) -> TextIO:
    raw = io.FileIO(number, old.mode, closefd=False)
    raw.name = old.name
    binary: Any = raw
    if number == 0:
        binary = io.BufferedReader(raw)
    elif not old.write_through:
        binary = io.BufferedWriter(raw)
    by_line = not old.write_through and (number == 2 or raw.isatty())
    stream = io.TextIOWrapper(binary, old.encoding, old.errors, "\n", by_line, old.write_through)
    stream.mode = old.mode  # type: ignore[misc]
    return stream

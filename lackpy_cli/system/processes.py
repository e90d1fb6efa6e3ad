"""A watchdog that ends lackpy's children however lackpy itself ends."""

import atexit
import os
import select
import signal
import subprocess
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import IO

# No handler runs after `kill -9`, but the kernel still closes the dead process's pipes. So a
# shell reads the current list of children from a pipe, and ends those listed last when it closes.
# SIGTERM comes first so that a wrapper such as `docker run` can pass it on.
# The first list is an argument, since lackpy may be killed before it has written one.
_WATCHDOG = """
targets=$1
while read -r line; do targets=$line; done
[ -n "$targets" ] || exit 0
for target in $targets; do kill -s TERM -- "$target"; done
sleep 1
for target in $targets; do kill -s KILL -- "$target"; done
"""


def is_readable(pipe: IO[bytes], seconds: float) -> bool:
    """Wait until a read would not block. `poll`, unlike `select`, takes descriptors past 1,023."""
    waiting = select.poll()
    waiting.register(pipe, select.POLLIN)
    return bool(waiting.poll(seconds * 1000))


class _Watchdog:
    """The shell runs only while there is something to watch."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._targets: dict[int, int] = {}
        """For each pid, what `kill` takes: the pid itself, or its negative for a whole group."""
        self._shell: subprocess.Popen[bytes] | None = None

    def add(self, pid: int, *, group: bool) -> None:
        with self._lock:
            self._targets[pid] = -pid if group else pid
            self._publish()

    def remove(self, pid: int) -> None:
        with self._lock:
            if self._targets.pop(pid, None) is not None:
                self._publish()

    def kill_all(self) -> None:
        """At an orderly exit the children are gone before lackpy is."""
        with self._lock:
            for target in self._targets.values():
                with suppress(OSError):
                    os.kill(target, signal.SIGKILL)
            self._targets.clear()
            self._publish()

    def reset_after_fork(self) -> None:
        """Forget the parent's children, which a fork must not end, and close the shell's pipe."""
        if self._shell and self._shell.stdin:
            self._shell.stdin.close()
        self._lock = threading.Lock()
        self._targets = {}
        self._shell = None

    def _publish(self) -> None:
        # The watchdog is a safety net: an image with no shell still runs its tools.
        with suppress(OSError):
            line = " ".join(map(str, self._targets.values()))
            if self._targets and (self._shell is None or self._shell.poll() is not None):
                self._shell = _start_shell(line)
            if self._shell is None or self._shell.stdin is None:
                return
            self._shell.stdin.write(f"{line}\n".encode())
            if not self._targets:
                self._shell.stdin.close()
                # Not left to see the pipe close: a fork made by a library may still hold it.
                self._shell.kill()
                self._shell.wait()
                self._shell = None


def _start_shell(targets: str) -> subprocess.Popen[bytes]:
    return subprocess.Popen(
        ["/bin/sh", "-c", _WATCHDOG, "lackpy-watchdog", targets],
        bufsize=0,
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        cwd="/",
        env={"PATH": os.defpath},
        start_new_session=True,  # A signal to lackpy's whole group must spare it.
    )


_watchdog = _Watchdog()
atexit.register(_watchdog.kill_all)
os.register_at_fork(after_in_child=_watchdog.reset_after_fork)


def end_with_us(pid: int, *, group: bool = False) -> None:
    """Have a process, or the group that it leads, end when this process does."""
    _watchdog.add(pid, group=group)


def forget(pid: int) -> None:
    """Undo `end_with_us`. Call it once the process has ended, since pids are reused."""
    _watchdog.remove(pid)


@contextmanager
def ending_with_us(pid: int | None) -> Iterator[None]:
    """Apply `end_with_us` for a block, to a process that a library has started."""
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

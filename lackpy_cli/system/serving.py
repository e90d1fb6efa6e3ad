"""What a server needs of its process: stop signals, enough descriptors, and worker processes."""

import asyncio
import os
import resource
import signal
import threading
from collections.abc import Callable
from contextlib import suppress
from types import FrameType
from typing import NoReturn

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)


def on_stop_signal(callback: Callable[[], object]) -> None:
    """Have the running event loop call `callback` for each SIGINT or SIGTERM."""
    for number in STOP_SIGNALS:
        asyncio.get_running_loop().add_signal_handler(number, callback)


def allow_open_files(wanted: int) -> int:
    """Raise this process's limit towards `wanted`. Returns the limit that now holds."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if soft == resource.RLIM_INFINITY or soft >= wanted:
        return wanted
    reachable = wanted if hard == resource.RLIM_INFINITY else min(wanted, hard)
    with suppress(OSError, ValueError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (reachable, hard))
    return resource.getrlimit(resource.RLIMIT_NOFILE)[0]


class Workers:
    """Forked copies of this process, each with a number. It must have started no thread."""

    def __init__(self, work: Callable[[int], int], on_stop: Callable[[], object]) -> None:
        """`work(number)` runs in a worker, and gives its exit status."""
        self.stopping = False
        self._work = work
        self._on_stop = on_stop
        self._numbers: dict[int, int] = {}
        # Only this process keeps the writing end, so a worker reads to the end when it is gone.
        self._parent_pipe = os.pipe()
        for number in (*STOP_SIGNALS, signal.SIGHUP):
            if signal.getsignal(number) is not signal.SIG_IGN:
                signal.signal(number, self._handle_signal)

    def __len__(self) -> int:
        return len(self._numbers)

    def start(self, number: int) -> None:
        # A stop that came between the fork and the bookkeeping would miss this worker.
        signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)
        try:
            if self.stopping:
                return
            if (pid := os.fork()) == 0:
                self._be_worker(number)
            self._numbers[pid] = number
        finally:
            signal.pthread_sigmask(signal.SIG_UNBLOCK, STOP_SIGNALS)

    def wait(self) -> tuple[int, int]:
        """Wait for the next worker to end, and return its number and exit status."""
        while True:
            pid, status = os.wait()
            if pid in self._numbers:  # As a container's first process, it also gets the orphans.
                return self._numbers.pop(pid), os.waitstatus_to_exitcode(status)

    def stop(self) -> None:
        """Ask each worker to finish. Asked again, they stop at once."""
        if not self.stopping:
            self.stopping = True
            self._on_stop()
        for pid in list(self._numbers):
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGTERM)

    def _handle_signal(self, number: int, frame: FrameType | None) -> None:
        self.stop()

    def _be_worker(self, number: int) -> NoReturn:
        status = 1
        try:
            # Ctrl-C would otherwise reach a worker twice: from the terminal, and from its parent.
            os.setsid()
            for each in (*STOP_SIGNALS, signal.SIGHUP):
                signal.signal(each, signal.default_int_handler)
            signal.pthread_sigmask(signal.SIG_UNBLOCK, STOP_SIGNALS)
            os.close(self._parent_pipe[1])
            threading.Thread(target=self._end_with_parent, daemon=True).start()
            status = self._work(number)
        except KeyboardInterrupt:
            status = 0
        finally:
            os._exit(status)  # The rest of the stack is the parent's to unwind.

    def _end_with_parent(self) -> None:
        """Kill this worker once its parent has gone, as if the two were one process."""
        os.read(self._parent_pipe[0], 1)
        os.kill(os.getpid(), signal.SIGKILL)

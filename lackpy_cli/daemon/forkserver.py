"""The fork server: a process with lackpy loaded, which forks a worker for each command.

A worker runs one command and exits, so commands share nothing. The server never reads what a
client sends, so no project's secret is in the memory that the next worker starts from.
"""

import atexit
import fcntl
import gc
import io
import os
import select
import signal
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from itertools import islice
from typing import Any, NamedTuple, NoReturn, TextIO

from lackpy_cli.daemon import background
from lackpy_cli.daemon.background import ControlChannel
from lackpy_cli.daemon.channel import Channel
from lackpy_cli.daemon.code import installed_packages
from lackpy_cli.daemon.handover import FORWARDED_SIGNALS, PACKAGE
from lackpy_cli.system import cache


class Preloaded(NamedTuple):
    run: Callable[[list[str]], int]
    """Runs a command line, and gives its exit code."""
    warm_up: Callable[[], object]
    """A harmless run, for a worker to make while it waits. A fork must copy each page of memory
    that it writes to, and that is most of a short command's time."""


def serve(load: Callable[[], Preloaded]) -> NoReturn:
    # Noted before loading, so that an upgrade which lands meanwhile is seen as one.
    installed = [cache.build(), installed_packages()]
    control = ControlChannel()
    report = _ExitReport()
    preloaded = load()
    report.note_loaded()
    background.detach()
    gc.freeze()  # Or each collection in a worker would copy every page that holds an object.
    from_server = _ForkServer(control, installed).run()
    _work(_wait_for_client(from_server, preloaded), preloaded, report)


class _ForkServer:
    def __init__(self, control: ControlChannel, installed: list[str]) -> None:
        self._control = control
        self._installed = installed
        self._clients: dict[int, Channel] = {}
        """By the pid of the worker that serves each."""
        self._children: set[int] = set()
        self._spare: tuple[int, Channel] | None = None
        """A worker that was forked ahead of need, and the channel on which it waits."""
        self._woken, self._waker = os.pipe()
        os.set_blocking(self._waker, False)
        # The handler does nothing: it is there so that a child's end writes to the pipe.
        signal.signal(signal.SIGCHLD, lambda number, frame: None)
        signal.set_wakeup_fd(self._waker, warn_on_full_buffer=False)

    def run(self) -> Channel:
        """Returns only in a new worker, with the channel over which its client will come."""
        self._control.announce()
        accepting = True
        while accepting or self._children:
            if accepting and self._spare is None and (in_worker := self._fork_spare()):
                return in_worker
            ready = self._wait(accepting)
            self._end_abandoned(ready)
            if self._control.channel.fileno() in ready:
                accepting = self._accept()
            self._report_ended()
        os._exit(0)

    def _wait(self, accepting: bool) -> set[int]:
        """Wait until a client comes or hangs up, or a worker ends. Return the ready descriptors."""
        poll = select.poll()
        poll.register(self._woken, select.POLLIN)
        if accepting:
            poll.register(self._control.channel, select.POLLIN)
        for client in self._clients.values():
            poll.register(client, select.POLLHUP)
        ready = {descriptor for descriptor, _ in poll.poll()}
        if self._woken in ready:
            os.read(self._woken, 4096)
        return ready

    def _fork_spare(self) -> Channel | None:
        ours, theirs = Channel.pair()
        if pid := os.fork():
            theirs.close()
            self._children.add(pid)
            self._spare = pid, ours
            return None
        signal.set_wakeup_fd(-1)
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        os.close(self._woken)
        os.close(self._waker)
        for channel in (ours, self._control.channel, *self._clients.values()):
            channel.close()
        return theirs

    def _accept(self) -> bool:
        """Give the next client to the spare worker, and return whether more clients may come."""
        assert self._spare
        worker, to_worker = self._spare
        client = self._control.next_caller()
        if client is None:
            to_worker.close()
            return False
        if self._is_outdated():
            self._control.retire()
            client.close()  # It then runs the command itself.
            return True
        self._clients[worker] = client
        self._spare = None
        with to_worker, suppress(OSError):
            to_worker.send("client", [client.fileno()])
        return True

    def _is_outdated(self) -> bool:
        try:
            return [cache.build_on_disk(), installed_packages()] != self._installed
        except OSError:
            return True  # An upgrade is under way.

    def _end_abandoned(self, ready: set[int]) -> None:
        """Kill the worker of each client that has hung up, as if the two were one process."""
        for worker, client in list(self._clients.items()):
            if client.fileno() in ready:
                os.kill(worker, signal.SIGKILL)
                self._clients.pop(worker).close()

    def _report_ended(self) -> None:
        while self._children:
            worker, status = os.waitpid(-1, os.WNOHANG)
            if worker == 0:
                return
            self._children.discard(worker)
            if client := self._clients.pop(worker, None):
                with client, suppress(OSError):
                    client.send(("ended", os.waitstatus_to_exitcode(status)))
            elif self._spare and self._spare[0] == worker:
                self._spare[1].close()
                self._spare = None


def _wait_for_client(from_server: Channel, preloaded: Preloaded) -> Channel:
    if not select.select([from_server], [], [], 0)[0]:
        preloaded.warm_up()
        background.detach()
    try:
        with from_server:
            _, (client,) = from_server.receive_with_files()
    except OSError:
        os._exit(0)
    return Channel(client)


def _work(client: Channel, preloaded: Preloaded, report: "_ExitReport") -> NoReturn:
    try:
        offer, files = client.receive_with_files()
        if offer["package"] != PACKAGE:
            os._exit(0)  # The client is a copy of lackpy that was found only from its folder.
        client = _take_over(offer["process"], files, client)
        sys.argv[:] = offer["python"]["argv"]
        sys.orig_argv[:] = offer["python"]["orig_argv"]
        sys.path[:] = offer["python"]["path"]
        client.send(("ready", os.getpid()))
        client.receive()  # Without its word, the client may have given up and run the command.
    except OSError:
        os._exit(0)
    report.client = client
    try:
        report.code = preloaded.run(sys.argv[1:])
    except SystemExit as request:  # Shell completion ends this way.
        if not isinstance(request.code, int | None):
            raise
        report.code = request.code or 0
    sys.exit(report.code)


def _take_over(state: dict[str, Any], files: list[int], channel: Channel) -> Channel:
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
    """Make the standard streams anew: Python chose their buffering for the server's files."""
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


class _ExitReport:
    """How a worker tells its client that the command is over."""

    def __init__(self) -> None:
        self.client: Channel | None = None
        self._module_count = 0
        self._packages: set[str] = set()
        self.code = 1
        atexit.register(self._report)  # Before anything is loaded, so that it runs last.

    def note_loaded(self) -> None:
        self._module_count = len(sys.modules)
        self._packages = {*sys.stdlib_module_names, *sys.modules}

    def _ran_other_code(self) -> bool:
        added = max(len(sys.modules) - self._module_count, 0)
        newest = list(islice(reversed(sys.modules), added))
        return any(name.partition(".")[0] not in self._packages for name in newest)

    def _report(self) -> None:
        if self.client is None:
            return
        # Tearing Python down takes longer than most commands do. It matters only where other code
        # was imported, such as a Python tool that has left a file unflushed.
        if self._ran_other_code():
            with suppress(OSError):
                self.client.send(("exiting", self.code))
            return
        for stream in (sys.stdout, sys.stderr):
            with suppress(OSError, ValueError):
                stream.flush()
        with suppress(OSError):
            self.client.send(("ended", self.code))
        os._exit(self.code)

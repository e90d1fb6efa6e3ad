"""A process with lackpy loaded, which forks a worker for each command.

A worker runs one command and exits, so commands share nothing. The launcher never reads what a
client sends, so no project's secret is in the memory that the next worker starts from.
"""

import atexit
import gc
import os
import select
import site
import sys
from collections.abc import Callable
from contextlib import suppress
from itertools import islice
from typing import NamedTuple, NoReturn

from lackpy_cli.daemon.client import PACKAGE
from lackpy_cli.daemon.lifeline import Lifeline
from lackpy_cli.system import cache
from lackpy_cli.system.posix import background
from lackpy_cli.system.posix.channel import Channel
from lackpy_cli.system.posix.forks import Forks, take_over


class Program(NamedTuple):
    run: Callable[[list[str]], int]
    """Runs a command line, and gives its exit code."""
    warm_up: Callable[[], object]
    """A harmless run, for a worker to make while it waits. A fork must copy each page of memory
    that it writes to, and that is most of a short command's time."""


def serve(load: Callable[[], Program]) -> NoReturn:
    # Noted before loading, so that an upgrade which lands meanwhile is seen as one.
    installed = [cache.build(), *_package_folders()]
    lifeline = Lifeline()
    ending = _Ending()
    program = load()
    ending.note_loaded()
    background.settle()
    gc.freeze()  # Or each collection in a worker would copy every page that holds an object.
    from_launcher = _Launcher(lifeline, installed).run()
    _work(_wait_for_client(from_launcher, program), program, ending)


def _package_folders() -> list[int]:
    """Installing, upgrading or removing any package changes the folder that holds it."""
    folders = [*site.getsitepackages(), site.getusersitepackages()]
    return [os.stat(folder).st_mtime_ns for folder in folders if os.path.isdir(folder)]


class _Launcher:
    def __init__(self, lifeline: Lifeline, installed: list[object]) -> None:
        self._lifeline = lifeline
        self._installed = installed
        self._forks = Forks()
        self._clients: dict[int, Channel] = {}
        """By the pid of the worker that serves each."""
        self._children: set[int] = set()
        self._spare: tuple[int, Channel] | None = None
        """A worker that was forked ahead of need, and the channel on which it waits."""

    def run(self) -> Channel:
        """Returns only in a new worker, with the channel over which its client will come."""
        self._lifeline.announce()
        accepting = True
        while accepting or self._children:
            if accepting and self._spare is None and (in_worker := self._fork_spare()):
                return in_worker
            to_read = [self._lifeline.channel] if accepting else []
            ready = self._forks.wait(to_read, self._clients.values())
            self._end_abandoned(ready)
            if self._lifeline.channel.fileno() in ready:
                accepting = self._accept()
            self._report_ended()
        os._exit(0)

    def _fork_spare(self) -> Channel | None:
        ours, theirs = Channel.pair()
        if pid := self._forks.fork():
            theirs.close()
            self._children.add(pid)
            self._spare = pid, ours
            return None
        for channel in (ours, self._lifeline.channel, *self._clients.values()):
            channel.close()
        return theirs

    def _accept(self) -> bool:
        """Whether more clients may come. One that is hung up on runs its command itself."""
        assert self._spare
        worker, to_worker = self._spare
        client = self._lifeline.next_caller()
        if client is None:
            to_worker.close()
            return False
        if self._is_outdated():
            self._lifeline.resign()
            client.close()
            return True
        self._clients[worker] = client
        self._spare = None
        with to_worker, suppress(OSError):
            to_worker.send("client", [client.fileno()])
        return True

    def _is_outdated(self) -> bool:
        try:
            return [cache.build_on_disk(), *_package_folders()] != self._installed
        except OSError:
            return True  # An upgrade is under way.

    def _end_abandoned(self, ready: set[int]) -> None:
        """A client that was killed takes its worker along, as if they were one process."""
        for worker, client in list(self._clients.items()):
            if client.fileno() in ready:
                self._forks.kill(worker)
                self._clients.pop(worker).close()

    def _report_ended(self) -> None:
        for worker, code in self._forks.ended():
            self._children.discard(worker)
            if client := self._clients.pop(worker, None):
                with client, suppress(OSError):
                    client.send(("ended", code))
            elif self._spare and self._spare[0] == worker:
                self._spare[1].close()
                self._spare = None


def _wait_for_client(from_launcher: Channel, program: Program) -> Channel:
    if not select.select([from_launcher], [], [], 0)[0]:
        program.warm_up()
        background.settle()
    try:
        with from_launcher:
            _, (client,) = from_launcher.receive_with_files()
    except OSError:
        os._exit(0)
    return Channel(client)


def _work(client: Channel, program: Program, ending: "_Ending") -> NoReturn:
    try:
        offer, files = client.receive_with_files()
        if offer["package"] != PACKAGE:
            os._exit(0)  # The client is a copy of lackpy that was found only from its folder.
        client = take_over(offer["process"], files, client)
        sys.argv[:] = offer["python"]["argv"]
        sys.orig_argv[:] = offer["python"]["orig_argv"]
        sys.path[:] = offer["python"]["path"]
        client.send(("ready", os.getpid()))
        client.receive()  # Without its word, the client may have given up and run the command.
    except OSError:
        os._exit(0)
    ending.client = client
    try:
        ending.code = program.run(sys.argv[1:])
    except SystemExit as request:  # Shell completion ends this way.
        if not isinstance(request.code, int | None):
            raise
        ending.code = request.code or 0
    sys.exit(ending.code)


class _Ending:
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

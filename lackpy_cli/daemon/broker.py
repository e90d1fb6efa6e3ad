"""The daemon's main process. It passes each connection to the background process that is asked
for, and retires those that are idle. It runs no command and sees no project's variables."""

import os
import selectors
import socket
import sys
import time
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from lackpy_cli.daemon import background
from lackpy_cli.daemon.channel import (
    ABSENT,
    ASK_AGAIN,
    CONNECTED,
    DO_NOT_START,
    START_AND_WAIT,
    START_IT,
    Channel,
)

PROCESS_IDLE_SECONDS = 15 * 60
MAX_PROCESSES = 32
REMEMBERED_KEYS = 256
TICK_SECONDS = 1
REPLACE_SECONDS = 3
"""How long a new process waits for the one that it replaces, which may hold a port or a lock."""
STOP_SECONDS = 10


@dataclass(eq=False)
class Process:
    """A fork server or a host, as the broker knows it."""

    key: str
    version: str
    label: str
    control: Channel
    stateful: bool
    """Whether a caller has waited for it; the others merely save time."""
    pid: int | None = None
    """Known once it is ready."""
    uses: int = 0
    used_at: float = field(default_factory=time.monotonic)
    retired_at: float | None = None

    def retire(self) -> None:
        if self.retired_at is None:
            self.retired_at = time.monotonic()
            self.control.stop_sending()


class Broker:
    def __init__(self, listener: socket.socket, lock: int, idle_seconds: float) -> None:
        self._listener = listener
        self._path = listener.getsockname()
        self._inode = os.stat(self._path).st_ino
        self._lock = lock
        self._idle_seconds = idle_seconds
        self._processes: list[Process] = []
        self._asked_for: deque[str] = deque(maxlen=REMEMBERED_KEYS)
        self._started_at = self._used_at = time.monotonic()
        self._stoppers: list[Channel] = []
        self._selector = selectors.DefaultSelector()
        self._selector.register(listener, selectors.EVENT_READ, self._accept)

    def run(self) -> None:
        while not self._stoppers and not self._is_idle() and self._is_reachable():
            self._handle_events()
            self._retire_idle_processes()
        self._stop()

    def _is_idle(self) -> bool:
        return not self._processes and time.monotonic() - self._used_at > self._idle_seconds

    def _is_reachable(self) -> bool:
        """Whether the socket still exists. Without it nobody could use this daemon or stop it."""
        try:
            return os.stat(self._path).st_ino == self._inode
        except OSError:
            return False

    def _handle_events(self) -> None:
        for ready, _ in self._selector.select(TICK_SECONDS):
            ready.data()

    def _retire_idle_processes(self) -> None:
        limit = min(PROCESS_IDLE_SECONDS, self._idle_seconds)
        for process in self._processes:
            if time.monotonic() - process.used_at > limit:
                process.retire()

    def _stop(self) -> None:
        self._selector.unregister(self._listener)
        if self._is_reachable():
            os.unlink(self._path)
        self._listener.close()
        os.close(self._lock)
        deadline = time.monotonic() + STOP_SECONDS
        while self._processes and time.monotonic() < deadline:
            for process in self._processes:
                process.retire()
            self._handle_events()
        for stopper in self._stoppers:
            with suppress(OSError):
                stopper.send([process.label for process in self._processes])

    def _accept(self) -> None:
        with suppress(OSError):
            channel = Channel(self._listener.accept()[0].detach())
            if channel.peer_is_this_user():
                channel.set_timeout(TICK_SECONDS)
                self._selector.register(channel, selectors.EVENT_READ, partial(self._read, channel))
            else:
                channel.close()

    def _read(self, channel: Channel) -> None:
        self._selector.unregister(channel)
        try:
            request = channel.receive()
            if request["do"] == "stop":
                self._stoppers.append(channel)
                return
            if request["do"] == "status":
                channel.send(self._status())
            elif self._reach(request, channel) == START_IT:
                return  # The connection has become a control channel.
        except (OSError, EOFError, ValueError, TypeError, KeyError):
            pass  # The caller has gone, or is not lackpy.
        channel.close()

    def _reach(self, request: dict[str, str], caller: Channel) -> str:
        self._used_at = time.monotonic()
        process = self._serving(request)
        answer = self._answer(request, process)
        caller.send(answer)
        if answer == START_IT:
            self._admit(request, caller)
        elif answer == CONNECTED and process:
            process.uses += 1
            process.used_at = self._used_at
            process.control.send("caller", [caller.fileno()])
        return answer

    def _serving(self, request: dict[str, str]) -> Process | None:
        for process in self._processes:
            if process.key == request["key"] and process.retired_at is None:
                if process.version == request["version"]:
                    return process
                process.retire()
        return None

    def _answer(self, request: dict[str, str], process: Process | None) -> str:
        key, if_absent = request["key"], request["if_absent"]
        if process:
            waits = if_absent == START_AND_WAIT
            return CONNECTED if process.pid or waits else ABSENT
        if if_absent == DO_NOT_START:
            return ABSENT
        if if_absent == START_AND_WAIT:
            return ASK_AGAIN if self._is_leaving(key) else START_IT
        # Some callers never come twice, such as an agent that opens a terminal for each command.
        if key in self._asked_for:
            return START_IT
        self._asked_for.append(key)
        return ABSENT

    def _is_leaving(self, key: str) -> bool:
        for process in self._processes:
            if process.key == key and process.retired_at is not None:
                return time.monotonic() - process.retired_at < REPLACE_SECONDS
        return False

    def _admit(self, request: dict[str, str], control: Channel) -> None:
        active = [process for process in self._processes if process.retired_at is None]
        if len(active) >= MAX_PROCESSES:
            min(active, key=lambda process: (process.stateful, process.used_at)).retire()
        stateful = request["if_absent"] == START_AND_WAIT
        process = Process(request["key"], request["version"], request["label"], control, stateful)
        self._processes.append(process)
        self._selector.register(control, selectors.EVENT_READ, partial(self._hear, process))

    def _hear(self, process: Process) -> None:
        try:
            news, process.pid = process.control.receive()
        except OSError:
            self._selector.unregister(process.control)
            process.control.close()
            self._processes.remove(process)
            return
        if news == "retire":
            process.retire()

    def _status(self) -> dict[str, Any]:
        now = time.monotonic()
        processes = [
            {
                "name": process.label,
                "pid": process.pid,
                "uses": process.uses,
                "idle_seconds": round(now - process.used_at),
            }
            for process in self._processes
            if process.retired_at is None
        ]
        return {
            "pid": os.getpid(),
            "uptime_seconds": round(now - self._started_at),
            "ends_after_idle_seconds": self._idle_seconds,
            "warm": processes,
        }


def main() -> None:
    listener, lock, idle_seconds = map(int, sys.argv[1:])
    background.detach()
    broker = Broker(socket.socket(fileno=listener), lock, idle_seconds)
    broker.run()
    os._exit(0)  # At once: `daemon stop` takes its connection's end for the end of this process.


if __name__ == "__main__":
    main()

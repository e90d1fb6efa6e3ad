"""The daemon itself. It passes each connection to the member that is asked for, and retires
members that are idle. It runs no command and sees no project's variables."""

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

from lackpy_cli.daemon import address
from lackpy_cli.system.posix import background
from lackpy_cli.system.posix.channel import Channel

MEMBER_IDLE_SECONDS = 15 * 60
MAX_MEMBERS = 32
REMEMBERED_KEYS = 256
TICK_SECONDS = 1
REPLACE_SECONDS = 3
"""How long a new member waits for the one that it replaces, which may hold a port or a lock."""
STOP_SECONDS = 10


@dataclass(eq=False)
class Member:
    key: str
    version: str
    label: str
    lifeline: Channel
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
            self.lifeline.stop_sending()


class Broker:
    def __init__(self, listener: socket.socket, lock: int, idle_seconds: float) -> None:
        self._listener = listener
        self._path = listener.getsockname()
        self._inode = os.stat(self._path).st_ino
        self._lock = lock
        self._idle_seconds = idle_seconds
        self._members: list[Member] = []
        self._asked_for: deque[str] = deque(maxlen=REMEMBERED_KEYS)
        self._started_at = self._used_at = time.monotonic()
        self._stoppers: list[Channel] = []
        self._selector = selectors.DefaultSelector()
        self._selector.register(listener, selectors.EVENT_READ, self._accept)

    def run(self) -> None:
        while not self._stoppers and not self._is_idle() and self._is_reachable():
            self._handle_events()
            self._retire_idle_members()
        self._stop()

    def _is_idle(self) -> bool:
        return not self._members and time.monotonic() - self._used_at > self._idle_seconds

    def _is_reachable(self) -> bool:
        """Once the cache folder is deleted, nobody could use this daemon or stop it."""
        try:
            return os.stat(self._path).st_ino == self._inode
        except OSError:
            return False

    def _handle_events(self) -> None:
        for ready, _ in self._selector.select(TICK_SECONDS):
            ready.data()

    def _retire_idle_members(self) -> None:
        limit = min(MEMBER_IDLE_SECONDS, self._idle_seconds)
        for member in self._members:
            if time.monotonic() - member.used_at > limit:
                member.retire()

    def _stop(self) -> None:
        self._selector.unregister(self._listener)
        if self._is_reachable():
            os.unlink(self._path)
        self._listener.close()
        os.close(self._lock)
        deadline = time.monotonic() + STOP_SECONDS
        while self._members and time.monotonic() < deadline:
            for member in self._members:
                member.retire()
            self._handle_events()
        for stopper in self._stoppers:
            with suppress(OSError):
                stopper.send([member.label for member in self._members])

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
            elif self._reach(request, channel) == address.START_IT:
                return  # The connection has become a lifeline.
        except (OSError, EOFError, ValueError, TypeError, KeyError):
            pass  # The caller has gone, or is not lackpy.
        channel.close()

    def _reach(self, request: dict[str, str], caller: Channel) -> str:
        self._used_at = time.monotonic()
        member = self._serving(request)
        answer = self._answer(request, member)
        caller.send(answer)
        if answer == address.START_IT:
            self._admit(request, caller)
        elif answer == address.CONNECTED and member:
            member.uses += 1
            member.used_at = self._used_at
            member.lifeline.send("caller", [caller.fileno()])
        return answer

    def _serving(self, request: dict[str, str]) -> Member | None:
        for member in self._members:
            if member.key == request["key"] and member.retired_at is None:
                if member.version == request["version"]:
                    return member
                member.retire()
        return None

    def _answer(self, request: dict[str, str], member: Member | None) -> str:
        key, if_absent = request["key"], request["if_absent"]
        if member:
            waits = if_absent == address.START_AND_WAIT
            return address.CONNECTED if member.pid or waits else address.ABSENT
        if if_absent == address.DO_NOT_START:
            return address.ABSENT
        if if_absent == address.START_AND_WAIT:
            return address.ASK_AGAIN if self._is_leaving(key) else address.START_IT
        # Some callers never come twice, such as an agent that opens a terminal for each command.
        if key in self._asked_for:
            return address.START_IT
        self._asked_for.append(key)
        return address.ABSENT

    def _is_leaving(self, key: str) -> bool:
        for member in self._members:
            if member.key == key and member.retired_at is not None:
                return time.monotonic() - member.retired_at < REPLACE_SECONDS
        return False

    def _admit(self, request: dict[str, str], lifeline: Channel) -> None:
        active = [member for member in self._members if member.retired_at is None]
        if len(active) >= MAX_MEMBERS:
            min(active, key=lambda member: (member.stateful, member.used_at)).retire()
        stateful = request["if_absent"] == address.START_AND_WAIT
        member = Member(request["key"], request["version"], request["label"], lifeline, stateful)
        self._members.append(member)
        self._selector.register(lifeline, selectors.EVENT_READ, partial(self._hear, member))

    def _hear(self, member: Member) -> None:
        try:
            news, member.pid = member.lifeline.receive()
        except OSError:
            self._selector.unregister(member.lifeline)
            member.lifeline.close()
            self._members.remove(member)
            return
        if news == "resign":
            member.retire()

    def _status(self) -> dict[str, Any]:
        now = time.monotonic()
        members = [
            {
                "name": member.label,
                "pid": member.pid,
                "uses": member.uses,
                "idle_seconds": round(now - member.used_at),
            }
            for member in self._members
            if member.retired_at is None
        ]
        return {
            "pid": os.getpid(),
            "uptime_seconds": round(now - self._started_at),
            "ends_after_idle_seconds": self._idle_seconds,
            "warm": members,
        }


def main() -> None:
    listener, lock, idle_seconds = map(int, sys.argv[1:])
    background.settle()
    broker = Broker(socket.socket(fileno=listener), lock, idle_seconds)
    broker.run()
    os._exit(0)  # At once: `daemon stop` takes its connection's end for the end of this process.


if __name__ == "__main__":
    main()

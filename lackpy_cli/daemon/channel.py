"""Messages and open files over a Unix socket, and how to ask the broker for a connection."""

from __future__ import annotations

import marshal
import os
import socket
import struct
import time
from collections.abc import Callable, Sequence

from lackpy_cli.daemon import address

TYPE_CHECKING = False  # `typing` is slow to import, and a command that is handed over waits on it.
if TYPE_CHECKING:
    from typing import Any

ANSWER_SECONDS = 5
"""A daemon that is silent for so long is passed by."""

# What to do when the process is not running yet.
START_AND_WAIT = "start and wait"
START_FOR_LATER = "start for later"
DO_NOT_START = "do not start"

# The broker's answers.
CONNECTED = "connected"
ABSENT = "absent"
START_IT = "start it"
ASK_AGAIN = "ask again"

MAX_FILES = 200  # Linux passes at most 253 with one message.
_LENGTH_BYTES = 8
_MARSHAL_VERSION = 4  # Fixed, since the two ends may be different Pythons.


class Channel:
    """One end of a connection. Every failure, the other end's going too, is an OSError."""

    def __init__(self, descriptor: int) -> None:
        """Takes over the descriptor, and keeps it from child processes."""
        self._socket = socket.socket(fileno=descriptor)
        os.set_inheritable(descriptor, False)

    @classmethod
    def connect(cls, path: str, timeout: float) -> Channel:
        channel = cls(socket.socket(socket.AF_UNIX, socket.SOCK_STREAM).detach())
        try:
            channel.set_timeout(timeout)
            channel._socket.connect(path)
        except OSError:
            channel.close()
            raise
        return channel

    @classmethod
    def pair(cls) -> tuple[Channel, Channel]:
        one, other = socket.socketpair()
        return cls(one.detach()), cls(other.detach())

    def fileno(self) -> int:
        return self._socket.fileno()

    def set_timeout(self, seconds: float | None) -> None:
        self._socket.settimeout(seconds)

    def send(self, message: Any, files: Sequence[int] = ()) -> None:
        """Send a message of built-in values. The other end gets its own copy of each file."""
        data = marshal.dumps(message, _MARSHAL_VERSION)
        frame = len(data).to_bytes(_LENGTH_BYTES, "big") + data
        sent = socket.send_fds(self._socket, [frame], files) if files else 0
        if sent < len(frame):
            self._socket.sendall(memoryview(frame)[sent:])

    def receive(self) -> Any:
        return self.receive_with_files()[0]

    def receive_with_files(self) -> tuple[Any, list[int]]:
        """Reads one message and no byte more, so the connection can be passed on afterwards."""
        start, files, _, _ = socket.recv_fds(self._socket, _LENGTH_BYTES, MAX_FILES)
        length = int.from_bytes(start + self._read(_LENGTH_BYTES - len(start)), "big")
        return marshal.loads(self._read(length)), files

    def stop_sending(self) -> None:
        """Close this direction. The other end still reads what was sent."""
        self._shut_down(socket.SHUT_WR)

    def hang_up(self) -> None:
        """End the connection. Unlike `close`, this wakes a thread that is waiting to receive."""
        self._shut_down(socket.SHUT_RDWR)

    def peer_is_this_user(self) -> bool:
        """Check the peer's user.

        Where the system cannot tell, the private folder is the only guard.
        """
        if not hasattr(socket, "SO_PEERCRED"):
            return True
        credentials = self._socket.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
        _, user, _ = struct.unpack("3I", credentials)
        return bool(user == os.geteuid())

    def close(self) -> None:
        self._socket.close()

    def __enter__(self) -> Channel:
        return self

    def __exit__(self, *details: object) -> None:
        self.close()

    def _shut_down(self, direction: int) -> None:
        try:
            self._socket.shutdown(direction)
        except OSError:
            return  # The other end has gone already.

    def _read(self, count: int) -> bytes:
        chunks = []
        while count:
            chunk = self._socket.recv(min(count, 2**20))
            if not chunk:
                raise ConnectionResetError("the other end has gone")
            chunks.append(chunk)
            count -= len(chunk)
        return b"".join(chunks)


def connect() -> Channel:
    """Raises OSError unless this user's own daemon listens."""
    path = address.socket_path()
    # A command sends its variables, secrets among them, so it must know who is listening.
    if not address.is_private(os.path.dirname(path)):
        raise PermissionError(f"{os.path.dirname(path)} is not private to this user")
    return Channel.connect(path, ANSWER_SECONDS)


def reach(
    key: str, version: str, label: str, if_absent: str, start: Callable[[Channel], None]
) -> Channel | None:
    """Return a connection to the background process that has this key, or None.

    A process of another `version` is replaced. When the broker wants one started, `start` gets
    the connection that is to be its control channel.
    """
    request = {"do": "reach", "key": key, "version": version, "label": label}
    while True:
        try:
            channel = connect()
        except OSError:
            return None
        try:
            channel.send(request | {"if_absent": if_absent})
            answer = channel.receive()
            if answer == CONNECTED:
                return channel
            if answer == START_IT:
                start(channel)
        except OSError:
            answer = ABSENT
        channel.close()
        if answer == ABSENT or if_absent != START_AND_WAIT:
            return None
        if answer == ASK_AGAIN:
            time.sleep(0.02)

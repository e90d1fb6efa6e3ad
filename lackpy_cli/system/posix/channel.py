"""Messages and open files over a Unix socket.

Every command imports this before it knows whether a daemon runs. So it uses `marshal` and
`_socket`, the C half of `socket`: `json` and `socket` would double the time Python takes to start.
"""

from __future__ import annotations

import _socket
import marshal
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Any

MAX_FILES = 200  # Linux passes at most 253 with one message.
_LENGTH_BYTES = 8
_INT_BYTES = 4
_MARSHAL_VERSION = 4  # Fixed, since the two ends may be different Pythons.


class Channel:
    """One end of a connection. Every failure, the other end's going too, is an OSError."""

    def __init__(self, descriptor: int) -> None:
        """Takes over the descriptor, and keeps it from child processes."""
        self._socket = _socket.socket(fileno=descriptor)
        os.set_inheritable(descriptor, False)

    @classmethod
    def connect(cls, path: str, timeout: float) -> Channel:
        channel = cls(_socket.socket(_socket.AF_UNIX, _socket.SOCK_STREAM).detach())
        try:
            channel.set_timeout(timeout)
            channel._socket.connect(path)
        except OSError:
            channel.close()
            raise
        return channel

    @classmethod
    def pair(cls) -> tuple[Channel, Channel]:
        one, other = _socket.socketpair()
        return cls(one.detach()), cls(other.detach())

    def fileno(self) -> int:
        return self._socket.fileno()

    def set_timeout(self, seconds: float | None) -> None:
        self._socket.settimeout(seconds)

    def send(self, message: Any, files: Sequence[int] = ()) -> None:
        """`message` is made of built-in values. The other end gets its own copy of each file."""
        data = marshal.dumps(message, _MARSHAL_VERSION)
        frame = len(data).to_bytes(_LENGTH_BYTES, "big") + data
        sent = 0
        if files:
            numbers = b"".join(number.to_bytes(_INT_BYTES, sys.byteorder) for number in files)
            rights = (_socket.SOL_SOCKET, _socket.SCM_RIGHTS, numbers)
            sent = self._socket.sendmsg([frame], [rights])
        if sent < len(frame):
            self._socket.sendall(memoryview(frame)[sent:])

    def receive(self) -> Any:
        return self.receive_with_files()[0]

    def receive_with_files(self) -> tuple[Any, list[int]]:
        """Reads one message and no byte more, so the connection can be passed on afterwards."""
        room = _socket.CMSG_SPACE(MAX_FILES * _INT_BYTES)
        start, attached, _, _ = self._socket.recvmsg(_LENGTH_BYTES, room)
        files = [number for _, _, numbers in attached for number in memoryview(numbers).cast("i")]
        length = int.from_bytes(start + self._read(_LENGTH_BYTES - len(start)), "big")
        return marshal.loads(self._read(length)), files

    def stop_sending(self) -> None:
        """The other end reads what was sent, and then the end of the stream."""
        self._shut_down(_socket.SHUT_WR)

    def hang_up(self) -> None:
        """Unlike `close`, this also wakes a thread that is waiting to receive."""
        self._shut_down(_socket.SHUT_RDWR)

    def peer_is_this_user(self) -> bool:
        """Where the system does not say, the permissions of the socket's folder decide alone."""
        if not hasattr(_socket, "SO_PEERCRED"):
            return True
        credentials = self._socket.getsockopt(
            _socket.SOL_SOCKET, _socket.SO_PEERCRED, 3 * _INT_BYTES
        )
        _, user, _ = memoryview(credentials).cast("I")
        return user == os.geteuid()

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


def is_private(folder: str) -> bool:
    """Whether this user owns the folder and nobody else can enter it."""
    status = os.stat(folder)
    return status.st_uid == os.geteuid() and not status.st_mode & 0o077

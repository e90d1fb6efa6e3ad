"""Accept connections, and stop accepting them without losing one."""

import asyncio
import socket
from collections.abc import Callable
from contextlib import suppress

from lackpy_cli.errors import LackpyError, explain
from lackpy_cli.server.log import log
from lackpy_cli.server.settings import Settings

BACKLOG = 2048
PAUSE_SECONDS = 1
MAX_TRIES_TO_FILL = 20
FILL_SECONDS = 0.05


def listen(settings: Settings) -> socket.socket:
    host, port = settings.address
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listening = socket.create_server((host, port), family=family, backlog=BACKLOG)
    except OSError as error:
        raise LackpyError(f"cannot listen on {settings.http}: {explain(error)}") from None
    listening.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    listening.setblocking(False)
    return listening


class Listener:
    """Hands each connection to a protocol. asyncio's server drops the queued ones as it closes."""

    def __init__(self, listening: socket.socket, protocol: Callable[[], asyncio.Protocol]) -> None:
        self._socket = listening
        self._protocol = protocol
        self._loop = asyncio.get_running_loop()
        self._starting: set[asyncio.Task[object]] = set()
        self._pause: asyncio.TimerHandle | None = None

    def start(self) -> None:
        # One at a time, so that a burst spreads over the workers that share the socket.
        self._loop.add_reader(self._socket, self._accept_one)

    def leave(self) -> None:
        """Stop accepting, where another process still holds the socket."""
        self._stop_reading()
        self._socket.close()

    def close(self) -> None:
        """Stop accepting, so that each client is either answered or refused outright.

        Closing resets the connections in the socket's queue. Their requests are already sent,
        so a balancer cannot take them elsewhere. The queue is therefore cut to one place and
        emptied, and a connection of our own takes that place. Others then have to try again,
        and are refused.
        """
        self._socket.listen(0)
        for _ in range(MAX_TRIES_TO_FILL):
            while self._accept_one():
                pass
            with socket.socket(self._socket.family) as filler, suppress(OSError):
                filler.settimeout(FILL_SECONDS)
                filler.connect(self._socket.getsockname())
                return self.leave()
        return self.leave()

    def _stop_reading(self) -> None:
        self._loop.remove_reader(self._socket)
        if self._pause:
            self._pause.cancel()

    def _accept_one(self) -> bool:
        """Returns whether there may be more."""
        try:
            connection, _ = self._socket.accept()
        except BlockingIOError:
            return False
        except ConnectionAbortedError:
            return True
        except OSError as error:
            # Out of descriptors, most likely. The socket stays readable, so the loop would spin.
            log("warning", message=f"cannot accept a connection: {explain(error)}")
            self._stop_reading()
            self._pause = self._loop.call_later(PAUSE_SECONDS, self.start)
            return False
        connection.setblocking(False)
        task = asyncio.create_task(self._loop.connect_accepted_socket(self._protocol, connection))
        self._starting.add(task)
        task.add_done_callback(self._starting.discard)
        return True

"""Listen for HTTP, and stop without losing a call."""

import asyncio
import ctypes
import socket
import struct
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import uvicorn
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from lackpy_cli.core.errors import LackpyError, explain
from lackpy_cli.server.log import log
from lackpy_cli.server.protocol import ToolServer
from lackpy_cli.server.settings import Settings
from lackpy_cli.server.web import Application

KEEP_ALIVE_SECONDS = 75
LINGER_SECONDS = 1
DRAIN_SECONDS = 60
MAX_HEAD_BYTES = 2**18
SO_ATTACH_FILTER = 26
# In classic BPF: load the TCP flags; if SYN is among them drop the packet, else keep it.
_DROP_SYN = ((0x30, 0, 0, 13), (0x45, 0, 1, 0x02), (0x06, 0, 0, 0), (0x06, 0, 0, 2**32 - 1))


class _Uvicorn(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield


class _Protocol(HttpToolsProtocol):
    """The parser would collect a request's headers without end."""

    _collected = 0

    def data_received(self, data: bytes) -> None:
        self._collected += len(data)
        super().data_received(data)
        if self._collected > MAX_HEAD_BYTES:
            self.transport.close()

    def on_body(self, body: bytes) -> None:
        self._collected = 0
        super().on_body(body)

    def on_message_complete(self) -> None:
        self._collected = 0
        super().on_message_complete()


async def serve_http(server: ToolServer, settings: Settings, stop: asyncio.Event) -> None:
    host, port = settings.address
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET, backlog=2048
        )
    except OSError as error:
        raise LackpyError(f"cannot listen on {settings.http}: {explain(error)}") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    app = Application(server, settings)
    config = uvicorn.Config(
        app,
        interface="asgi3",
        http=_Protocol,
        lifespan="off",
        ws="none",
        log_config=None,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        timeout_keep_alive=KEEP_ALIVE_SECONDS,
        timeout_graceful_shutdown=DRAIN_SECONDS,
    )
    web = _Uvicorn(config)
    async with app.sessions.run():
        serving = asyncio.create_task(web.serve([listener]))
        log(
            "listening",
            url=f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}/mcp",
        )
        await stop.wait()
        log("draining", calls=len(server.catalog.in_flight))
        _admit_no_more(listener)
        app.drain()
        await asyncio.sleep(LINGER_SECONDS / 4)
        for each in web.servers:
            each.close()
        # A request may be on its way over a connection that is open; answer it too.
        await asyncio.sleep(LINGER_SECONDS)
        app.drain()
        web.should_exit = True
        await serving


def _admit_no_more(listener: socket.socket) -> None:
    """Closing a listener resets the connections in its queue, whose requests are already sent.

    So first ignore new ones, while the queue empties. Their senders try again and are refused,
    which any balancer takes as leave to go elsewhere.
    """
    program = ctypes.create_string_buffer(
        b"".join(struct.pack("HBBI", *step) for step in _DROP_SYN)
    )
    with suppress(OSError):
        listener.setsockopt(
            socket.SOL_SOCKET,
            SO_ATTACH_FILTER,
            struct.pack("HP", len(_DROP_SYN), ctypes.addressof(program)),
        )

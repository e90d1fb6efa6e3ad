"""Run the HTTP application until it is told to stop, and then finish its calls."""

import asyncio
import socket
from collections.abc import Iterator
from contextlib import contextmanager

import uvicorn
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from lackpy_cli.server.http.application import Application
from lackpy_cli.server.http.listener import Listener
from lackpy_cli.server.log import log
from lackpy_cli.server.protocol import ToolServer
from lackpy_cli.server.settings import Settings

KEEP_ALIVE_SECONDS = 75
"""Longer than a balancer's usual 60, so that it is never we who close under a request."""
HANDOVER_SECONDS = 0.25
LINGER_SECONDS = 1
DRAIN_SECONDS = 60
MAX_HEAD_BYTES = 2**18


class _Uvicorn(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """The signals are ours: a stop has steps to take before uvicorn's own."""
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


async def serve_http(
    settings: Settings,
    listening: socket.socket,
    worker: int,
    server: ToolServer,
    stop: asyncio.Event,
) -> None:
    app = Application(server, settings)
    config = uvicorn.Config(
        app,
        interface="asgi3",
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
    listener = Listener(listening, lambda: _Protocol(config, web.server_state, app_state={}))
    async with app.running():
        serving = asyncio.create_task(web.serve(sockets=[]))
        listener.start()
        log("listening", url=_url(settings.address[0], listening.getsockname()[1]))
        await stop.wait()
        log("draining", calls=len(server.catalog.in_flight))
        app.drain()
        if worker == 0:
            # The socket closes with its last holder, so the other workers let go first.
            await asyncio.sleep(HANDOVER_SECONDS)
            listener.close()
        else:
            listener.leave()
        # A request may be on its way over a connection that is open; answer it too.
        await asyncio.sleep(LINGER_SECONDS)
        app.drain()
        web.should_exit = True
        await serving


def _url(host: str, port: int) -> str:
    if ":" in host:
        host = f"[{host}]"
    return f"http://{host}:{port}/mcp"

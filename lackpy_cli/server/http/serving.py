"""Run the HTTP application on uvicorn until a signal comes, and then stop without losing a call."""

import asyncio
import socket
from contextlib import suppress

import uvicorn

from lackpy_cli.errors import LackpyError, explain
from lackpy_cli.server.http.application import Application
from lackpy_cli.server.log import log
from lackpy_cli.server.protocol import ToolServer, stop_event
from lackpy_cli.server.settings import Settings

BACKLOG = 2048
KEEP_ALIVE_SECONDS = 75
"""Longer than a balancer's usual 60, so that it is never we who close under a request."""
HANDOVER_SECONDS = 0.25
LINGER_SECONDS = 1
"""A request may be on its way over a connection that is open, and is answered too."""
DRAIN_SECONDS = 60
MAX_HEAD_BYTES = 2**18
MAX_TRIES_TO_FILL = 20
FILL_SECONDS = 0.05


def listen(settings: Settings) -> socket.socket:
    host, port = settings.address
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listening = socket.create_server((host, port), family=family, backlog=BACKLOG)
    except OSError as error:
        raise LackpyError(f"cannot listen on {settings.http}: {explain(error)}") from error
    listening.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listening


async def serve_http(
    settings: Settings, listening: socket.socket, worker: int, server: ToolServer
) -> None:
    app = Application(server, settings)
    config = uvicorn.Config(
        app,
        interface="asgi3",
        lifespan="off",
        # The httptools parser is quicker, but collects a request's headers without limit.
        http="h11",
        h11_max_incomplete_event_size=MAX_HEAD_BYTES,
        ws="none",
        backlog=BACKLOG,
        log_config=None,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        timeout_keep_alive=KEEP_ALIVE_SECONDS,
        timeout_lame_duck=LINGER_SECONDS,
        timeout_graceful_shutdown=DRAIN_SECONDS,
    )
    web = uvicorn.Server(config)
    async with app.running():
        serving = asyncio.create_task(web.serve(sockets=[listening]))
        await asyncio.sleep(0)
        # Our handlers replace those that uvicorn has just set: a stop has steps before its own.
        stop = stop_event()
        serving.add_done_callback(lambda _: stop.set())
        log("listening", url=_url(settings.address[0], listening.getsockname()[1]))
        await stop.wait()
        log("draining", calls=len(server.catalog.in_flight))
        app.drain()
        if worker == 0:
            await asyncio.sleep(HANDOVER_SECONDS)  # The other workers let go first.
            await _refuse_connections(listening)
        else:
            asyncio.get_running_loop().remove_reader(listening)
        web.should_exit = True
        await serving


async def _refuse_connections(listening: socket.socket) -> None:
    """Stop accepting, so that each client is either answered or refused outright.

    Closing a socket resets the connections in its queue. Their requests are already sent, so a
    balancer cannot take them elsewhere. The queue is therefore cut to one place, and once it is
    empty a connection of our own takes that place. Others then have to try again, and are refused.
    """
    listening.listen(0)
    with suppress(OSError):  # Not every system can shut a listening socket down; it closes later.
        for _ in range(MAX_TRIES_TO_FILL):
            await asyncio.sleep(FILL_SECONDS / 10)  # The loop accepts whoever is in the queue.
            with socket.socket(listening.family) as filler:
                filler.settimeout(FILL_SECONDS)
                if filler.connect_ex(listening.getsockname()) == 0:
                    break
        asyncio.get_running_loop().remove_reader(listening)
        listening.shutdown(socket.SHUT_RDWR)


def _url(host: str, port: int) -> str:
    if ":" in host:
        host = f"[{host}]"
    return f"http://{host}:{port}/mcp"

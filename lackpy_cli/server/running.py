"""Start the server, and run it until a signal comes or its client leaves."""

import asyncio
import io
import os
import signal
import sys
from importlib import import_module
from typing import BinaryIO

from lackpy_cli.core.call.threads import Task
from lackpy_cli.server.imports import importing_quickly
from lackpy_cli.server.live import LiveCatalog
from lackpy_cli.server.log import log, take_over_logging
from lackpy_cli.server.settings import Settings
from lackpy_cli.service import LackpyService


def serve_until_stopped(service: LackpyService, settings: Settings) -> None:
    streams = _claim_streams()
    take_over_logging()
    with importing_quickly():
        import_module("lackpy_cli.server.protocol")
    catalog = LiveCatalog(service, settings)
    try:
        asyncio.run(_serve(catalog, settings, streams))
    finally:
        catalog.stop()
    log("stopped")


def _claim_streams() -> tuple[BinaryIO, BinaryIO]:
    """Private copies of stdin and stdout. Tools and children get nothing and stderr instead."""
    reader, writer = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb", buffering=0)
    with open(os.devnull) as nothing:
        os.dup2(nothing.fileno(), 0)
    os.dup2(2, 1)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(line_buffering=True)
    return reader, writer


async def _serve(
    catalog: LiveCatalog, settings: Settings, streams: tuple[BinaryIO, BinaryIO]
) -> None:
    from lackpy_cli.server.protocol import ToolServer

    loop, stop = asyncio.get_running_loop(), asyncio.Event()

    def stop_or_hurry() -> None:
        if stop.is_set():
            raise KeyboardInterrupt
        stop.set()

    for number in (signal.SIGINT, signal.SIGTERM):
        loop.add_signal_handler(number, stop_or_hurry)
    server = ToolServer(catalog, settings.max_calls)
    Task(lambda: catalog.watch(lambda: asyncio.run_coroutine_threadsafe(server.announce(), loop)))
    if settings.http is None:
        from lackpy_cli.server.stdio import serve_stdio

        await serve_stdio(server, *streams, stop)
    else:
        from lackpy_cli.server.http import serve_http

        await serve_http(server, settings, stop)

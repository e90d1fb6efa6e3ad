"""Start the server, and run it until a signal comes or its client leaves."""

import asyncio
import gc
import io
import os
import socket
import sys
from collections.abc import Awaitable, Callable
from contextlib import ExitStack
from functools import partial
from typing import BinaryIO

from lackpy_cli.call.threads import Task
from lackpy_cli.server.limits import MAX_WAITING
from lackpy_cli.server.live import LiveCatalog
from lackpy_cli.server.log import log, logging_to_stderr
from lackpy_cli.server.observers import Observers
from lackpy_cli.server.protocol import ToolServer
from lackpy_cli.server.settings import Settings
from lackpy_cli.service import LackpyService
from lackpy_cli.system.posix.serving import allow_open_files, on_stop_signal

OPEN_FILES = 16 * MAX_WAITING
"""For the calls that wait, the clients that listen or idle, and the running calls' own needs."""

Transport = Callable[[ToolServer, asyncio.Event], Awaitable[None]]
"""Serves until the event is set, or sets it."""


def serve_until_stopped(service: LackpyService, settings: Settings) -> None:
    settings.check_exposure(has_access=bool(service.project.access))
    streams = _claim_streams()
    open_files = allow_open_files(OPEN_FILES)
    if settings.http is None:
        from lackpy_cli.server.stdio import serve_stdio

        return _run(service, settings, partial(serve_stdio, *streams))
    from lackpy_cli.server.http.listener import listen
    from lackpy_cli.server.workers import run_workers

    if open_files < 2 * MAX_WAITING:
        message = f"only {open_files} files may be open, so calls can fail under load"
        log("warning", message=f"{message}; raise the hard limit (ulimit -Hn)")
    listening = listen(settings)
    work = partial(_run_http, service, settings, listening)
    if settings.workers == 1:
        return work(0)
    return run_workers(service, settings.workers, work, listening)


def _run_http(
    service: LackpyService, settings: Settings, listening: socket.socket, worker: int
) -> None:
    from lackpy_cli.server.http.serving import serve_http

    _run(service, settings, partial(serve_http, settings, listening, worker))


def _run(service: LackpyService, settings: Settings, transport: Transport) -> None:
    with logging_to_stderr(), ExitStack() as stack:
        observers = Observers(settings, stack)
        catalog = LiveCatalog(service, settings)
        stack.callback(catalog.stop)
        gc.freeze()  # What is loaded by now stays, and need not be scanned again.
        asyncio.run(_serve(catalog, settings, observers, transport))
        log("stopped")


async def _serve(
    catalog: LiveCatalog, settings: Settings, observers: Observers, transport: Transport
) -> None:
    loop, stop = asyncio.get_running_loop(), asyncio.Event()

    def stop_or_hurry() -> None:
        if stop.is_set():
            raise KeyboardInterrupt
        stop.set()

    on_stop_signal(stop_or_hurry)
    server = ToolServer(catalog, settings, observers)
    Task(lambda: catalog.watch(lambda: asyncio.run_coroutine_threadsafe(server.announce(), loop)))
    await transport(server, stop)


def _claim_streams() -> tuple[BinaryIO, BinaryIO]:
    """Private copies of stdin and stdout. Tools and children get nothing and stderr instead."""
    reader, writer = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb", buffering=0)
    with open(os.devnull) as nothing:
        os.dup2(nothing.fileno(), 0)
    os.dup2(2, 1)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(line_buffering=True)
    return reader, writer

"""Start the server, and run it until a signal comes or its client leaves."""

import asyncio
import gc
import io
import os
import secrets
import socket
import sys
import time
from collections.abc import Awaitable, Callable
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from typing import BinaryIO

from lackpy_cli.call.threads import Task
from lackpy_cli.errors import LackpyError, UsageError, explain
from lackpy_cli.oauth.addresses import is_loopback
from lackpy_cli.server.http.serving import listen, serve_http
from lackpy_cli.server.limits import MAX_WAITING
from lackpy_cli.server.live import LiveCatalog
from lackpy_cli.server.log import log, logging_to_stderr
from lackpy_cli.server.protocol import ToolServer
from lackpy_cli.server.settings import LOOPBACK, Settings
from lackpy_cli.server.stdio import serve_stdio
from lackpy_cli.service import LackpyService
from lackpy_cli.system.serving import Workers, allow_open_files

OPEN_FILES = 16 * MAX_WAITING
"""For the calls that wait, the clients that listen or idle, and the running calls' own needs."""

CANNOT_START = 3
RESTART_SECONDS = 1

Transport = Callable[[ToolServer], Awaitable[None]]
"""Serves until a signal comes, or its client leaves."""


def serve_until_stopped(service: LackpyService, settings: Settings) -> None:
    streams = _claim_streams()
    open_files = allow_open_files(OPEN_FILES)
    if settings.http is None:
        return _run(service, settings, partial(serve_stdio, *streams))
    if open_files < 2 * MAX_WAITING:
        message = f"only {open_files} files may be open, so calls can fail under load"
        log("warning", message=f"{message}; raise the hard limit (ulimit -Hn)")
    if not settings.token and not service.project.access:
        settings = _with_own_token(settings)
    listening = listen(settings)

    def work(worker: int) -> None:
        _run(service, settings, partial(serve_http, settings, listening, worker))

    if settings.workers == 1:
        return work(0)
    return _run_workers(service, settings.workers, work, listening)


def _with_own_token(settings: Settings) -> Settings:
    """Loopback is open to every user of the machine, and tools run with the owner's credentials."""
    host = settings.address[0]
    if not is_loopback(host):
        # A token made here would differ in each replica, and be kept wherever its log is.
        raise UsageError(
            f"others could reach {host}",
            "set LACKPY_TOKEN to the token that clients must send, declare `access` in a "
            f"manifest, or serve on {LOOPBACK}",
        )
    if settings.allow_anonymous:
        return settings
    token = secrets.token_hex(24)
    log(
        "token",
        token=token,
        message="clients send this as a bearer token, in the Authorization header. "
        "Set LACKPY_TOKEN for one that lasts, or give --allow-anonymous for none",
    )
    return replace(settings, token=token)


def _run_workers(
    service: LackpyService, count: int, work: Callable[[int], None], listening: socket.socket
) -> None:
    """Several processes on one socket. This one replaces any that dies."""

    def be_worker(number: int) -> int:
        try:
            with service:
                service.reload()  # One that replaces another must not start from older manifests.
                work(number)
        except Exception as error:
            log("error", message=explain(error))
            return CANNOT_START
        return 0

    workers = Workers(be_worker, on_stop=listening.close)
    for number in range(count):
        workers.start(number)
    while len(workers):
        number, status = workers.wait()
        if workers.stopping:
            continue
        if status != CANNOT_START:
            log("warning", message=f"worker {number} ended with status {status}; starting another")
            time.sleep(RESTART_SECONDS)
            workers.start(number)
        elif not len(workers):
            raise LackpyError("no worker could start", "the lines above say why")


def _run(service: LackpyService, settings: Settings, transport: Transport) -> None:
    async def serve() -> None:
        loop, server = asyncio.get_running_loop(), ToolServer(catalog, settings, closing)
        Task(
            lambda: catalog.watch(lambda: asyncio.run_coroutine_threadsafe(server.announce(), loop))
        )
        await transport(server)

    with logging_to_stderr(), ExitStack() as closing:
        catalog = LiveCatalog(service, settings)
        closing.callback(catalog.stop)
        gc.freeze()  # What is loaded by now stays, and need not be scanned again.
        asyncio.run(serve())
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

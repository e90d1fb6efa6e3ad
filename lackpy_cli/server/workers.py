"""`--workers`: several processes on one socket, and a parent that replaces any that dies."""

import socket
import time
from collections.abc import Callable

from lackpy_cli.call.threads import forget_idle_threads
from lackpy_cli.errors import LackpyError, explain
from lackpy_cli.server.log import log
from lackpy_cli.service import LackpyService
from lackpy_cli.system.posix.serving import Workers

CANNOT_START = 3
RESTART_SECONDS = 1


def run_workers(
    service: LackpyService, count: int, work: Callable[[int], None], listening: socket.socket
) -> None:
    def be_worker(number: int) -> int:
        forget_idle_threads()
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
    failed = False
    while len(workers):
        number, status = workers.wait()
        if workers.stopping:
            continue
        if status == CANNOT_START and not len(workers):
            failed = True
        elif status != CANNOT_START:
            log("warning", message=f"worker {number} ended with status {status}; starting another")
            time.sleep(RESTART_SECONDS)
            workers.start(number)
    if failed:
        raise LackpyError("no worker could start", "the lines above say why")

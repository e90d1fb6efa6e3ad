"""The server's log: one JSON object on each line of stderr, with secrets masked."""

import datetime
import json
import logging
import os
import queue
import stat
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from lackpy_cli.call.context import current_call
from lackpy_cli.call.environment import Notices
from lackpy_cli.call.notices import send_notices_to
from lackpy_cli.call.secrets import mask
from lackpy_cli.catalog.tool import Proceed, ToolCall
from lackpy_cli.errors import AccessDenied, ApprovalDenied, explain
from lackpy_cli.program.approval import AwaitingApproval

STDERR = 2
MAX_UNWRITTEN_LINES = 10_000
LAST_LINES_SECONDS = 1


class NotOffered(AccessDenied):
    """The caller has no tool of this name. Whether someone else has is not told."""


def log(event: str, **facts: Any) -> None:
    """Free text goes in `message`, the one fact that could hold a secret."""
    if "message" in facts:
        facts["message"] = mask(facts["message"])
    _stderr.write(_line(event, facts))


def log_call(call: ToolCall, proceed: Proceed) -> Any:
    """A link. Arguments, results and messages may hold the caller's data, so none is logged."""
    context, start = current_call(), time.perf_counter()
    facts: dict[str, Any] = {"outcome": "ok"}
    try:
        return proceed(call)
    except NotOffered:
        facts["outcome"] = "unknown"
        raise
    except AwaitingApproval:
        facts["outcome"] = "asked"
        raise
    except (AccessDenied, ApprovalDenied):
        facts["outcome"] = "denied"
        raise
    except BaseException as error:
        facts = {"outcome": "error", "error": type(error).__name__}
        raise
    finally:
        if context.cancelled:
            facts = {"outcome": "cancelled"}
        if call.parent:
            facts["parent"] = call.parent.tool.spec.name
        if context.caller:
            facts["caller"] = context.caller.subject
        milliseconds = round((time.perf_counter() - start) * 1000, 2)
        log("call", tool=call.tool.spec.name, duration_ms=milliseconds, **facts)


@contextmanager
def logging_to_stderr() -> Iterator[None]:
    """Notices and the libraries' warnings become lines of the log too."""
    send_notices_to(_LoggedNotices())
    logging.getLogger().addHandler(_LibraryWarnings(logging.WARNING))
    with _stderr.never_waiting():
        yield


def _line(event: str, facts: dict[str, Any]) -> bytes:
    now = datetime.datetime.now(datetime.UTC).isoformat(timespec="milliseconds")
    return json.dumps({"time": now, "event": event, **facts}).encode() + b"\n"


class _Stderr:
    """A pipe that nobody reads fills up, and a write to it then waits for ever.

    So a thread does the writing, and once it is too far behind, lines are counted and dropped.
    """

    def __init__(self) -> None:
        self._lines: queue.SimpleQueue[bytes] | None = None
        self._dropped = 0

    def write(self, line: bytes) -> None:
        if self._lines is None:
            _write(line)
        elif self._lines.qsize() < MAX_UNWRITTEN_LINES:
            self._lines.put(line)
        else:
            self._dropped += 1

    @contextmanager
    def never_waiting(self) -> Iterator[None]:
        if stat.S_ISREG(os.fstat(STDERR).st_mode):  # A file waits for no reader.
            yield
            return
        lines: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        self._lines = lines
        writer = threading.Thread(target=self._keep_writing, args=(lines,), daemon=True)
        writer.start()
        try:
            yield
        finally:
            lines.put(b"")
            writer.join(LAST_LINES_SECONDS)
            if not writer.is_alive():
                self._lines = None

    def _keep_writing(self, lines: queue.SimpleQueue[bytes]) -> None:
        while line := lines.get():
            _write(line)
            if self._dropped and lines.empty():
                dropped, self._dropped = self._dropped, 0
                message = f"{dropped} lines were dropped, since the log was not being read"
                _write(_line("warning", {"message": message}))


def _write(line: bytes) -> None:
    with suppress(OSError):
        os.write(STDERR, line)


_stderr = _Stderr()


class _LoggedNotices(Notices):
    def warn(self, message: str) -> None:
        log("warning", message=message)

    def tell(self, message: str) -> None:
        log("notice", message=message)


class _LibraryWarnings(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        message = record.getMessage()
        if record.exc_info and (error := record.exc_info[1]):
            message += f": {explain(error)}"
        log("warning", message=message)

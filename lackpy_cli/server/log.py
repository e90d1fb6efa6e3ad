"""The server's log: one JSON object on each line of stderr, with secrets masked."""

import datetime
import json
import logging
import os
from contextlib import suppress
from typing import Any

from lackpy_cli.core.call.environment import Notices
from lackpy_cli.core.call.notices import send_notices_to
from lackpy_cli.core.call.secrets import mask
from lackpy_cli.core.errors import explain


def log(event: str, **facts: Any) -> None:
    """Free text goes in `message`, the one fact that could hold a secret."""
    if "message" in facts:
        facts["message"] = mask(facts["message"])
    now = datetime.datetime.now(datetime.UTC).isoformat(timespec="milliseconds")
    with suppress(OSError):
        os.write(2, json.dumps({"time": now, "event": event, **facts}).encode() + b"\n")


class _LoggedNotices(Notices):
    def warn(self, message: str) -> None:
        log("warning", message=message)

    def tell(self, message: str) -> None:
        log("notice", message=message)


class _Libraries(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        cause = f": {explain(error)}" if record.exc_info and (error := record.exc_info[1]) else ""
        log("warning", message=record.getMessage() + cause)


def take_over_logging() -> None:
    send_notices_to(_LoggedNotices())
    logging.getLogger().addHandler(_Libraries(logging.WARNING))

"""Replies that may never end: server-sent events, and one JSON value a line."""

import re
import threading
from collections.abc import Iterator

import httpx

from lackpy_cli.call.context import current_call
from lackpy_cli.http.client import cut_off, read_whole
from lackpy_cli.http.messages import Reply

EVENT_STREAM = "text/event-stream"
JSON_LINES = ("ndjson", "jsonl", "jsonlines")
"""How the media types for one JSON value a line end."""
MARGIN_SECONDS = 0.5
"""Reading stops this long before the deadline, so that what came can still be handed back."""

_LINE_END = re.compile(rb"\r\n|\r|\n")


def read_feed(response: httpx.Response, max_events: int | None = None) -> Reply:
    """As `read_whole`, but a feed that is still open at the deadline gives what has come."""
    head = Reply.of(response, b"")
    is_events = head.media_type == EVENT_STREAM
    if head.status >= 300 or not (is_events or head.media_type.endswith(JSON_LINES)):
        return read_whole(response)
    is_late = threading.Event()

    def stop() -> None:
        is_late.set()
        cut_off(response)

    remaining = current_call().remaining()
    timer = threading.Timer((remaining or 0) - min(MARGIN_SECONDS, (remaining or 0) / 4), stop)
    timer.daemon = True
    if remaining is not None:
        timer.start()
    body, reason, has_enough = bytearray(), "", False
    counted = count = 0
    try:
        for chunk in response.iter_raw():
            body += chunk
            if max_events:
                counted, new = _whole_values(body, counted, is_events)
                count += new
                if has_enough := count >= max_events:
                    break
    except httpx.TransportError as error:
        if not body and not is_late.is_set():
            raise
        reason = f"the connection failed ({error or type(error).__name__})"
    finally:
        timer.cancel()
    if is_late.is_set():
        reason = "it was still open at the timeout"
    if reason or has_enough:  # The last line may be half of one.
        del body[max(body.rfind(b"\n"), body.rfind(b"\r")) + 1 :]
    return head._replace(body=bytes(body), cut_off="" if has_enough else reason)


def _whole_values(body: bytearray, start: int, is_events: bool) -> tuple[int, int]:
    """Where the last whole event or line ends, and how many there are from `start` on."""
    marks = (b"\n\n", b"\r\r", b"\n\r\n") if is_events else (b"\n",)
    ends = [body.rfind(mark, start) + len(mark) for mark in marks if body.find(mark, start) >= 0]
    whole = bytes(body[start : max(ends, default=start)])
    values = events(whole) if is_events else filter(bytes.strip, whole.splitlines())
    return start + len(whole), sum(1 for _ in values)


def events(body: bytes) -> Iterator[dict[str, str]]:
    """Each whole event's `event`, `data` and, if it has one, `id`, as the HTML standard has it."""
    fields: dict[str, str] = {}
    data: list[str] = []
    for line in _LINE_END.split(body.removeprefix(b"\xef\xbb\xbf"))[:-1]:
        name, _, value = line.decode(errors="replace").partition(":")
        if name == "data":
            data.append(value.removeprefix(" "))
        elif name in ("event", "id"):
            fields[name] = value.removeprefix(" ")
        elif not line:
            if data:
                yield {"event": "message", **fields, "data": "\n".join(data)}
            fields, data = {}, []

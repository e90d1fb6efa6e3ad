"""A reply as a value: JSON, text or bytes, and never an altered one."""

from contextlib import suppress
from typing import Any

from lackpy_cli import http
from lackpy_cli.call.notices import warn
from lackpy_cli.http.feeds import EVENT_STREAM, JSON_LINES, events
from lackpy_cli.providers.jsontext import parse_json

_TEXTUAL = ("xml", "yaml", "javascript", "urlencoded", "graphql", "csv", "sql", "toml")


def to_value(reply: http.Reply, *, as_json: bool = False) -> Any:
    kind = reply.media_type
    if kind == EVENT_STREAM:
        # A server that closes the stream often leaves out the empty line after its last event.
        whole = reply.body if reply.cut_off else reply.body + b"\n\n"
        return [event | {"data": _event_data(event["data"])} for event in events(whole)]
    if not reply.body and reply.cut_off:
        return []
    if not reply.body or ("json" in kind and reply.body.isspace()):
        return None
    if "json" in kind or as_json:
        return _json(reply)
    if kind and not kind.startswith("text/") and not kind.endswith(_TEXTUAL):
        return reply.body
    try:
        return reply.body.decode(reply.charset)
    except (UnicodeError, LookupError):
        if kind:
            warn(f"the {kind} reply is not valid {reply.charset}, so it is given as bytes")
        return reply.body


def _event_data(text: str) -> Any:
    """A JSON object or list as its value. Other text stays text, since "1.10" may be no number."""
    if text.lstrip().startswith(("{", "[")):
        with suppress(ValueError):
            return parse_json(text)
    return text


def _json(reply: http.Reply) -> Any:
    # Some servers label one value a line as plain JSON, and the reverse.
    readers = [parse_json, _parse_lines]
    if reply.media_type.endswith(JSON_LINES):
        readers.reverse()
    for read in readers:
        with suppress(ValueError, LookupError):
            try:
                return read(reply.body)
            except UnicodeDecodeError:
                # JSON is UTF-8, and a label that says otherwise is often just a server's
                # default. So the label counts only when the bytes are not UTF-8.
                return read(reply.body.decode(reply.charset).encode())
    raise reply.not_json()


def _parse_lines(body: bytes) -> list[Any]:
    return [parse_json(line) for line in body.splitlines() if line.strip()]

"""A reply as a value: JSON, text or bytes, and never an altered one."""

from contextlib import suppress
from typing import Any

from lackpy_cli import http
from lackpy_cli.call.notices import warn
from lackpy_cli.providers.jsontext import parse_json

_TEXTUAL = ("xml", "yaml", "javascript", "urlencoded", "graphql", "csv", "sql", "toml")
JSON_LINES = ("ndjson", "jsonl", "jsonlines")


def to_value(reply: http.Reply, *, as_json: bool = False) -> Any:
    kind = reply.media_type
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

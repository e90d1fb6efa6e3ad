"""HTTP on `httpx.Client`, with lackpy's size limits and its rules for credentials."""

from httpx import URL, Headers, Request

from lackpy_cli.http.client import MAX_REPLY_BYTES, Unreachable, send, stream
from lackpy_cli.http.messages import Reply, origin, parse_url, request
from lackpy_cli.http.recorder import Send, recordable, recorder

__all__ = [
    "MAX_REPLY_BYTES",
    "URL",
    "Headers",
    "Reply",
    "Request",
    "Send",
    "Unreachable",
    "origin",
    "parse_url",
    "recordable",
    "recorder",
    "request",
    "send",
    "stream",
]

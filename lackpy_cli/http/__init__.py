"""HTTP on `httpx.Client`, with lackpy's size limits and its rules for credentials."""

from httpx import URL, Headers, Request

from lackpy_cli.http.client import (
    MAX_REPLY_BYTES,
    Send,
    Unreachable,
    recordable,
    recorder,
    send,
    stream,
)
from lackpy_cli.http.feeds import read_feed
from lackpy_cli.http.messages import Reply, origin, parse_url, request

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
    "read_feed",
    "recordable",
    "recorder",
    "request",
    "send",
    "stream",
]

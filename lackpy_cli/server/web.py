"""The HTTP application: who may come in, the health route, and notices for older clients."""

import asyncio
import hmac
import json
import os
import socket
from collections.abc import AsyncIterator
from contextlib import suppress
from urllib.parse import urlsplit

from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.datastructures import Headers
from starlette.responses import JSONResponse, Response, StreamingResponse
from starlette.types import Message, Receive, Scope, Send

from lackpy_cli.server.protocol import SESSION_HEADER, ToolServer
from lackpy_cli.server.settings import Settings, as_address, is_loopback

MAX_REQUEST_BYTES = 4 * 2**20
MAX_STREAMS = 1024
PING_SECONDS = 15
_CHANGED = (
    b'event: message\ndata: {"jsonrpc":"2.0","method":"notifications/tools/list_changed"}\n\n'
)


class Application:
    def __init__(self, server: ToolServer, settings: Settings) -> None:
        self.sessions = StreamableHTTPSessionManager(
            server,
            json_response=True,
            stateless=True,
            max_request_body_size=MAX_REQUEST_BYTES,
            json_cancel_on_disconnect=True,
        )
        self.draining = False
        self._server = server
        self._token = settings.token.encode()
        self._hosts = {
            "localhost",
            *map(_host_of, [settings.address[0], socket.gethostname(), *settings.allow_hosts]),
        }
        self._origins = {origin.rstrip("/").lower() for origin in settings.allow_origins}
        self._streams: set[asyncio.Event] = set()

    def drain(self) -> None:
        """End the streams that would never end by themselves; their clients reconnect elsewhere."""
        self.draining = True
        self._server.listeners.close()
        for stream in self._streams:
            stream.set()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers = Headers(scope=scope)
        added: list[tuple[bytes, bytes]] = []

        async def send_more(message: Message) -> None:
            if message["type"] == "http.response.start":
                closing = [(b"connection", b"close")] if self.draining else []
                message["headers"] = [*message.get("headers", ()), *added, *closing]
            await send(message)

        async def receive_watched() -> Message:
            message = await receive()
            if b"notifications/cancelled" in message.get("body", b"")[:200]:
                self._cancel(headers, message["body"])
            return message

        if response := self._own_answer(scope, headers):
            return await response(scope, receive, send_more)
        if SESSION_HEADER not in headers and "mcp-protocol-version" not in headers:
            # No state is kept under this id. Older clients need one to listen, and to cancel.
            added.append((SESSION_HEADER.encode(), os.urandom(16).hex().encode()))
        return await self.sessions.handle_request(scope, receive_watched, send_more)

    def _own_answer(self, scope: Scope, headers: Headers) -> Response | None:
        if scope["path"] in ("/health", "/healthz"):
            return JSONResponse(
                {"status": "draining" if self.draining else "ok"}, 503 if self.draining else 200
            )
        if scope["path"].rstrip("/") != "/mcp":
            return _refusal(404, "MCP is served at /mcp")
        host, origin = _host_of(headers.get("host", "")), headers.get("origin")
        # DNS rebinding needs a name, so a Host that is an address is safe.
        if host not in self._hosts and not as_address(host):
            return _refusal(421, "this Host is not accepted; the server can be given --allow-host")
        if (
            origin
            and origin.lower() not in self._origins
            and not is_loopback(_host_of(origin.partition("://")[2]))
        ):
            return _refusal(
                403, "this Origin is not accepted; the server can be given --allow-origin"
            )
        scheme, _, token = headers.get("authorization", "").partition(" ")
        if self._token and not (
            hmac.compare_digest(token.strip().encode("latin-1"), self._token)
            and scheme.lower() == "bearer"
        ):
            return _refusal(
                401,
                "send the server's LACKPY_TOKEN as a bearer token",
                {"WWW-Authenticate": "Bearer"},
            )
        if scope["method"] != "GET" or "text/event-stream" not in headers.get("accept", ""):
            return None
        if len(self._streams) >= MAX_STREAMS:
            return _refusal(503, "too many clients are listening")
        return StreamingResponse(
            self._notices(), headers={"X-Accel-Buffering": "no"}, media_type="text/event-stream"
        )

    async def _notices(self) -> AsyncIterator[bytes]:
        self._streams.add(news := asyncio.Event())
        unsubscribe = self._server.changes.subscribe(lambda event: news.set())
        try:
            while not self.draining:
                changed = news.is_set()
                news.clear()
                yield _CHANGED if changed else b": ping\n\n"
                with suppress(TimeoutError):
                    await asyncio.wait_for(news.wait(), PING_SECONDS)
        finally:
            unsubscribe()
            self._streams.discard(news)

    def _cancel(self, headers: Headers, body: bytes) -> None:
        """With no sessions, the SDK cannot tell whose call an older client's notice is about."""
        with suppress(ValueError, RecursionError):
            match json.loads(body):
                case {
                    "method": "notifications/cancelled",
                    "params": {"requestId": str() | int() as number},
                }:
                    self._server.cancel(headers.get(SESSION_HEADER, ""), number)


def _host_of(authority: str) -> str:
    try:
        return urlsplit(f"//{authority}").hostname or ""
    except ValueError:
        return ""


def _refusal(status: int, reason: str, headers: dict[str, str] | None = None) -> Response:
    return JSONResponse({"error": reason}, status, headers)

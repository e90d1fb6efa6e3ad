"""The HTTP application: its routes, and which transport answers a message."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from mcp.server.subscriptions import ServerEvent
from starlette.responses import JSONResponse, Response, StreamingResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from lackpy_cli.server.http.admission import Admission, Headers, Refusal, public_url
from lackpy_cli.server.http.older import PING, PING_SECONDS, OlderRevisions, event
from lackpy_cli.server.protocol import CALLER, NOTICES, ToolServer
from lackpy_cli.server.settings import Settings

MAX_REQUEST_BYTES = 4 * 2**20
MAX_STREAMS = 1024
METADATA_PATH = "/.well-known/oauth-protected-resource"


class Application:
    def __init__(self, server: ToolServer, settings: Settings) -> None:
        self._server = server
        self._admission = Admission(server.catalog, settings)
        self._older = OlderRevisions(server)
        self._plain = StreamableHTTPSessionManager(
            server, stateless=True, json_response=True, json_cancel_on_disconnect=True
        )
        self._streaming = StreamableHTTPSessionManager(server, stateless=True)
        self._draining = False
        self._streams: set[asyncio.Queue[str]] = set()

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        async with self._plain.run(), self._streaming.run():
            yield

    def drain(self) -> None:
        """End the streams that would never end by themselves; their clients reconnect elsewhere."""
        self._draining = True
        self._server.listeners.close()
        for stream in self._streams:
            stream.put_nowait("")

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers = {name.decode(): value.decode("latin-1") for name, value in scope["headers"]}
        added: list[tuple[bytes, bytes]] = []

        async def send_with_added(message: Message) -> None:
            if message["type"] == "http.response.start":
                if self._draining:
                    added.append((b"connection", b"close"))
                message["headers"] = [*message.get("headers", ()), *added]
            await send(message)

        try:
            if response := await self._route(scope, headers, added):
                await response(scope, receive, send_with_added)
            else:
                await self._answer_message(scope, headers, receive, send_with_added)
        except Refusal as refusal:
            response = JSONResponse({"error": str(refusal)}, refusal.status, refusal.headers)
            await response(scope, receive, send_with_added)

    async def _route(
        self, scope: Scope, headers: Headers, added: list[tuple[bytes, bytes]]
    ) -> ASGIApp | None:
        """The response, or None for an MCP message from a caller who may send it."""
        path, method = scope["path"].rstrip("/"), scope["method"]
        if path in ("/health", "/healthz"):
            return self._health()
        if path in (METADATA_PATH, f"{METADATA_PATH}/mcp"):
            return self._metadata(method, headers)
        if path != "/mcp":
            raise Refusal(404, "MCP is served at /mcp")
        self._admission.check_host(headers)
        if origin := headers.get("origin"):
            self._admission.check_origin(origin)
            added += _readable_from(origin)
            if method == "OPTIONS":  # A browser sends no token with its preflight.
                return _preflight(headers)
        scope[CALLER] = await self._admission.identify(headers)
        if method == "GET" and "text/event-stream" in headers.get("accept", ""):
            return self._notice_stream()
        return None

    async def _answer_message(
        self, scope: Scope, headers: Headers, receive: Receive, send: Send
    ) -> None:
        body = await _read_body(receive)
        if await self._older.answer(scope, headers, body, receive, send):
            return
        # Only a stream can carry progress; every other reply is plain JSON.
        streams = b'"progressToken"' in body and "text/event-stream" in headers.get("accept", "")
        transport = self._streaming if streams else self._plain
        await transport.handle_request(scope, _replaying(body, receive), send)

    def _health(self) -> Response:
        if self._draining:
            return JSONResponse({"status": "draining"}, 503)
        return JSONResponse({"status": "ok"})

    def _metadata(self, method: str, headers: Headers) -> Response:
        """RFC 9728: where a client can get a token. It is public, so any page may read it."""
        self._admission.check_host(headers)
        authenticator = self._server.catalog.authenticator
        metadata = authenticator and authenticator.metadata(public_url(headers))
        if not metadata:
            raise Refusal(404, "this server has no identity provider; MCP is served at /mcp")
        response = _preflight(headers) if method == "OPTIONS" else JSONResponse(metadata)
        response.headers["Access-Control-Allow-Origin"] = "*"
        return response

    def _notice_stream(self) -> Response:
        """Where clients of the older revisions hear that a list has changed."""
        if len(self._streams) >= MAX_STREAMS:
            raise Refusal(503, "too many clients are listening")
        return StreamingResponse(
            self._notices(), headers={"X-Accel-Buffering": "no"}, media_type="text/event-stream"
        )

    async def _notices(self) -> AsyncIterator[bytes]:
        methods: asyncio.Queue[str] = asyncio.Queue()

        def note(change: ServerEvent) -> None:
            # More than one of each kind would tell a client that is not reading nothing new.
            if methods.qsize() < 2 * len(NOTICES):
                methods.put_nowait(NOTICES[type(change)])

        self._streams.add(methods)
        unsubscribe = self._server.changes.subscribe(note)
        try:
            method = ""
            while not self._draining:
                yield event({"method": method}) if method else PING
                method = ""
                with suppress(TimeoutError):
                    method = await asyncio.wait_for(methods.get(), PING_SECONDS)
        finally:
            unsubscribe()
            self._streams.discard(methods)


def _readable_from(origin: str) -> list[tuple[bytes, bytes]]:
    return [
        (b"access-control-allow-origin", origin.encode("latin-1")),
        (b"access-control-expose-headers", b"Mcp-Session-Id, WWW-Authenticate"),
        (b"vary", b"Origin"),
    ]


def _preflight(headers: Headers) -> Response:
    allowed = {
        "Access-Control-Allow-Methods": "GET, POST, DELETE",
        "Access-Control-Allow-Headers": headers.get("access-control-request-headers", ""),
        "Access-Control-Max-Age": "600",
    }
    return Response(status_code=204, headers=allowed)


async def _read_body(receive: Receive) -> bytes:
    body = bytearray()
    while True:
        message = await receive()
        if message["type"] == "http.disconnect":
            raise Refusal(400, "the request ended early")
        body += message.get("body", b"")
        if len(body) > MAX_REQUEST_BYTES:
            raise Refusal(413, f"a request may have at most {MAX_REQUEST_BYTES:,} bytes")
        if not message.get("more_body"):
            return bytes(body)


def _replaying(body: bytes, receive: Receive) -> Receive:
    """`receive`, as it was before the body was read."""
    unread = [{"type": "http.request", "body": body}]

    async def replay() -> Message:
        return unread.pop() if unread else await receive()

    return replay

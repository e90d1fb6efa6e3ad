"""HTTP for the revisions that open with `initialize`, with no session kept.

The SDK's stateless transport cannot put a question to such a client, and does not notice when
one cancels or disconnects. This one can, and leaves all the rest to the SDK's `serve_one`.
"""

import asyncio
import json
import os
import time
from collections.abc import Hashable, Mapping
from contextlib import suppress
from typing import Any

import anyio
import mcp_types as types
from mcp.server.connection import Connection
from mcp.server.runner import serve_one
from mcp.shared.dispatcher import CallOptions
from mcp.shared.exceptions import MCPError
from mcp.shared.message import ServerMessageMetadata
from mcp.shared.transport_context import TransportContext
from mcp_types.version import HANDSHAKE_PROTOCOL_VERSIONS
from pydantic import ValidationError
from starlette.requests import Request
from starlette.types import Receive, Scope, Send

from lackpy_cli.errors import explain
from lackpy_cli.server.approval.ledger import Ledger
from lackpy_cli.server.http.admission import Headers
from lackpy_cli.server.log import log
from lackpy_cli.server.protocol import CALLER, ToolServer
from lackpy_cli.server.results import error_result

PING = b": ping\n\n"
PING_SECONDS = 15
POLL_SECONDS = 0.05
WATCH_AFTER_SECONDS = 0.2
"""Most calls are over by then, and are spared a task that waits for a disconnect."""
_SESSION = "mcp-session-id"
_CAN_ASK = ".asks"
"""Ends the session id of a client that can ask its user, so that every replica knows it can."""
_JSON = [(b"content-type", b"application/json")]
_STREAM = [
    (b"content-type", b"text/event-stream"),
    (b"cache-control", b"no-cache"),
    (b"x-accel-buffering", b"no"),
]
_TRANSPORT = TransportContext(kind="streamable-http", can_send_request=True)
_encode = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode

Sender = tuple[str | None, str]
"""The caller's subject and session id: nobody else may cancel their call or answer for them."""


def _serialized(message: Mapping[str, Any]) -> bytes:
    return _encode({"jsonrpc": "2.0", **message}).encode(errors="replace")


def event(message: Mapping[str, Any]) -> bytes:
    """A JSON-RPC message as a server-sent event."""
    return b"event: message\ndata: " + _serialized(message) + b"\n\n"


class OlderRevisions:
    def __init__(self, server: ToolServer) -> None:
        self._server = server
        self._running: dict[Hashable, asyncio.Timeout] = {}

    async def answer(
        self, scope: Scope, headers: Headers, body: bytes, receive: Receive, send: Send
    ) -> bool:
        """Returns False for what the SDK is to answer: newer revisions, and anything amiss."""
        revision = headers.get("mcp-protocol-version", types.DEFAULT_NEGOTIATED_VERSION)
        if revision not in HANDSHAKE_PROTOCOL_VERSIONS or not _is_json_post(scope, headers):
            return False
        caller = scope[CALLER]
        sender = (caller and caller.subject, headers.get(_SESSION, ""))
        try:
            request = types.JSONRPCRequest.model_validate_json(body)
        except ValidationError:
            self._take_notice(sender, body)
            return False
        exchange = _Exchange(request, scope, send, sender, self._server.ledger)
        exchange.can_send_request = "text/event-stream" in headers["accept"]
        if not sender[1]:
            exchange.headers.append((_SESSION.encode(), _new_session(request).encode()))
        await exchange.reply(await self._until_cancelled(exchange, revision, receive))
        return True

    async def _until_cancelled(
        self, exchange: "_Exchange", revision: str, receive: Receive
    ) -> dict[str, Any]:
        key = (exchange.sender, exchange.request_id)
        watchers: list[asyncio.Task[None]] = []

        async def cancel_on_disconnect() -> None:
            await receive()  # The body has been read, so nothing but a disconnect can come.
            _cancel(running)

        timer = asyncio.get_running_loop().call_later(
            WATCH_AFTER_SECONDS,
            lambda: watchers.append(asyncio.create_task(cancel_on_disconnect())),
        )
        try:
            async with asyncio.timeout(None) as running:
                self._running[key] = running
                return await self._serve(exchange, revision)
        except TimeoutError:
            return {"result": error_result("the call was cancelled")}
        finally:
            self._running.pop(key, None)
            timer.cancel()
            for watcher in watchers:
                watcher.cancel()

    async def _serve(self, exchange: "_Exchange", revision: str) -> dict[str, Any]:
        connection = Connection(exchange, protocol_version=revision)
        connection.initialized.set()
        if exchange.can_send_request and exchange.sender[1].endswith(_CAN_ASK):
            asks = types.ElicitationCapability()
            connection.client_capabilities = types.ClientCapabilities(elicitation=asks)
        method, params = exchange.request.method, exchange.request.params
        try:
            result = await serve_one(
                self._server, exchange, method, params, connection=connection, lifespan_state={}
            )
        except MCPError as error:
            return {"error": error.error.model_dump(mode="json", exclude_none=True)}
        except ValidationError:
            return _error(types.INVALID_PARAMS, "Invalid request parameters")
        except Exception as error:
            log("error", message=f"{method} failed: {explain(error)}")
            return _error(types.INTERNAL_ERROR, "Internal server error")
        return {"result": result}

    def _take_notice(self, sender: Sender, body: bytes) -> None:
        """Act on a cancellation or an answer. The SDK acknowledges them, and would drop them."""
        if not sender[1]:
            return
        with suppress(ValueError, RecursionError):
            match json.loads(body):
                case {
                    "method": "notifications/cancelled",
                    "params": {"requestId": str() | int() as request_id},
                } if running := self._running.get((sender, request_id)):
                    _cancel(running)
                case {"id": str(question)} as answer if "method" not in answer:
                    self._server.ledger.deliver_answer(repr((sender, question)), answer)


class _Exchange:
    """One request and its reply: the SDK's `DispatchContext`.

    The reply is plain JSON, unless something is sent before it, which makes it an event stream.
    """

    transport = _TRANSPORT

    def __init__(
        self,
        request: types.JSONRPCRequest,
        scope: Scope,
        send: Send,
        sender: Sender,
        ledger: Ledger,
    ) -> None:
        self.request = request
        self.request_id = request.id
        self.sender = sender
        self.headers: list[tuple[bytes, bytes]] = []
        self.can_send_request = False
        self.message_metadata = ServerMessageMetadata(request_context=Request(scope))
        self._send = send
        self._ledger = ledger
        self._is_stream = False

    @property
    def cancel_requested(self) -> anyio.Event:
        """Never set: a cancellation cancels the handler's task instead."""
        return anyio.Event()

    async def reply(self, outcome: Mapping[str, Any]) -> None:
        message = {"id": self.request_id, **outcome}
        if self._is_stream:
            body = event(message)
        else:
            body = _serialized(message)
            await self._start([*_JSON, (b"content-length", b"%d" % len(body))])
        await self._send({"type": "http.response.body", "body": body})

    async def progress(
        self, progress: float, total: float | None = None, message: str | None = None
    ) -> None:
        token = (self.request.params or {}).get("_meta", {}).get("progressToken")
        params = {"progressToken": token, "progress": progress, "total": total, "message": message}
        if token is not None:
            given = {name: value for name, value in params.items() if value is not None}
            await self.notify("notifications/progress", given)

    async def notify(
        self, method: str, params: Mapping[str, Any] | None, opts: CallOptions | None = None
    ) -> None:
        if self.can_send_request:
            await self._stream(event({"method": method, "params": params or {}}))

    async def send_raw_request(
        self, method: str, params: Mapping[str, Any] | None, opts: CallOptions | None = None
    ) -> dict[str, Any]:
        """The answer is a POST of its own, which any replica may get. The ledger passes it on."""
        question = os.urandom(16).hex()
        with self._ledger.awaiting_answer(repr((self.sender, question))) as look:
            await self._stream(event({"id": question, "method": method, "params": params}))
            last_ping = time.monotonic()
            while (answer := look()) is None:
                await asyncio.sleep(POLL_SECONDS)
                if time.monotonic() - last_ping > PING_SECONDS:  # Balancers end a silent stream.
                    last_ping = time.monotonic()
                    await self._stream(PING)
        match answer:
            case {"result": dict(result)}:
                return result
            case {"error": {"message": str(reason)}}:
                raise MCPError(types.INTERNAL_ERROR, reason)
        raise MCPError(types.INVALID_REQUEST, "the answer has no result")

    async def _stream(self, data: bytes) -> None:
        if not self._is_stream:
            self._is_stream = True
            await self._start(_STREAM)
        await self._send({"type": "http.response.body", "body": data, "more_body": True})

    async def _start(self, headers: list[tuple[bytes, bytes]]) -> None:
        start = {"type": "http.response.start", "status": 200, "headers": headers + self.headers}
        await self._send(start)


def _is_json_post(scope: Scope, headers: Headers) -> bool:
    sends_json = headers.get("content-type", "").startswith("application/json")
    accept = headers.get("accept", "")
    takes_json = "application/json" in accept or "*/*" in accept
    return scope["method"] == "POST" and sends_json and takes_json


def _new_session(request: types.JSONRPCRequest) -> str:
    """No state is kept under this id. A client needs one to listen, to cancel and to answer."""
    session = os.urandom(16).hex()
    match request.params:
        # An empty capability is older than the modes, and means that the client shows forms.
        case {"capabilities": {"elicitation": dict(modes)}} if (
            "form" in modes or "url" not in modes
        ):
            return session + _CAN_ASK
    return session


def _cancel(running: asyncio.Timeout) -> None:
    if not running.expired():
        running.reschedule(0)


def _error(code: int, message: str) -> dict[str, Any]:
    return {"error": {"code": code, "message": message}}

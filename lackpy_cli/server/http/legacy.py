"""Tool calls and notices over HTTP, for the revisions that open with `initialize`.

The SDK's stateless transport answers such a client's other requests. During a call, though, it
cannot ask a question, and misses a cancellation or a disconnect. Its stateful transport can,
but ties each client to one replica.
"""

import asyncio
import json
import os
from collections.abc import AsyncIterator
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

import mcp_types as types
from mcp import MCPError
from mcp.server.subscriptions import ServerEvent
from mcp_types.methods import serialize_server_result
from mcp_types.version import HANDSHAKE_PROTOCOL_VERSIONS
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from lackpy_cli.errors import explain
from lackpy_cli.server.approval.asking import Peer
from lackpy_cli.server.log import log
from lackpy_cli.server.protocol import CALLER, NOTICES, ToolServer
from lackpy_cli.server.results import error_result

SESSION_HEADER = "mcp-session-id"
MAX_LISTENERS = 1024
PING_SECONDS = 15
"""Balancers end a stream that is silent for long."""
_CAN_ASK = ".asks"
"""Ends the session id of a client that can ask its user, so that every replica knows it can."""

Message = dict[str, Any]
"""A JSON-RPC message, without its `jsonrpc` member."""
Outbox = asyncio.Queue[Message | None]
"""Notices and questions for a client, then a reply or None."""


class _Sender(NamedTuple):
    """Nobody else may cancel this client's calls, or answer for it."""

    subject: str | None
    session: str


class LegacyTransport:
    def __init__(self, server: ToolServer) -> None:
        self._server = server
        self._calls: dict[tuple[_Sender, types.RequestId], asyncio.Task[Message]] = {}
        self._listeners: set[Outbox] = set()
        self._draining = False
        server.changes.subscribe(self._announce)

    def route(self, request: Request, body: bytes, reply_headers: dict[str, str]) -> ASGIApp | None:
        """Return what answers a POST, or None if the SDK does: it also words every mistake."""
        accept = request.headers.get("accept", "")
        is_json = request.headers.get("content-type", "").startswith("application/json")
        takes_json = "application/json" in accept or "*/*" in accept
        if _revision(request) not in HANDSHAKE_PROTOCOL_VERSIONS or not (is_json and takes_json):
            return None
        sender = _sender(request)
        with suppress(ValueError):
            match types.jsonrpc_message_adapter.validate_json(body, by_name=False):
                case types.JSONRPCRequest(method="tools/call") as call:
                    params = types.CallToolRequestParams.model_validate(call.params, by_name=False)
                    return partial(self._answer, request, call.id, params)
                case types.JSONRPCRequest(method="initialize", params=hello):
                    reply_headers[SESSION_HEADER] = _new_session_id(hello)
                case types.JSONRPCNotification(
                    method="notifications/cancelled", params={"requestId": str() | int() as call_id}
                ) if sender.session and (running := self._calls.get((sender, call_id))):
                    running.cancel()
                case types.JSONRPCResponse() | types.JSONRPCError() as answer:
                    outcome = answer.model_dump(mode="json", exclude_none=True)
                    self._server.ledger.deliver_answer(repr((*sender, answer.id)), outcome)
        return None

    def listen(self) -> Response:
        """Answer a GET with a stream, on which a client hears that a list has changed."""
        if len(self._listeners) >= MAX_LISTENERS:
            raise HTTPException(503, "too many clients are listening")

        async def notices() -> AsyncIterator[bytes]:
            if self._draining:
                return
            outbox = Outbox()
            self._listeners.add(outbox)
            try:
                yield b": listening\n\n"
                async for event in _events(outbox):
                    yield event
            finally:
                self._listeners.discard(outbox)

        return _stream(notices())

    def drain(self) -> None:
        """End the streams that never end by themselves. Their clients reconnect elsewhere."""
        self._draining = True
        for outbox in self._listeners:
            outbox.put_nowait(None)

    def _announce(self, change: ServerEvent) -> None:
        for outbox in self._listeners:
            # More than one of each kind would tell a client that is not reading nothing new.
            if outbox.qsize() < 2 * len(NOTICES):
                outbox.put_nowait({"method": NOTICES[type(change)].method})

    async def _answer(
        self,
        request: Request,
        call_id: types.RequestId,
        params: types.CallToolRequestParams,
        scope: Scope,
        receive: Receive,
        send: Send,
    ) -> None:
        """The reply is plain JSON, unless a notice or a question goes before it."""
        outbox, key = Outbox(), (_sender(request), call_id)
        cancelled = {"result": error_result("the call was cancelled")}

        def reply(call: asyncio.Task[Message]) -> None:
            outbox.put_nowait({"id": call_id, **(cancelled if call.cancelled() else call.result())})

        call = self._calls[key] = asyncio.create_task(self._call(request, params, outbox))
        call.add_done_callback(reply)
        disconnect = asyncio.ensure_future(receive())  # The body is read, so nothing else comes.
        disconnect.add_done_callback(lambda _: call.cancel())
        try:
            first = await outbox.get() or {}
            if "method" in first:
                response = _stream(_events(outbox, first))
            else:
                response = Response(_encoded(first), media_type="application/json")
            await response(scope, receive, send)
        finally:
            self._calls.pop(key, None)
            disconnect.cancel()

    async def _call(
        self, request: Request, params: types.CallToolRequestParams, outbox: Outbox
    ) -> Message:
        sender, takes_streams = _sender(request), "text/event-stream" in request.headers["accept"]

        async def report(done: float, total: float | None, message: str | None) -> None:
            token = (params.meta or {}).get("progress_token")
            facts = {"progressToken": token, "progress": done, "total": total, "message": message}
            given = {name: value for name, value in facts.items() if value is not None}
            if takes_streams:
                outbox.put_nowait({"method": "notifications/progress", "params": given})

        async def elicit(message: str, form: dict[str, Any]) -> types.ElicitResult:
            """The answer is a POST of its own, which any replica may get."""
            question = os.urandom(16).hex()
            shown = {"mode": "form", "message": message, "requestedSchema": form}
            outbox.put_nowait({"id": question, "method": "elicitation/create", "params": shown})
            answer = await self._server.ledger.wait_for_answer(repr((*sender, question)))
            if error := answer.get("error"):
                raise MCPError(error["code"], error["message"])
            return types.ElicitResult.model_validate(answer["result"])

        peer = Peer(request, takes_streams and sender.session.endswith(_CAN_ASK), elicit, report)
        try:
            result = await self._server.call_tool(params, peer)
            return {"result": serialize_server_result("tools/call", _revision(request), result)}
        except MCPError as error:
            return {"error": error.error.model_dump(mode="json", exclude_none=True)}
        except Exception as error:
            log("error", message=f"tools/call failed: {explain(error)}")
            return {"error": {"code": types.INTERNAL_ERROR, "message": "Internal server error"}}


def _new_session_id(hello: object) -> str:
    """No state is kept under it. A client needs one to listen, to cancel and to answer."""
    session = os.urandom(16).hex()
    match hello:
        # An empty capability is older than the modes, and means that the client shows forms.
        case {"capabilities": {"elicitation": dict(modes)}} if (
            "form" in modes or "url" not in modes
        ):
            return session + _CAN_ASK
    return session


def _revision(request: Request) -> str:
    return request.headers.get("mcp-protocol-version", types.DEFAULT_NEGOTIATED_VERSION)


def _sender(request: Request) -> _Sender:
    caller = request.scope[CALLER]
    return _Sender(caller and caller.subject, request.headers.get(SESSION_HEADER, ""))


async def _events(outbox: Outbox, first: Message | None = None) -> AsyncIterator[bytes]:
    """Yield the outbox's messages as server-sent events, up to a reply or None."""
    while True:
        try:
            message, first = first or await asyncio.wait_for(outbox.get(), PING_SECONDS), None
        except TimeoutError:
            yield b": ping\n\n"
            continue
        if message:
            yield b"event: message\ndata: " + _encoded(message) + b"\n\n"
        if not message or "method" not in message:
            return


def _encoded(message: Message) -> bytes:
    text = json.dumps({"jsonrpc": "2.0", **message}, ensure_ascii=False, separators=(",", ":"))
    return text.encode(errors="replace")


def _stream(events: AsyncIterator[bytes]) -> Response:
    unbuffered = {"Cache-Control": "no-cache", "X-Accel-Buffering": "no"}
    return StreamingResponse(events, headers=unbuffered, media_type="text/event-stream")

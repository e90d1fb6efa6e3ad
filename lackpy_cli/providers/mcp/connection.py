"""A session with one MCP server, on the official SDK, for synchronous callers.

Results are returned as the server sent them. The SDK's models reject a whole list for one odd
tool, and a whole result for one odd part, so a middleware takes each result before they see it.
"""

import asyncio
import contextvars
import logging
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from http import HTTPStatus
from typing import Any

import anyio
import mcp_types as types
from mcp import Client, MCPError
from mcp.client import MCPMessage, SendNext
from mcp_types.version import LATEST_HANDSHAKE_VERSION
from pydantic import ValidationError

from lackpy_cli import verbose
from lackpy_cli.call.context import CallContext, Caller, current_call
from lackpy_cli.call.environment import Environment, current_environment
from lackpy_cli.call.notices import warn
from lackpy_cli.call.secrets import excerpt
from lackpy_cli.call.threads import background_loop, wait_for
from lackpy_cli.errors import Effect, LackpyError, ToolError, explain
from lackpy_cli.providers.jsonschemas import listed, mapping
from lackpy_cli.providers.mcp.approvals import with_approvals
from lackpy_cli.providers.mcp.results import ASKS_FOR_APPROVAL
from lackpy_cli.providers.mcp.wire import Attempt, Exchange, Transport, current_exchange, is_answer
from lackpy_cli.providers.processes import GRACE_SECONDS
from lackpy_cli.text.values import dumps, to_text
from lackpy_cli.version import __version__

Json = dict[str, Any]
Send = Callable[[Client], Awaitable[object]]

MAX_PAGES = 1000
UPGRADE_SECONDS = 2
TRACE_FIELDS = ("traceparent", "tracestate", "baggage")

# For each kind of list: its method, the capability that announces it, and the SDK's call.
_LISTS: dict[str, tuple[str, str, Callable[..., Awaitable[object]]]] = {
    "tools": ("tools/list", "tools", Client.list_tools),
    "prompts": ("prompts/list", "prompts", Client.list_prompts),
    "resources": ("resources/list", "resources", Client.list_resources),
    "resourceTemplates": ("resources/templates/list", "resources", Client.list_resource_templates),
}

# The SDK logs tracebacks for failures that reach the user here as messages.
logging.getLogger("mcp").addHandler(logging.NullHandler())
logging.getLogger("client").addHandler(logging.NullHandler())


class SessionExpired(ToolError):
    """The server no longer knows the session, and so did not act on the request."""

    effect = Effect.NONE

    def __init__(self) -> None:
        super().__init__("the server has ended the session", "try again")


class Connection:
    def __init__(
        self,
        name: str,
        transport: Transport,
        tools_changed: Callable[[], object],
        owner: Caller | None,
    ) -> None:
        """Returns at once; the first request waits for the handshake."""
        self._name = name
        self._transport = transport
        self._tools_changed = tools_changed
        self._expired = False
        self._asks_for_approval = False
        """The server is a lackpy gateway that does."""
        self._closing = asyncio.Event()
        self._requests: set[asyncio.Task[Any]] = set()
        self._handshake = Exchange("initialize")
        self._client: Future[Client] = Future()
        # The session outlives the call that opens it, so it starts from an empty context.
        session = self._run(current_environment(), owner)
        self._session = contextvars.Context().run(
            asyncio.run_coroutine_threadsafe, session, background_loop()
        )

    @property
    def alive(self) -> bool:
        return self._transport.alive and not (self._expired or self._session.done())

    @property
    def instructions(self) -> str:
        """Known once a request has been answered."""
        return (self._client.result().instructions or "").strip()

    def items(self, kind: str) -> list[Any]:
        """Every page of the server's `tools`, `prompts`, `resources` or `resourceTemplates`."""
        method, capability, fetch = _LISTS[kind]

        async def send(cursor: str | None, client: Client) -> None:
            announced = getattr(client.server_capabilities, capability) is not None
            # An old server may die of a method that it lacks. Tools are asked for anyway, since
            # some servers forget to announce them.
            if announced or kind == "tools":
                try:
                    await fetch(client, cursor=cursor)
                except MCPError as error:
                    if error.code != types.METHOD_NOT_FOUND or _is_refusal(current_exchange.get()):
                        raise

        found: list[Any] = []
        cursors: list[str | None] = [None]
        while len(cursors) <= MAX_PAGES:
            shown = {"cursor": cursors[-1]} if cursors[-1] else {}
            page = self._request(method, shown, partial(send, cursors[-1]))
            found += listed(page.get(kind))
            cursor = page.get("nextCursor")
            if not cursor or str(cursor) in cursors:  # Some last pages name themselves as next.
                return found
            cursors.append(str(cursor))
        warn(f"an MCP server's list goes on past {MAX_PAGES} pages; the rest is left out")
        return found

    def call_tool(self, name: str, arguments: Json) -> Json:
        report = current_call().progress

        async def progress(progress: float, total: float | None, message: str | None) -> None:
            if report:
                report(progress, total, message)

        async def send(answer: Json, client: Client) -> object:
            options = {"progress_callback": progress if report else None, **answer}
            if self._asks_for_approval:  # The question is to come back here, as a result.
                return await client.session.call_tool(
                    name, arguments, allow_input_required=True, **options
                )
            return await client.call_tool(name, arguments, **options)

        shown = {"name": name, "arguments": arguments}
        return with_approvals(
            lambda answer: self._request("tools/call", shown, partial(send, answer))
        )

    def read_resource(self, uri: str) -> Json:
        return self._request(
            "resources/read", {"uri": uri}, lambda client: client.read_resource(uri)
        )

    def get_prompt(self, name: str, arguments: dict[str, str]) -> Json:
        shown = {"name": name, "arguments": arguments}
        return self._request(
            "prompts/get", shown, lambda client: client.get_prompt(name, arguments)
        )

    def close(self) -> None:
        background_loop().call_soon_threadsafe(self._closing.set)
        self._transport.close()
        if self._client.done():
            with suppress(Exception):
                self._session.result(2 * GRACE_SECONDS)
        self._session.cancel()

    # Requests

    def _request(self, method: str, shown: Json, send: Send) -> Json:
        """`shown` is what `--verbose` shows of the request's parameters."""
        exchange = Exchange(method, dict(current_call().headers))
        if verbose.is_on():
            verbose.sent(f"{self._name}: {method} {dumps(shown) if shown else ''}".strip())
        try:
            wait_for(self._exchange(exchange, send), background_loop())
        except Exception as error:
            opened = self._client.done() and not self._client.exception()
            failure = self._explained(error, exchange if opened else self._handshake)
            failure.effect = _effect(error, exchange) if opened else Effect.NONE
            if method == "tools/call" and failure.effect is Effect.UNKNOWN:
                failure.reword(f"{failure.message}; outcome unknown", failure.hint)
            verbose.received(f"{self._name}: {failure.message}")
            raise failure from error
        result = exchange.result or {}
        outcome = "error" if result.get("isError") else result.get("resultType", "complete")
        verbose.received(f"{self._name}: {outcome}")
        return result

    async def _exchange(self, exchange: Exchange, send: Send) -> None:
        # Shielded, since one caller that gives up must not cancel the handshake for the others.
        client = await asyncio.shield(asyncio.wrap_future(self._client))
        if task := asyncio.current_task():
            self._requests.add(task)
            task.add_done_callback(self._requests.discard)
        current_exchange.set(exchange)
        try:
            await send(client)
        except ValidationError:
            if exchange.result is None:
                raise
        except MCPError as error:
            if await self._session_is_gone(client, exchange):
                self._expired = True
                # After a 500 the request may have run, so it must not be sent again.
                if exchange.status != HTTPStatus.INTERNAL_SERVER_ERROR:
                    raise SessionExpired from error
            raise

    async def _session_is_gone(self, client: Client, exchange: Exchange) -> bool:
        """After a restart servers should answer 404, but use many statuses. A ping settles it."""
        if not self._transport.has_session or not _is_refusal(exchange):
            return False
        if exchange.status == HTTPStatus.NOT_FOUND:
            return True
        ping = Exchange("ping")
        current_exchange.set(ping)
        with suppress(MCPError, ValidationError):
            await client.session.send_ping()
        return ping.status == exchange.status

    def _explained(self, error: BaseException, exchange: Exchange) -> LackpyError:
        error = _first(error)
        if isinstance(error, LackpyError):
            return error
        if failure := self._transport.failure(error, exchange):
            return failure
        if not is_answer(error):
            return ToolError(f"the connection to the server failed: {excerpt(explain(error))}")
        current_call().keep_native("mcp-error", error.error.model_dump(exclude_none=True))
        said = excerpt(error.message)
        if error.data not in (None, ""):
            said += f" ({excerpt(to_text(error.data))})"
        return ToolError(f"the server says: {said}")

    # The session

    async def _run(self, environment: Environment, owner: Caller | None) -> None:
        """One task opens and closes the client, as its cancel scopes demand.

        `initialize` goes first. The newest revision would have a probe go first, but older
        servers exit on that probe or never answer it, while newer ones refuse `initialize` at once.
        """
        failure: BaseException | None = None
        with environment.active(), CallContext(caller=owner).active():
            try:
                for attempt in self._transport.attempts():
                    exchange = Exchange("initialize")
                    current_exchange.set(exchange)
                    try:
                        await self._hold(attempt)
                        if self._client.done():
                            return
                    except Exception as error:
                        if self._client.done():
                            return
                        if failure is None or not _may_try_another_way(error, exchange):
                            failure, self._handshake = error, exchange
                        if not _may_try_another_way(error, exchange):
                            return
            finally:
                if not self._client.done():
                    self._client.set_exception(failure or ToolError("the connection was closed"))

    async def _hold(self, attempt: Attempt) -> None:
        """Open a session, and keep it until the connection is closed.

        Other servers ask for things that lackpy cannot give, and do without if a client shows no
        forms. So only a gateway that asks for approval is told that this one does. That takes a
        second session, in the newest revision, where a question is the result of its own call.
        """
        client = Client(
            attempt.streams,
            mode=attempt.mode,
            client_info=types.Implementation(name="lackpy", version=__version__),
            message_handler=self._on_notification,
            elicitation_callback=_decline if self._asks_for_approval else None,
            middleware=[_keep_result],
            validate_tool_results=False,
            cache=None,
        )
        async with client, anyio.create_task_group() as group:
            announced = client.server_capabilities.experimental or {}
            if ASKS_FOR_APPROVAL in announced and attempt.mode == "legacy":
                self._asks_for_approval = True
                return
            await self._upgrade(client)
            group.start_soon(self._listen, client)
            self._client.set_result(client)
            await self._closing.wait()
            if self._requests:  # Those that will find the session expired can then be sent again.
                await asyncio.wait(self._requests, timeout=GRACE_SECONDS)
            group.cancel_scope.cancel()

    async def _upgrade(self, client: Client) -> None:
        """A server with no sessions can tell of changes only in the revisions after this one."""
        if client.protocol_version == LATEST_HANDSHAKE_VERSION and not self._transport.has_session:
            with suppress(MCPError, RuntimeError, ValidationError):
                with anyio.move_on_after(UPGRADE_SECONDS):
                    await client.session.discover()

    async def _on_notification(self, message: object) -> None:
        if isinstance(message, types.ToolListChangedNotification):
            self._tools_changed()

    async def _listen(self, client: Client) -> None:
        """In the stateless revisions, changes are told only to a client that asks."""
        with suppress(Exception):
            async with client.listen(tools_list_changed=True) as events:
                async for _ in events:
                    self._tools_changed()


async def _decline(context: object, params: object) -> types.ElicitResult:
    """For a question that comes outside any call. The SDK declares forms only with a callback."""
    return types.ElicitResult(action="decline")


async def _keep_result(message: MCPMessage[Any], call_next: SendNext) -> Json:
    exchange = current_exchange.get(None)
    if exchange is None or message.method != exchange.method:
        return await call_next(message)
    # A pipe has no headers, so MCP carries the trace context in `_meta`.
    trace = {name: value for name, value in exchange.headers.items() if name in TRACE_FIELDS}
    exchange.result = result = await call_next(message.with_meta(trace) if trace else message)
    if message.method == "initialize":
        # Handwritten servers leave out what they do not use, and nor does lackpy use it.
        about = {"name": "", "version": ""} | mapping(result.get("serverInfo"))
        return result | {"serverInfo": about, "capabilities": mapping(result.get("capabilities"))}
    return result


def _first(error: BaseException) -> BaseException:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return error


def _is_refusal(exchange: Exchange) -> bool:
    """An HTTP error from the server itself, not from a gateway before it or a rate limit."""
    status = exchange.status or HTTPStatus.OK
    in_range = HTTPStatus.BAD_REQUEST <= status <= HTTPStatus.INTERNAL_SERVER_ERROR
    return in_range and status != HTTPStatus.TOO_MANY_REQUESTS


def _effect(error: BaseException, exchange: Exchange) -> Effect:
    """Whether a request that failed was turned away, was answered with an error, or was lost."""
    status = exchange.status or HTTPStatus.OK
    if exchange.unsent or HTTPStatus.BAD_REQUEST <= status < HTTPStatus.INTERNAL_SERVER_ERROR:
        return Effect.NONE
    is_lost = exchange.failure or (status != HTTPStatus.OK and not exchange.explained)
    return Effect.UNKNOWN if is_lost or not is_answer(_first(error)) else Effect.POSSIBLE


def _may_try_another_way(error: BaseException, exchange: Exchange) -> bool:
    """Whether the server answered, and objects to the way of asking, not to who asks."""
    if exchange.status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
        return False
    return exchange.status is not None or is_answer(_first(error))

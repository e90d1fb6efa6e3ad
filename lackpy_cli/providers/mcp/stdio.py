"""The stdio transport. Unlike the SDK's, it runs on a `Child`, and reads past stray output."""

import asyncio
import json
import re
from collections.abc import AsyncIterator, Iterator
from concurrent.futures import CancelledError
from contextlib import asynccontextmanager, suppress
from functools import partial
from itertools import islice
from typing import Any

import anyio
import mcp_types as types
from mcp.shared.message import SessionMessage

from lackpy_cli.call.secrets import excerpt
from lackpy_cli.call.threads import Task, off_loop
from lackpy_cli.errors import ToolError
from lackpy_cli.providers.mcp.wire import Attempt, Exchange, is_answer, too_large, valid_unicode
from lackpy_cli.providers.processes import GRACE_SECONDS, MAX_OUTPUT_BYTES, Child, Launch

MAX_STARTS = 100
"""How many of a line's braces are tried as the start of a message."""

_LACKS_A_VARIABLE = (
    "a server inherits only harmless variables, so name any other that it needs, "
    'as in `env: {API_KEY: "${API_KEY}"}`'
)
_OBJECT_START = re.compile(r'\{\s*"')


class StdioTransport:
    has_session = True

    def __init__(self, launch: Launch, child: Child, *, inherits_by_default: bool) -> None:
        """`child` is already starting; `launch` is for a second attempt."""
        self._launch = launch
        self._child = child
        self._inherits_by_default = inherits_by_default
        self._overflowed = False
        self._ended = False

    @property
    def alive(self) -> bool:
        return self._child.running and not self._ended

    def attempts(self) -> list[Attempt]:
        return [Attempt(self._streams(), "legacy"), Attempt(self._after_restart(), "auto")]

    def failure(self, error: BaseException, exchange: Exchange) -> ToolError | None:
        if self._overflowed:
            return too_large()
        if is_answer(error) or self.alive:
            return None
        may_lack_one = self._inherits_by_default and exchange.method == "initialize"
        return ToolError(self._child.exit_report(), _LACKS_A_VARIABLE if may_lack_one else "")

    def close(self) -> None:
        self._child.stop(GRACE_SECONDS)

    @asynccontextmanager
    async def _after_restart(self) -> AsyncIterator[Any]:
        refused, self._child = self._child, Child(self._launch)
        self._ended = False
        await off_loop(refused.stop)
        async with self._streams() as streams:
            yield streams

    @asynccontextmanager
    async def _streams(self) -> AsyncIterator[Any]:
        child, loop = self._child, asyncio.get_running_loop()
        inbox, received = anyio.create_memory_object_stream[SessionMessage | Exception](0)
        to_send, outbox = anyio.create_memory_object_stream[SessionMessage](0)

        def read() -> None:
            with suppress(anyio.BrokenResourceError, CancelledError):  # The session has closed.
                for message in self._messages(child):
                    delivery = inbox.send(SessionMessage(message))
                    asyncio.run_coroutine_threadsafe(delivery, loop).result()
            if child is self._child:
                self._ended = True
            loop.call_soon_threadsafe(inbox.close)

        async def write() -> None:
            async for each in outbox:
                line = each.message.model_dump_json(by_alias=True, exclude_unset=True) + "\n"
                await off_loop(partial(child.send, line.encode()))

        Task(read)
        async with received, to_send, outbox, anyio.create_task_group() as group:
            group.start_soon(write)
            yield received, to_send
            group.cancel_scope.cancel()

    def _messages(self, child: Child) -> Iterator[types.JSONRPCMessage]:
        with child.stdout:
            while line := child.stdout.readline(MAX_OUTPUT_BYTES):
                if len(line) >= MAX_OUTPUT_BYTES:
                    self._overflowed = True
                    return
                yield from messages_in(line)


def messages_in(line: bytes) -> Iterator[types.JSONRPCMessage]:
    """A line's messages. Servers print banners and logs among them, some with no newline."""
    text = valid_unicode(line).decode()
    end_of_last = 0
    for start in islice(_OBJECT_START.finditer(text), MAX_STARTS):
        if start.start() < end_of_last:
            continue
        try:
            found, end = json.JSONDecoder().raw_decode(text, start.start())
        except (ValueError, RecursionError):
            continue
        after_stray_text = bool(text[end_of_last : start.start()].strip("\ufeff \t[,"))
        end_of_last = end
        if "jsonrpc" not in found:
            continue
        # A log line that quotes a request, as in `Received: {...}`, is quoting one of ours.
        if after_stray_text and "method" in found and "id" in found:
            continue
        if message := _message(found):
            yield message


def _message(found: dict[str, Any]) -> types.JSONRPCMessage | None:
    """A reply that is malformed becomes an error, or its caller would wait until the timeout."""
    present = {key: value for key, value in found.items() if value is not None}
    with suppress(ValueError):
        return types.jsonrpc_message_adapter.validate_python(present, by_name=False)
    if "method" in found or not isinstance(found.get("id"), int | str):
        return None
    reason = f"its reply is not valid MCP: {excerpt(json.dumps(found), 500)}"
    error = types.ErrorData(code=types.PARSE_ERROR, message=reason)
    return types.JSONRPCError(jsonrpc="2.0", id=found["id"], error=error)

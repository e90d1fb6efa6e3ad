"""The road of a served request: a slot, a thread, the caller's context, and the server's links."""

import asyncio
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NoReturn, TypeVar

from lackpy_cli.call.context import CallContext, Caller, Interceptor, Progress
from lackpy_cli.catalog.tool import Proceed, Tool, ToolCall, invoke
from lackpy_cli.errors import LackpyError, ToolError
from lackpy_cli.server.limits import Busy, Slots, StuckCallLimit
from lackpy_cli.server.live import LiveCatalog
from lackpy_cli.server.snapshot import View

T = TypeVar("T")


@dataclass
class Request:
    """Who asks, what they may have, and how to reach them meanwhile."""

    view: View
    caller: Caller | None = None
    trace: Mapping[str, str] = field(default_factory=dict)
    """The client's `traceparent` and `tracestate`."""
    progress: Progress | None = None
    call_id: str = ""
    """Set where a call may take several attempts, so that it is one call on the record."""


class Gateway:
    def __init__(
        self, catalog: LiveCatalog, max_calls: int, observers: Sequence[Interceptor]
    ) -> None:
        self._catalog = catalog
        self._slots = Slots(max_calls)
        self._observers = observers
        self._stuck_limit = StuckCallLimit(max_calls)

    async def run(
        self, request: Request, work: Callable[[], T], checks: Sequence[Interceptor] = ()
    ) -> T:
        """Run `work` on a thread. Each call that it makes takes the chain, with `checks` in it."""
        # The observers come first, so that they also see the calls that a later link refuses.
        links: list[Interceptor] = [*self._observers, *checks, *request.view.links]
        links.append(self._stuck_limit)
        with self._catalog.in_use(), _context(request, links).active():
            return await self._slots.run(work)

    async def call(
        self,
        request: Request,
        tool: Tool,
        args: Mapping[str, Any],
        work: Callable[[], T],
        checks: Sequence[Interceptor] = (),
    ) -> T:
        """`run`, for work that calls `tool`. The call is on record even if it gets no turn."""
        started = False

        def noting_start() -> T:
            nonlocal started
            started = True
            return work()

        try:
            return await self.run(request, noting_start, checks)
        except Busy as error:
            if not started:
                self.record_refusal(request, tool, args, error)
            raise
        except asyncio.CancelledError:
            if not started:
                self.record_refusal(request, tool, args, ToolError("the call was cancelled"))
            raise

    def record_refusal(
        self, request: Request, tool: Tool, args: Mapping[str, Any], error: LackpyError
    ) -> None:
        """Show the observers a call that was refused before it could take the chain."""

        def refuse(call: ToolCall, proceed: Proceed) -> NoReturn:
            raise error

        with _context(request, [*self._observers, refuse]).active(), suppress(LackpyError):
            invoke(tool, args)


def _context(request: Request, links: Sequence[Interceptor]) -> CallContext:
    if request.call_id:
        links = [partial(_give_id, request.call_id), *links]
    return CallContext(
        caller=request.caller, interceptors=links, headers=request.trace, progress=request.progress
    )


def _give_id(call_id: str, call: ToolCall, proceed: Proceed) -> Any:
    return proceed(call if call.parent else replace(call, id=call_id))

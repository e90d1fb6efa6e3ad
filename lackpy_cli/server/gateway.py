"""Run a served request: in a slot, on a thread, in its caller's context, through the links."""

import asyncio
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NoReturn, TypeVar

from lackpy_cli.call.context import CallContext, Caller, Interceptor, Progress
from lackpy_cli.catalog.tool import Proceed, Tool, ToolCall, invoke
from lackpy_cli.errors import LackpyError, ToolError
from lackpy_cli.observability.audit import Audit
from lackpy_cli.observability.telemetry import start_telemetry
from lackpy_cli.server.limits import Busy, Slots, StuckCallLimit
from lackpy_cli.server.live import LiveCatalog
from lackpy_cli.server.log import log_call
from lackpy_cli.server.settings import Settings
from lackpy_cli.server.snapshot import View

T = TypeVar("T")


@dataclass
class Request:
    """Who asks, and what they may have."""

    view: View
    caller: Caller | None
    trace: Mapping[str, str]
    """The client's `traceparent` and `tracestate`."""
    progress: Progress | None = None
    call_id: str = ""
    """Set where a call may take several attempts, so that it is one call on the record."""


class Gateway:
    def __init__(self, catalog: LiveCatalog, settings: Settings, closing: ExitStack) -> None:
        self._catalog = catalog
        self._slots = Slots(settings.max_calls)
        self._stuck_limit: Interceptor = StuckCallLimit(settings.max_calls)
        # The log goes around the audit, so that a change which cannot be audited is logged.
        self._observers: list[Interceptor] = [log_call]
        self._telemetry = start_telemetry()
        if self._telemetry:
            closing.callback(self._telemetry.close)
            self._observers.insert(0, self._telemetry)
        if settings.audit:
            audit = Audit(settings.audit)
            closing.callback(audit.close)
            self._observers.append(audit)

    def request(self, caller: Caller | None, *carriers: Mapping[str, Any] | None) -> Request:
        """`carriers` may hold a trace context. With telemetry off, none of it goes upstream."""
        trace = self._telemetry.trace_of(*carriers) if self._telemetry else {}
        return Request(self._catalog.snapshot.view(caller), caller, trace)

    async def run(
        self,
        request: Request,
        work: Callable[[], T],
        checks: Sequence[Interceptor] = (),
        refused: Callable[[LackpyError], object] = lambda error: None,
    ) -> T:
        """Run `work` on a thread. Each call that it makes takes the chain, with `checks` in it.

        `refused` is told why, if the work never gets its turn.
        """
        # The observers come first, so that they also see the calls that a later link refuses.
        links = [*self._observers, *checks, *request.view.links, self._stuck_limit]
        with self._catalog.in_use():
            try:
                await self._slots.acquire()
            except (Busy, asyncio.CancelledError) as error:
                refused(error if isinstance(error, Busy) else ToolError("the call was cancelled"))
                raise
            with _context(request, links).active():
                return await self._slots.run_and_release(work)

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

"""Answer `tools/call`: find the tool, get its changes approved, call it, and shape the result."""

import asyncio
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from functools import partial
from typing import Any

import mcp_types as types
from mcp.shared.exceptions import MCPError

from lackpy_cli.call.context import CallContext, Interceptor, Progress, current_call
from lackpy_cli.call.secrets import excerpt
from lackpy_cli.catalog.tool import Proceed, Tool, ToolCall, invoke
from lackpy_cli.errors import AccessDenied, LackpyError, did_you_mean
from lackpy_cli.program.approval import Gate
from lackpy_cli.program.runner import Program, run_program
from lackpy_cli.server import results
from lackpy_cli.server.approval.asking import Asker, Peer
from lackpy_cli.server.approval.client import Checkpoint, ClientApprover, Question
from lackpy_cli.server.gateway import Gateway, Request
from lackpy_cli.server.listing import own_arguments
from lackpy_cli.server.log import NotOffered
from lackpy_cli.server.own import PROVIDER, is_own, own_tool
from lackpy_cli.server.results import Result
from lackpy_cli.spec.specs import ToolSpec

MAX_NAME_SHOWN = 80
MAX_UNSENT_REPORTS = 256


class ServedCall:
    def __init__(
        self, gateway: Gateway, request: Request, params: types.CallToolRequestParams, limit: int
    ) -> None:
        """Raises MCPError for a tool that the caller does not have."""
        self._gateway = gateway
        self._request = request
        self._limit = limit
        self._tool = self._find(params.name, params.arguments or {})
        self._args = own_arguments(self._tool.spec, params.arguments or {})
        self._native: Mapping[str, Any] = {}
        self._record_refusal = partial(gateway.record_refusal, request, self._tool, self._args)

    async def answer(self, asker: Asker) -> Result:
        try:
            checkpoint = self._resume(asker)
            while isinstance(outcome := await self._attempt(checkpoint), Question):
                asked = await self._ask(asker, outcome)
                if not isinstance(asked, Checkpoint):
                    return asked.model_dump(mode="json", by_alias=True, exclude_none=True)
                checkpoint = asked
        except LackpyError as refusal:
            self._record_refusal(refusal)
            return results.failure_result(refusal)
        return outcome

    def _resume(self, asker: Asker) -> Checkpoint:
        try:
            return asker.resume()
        finally:
            if self._request.view.may_ask:
                self._request.call_id = asker.call_id

    async def _ask(
        self, asker: Asker, question: Question
    ) -> Checkpoint | types.InputRequiredResult:
        try:
            return await asker.ask(question)
        except asyncio.CancelledError:
            self._record_refusal(AccessDenied("the call was cancelled before it was approved"))
            raise

    def _find(self, name: str, args: Mapping[str, Any]) -> Tool:
        listing = self._request.view.listing
        if tool := listing.find(name):
            return tool
        name = excerpt(name, MAX_NAME_SHOWN)
        hint = did_you_mean(name, listing.tools) or "list the tools again"
        refusal = NotOffered(f'unknown tool "{name}"', hint)
        stand_in = own_tool(ToolSpec(name, PROVIDER, grade_w=0), lambda: None)
        self._gateway.record_refusal(self._request, stand_in, args, refusal)
        raise MCPError(types.INVALID_PARAMS, str(refusal))

    async def _attempt(self, checkpoint: Checkpoint) -> Result | Question:
        view = self._request.view
        approver = ClientApprover(view, checkpoint, rehearses=view.may_ask or is_own(self._tool))
        work = partial(self._work, approver)
        checks: list[Interceptor] = [self._keep_native, Gate(approver)]
        try:
            result = await self._gateway.run(self._request, work, checks, self._record_refusal)
        except LackpyError as error:
            return results.failure_result(error)
        return approver.question or result

    def _work(self, approver: ClientApprover) -> Result:
        """On a thread, as is the writing of the result, which may be large."""
        try:
            result = results.call_result(self._value(approver), self._native, self._limit)
        except LackpyError as error:
            result = results.failure_result(error, self._native, self._limit)
        return results.with_warnings(result, current_call().warnings)

    def _value(self, approver: ClientApprover) -> Any:
        tool = self._tool
        if not (self._request.view.may_ask and _calls_tools_by_own_code(tool)):
            return invoke(tool, self._args)
        # Only a program can go on after a question without repeating its changes.
        with CallContext(without=[gate] if (gate := Gate.in_force()) else []).active():
            outcome = run_program(Program.calling(tool, self._args), approver)
        if outcome.error:
            raise outcome.error
        return outcome.output

    def _keep_native(self, call: ToolCall, proceed: Proceed) -> Any:
        if call.parent is None:
            self._native = call.native
        return proceed(call)


def _calls_tools_by_own_code(tool: Tool) -> bool:
    if tool.spec.read_only or is_own(tool) or not tool.delegates:
        return False
    return tool.binding.provider.program(tool.binding.spec) is None


@asynccontextmanager
async def relaying_progress(peer: Peer) -> AsyncIterator[Progress]:
    """Give a callback for any thread. Its reports are sent in order, and before the result."""
    loop = asyncio.get_running_loop()
    unsent: asyncio.Queue[tuple[float, float | None, str | None] | None] = asyncio.Queue()

    def report(done: float, total: float | None, message: str | None) -> None:
        if unsent.qsize() < MAX_UNSENT_REPORTS:
            with suppress(RuntimeError):  # The server has stopped meanwhile.
                loop.call_soon_threadsafe(unsent.put_nowait, (done, total, message))

    async def keep_sending() -> None:
        highest = float("-inf")
        while step := await unsent.get():
            # Progress must increase, but each call that a program makes counts from the start.
            if step[0] > highest:
                highest = step[0]
                await peer.report_progress(*step)

    sender = asyncio.create_task(keep_sending())
    try:
        yield report
        unsent.put_nowait(None)
        await sender
    finally:
        sender.cancel()

"""Answer `tools/call`: find the tool, get its changes approved, call it, and shape the result."""

import asyncio
from collections.abc import Mapping
from typing import Any

import mcp_types as types
from mcp.shared.exceptions import MCPError

from lackpy_cli.call.context import current_call
from lackpy_cli.call.secrets import excerpt, mask
from lackpy_cli.catalog.tool import Proceed, Tool, ToolCall, invoke
from lackpy_cli.errors import AccessDenied, LackpyError, did_you_mean
from lackpy_cli.program.plan import Call, Plan
from lackpy_cli.server import results
from lackpy_cli.server.approval.asking import Asker
from lackpy_cli.server.approval.attempt import Attempt, Question
from lackpy_cli.server.approval.checkpoint import Checkpoint
from lackpy_cli.server.approval.saved import invoke_with_approval
from lackpy_cli.server.gateway import Gateway, Request
from lackpy_cli.server.listing import own_arguments
from lackpy_cli.server.log import NotOffered
from lackpy_cli.server.own import PROVIDER, is_own, own_tool
from lackpy_cli.server.results import Result
from lackpy_cli.spec.specs import ToolSpec

MAX_NAME_SHOWN = 80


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

    async def answer(self, asker: Asker) -> Result | types.InputRequiredResult:
        try:
            checkpoint = self._resume(asker)
            while True:
                outcome = await self._try(Attempt(self._request.view, checkpoint))
                if not isinstance(outcome, Question):
                    return outcome
                if asker.answers_by_calling_again:
                    return asker.input_required(outcome)
                checkpoint = await self._wait_for_answer(asker, outcome)
        except LackpyError as refusal:
            self._gateway.record_refusal(self._request, self._tool, self._args, refusal)
            return results.error_result(str(refusal))

    def _resume(self, asker: Asker) -> Checkpoint:
        try:
            return asker.resume()
        finally:
            if self._request.view.may_ask:
                self._request.call_id = asker.call_id

    async def _wait_for_answer(self, asker: Asker, question: Question) -> Checkpoint:
        try:
            return await asker.ask_and_wait(question)
        except asyncio.CancelledError:
            refusal = AccessDenied("the call was cancelled before it was approved")
            self._gateway.record_refusal(self._request, self._tool, self._args, refusal)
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

    async def _try(self, attempt: Attempt) -> Result | Question:
        tool = self._tool
        if self._request.view.must_ask(tool) and not tool.delegates:
            # A single change is its own plan, so the question needs no slot and no call.
            change = Call.of(ToolCall(tool, self._args))
            attempt.approve(Plan([change]))
            if attempt.question:
                return attempt.question
        checks = [self._keep_native, attempt.require_approval]
        try:
            result = await self._gateway.call(
                self._request, tool, self._args, lambda: self._work(attempt), checks
            )
        except LackpyError as error:
            return results.error_result(str(error))
        return attempt.question or result

    def _work(self, attempt: Attempt) -> Result:
        """On a thread, as is the writing of the result, which may be large."""
        with attempt.active():
            try:
                result = self._shaped(self._value())
            except LackpyError as error:
                result = self._shaped_error(error)
        return results.with_warnings(result, current_call().warnings)

    def _value(self) -> Any:
        tool = self._tool
        is_saved_program = not tool.spec.read_only and not is_own(tool) and tool.delegates
        if is_saved_program and self._request.view.may_ask:
            return invoke_with_approval(tool, self._args)
        return invoke(tool, self._args)

    def _keep_native(self, call: ToolCall, proceed: Proceed) -> Any:
        if call.parent is None:
            self._native = call.native
        return proceed(call)

    def _shaped(self, value: Any) -> Result:
        if "mcp" in self._native:
            return results.relayed_result(self._native["mcp"], self._limit)
        return results.value_result(value, self._limit)

    def _shaped_error(self, error: LackpyError) -> Result:
        if self._native.get("mcp", {}).get("isError"):
            return results.relayed_result(self._native["mcp"], self._limit)
        result = results.error_result(str(error))
        if upstream := self._native.get("mcp-error"):
            result["_meta"] = {results.ERROR_KEY: mask(upstream)}
        return result

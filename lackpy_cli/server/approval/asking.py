"""Put a question to the person behind the client, in whichever way its revision has.

The answer comes in the protocol's own fields, which a client fills from a dialog. It is never an
argument of a tool, so the model has no way to give it.
"""

import asyncio
import json
import os
import time
from dataclasses import replace
from typing import Any

import mcp_types as types
from mcp.server.context import ServerRequestContext
from mcp.server.request_state import AESGCMRequestStateCodec, InvalidRequestState
from mcp.shared.exceptions import MCPError
from mcp_types.version import MODERN_PROTOCOL_VERSIONS
from pydantic import ValidationError

from lackpy_cli.call.context import Caller
from lackpy_cli.call.environment import current_environment
from lackpy_cli.errors import AccessDenied
from lackpy_cli.program.plan import Step
from lackpy_cli.server.approval.attempt import Question
from lackpy_cli.server.approval.checkpoint import Checkpoint, step_from_record, step_to_record
from lackpy_cli.server.approval.ledger import Ledger
from lackpy_cli.server.approval.wording import question_text, refusal
from lackpy_cli.system.cache import digest

LIFETIME_SECONDS = 300
_QUESTION = "approval"
_NO_FIELDS = {"type": "object", "properties": {}}
_SHOWS_FORMS = types.ClientCapabilities(
    elicitation=types.ElicitationCapability(form=types.FormElicitationCapability())
)
_CALL_AGAIN = "call the tool again, and the user will be asked anew"


class Asker:
    """The questions and answers of one `tools/call` request."""

    def __init__(
        self,
        ctx: ServerRequestContext[Any, Any],
        params: types.CallToolRequestParams,
        caller: Caller | None,
        ledger: Ledger,
    ) -> None:
        self._ctx = ctx
        self._params = params
        self._caller = caller
        self._ledger = ledger
        self._start = Checkpoint()

    @property
    def call_id(self) -> str:
        """The same for every attempt at a call, on any replica, once `resume` has been tried."""
        subject = self._caller and self._caller.subject
        return digest(repr([subject, self._start.started, self._start.seed]))[:16]

    @property
    def answers_by_calling_again(self) -> bool:
        return self._ctx.protocol_version in MODERN_PROTOCOL_VERSIONS

    async def ask_and_wait(self, question: Question) -> Checkpoint:
        """The older revisions take a request from the server. Raises AccessDenied, unless yes."""
        text, checkpoint = self._text(question), question.checkpoint
        try:
            async with asyncio.timeout(LIFETIME_SECONDS):
                answer = await self._ctx.session.elicit_form(text, _NO_FIELDS, self._ctx.request_id)
        except TimeoutError:
            reason = f"no answer came within {LIFETIME_SECONDS // 60} minutes"
            raise refusal(reason, _CALL_AGAIN, checkpoint) from None
        except (MCPError, ValidationError) as error:
            reason = f"the client failed to ask its user ({error})"
            raise refusal(reason, "", checkpoint) from None
        return _after_answer(answer, checkpoint, question.digest)

    def input_required(self, question: Question) -> types.InputRequiredResult:
        """The newest revision takes the question as a result, with a ticket to bring back."""
        form = types.ElicitRequestFormParams(
            message=self._text(question), requested_schema=_NO_FIELDS
        )
        checkpoint = question.checkpoint
        ticket = {
            "id": os.urandom(16).hex(),
            "expires": time.time() + LIFETIME_SECONDS,
            "request": self._request_digest(),
            "plan": question.digest,
            "moment": [checkpoint.started, checkpoint.seed],
            "under_way": bool(checkpoint.changes),
        }
        if checkpoint.changes:
            records = [step_to_record(step) for step in checkpoint.steps]
            self._ledger.keep_run(_run_name(ticket), records)
        return types.InputRequiredResult(
            input_requests={_QUESTION: types.ElicitRequest(params=form)},
            request_state=self._codec().seal(json.dumps(ticket).encode()),
        )

    def resume(self) -> Checkpoint:
        """A new checkpoint, or the one that this request's ticket and answer continue."""
        if self._params.request_state is None or not self.answers_by_calling_again:
            return self._start
        ticket = self._open_ticket(self._params.request_state)
        # A no uses the ticket up too, so that it cannot come back with a yes.
        if not self._ledger.use_once(ticket["id"]):
            raise refusal("this approval has been used already", _CALL_AGAIN, Checkpoint())
        checkpoint = self._start = Checkpoint(*ticket["moment"])
        if ticket["under_way"]:
            checkpoint = replace(checkpoint, steps=self._steps_made(ticket))
        if time.time() > ticket["expires"]:
            raise refusal("the approval has expired", _CALL_AGAIN, checkpoint)
        answer = (self._params.input_responses or {}).get(_QUESTION)
        return _after_answer(answer, checkpoint, ticket["plan"])

    def _open_ticket(self, state: str) -> Any:
        try:
            ticket = json.loads(self._codec().unseal(state))
        except InvalidRequestState:
            ticket = None
        if ticket is None or ticket["request"] != self._request_digest():
            reason = "this approval was not given for this caller and this call"
            raise refusal(reason, _CALL_AGAIN, Checkpoint())
        return ticket

    def _steps_made(self, ticket: Any) -> list[Step]:
        if records := self._ledger.take_run(_run_name(ticket)):
            return [step_from_record(record) for record in records]
        raise AccessDenied(
            "the changes that were approved first are made, and the rest are not: another replica "
            "began this program, and this one cannot see how far it got",
            "the replicas need one --approvals folder",
        )

    def _text(self, question: Question) -> str:
        if not self._ctx.session.check_client_capability(_SHOWS_FORMS):
            reason = (
                f"a person must approve {question.plan.calls[0].tool}, and this client cannot "
                "ask one (it does not declare the MCP capability `elicitation`)"
            )
            hint = "use a client that can, or have the user make the change with `lackpy call`"
            raise refusal(reason, hint, question.checkpoint)
        return question_text(question, current_environment().profile)

    def _request_digest(self) -> str:
        subject = self._caller and self._caller.subject
        request = [subject, self._params.name, self._params.arguments or {}]
        return digest(json.dumps(request, sort_keys=True))

    def _codec(self) -> AESGCMRequestStateCodec:
        """Its key comes from the request's own token, which every replica sees.

        A secret of the servers' would add nothing: whoever holds that token is the client, and
        could answer yes to a ticket of ours as easily as write one.
        """
        request = self._ctx.request
        authorization = request.headers.get("authorization", "") if request else ""
        return AESGCMRequestStateCodec([digest("lackpy approval", authorization)])


def _after_answer(answer: object, checkpoint: Checkpoint, plan_digest: str) -> Checkpoint:
    if not isinstance(answer, types.ElicitResult) or answer.action != "accept":
        raise refusal("the user did not agree", "do not try again unless they ask", checkpoint)
    return replace(checkpoint, approved=plan_digest)


def _run_name(ticket: Any) -> str:
    return f"{ticket['request']} {ticket['id']}"

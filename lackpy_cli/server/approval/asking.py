"""Put a question to the person behind the client, in whichever way its revision has.

The answer comes in the protocol's own fields, which a client fills from a dialog. It is never an
argument of a tool, so the model has no way to give it.
"""

import asyncio
import datetime
import json
import os
import time
from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import Any, NamedTuple

import mcp_types as types
from mcp.server.request_state import AESGCMRequestStateCodec, InvalidRequestState
from mcp.shared.exceptions import MCPError
from pydantic import ValidationError
from starlette.requests import Request

from lackpy_cli.call.context import Caller
from lackpy_cli.call.environment import current_environment
from lackpy_cli.errors import AccessDenied
from lackpy_cli.program.plan import Moment, Step
from lackpy_cli.server.approval.client import Checkpoint, Question
from lackpy_cli.server.approval.ledger import Ledger
from lackpy_cli.system.cache import digest

LIFETIME_SECONDS = 300
_QUESTION = "approval"
# Some clients accept a form that has no fields by themselves, and ask nobody.
_FORM = {
    "type": "object",
    "properties": {"approve": {"type": "boolean", "title": "Make these changes"}},
    "required": ["approve"],
}
_CALL_AGAIN = "call the tool again, and the user will be asked anew"


class Peer(NamedTuple):
    """The client behind one `tools/call` request, whatever the transport."""

    http: Request | None
    shows_forms: bool
    elicit: Callable[[str, dict[str, Any]], Awaitable[object]] | None
    """None in the newest revision, where a question is a result, and the client calls again."""
    report_progress: Callable[[float, float | None, str | None], Awaitable[object]]


class Asker:
    """The questions and answers of one `tools/call` request."""

    def __init__(
        self, peer: Peer, params: types.CallToolRequestParams, caller: Caller | None, ledger: Ledger
    ) -> None:
        self._peer = peer
        self._params = params
        self._subject = caller and caller.subject
        self._ledger = ledger
        self._start = Checkpoint()

    @property
    def call_id(self) -> str:
        """The same for every attempt at a call, on any replica, once `resume` has been tried."""
        return digest(repr([self._subject, self._start.moment]))[:16]

    async def ask(self, question: Question) -> Checkpoint | types.InputRequiredResult:
        """Return how to go on after a yes, or the question as a result. Raises AccessDenied."""
        if self._peer.elicit is None:
            return self._input_required(question)
        text, checkpoint = self._text(question), question.checkpoint
        try:
            async with asyncio.timeout(LIFETIME_SECONDS):
                answer = await self._peer.elicit(text, _FORM)
        except TimeoutError as error:
            reason = f"no answer came within {LIFETIME_SECONDS // 60} minutes"
            raise checkpoint.refusal(reason, _CALL_AGAIN) from error
        except (MCPError, ValidationError) as error:
            reason = f"the client failed to ask its user ({error})"
            raise checkpoint.refusal(reason) from error
        return _after_answer(answer, checkpoint, question.digest)

    def _input_required(self, question: Question) -> types.InputRequiredResult:
        """The newest revision takes the question as a result, with a ticket to bring back."""
        form = types.ElicitRequestFormParams(message=self._text(question), requested_schema=_FORM)
        checkpoint = question.checkpoint
        ticket = {
            "id": os.urandom(16).hex(),
            "expires": time.time() + LIFETIME_SECONDS,
            "request": self._request_digest(),
            "plan": question.digest,
            "moment": [checkpoint.moment.time.isoformat(), checkpoint.moment.seed],
            "under_way": bool(checkpoint.steps),
        }
        if checkpoint.steps:
            records = [step.to_record() for step in checkpoint.steps]
            self._ledger.keep_run(_run_name(ticket), records)
        return types.InputRequiredResult(
            input_requests={_QUESTION: types.ElicitRequest(params=form)},
            request_state=self._codec().seal(json.dumps(ticket).encode()),
        )

    def resume(self) -> Checkpoint:
        """A new checkpoint, or the one that this request's ticket and answer continue."""
        if self._params.request_state is None or self._peer.elicit:
            return self._start
        ticket = self._open_ticket(self._params.request_state)
        # A no uses the ticket up too, so that it cannot come back with a yes.
        if not self._ledger.use_once(ticket["id"]):
            raise Checkpoint().refusal("this approval has been used already", _CALL_AGAIN)
        began, seed = ticket["moment"]
        checkpoint = self._start = Checkpoint(Moment(datetime.datetime.fromisoformat(began), seed))
        if ticket["under_way"]:
            checkpoint = replace(checkpoint, steps=self._steps_made(ticket))
        if time.time() > ticket["expires"]:
            raise checkpoint.refusal("the approval has expired", _CALL_AGAIN)
        answer = (self._params.input_responses or {}).get(_QUESTION)
        return _after_answer(answer, checkpoint, ticket["plan"])

    def _open_ticket(self, state: str) -> Any:
        try:
            ticket = json.loads(self._codec().unseal(state))
        except InvalidRequestState:
            ticket = None
        if ticket is None or ticket["request"] != self._request_digest():
            reason = "this approval was not given for this caller and this call"
            raise Checkpoint().refusal(reason, _CALL_AGAIN)
        return ticket

    def _steps_made(self, ticket: Any) -> list[Step]:
        if records := self._ledger.take_run(_run_name(ticket)):
            return [Step.from_record(record) for record in records]
        raise AccessDenied(
            "the changes that were approved first are made, and the rest are not: another replica "
            "began this program, and this one cannot see how far it got",
            "the replicas need one --approvals folder",
        )

    def _text(self, question: Question) -> str:
        if not self._peer.shows_forms:
            reason = (
                f"a person must approve {question.plan.calls[0].tool}, and this client cannot "
                "ask one (it does not declare the MCP capability `elicitation`)"
            )
            hint = "use a client that can, or have the user make the change in a terminal"
            raise question.checkpoint.refusal(reason, hint)
        return question.text(current_environment().profile)

    def _request_digest(self) -> str:
        request = [self._subject, self._params.name, self._params.arguments or {}]
        return digest(json.dumps(request, sort_keys=True))

    def _codec(self) -> AESGCMRequestStateCodec:
        """Its key comes from the request's own token, which every replica sees.

        A secret of the servers' would add nothing: whoever holds that token is the client, and
        could answer yes to a ticket of ours as easily as write one.
        """
        request = self._peer.http
        authorization = request.headers.get("authorization", "") if request else ""
        return AESGCMRequestStateCodec([digest("lackpy approval", authorization)])


def _after_answer(answer: object, checkpoint: Checkpoint, plan_digest: str) -> Checkpoint:
    is_accepted = isinstance(answer, types.ElicitResult) and answer.action == "accept"
    if not is_accepted or (getattr(answer, "content", None) or {}).get("approve") is not True:
        raise checkpoint.refusal("the user did not agree", "do not try again unless they ask")
    return replace(checkpoint, approved=plan_digest)


def _run_name(ticket: Any) -> str:
    return f"{ticket['request']} {ticket['id']}"

"""Try a request again, where that cannot make a change twice."""

import random
from collections.abc import Callable
from http import HTTPStatus

from lackpy_cli import http, verbose
from lackpy_cli.call.context import current_call
from lackpy_cli.errors import ToolError
from lackpy_cli.providers.rest.settings import RestSettings


def with_retries(settings: RestSettings, send: Callable[[], http.Reply]) -> http.Reply:
    for attempt in range(settings.retry.attempts - 1):
        # The random part keeps callers that failed together from returning together.
        wait = settings.retry.backoff * 2**attempt * random.uniform(1, 1.25)
        try:
            reply = send()
        except http.Unreachable as error:
            if error.sent and not settings.is_idempotent:
                raise
            _pause(wait, error)
        else:
            if not _is_worth_repeating(settings, reply):
                return reply
            _pause(max(wait, reply.retry_after() or 0), reply.error())
    return send()


def _is_worth_repeating(settings: RestSettings, reply: http.Reply) -> bool:
    # GitHub, among others, announces a rate limit as a 403 that says when to come back.
    told_to_wait = reply.status == HTTPStatus.FORBIDDEN and reply.retry_after() is not None
    if not told_to_wait and reply.status not in settings.retry.statuses:
        return False
    # A rate limit turns a request away before it acts; but one that redirected may have.
    rate_limited = told_to_wait or reply.status == HTTPStatus.TOO_MANY_REQUESTS
    return settings.is_idempotent or (rate_limited and not reply.redirected)


def _pause(seconds: float, failure: ToolError) -> None:
    call = current_call()
    remaining = call.remaining()
    if remaining is not None and seconds >= remaining:
        hint = f"the next try, in {seconds:.0f} s, would be past the timeout"
        failure.reword(failure.message, hint)
        raise failure
    verbose.note(f"retry in {seconds:.2f} s, after: {failure.message}")
    call.sleep(seconds)

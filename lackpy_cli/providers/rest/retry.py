"""Try a request again, where that cannot make a change twice."""

import random
from collections.abc import Callable
from http import HTTPStatus

from lackpy_cli import http
from lackpy_cli.call.context import current_call
from lackpy_cli.errors import ToolError
from lackpy_cli.providers.rest.settings import IDEMPOTENT_METHODS, Config, method_of

DEFAULTS = {"attempts": 3, "backoff": 0.25, "statuses": (408, 429, 500, 502, 503, 504)}


class Retry:
    def __init__(self, config: Config) -> None:
        settings = DEFAULTS | config.get("retry", {"attempts": 1})
        self._attempts: int = settings["attempts"]
        self._backoff: float = settings["backoff"]
        self._statuses = settings["statuses"]
        is_safe = method_of(config) in IDEMPOTENT_METHODS or bool(config.get("safe"))
        self._idempotent: bool = settings.get("idempotent", is_safe)

    def run(self, send: Callable[[], http.Reply]) -> http.Reply:
        for attempt in range(self._attempts - 1):
            # The random part keeps callers that failed together from returning together.
            wait = self._backoff * 2**attempt * random.uniform(1, 1.25)
            try:
                reply = send()
            except http.Unreachable as error:
                if error.sent and not self._idempotent:
                    raise
                _pause(wait, error)
            else:
                if not self._is_worth_repeating(reply):
                    return reply
                _pause(max(wait, reply.retry_after() or 0), reply.error())
        return send()

    def _is_worth_repeating(self, reply: http.Reply) -> bool:
        # GitHub, among others, announces a rate limit as a 403 that says when to come back.
        told_to_wait = reply.status == HTTPStatus.FORBIDDEN and reply.retry_after() is not None
        if not told_to_wait and reply.status not in self._statuses:
            return False
        # A rate limit turns a request away before it acts; but one that redirected may have.
        rate_limited = told_to_wait or reply.status == HTTPStatus.TOO_MANY_REQUESTS
        return self._idempotent or (rate_limited and not reply.redirected)


def _pause(seconds: float, failure: ToolError) -> None:
    call = current_call()
    remaining = call.remaining()
    if remaining is not None and seconds >= remaining:
        raise ToolError(
            failure.message,
            hint=f"the next try, in {seconds:.0f} s, would be past the timeout",
            status=failure.status,
        )
    call.sleep(seconds)

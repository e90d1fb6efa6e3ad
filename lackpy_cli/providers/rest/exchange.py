"""One call's requests: signed, retried where that is safe, and judged."""

import random
from collections.abc import Collection
from typing import Any

from lackpy_cli.core import http
from lackpy_cli.core.call import secrets
from lackpy_cli.core.call.context import current_call
from lackpy_cli.core.errors import ToolError
from lackpy_cli.core.text.values import dumps
from lackpy_cli.providers.rest.auth import Tokens, credentials, signed
from lackpy_cli.providers.rest.draft import Args, Config, draft
from lackpy_cli.providers.rest.wire import to_request, to_value

RETRY = {"attempts": 3, "backoff": 0.25, "statuses": (408, 429, 500, 502, 503, 504)}
NOT_IDEMPOTENT = ("POST", "PATCH")


def search(expression: str, value: Any) -> Any:
    import jmespath

    return jmespath.search(expression, value)


class Exchange:
    def __init__(
        self, config: Config, declared: Collection[str], args: Args, tokens: Tokens
    ) -> None:
        self.config = config
        self.draft = draft(config, declared, args)
        self.first = to_request(self.draft)
        self._tokens = tokens
        self._room: int = config.get("max_bytes", http.MAX_REPLY_BYTES)

    def preview(self) -> dict[str, Any]:
        auth = {
            key: secrets.MASK if key in secrets.AUTH_SECRETS else value
            for key, value in credentials(self.config, self.first.url).items()
        }
        request = signed(self.first, auth)
        headers = {name.decode(): value.decode() for name, value in request.headers.raw}
        for name in filter(secrets.is_credential_header, headers):
            scheme = headers[name].partition(" ")[0]
            headers[name] = (
                f"{scheme} {secrets.MASK}" if scheme in secrets.SCHEMES else secrets.MASK
            )
        as_sent = request.content.decode(errors="replace") or None
        body = self.draft.body if as_sent and self.draft.encoding == "json" else as_sent
        url = str(request.url).replace("%2A" * 3, secrets.MASK)
        return {"method": request.method, "url": url, "headers": headers, "body": body}

    def fetch(self, request: http.Request) -> tuple[http.Reply, Any]:
        """A reply that is no failure, and its value."""
        reply = http.recordable(request, self._with_retries)
        self._room -= len(reply.body)
        if reply.status >= 300:
            raise ToolError(reply.failure())
        value = to_value(reply, as_json=bool(self.config.keys() & {"select", "fail_if"}))
        if condition := self.config.get("fail_if"):
            verdict = search(condition, value)
            if verdict is not False and verdict not in (None, "", [], {}):
                said = secrets.excerpt(dumps(value if verdict is True else verdict), 1000)
                raise ToolError(f"the reply meets `fail_if: {condition}`: {said}")
        return reply, value

    def selected(self, value: Any) -> Any:
        return search(self.config["select"], value) if "select" in self.config else value

    def _with_retries(self, request: http.Request) -> http.Reply:
        policy = RETRY | self.config.get("retry", {"attempts": 1})
        repeatable = policy.get(
            "idempotent", request.method not in NOT_IDEMPOTENT or self.config.get("safe")
        )
        call = current_call()
        for attempt in range(policy["attempts"] - 1):
            wait = policy["backoff"] * 2**attempt * random.uniform(1, 1.25)
            try:
                reply = self._send(request)
            except http.Unreachable as error:
                if error.sent and not repeatable:
                    raise
                failure = str(error)
            else:
                if reply.status not in policy["statuses"] or not repeatable:
                    return reply
                wait, failure = max(wait, reply.retry_after() or 0), reply.failure()
            if wait >= (call.remaining() or float("inf")):
                raise ToolError(
                    f"{failure}; the next try, in {wait:.0f} s, would be past the timeout"
                )
            call.sleep(wait)
        return self._send(request)

    def _send(self, request: http.Request) -> http.Reply:
        at_home = http.origin(request.url) == http.origin(self.first.url)
        auth = credentials(self.config, self.first.url) if at_home else {}
        if auth.get("type") != "oauth2":
            return http.send(signed(request, auth), self._room)
        token = self._tokens.get(auth)
        reply = http.send(signed(request, auth, token), self._room)
        if reply.status == 401:  # Revoked early. The server did nothing, so it is safe to repeat.
            return http.send(
                signed(request, auth, self._tokens.get(auth, rejected=token)), self._room
            )
        return reply

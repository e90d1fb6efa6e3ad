"""One call's requests: signed, retried where that is safe, and checked for failure."""

from contextlib import suppress
from functools import cached_property
from typing import Any

from lackpy_cli import http
from lackpy_cli.auth import Auth, Target, auth_for
from lackpy_cli.call import secrets
from lackpy_cli.call.context import current_call
from lackpy_cli.call.templates import falls_back_to_nothing
from lackpy_cli.errors import Effect, ToolError
from lackpy_cli.http.headers import masked_headers
from lackpy_cli.http.tls import Tls
from lackpy_cli.paging import search
from lackpy_cli.providers.jsontext import outline
from lackpy_cli.providers.rest import graphql
from lackpy_cli.providers.rest.bodies import to_request
from lackpy_cli.providers.rest.fixed import refuse_overrides
from lackpy_cli.providers.rest.parts import request_parts
from lackpy_cli.providers.rest.replies import to_value
from lackpy_cli.providers.rest.retry import with_retries
from lackpy_cli.providers.rest.settings import Args, RestSettings
from lackpy_cli.spec.specs import ToolSpec
from lackpy_cli.text.credentials import MASK
from lackpy_cli.text.values import dumps

LARGE_REPLY_BYTES = 4 * 2**20


class Exchange:
    def __init__(self, spec: ToolSpec, settings: RestSettings, args: Args) -> None:
        self.spec = spec
        self.settings = settings
        self.args = args
        self.fixed = {*spec.fixed, *current_call().settings.get("fixed", ())}
        self.parts = request_parts(settings, spec.arg_names, args)
        refuse_overrides(settings, spec.arg_names, args, self.fixed)
        self.first = to_request(self.parts)
        self._limit = settings.max_bytes or http.MAX_REPLY_BYTES
        self._received = 0
        self.effect = Effect.NONE
        """What the server has done, should the call fail now."""

    def preview(self) -> dict[str, Any]:
        request = to_request(self.parts)
        if auth := self._auth():
            auth.masked().sign(request)
        body = request.content.decode(errors="replace") or None
        if body and self.parts.encoding == "json":
            body = self.parts.body
        url = str(request.url).replace("%2A" * len(MASK), MASK)
        headers = dict(masked_headers(request.headers))
        return {"method": request.method, "url": url, "headers": headers, "body": body}

    def send(self, request: http.Request, max_events: int | None = None) -> http.Reply:
        """`max_events` ends a streamed reply once so many have come."""

        def send_once(outgoing: http.Request) -> http.Reply:
            auth, tls = None, self._tls.anonymous()
            if self.is_home(outgoing.url):
                auth, tls = self._auth(), self._tls
            with http.stream(outgoing, self._limit, auth=auth, tls=tls) as response:
                # Only a 4xx turns a request away. A proxy may send any 5xx, even 503, after the
                # server behind it has acted, and so may a server that redirects.
                redirected = any(each.has_redirect_location for each in response.history)
                if redirected or not response.is_client_error:
                    self.effect = Effect.UNKNOWN
                return http.read_feed(response, max_events)

        reply = http.recordable(
            request, lambda outgoing: with_retries(self.settings, lambda: send_once(outgoing))
        )
        self._received += len(reply.body)
        if self._received > self._limit:
            raise ToolError(
                f"the pages together are larger than the limit of {self._limit:,} bytes "
                "(`max_bytes`)"
            )
        return reply

    def value_of(self, reply: http.Reply) -> Any:
        """Raises ToolError for a reply that is a failure."""
        native: dict[str, Any] = {"status": reply.status, "headers": dict(reply.headers)}
        current_call().keep_native("http", native)
        try:
            return self._checked_value(reply)
        except ToolError:
            native["body"] = reply.text()  # For `lackpy call --response`.
            with suppress(ToolError):
                native["body"] = reply.json()
            raise

    def _checked_value(self, reply: http.Reply) -> Any:
        if reply.status >= 300:
            wait = reply.retry_after()
            raise reply.error("" if wait is None else f"the server asks to wait {wait:.0f} s")
        value = to_value(reply, as_json=self._is_searched)
        self.effect = Effect.POSSIBLE
        if condition := self.settings.fail_if:
            verdict = search(condition, value)
            # Truth is JMESPath's: zero is true, and what is empty is false.
            if verdict is not False and verdict not in (None, "", [], {}):
                said = secrets.excerpt(dumps(value if verdict is True else verdict), 1000)
                message = f"the reply meets `fail_if: {condition}`: {said}"
                raise ToolError(message, status=reply.status)
        graphql.report_errors(value, reply.status, was_asked=self.parts.is_graphql)
        return value

    def outline_if_only_written(self, reply: http.Reply) -> Any:
        """The outline of a large list or object that can go out as it came; otherwise None.

        As Python values it would take six times its size, only to become text again.
        """
        if not current_call().settings.get("encoded_json") or self._is_searched:
            return None
        is_json = reply.media_type == "application/json" or reply.media_type.endswith("+json")
        if reply.status >= 300 or len(reply.body) < LARGE_REPLY_BYTES or not is_json:
            return None
        try:
            shape = outline(reply.body)
        except ValueError:
            return None  # `value_of` knows more ways to read it, and says what is wrong.
        if self.parts.is_graphql or (isinstance(shape, dict) and shape.get("errors")):
            return None  # Its errors, and the pages of its inner lists, need a full reading.
        return shape if isinstance(shape, list | dict) else None

    def is_home(self, url: http.URL) -> bool:
        """Whether credentials may go there."""
        return http.origin(url) == http.origin(self.first.url)

    def _auth(self) -> Auth | None:
        """Read only to send, so that replaying a recording needs no credential."""
        settings = self.settings
        if settings.auth_problem and not falls_back_to_nothing(settings.auth):
            raise ToolError(*settings.auth_problem)
        owner = self.spec.source or self.spec
        return auth_for(settings.auth, Target(owner.name, self.first.url, self._tls))

    @property
    def _is_searched(self) -> bool:
        return bool(self.settings.select or self.settings.fail_if)

    @cached_property
    def _tls(self) -> Tls:
        return Tls.of(self.settings.tls, (self.spec.source or self.spec).folder)

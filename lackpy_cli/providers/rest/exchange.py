"""One call's requests: signed, retried where that is safe, and checked for failure."""

from functools import cached_property
from typing import Any

from lackpy_cli import http
from lackpy_cli.auth import Auth, Target, auth_for
from lackpy_cli.call import secrets
from lackpy_cli.call.context import current_call
from lackpy_cli.call.templates import falls_back_to_nothing
from lackpy_cli.errors import ToolError
from lackpy_cli.http.tls import Tls
from lackpy_cli.providers.jsontext import outline
from lackpy_cli.providers.rest.bodies import to_request
from lackpy_cli.providers.rest.parts import request_parts
from lackpy_cli.providers.rest.replies import to_value
from lackpy_cli.providers.rest.retry import Retry
from lackpy_cli.providers.rest.settings import SAFE_METHODS, Args, Config, search
from lackpy_cli.spec.specs import ToolSpec
from lackpy_cli.text.values import dumps

LARGE_REPLY_BYTES = 4 * 2**20


class Exchange:
    def __init__(self, spec: ToolSpec, config: Config, args: Args) -> None:
        self.spec = spec
        self.config = config
        self.args = args
        self.fixed = {*spec.fixed, *current_call().settings.get("fixed", ())}
        self.parts = request_parts(config, spec.arg_names, args)
        self.first = to_request(self.parts)
        self._limit: int = config.get("max_bytes", http.MAX_REPLY_BYTES)
        self._received = 0

    def preview(self) -> dict[str, Any]:
        request = to_request(self.parts)
        if auth := self._auth():
            auth.masked().sign(request)
        headers = {name.decode(): value.decode() for name, value in request.headers.raw}
        for name in filter(secrets.is_credential_header, headers):
            scheme = headers[name].partition(" ")[0]
            shown = f"{scheme} " if scheme in secrets.SCHEMES else ""
            headers[name] = shown + secrets.MASK
        body = request.content.decode(errors="replace") or None
        if body and self.parts.encoding == "json":
            body = self.parts.body
        url = str(request.url).replace("%2A" * len(secrets.MASK), secrets.MASK)
        return {"method": request.method, "url": url, "headers": headers, "body": body}

    def send(self, request: http.Request) -> http.Reply:
        reply = http.recordable(request, self._with_retries)
        self._received += len(reply.body)
        if self._received > self._limit:
            raise ToolError(
                f"the pages together are larger than the limit of {self._limit:,} bytes "
                "(`max_bytes`)"
            )
        return reply

    def value_of(self, reply: http.Reply) -> Any:
        """Raises ToolError for a reply that is a failure."""
        current_call().keep_native("http", {"status": reply.status, "headers": dict(reply.headers)})
        if reply.status >= 300:
            raise reply.error()
        value = to_value(reply, as_json=self._is_searched)
        if condition := self.config.get("fail_if"):
            verdict = search(condition, value)
            # Truth is JMESPath's: zero is true, and what is empty is false.
            if verdict is not False and verdict not in (None, "", [], {}):
                said = secrets.excerpt(dumps(value if verdict is True else verdict), 1000)
                message = f"the reply meets `fail_if: {condition}`: {said}"
                raise ToolError(message, status=reply.status)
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
        return shape if isinstance(shape, list | dict) else None

    @property
    def is_safe(self) -> bool:
        """Whether the request changes nothing."""
        return self.parts.method in SAFE_METHODS or bool(self.config.get("safe"))

    def is_home(self, url: http.URL) -> bool:
        """Whether credentials may go there."""
        return http.origin(url) == http.origin(self.first.url)

    def _with_retries(self, request: http.Request) -> http.Reply:
        def send() -> http.Reply:
            if self.is_home(request.url):
                return http.send(request, self._limit, auth=self._auth(), tls=self._tls)
            return http.send(request, self._limit, tls=self._tls.anonymous())

        return Retry(self.config).run(send)

    def _auth(self) -> Auth | None:
        """Read only to send, so that replaying a recording needs no credential."""
        problem = self.config.get("auth_problem")
        if problem and not falls_back_to_nothing(self.config["auth"]):
            raise ToolError(*problem)
        owner = self.spec.source or self.spec
        return auth_for(self.config, Target(owner.name, self.first.url, self._tls))

    @property
    def _is_searched(self) -> bool:
        return "select" in self.config or "fail_if" in self.config

    @cached_property
    def _tls(self) -> Tls:
        return Tls.of(self.config, (self.spec.source or self.spec).folder)

"""An HTTP call as an endpoint for the pager, which can read its headers and follow its links."""

import json
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from lackpy_cli import http
from lackpy_cli.call.notices import warn
from lackpy_cli.http.redirects import readdressed
from lackpy_cli.paging import Role
from lackpy_cli.paging.calls import wanted_in_context
from lackpy_cli.paging.page import Reply
from lackpy_cli.paging.pager import Endpoint, is_one_request, read, warn_if_partial
from lackpy_cli.paging.parameters import Parameter, parameters_of, role_of
from lackpy_cli.paging.records import Expectation
from lackpy_cli.paging.steps import Paginate, Step, configured_parameter
from lackpy_cli.providers.rest.bodies import to_request
from lackpy_cli.providers.rest.exchange import Exchange
from lackpy_cli.providers.rest.parts import request_parts
from lackpy_cli.providers.rest.settings import wire_name
from lackpy_cli.text.values import EncodedJson

_GRAPHQL_CURSOR = re.compile(r"\bafter\s*:\s*\$(\w+)")
_GRAPHQL_CONNECTION = re.compile(r"\((?=[^()]*(?<!\$)\bfirst\s*:)(?![^()]*\bafter\s*:)")


class HttpPages:
    def __init__(self, exchange: Exchange) -> None:
        self._exchange = exchange
        self._wanted = wanted_in_context()
        setting = exchange.config.get("paginate")
        self._paginate = Paginate.of(setting) if setting else None
        self._last_url = exchange.first.url
        self._sent: http.Reply | None = None

    def result(self) -> Any:
        exchange, endpoint = self._exchange, self._endpoint()
        if self._paginate is None and is_one_request(endpoint, self._wanted):
            reply = self._sent = exchange.send(exchange.first)
            if shape := exchange.outline_if_only_written(reply):
                warn_if_partial(endpoint, Reply(shape, reply.headers, reply.link("next")))
                # In JSON a line break can only be white space.
                return EncodedJson(reply.body.replace(b"\n", b"").replace(b"\r", b""))
        return read(endpoint, self._wanted)

    def _endpoint(self) -> Endpoint:
        exchange, config = self._exchange, self._exchange.config
        spec, parts = exchange.spec, exchange.parts
        is_own_setting = self._paginate is not None and not spec.source
        expectation = config.get("expectation")
        return Endpoint(
            spec,
            self._fetch,
            list(self._parameters()),
            may_repeat=bool(spec.read_only or exchange.is_safe or is_own_setting),
            paginate=self._paginate,
            open_place="body" if isinstance(parts.body, dict) else "query",
            select=config.get("select"),
            expectation=expectation and Expectation(*expectation),
        )

    def _parameters(self) -> Iterator[Parameter]:
        """Those that `paginate` names, then the arguments, then those that the manifest sets."""
        exchange, parts, settings = self._exchange, self._exchange.parts, self._paginate
        if settings and (settings.param or settings.style in list(Role)):
            named = configured_parameter(settings)
            yield replace(named, value=parts.parameter(named.name, named.place))
        arguments = parameters_of(exchange.spec, exchange.args, exchange.fixed)
        if (document := parts.graphql) and not any(each.role is Role.CURSOR for each in arguments):
            if variable := _GRAPHQL_CURSOR.search(document):
                name = f"variables.{variable[1]}"
                yield Parameter(name, Role.CURSOR, "body", parts.parameter(name, "body"))
            else:
                yield Parameter("after", Role.CURSOR, "graphql")
        for argument in arguments:
            wire = wire_name(exchange.config, argument.name)
            configured = parts.parameter(wire) or parts.parameter(wire, "body")
            yield replace(argument, value=configured) if argument.value is None else argument
        for place, name in parts.parameter_names():
            if role := role_of(name):
                yield Parameter(name, role, place, parts.parameter(name, place))

    def _fetch(self, step: Step) -> Reply:
        reply = self._sent or self._exchange.send(self._request_for(step))
        self._sent, self._last_url = None, reply.url
        return Reply(self._exchange.value_of(reply), reply.headers, reply.link("next"))

    def _request_for(self, step: Step) -> http.Request:
        exchange = self._exchange
        if isinstance(step, str):
            url = http.parse_url(str(self._last_url.join(step)))
            if "auth" in exchange.config and not exchange.is_home(url):
                warn(
                    f"{exchange.spec.name}: further pages are at {http.origin(url)}, which gets no "
                    "credentials, so the list may be cut short; if it is the same API, use that "
                    "address"
                )
            return readdressed(exchange.first, url)
        if not step:
            return exchange.first
        args = {each.name: value for each, value in step.items() if each.place == "argument"}
        parts = request_parts(exchange.config, exchange.spec.arg_names, {**exchange.args, **args})
        for parameter, value in step.items():
            if parameter.place == "graphql":
                parts = parts.with_parameter("query", _with_cursor(parts.graphql, value), "body")
            elif parameter.place != "argument":
                parts = parts.with_parameter(parameter.name, value, parameter.place)
        return to_request(parts)


def _with_cursor(document: str, cursor: Any) -> str:
    """A GraphQL query that has no variable for it, with `after` on its first connection."""
    return _GRAPHQL_CONNECTION.sub(lambda _: f"(after: {json.dumps(cursor)}, ", document, count=1)

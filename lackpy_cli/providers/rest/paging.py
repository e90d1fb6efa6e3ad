"""An HTTP call as an endpoint for the pager, which can read its headers and follow its links."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from lackpy_cli import http, paging
from lackpy_cli.call.notices import warn
from lackpy_cli.errors import ToolError
from lackpy_cli.http.redirects import readdressed
from lackpy_cli.paging.calls import wanted_in_context
from lackpy_cli.paging.endpoint import Endpoint, warn_if_partial
from lackpy_cli.paging.page import Reply
from lackpy_cli.paging.pager import read
from lackpy_cli.paging.parameters import Parameter, Role, parameters_of, role_of
from lackpy_cli.paging.steps import Step, configured_parameter
from lackpy_cli.providers.rest import graphql
from lackpy_cli.providers.rest.bodies import to_request
from lackpy_cli.providers.rest.exchange import Exchange
from lackpy_cli.providers.rest.parts import request_parts
from lackpy_cli.text.values import EncodedJson


class HttpPages:
    def __init__(self, exchange: Exchange) -> None:
        self._exchange = exchange
        self._wanted = wanted_in_context()
        setting = exchange.settings.paginate
        self._paginate = paging.Paginate(setting) if isinstance(setting, str) else setting
        self._last_url = exchange.first.url

    def result(self) -> Any:
        exchange, endpoint = self._exchange, self._endpoint()
        if self._paginate or any(self._wanted):
            return read(endpoint, self._wanted)
        reply = exchange.send(exchange.first)
        if shape := exchange.outline_if_only_written(reply):
            warn_if_partial(endpoint, Reply(shape, reply.headers, reply.link("next")))
            # In JSON a line break can only be white space.
            return EncodedJson(reply.body.replace(b"\n", b"").replace(b"\r", b""))
        page = self._as_page(reply)
        warn_if_partial(endpoint, page)
        return endpoint.selected(page.value)

    def _endpoint(self) -> Endpoint:
        spec, settings, parts = self._exchange.spec, self._exchange.settings, self._exchange.parts
        # A source gives `paginate`, and with it an expectation, only to the tools that may repeat.
        return Endpoint(
            spec,
            self._fetch,
            list(self._parameters()),
            may_repeat=spec.read_only or settings.is_safe or self._paginate is not None,
            paginate=self._paginate,
            open_place="body" if isinstance(parts.body, dict) else "query",
            select=settings.select,
            expectation=settings.expectation and paging.Expectation(*settings.expectation),
        )

    def _parameters(self) -> Iterator[Parameter]:
        """Those that `paginate` names, then the arguments, then those that the manifest sets."""
        exchange, parts, settings = self._exchange, self._exchange.parts, self._paginate
        if settings and (settings.param or settings.style in list(Role)):
            named = configured_parameter(settings)
            yield replace(named, value=parts.parameter(named.name, named.place))
        arguments = parameters_of(exchange.spec, exchange.args, exchange.fixed)
        document = parts.parameter("query", "body")
        if graphql.is_document(document) and all(a.role is not Role.CURSOR for a in arguments):
            if variable := graphql.cursor_variable(document):
                name = f"variables.{variable}"
                value = parts.parameter(name, "body")
                is_given, is_fixed = variable in exchange.args, variable in exchange.fixed
                yield Parameter(name, Role.CURSOR, "body", value, is_given, is_fixed)
            else:
                yield Parameter("after", Role.CURSOR, "graphql")
        if graphql.is_document(document) and all(a.role is not Role.SIZE for a in arguments):
            yield Parameter(
                "first", Role.SIZE, "graphql", graphql.page_size(document), is_fixed=True
            )
        for argument in arguments:
            wire = exchange.settings.wire_name(argument.name)
            configured = parts.parameter(wire) or parts.parameter(wire, "body")
            yield replace(argument, value=configured) if argument.value is None else argument
        for place, name in parts.parameter_names():
            if role := role_of(name):
                yield Parameter(name, role, place, parts.parameter(name, place))

    def _fetch(self, step: Step) -> Reply:
        most = None if self._exchange.settings.select else self._wanted.max_items
        reply = self._exchange.send(self._request_for(step), most)
        self._last_url = reply.url
        return self._as_page(reply)

    def _as_page(self, reply: http.Reply) -> Reply:
        value = self._exchange.value_of(reply)
        if reply.cut_off:
            self._report(f"the stream was cut short, and there may be more: {reply.cut_off}")
        return Reply(value, reply.headers, reply.link("next"))

    def _report(self, doubt: str) -> None:
        if self._wanted.records:
            raise ToolError(doubt)
        warn(f"{self._exchange.spec.name}: {doubt}")

    def _request_for(self, step: Step) -> http.Request:
        exchange = self._exchange
        if isinstance(step, str):
            url = http.parse_url(str(self._last_url.join(step)))
            if exchange.settings.auth and not exchange.is_home(url):
                self._report(
                    f"further pages are at {http.origin(url)}, which gets no "
                    "credentials, so the list may be cut short; if it is the same API, use that "
                    "address"
                )
            return readdressed(exchange.first, url)
        if not step:
            return exchange.first
        args = {each.name: value for each, value in step.items() if each.place == "argument"}
        parts = request_parts(exchange.settings, exchange.spec.arg_names, {**exchange.args, **args})
        for parameter, value in step.items():
            if parameter.place == "graphql":
                document = graphql.with_cursor(parts.parameter("query", "body"), value)
                parts = parts.with_parameter("query", document, "body")
            elif parameter.place != "argument":
                parts = parts.with_parameter(parameter.name, value, parameter.place)
        return to_request(parts)

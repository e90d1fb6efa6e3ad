"""From a tool's settings and a call's arguments, what to send."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any
from urllib.parse import unquote

from lackpy_cli.core.call import secrets
from lackpy_cli.core.call.templates import falls_back_to_nothing, fill, parse, placeholders
from lackpy_cli.core.errors import ArgumentError
from lackpy_cli.core.spec.specs import ABSENT
from lackpy_cli.core.text.values import to_text
from lackpy_cli.providers.rest.styles import Placement, inline, pairs, percent

Config = Mapping[str, Any]
Args = Mapping[str, Any]

WITHOUT_BODY = ("GET", "HEAD", "DELETE", "OPTIONS", "TRACE")
_LEFT_OUT = "\0"


@dataclass(frozen=True)
class Draft:
    method: str
    address: str
    query: list[str]
    """Each `name=value`, already encoded."""
    headers: dict[str, str]
    body: Any
    encoding: str
    fields: dict[str, Placement]
    """How the body's fields are written, by wire name."""

    @property
    def url(self) -> str:
        return f"{self.address}?{'&'.join(self.query)}" if self.query else self.address

    def parameter(self, name: str, place: str) -> Any:
        if place == "body":
            return self.body.get(name) if isinstance(self.body, dict) else None
        found = (pair.partition("=") for pair in self.query)
        return next((unquote(value) for key, _, value in found if unquote(key) == name), None)

    def with_parameter(self, name: str, value: Any, place: str) -> "Draft":
        if place == "body":
            return replace(self, body=_nested(self.body, name.split("."), value))
        others = [pair for pair in self.query if unquote(pair.partition("=")[0]) != name]
        return replace(self, query=[*others, *_encoded(name, value, {})])


def _nested(mapping: Any, path: list[str], value: Any) -> dict[str, Any]:
    fields = mapping if isinstance(mapping, dict) else {}
    key, *rest = path
    return fields | {key: _nested(fields.get(key), rest, value) if rest else value}


def _encoded(name: str, value: Any, place: Placement) -> list[str]:
    return ["=".join(pair) for pair in pairs(name, value, place, percent)]


def method_of(config: Config) -> str:
    return str(config.get("method", "GET")).upper()


def filled_headers(
    config: Config, declared: Collection[str] = (), args: Args | None = None
) -> dict[str, str]:
    wanted = {k: v for k, v in config.get("headers", {}).items() if not falls_back_to_nothing(v)}
    filled = fill(wanted, declared, args).items()
    headers = {name: inline(name, value, {}, str) for name, value in filled if value is not None}
    for name, value in headers.items():
        secrets.remember_header(name, value)
    return headers


def draft(config: Config, declared: Collection[str], args: Args) -> Draft:
    method, placement = method_of(config), config.get("placement", {})
    address, query = _address(config["url"], declared, args, placement)
    for name, value in fill(config.get("params", {}), declared, args).items():
        query += _encoded(name, value, {})
    headers = filled_headers(config, declared, args)
    body = fill(config.get("body", ABSENT), declared, args)
    templated = {*placeholders([config.get(key) for key in ("url", "params", "headers", "body")])}
    takes_fields = isinstance(config.get("body", {}), dict)
    usual = "body" if takes_fields and method not in WITHOUT_BODY else "query"
    fields: dict[str, Placement] = {}
    cookies: list[str] = []
    for name in declared:
        place = placement.get(name, {})
        where = place.get("in", "template" if name in templated else usual)
        wire = place.get("name", name)
        if where == "body" and "in" not in place and body is ABSENT:
            body = {}
        if name not in args or (args[name] is None and where != "body"):
            continue
        if where == "query":
            query += _encoded(wire, args[name], place)
        elif where == "header":
            headers[wire] = inline(wire, args[name], place, str)
        elif where == "cookie":
            cookies += _encoded(wire, args[name], place)
        elif where in ("body", "file"):
            body, fields[wire] = _nested(body, [wire], args[name]), place
    if cookies:
        own = next((name for name in headers if name.lower() == "cookie"), "Cookie")
        headers[own] = "; ".join(filter(None, [headers.get(own), *cookies]))
    _check_texts(config, args, query)
    uploads = any(place.get("in") == "file" for place in placement.values())
    encoding = config.get("encoding", "multipart" if uploads else "json")
    return Draft(method, address, query, headers, body, encoding, fields)


def _check_texts(config: Config, args: Args, query: list[str]) -> None:
    placed = [
        name for name, place in config.get("placement", {}).items() if place.get("in") == "header"
    ]
    for name in [*placeholders(config.get("headers")), *placed]:
        if name in args and re.search(
            r"[\x00-\x08\x0a-\x1f\x7f]", inline(name, args[name], {}, str)
        ):
            raise ArgumentError(name, "goes in a header, so it cannot hold a line break")
    for name, _, value in (pair.partition("=") for pair in query):
        if secrets.is_credential_parameter(name):
            secrets.remember(unquote(value))


def _address(
    template: str, declared: Collection[str], args: Args, placement: Config
) -> tuple[str, list[str]]:
    """The address without its query, and the query. A value can add no segment or parameter."""
    text, ends = "", {}
    for part in parse(template.strip(), declared):
        if isinstance(part, str):
            # A base address is often given with a slash at its end.
            text = (text.removesuffix("/") if part[0] == "/" and text[-2:] != ":/" else text) + part
            continue
        value, place = args.get(part.name), placement.get(part.name, {})
        written = (
            "" if value is None else inline(place.get("name", part.name), value, place, percent)
        )
        if "?" in text:
            text += _LEFT_OUT if value is None else written
        elif not written:
            raise ArgumentError(
                part.name, "is part of the address, so it cannot be empty or left out"
            )
        else:
            text += written
            ends[part.name] = len(text)
    address, _, query = text.partition("#")[0].partition("?")
    for name, end in ends.items():
        if address[:end].rpartition("/")[2] + address[end:].partition("/")[0] in (".", ".."):
            raise ArgumentError(
                name, f'cannot be "{to_text(args[name])}", which would change the path'
            )
    return address, [pair for pair in query.split("&") if pair and _LEFT_OUT not in pair]

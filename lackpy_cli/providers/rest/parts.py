"""From a tool's settings and a call's arguments, the parts of a request."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import Any
from urllib.parse import unquote

from lackpy_cli.call import secrets
from lackpy_cli.call.templates import fill, parse, placeholders
from lackpy_cli.errors import ArgumentError
from lackpy_cli.http.headers import configured_headers
from lackpy_cli.providers.rest import graphql
from lackpy_cli.providers.rest.settings import PLAIN, WITHOUT_BODY, Args, Placement, RestSettings
from lackpy_cli.providers.rest.styles import in_path, in_query, inline
from lackpy_cli.text.credentials import is_credential_parameter
from lackpy_cli.text.values import ABSENT, to_text

_CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f]")
_NO_VALUE = "\0"
"""Marks an argument's place in the url's query, so that the whole pair can be dropped."""


@dataclass
class RequestParts:
    method: str
    address: str
    """The url without its query."""
    query: list[str]
    """Each `name=value`, already encoded."""
    headers: dict[str, str]
    body: Any
    encoding: str
    content_types: Sequence[str]
    fields: dict[str, Placement] = field(default_factory=dict)
    """How the body's fields are written, by wire name."""

    @property
    def url(self) -> str:
        return f"{self.address}?{'&'.join(self.query)}" if self.query else self.address

    @property
    def is_graphql(self) -> bool:
        documents = [self.parameter("query", "body"), self.parameter("query"), self.body]
        if isinstance(self.body, list):  # A batch.
            documents += [each.get("query") for each in self.body if isinstance(each, dict)]
        return self.address.endswith("/graphql") or any(map(graphql.is_document, documents))

    def parameter_names(self) -> list[tuple[str, str]]:
        """The place and the name of each parameter in the query, and each field of the body."""
        fields = self.body if isinstance(self.body, dict) else ()
        return [("query", _name_of(pair)) for pair in self.query] + [("body", n) for n in fields]

    def parameter(self, name: str, place: str = "query") -> Any:
        """Its value, or None. In a body, dots in the name lead into mappings."""
        if place == "body":
            value = self.body
            for key in name.split("."):
                value = value.get(key) if isinstance(value, dict) else None
            return value
        for pair in self.query:
            if _name_of(pair) == name:
                return unquote(pair.partition("=")[2])
        return None

    def with_parameter(self, name: str, value: Any, place: str) -> "RequestParts":
        if place == "body":
            return replace(self, body=_with_field(self.body, name.split("."), value))
        others = [pair for pair in self.query if _name_of(pair) != name]
        return replace(self, query=[*others, *in_query(name, value)])


def request_parts(settings: RestSettings, declared: Collection[str], args: Args) -> RequestParts:
    """First the templates are filled. Then each argument that none of them uses is placed."""
    _refuse_line_breaks(settings, args)
    settings, in_document = graphql.with_document_filled(settings, declared, args)
    address, query = _address(settings, declared, args)
    for name, value in fill(settings.params, declared, args).items():
        query += in_query(name, value)
    parts = RequestParts(
        method=settings.method,
        address=address,
        query=query,
        headers=configured_headers(settings.headers, declared, args),
        body=fill(settings.body, declared, args),
        encoding=settings.encoding or ("multipart" if settings.multipart_files else "json"),
        content_types=settings.content_types,
    )
    constants = _constant_query(settings, declared)
    for pair in constants:
        if is_credential_parameter(_name_of(pair)):
            secrets.remember(unquote(pair.partition("=")[2]))
    unplaced = [name for name in declared if name not in in_document]
    _place_arguments(parts, settings, unplaced, args, constants)
    _place_unlisted(parts, settings, declared, args)
    return parts


def _place_arguments(
    parts: RequestParts,
    settings: RestSettings,
    declared: Collection[str],
    args: Args,
    constants: list[str],
) -> None:
    templated = placeholders([settings.url, settings.params, settings.headers, settings.body])
    has_fields = settings.body is ABSENT or isinstance(settings.body, dict)
    usual_place = "body" if has_fields and parts.method not in WITHOUT_BODY else "query"
    for name in declared:
        place = settings.place(name)
        if name in templated and place.in_ is None:
            continue
        where, wire = place.in_ or usual_place, settings.wire_name(name)
        if where == "body" and place.in_ is None and parts.body is ABSENT:
            parts.body = {}  # The server expects an object, even with every field left out.
        # Only a body can say null, as a PATCH must to clear a field.
        if name not in args or (args[name] is None and where != "body"):
            continue
        if where == "query":
            _set_query(parts, in_query(wire, args[name], place), constants)
        elif where == "header":
            parts.headers[wire] = inline(wire, args[name], place, str)
        elif where == "cookie":
            _set_cookies(parts, in_query(wire, args[name], place))
        elif where in ("body", "file"):
            parts.body = _with_field(parts.body, [wire], args[name])
            parts.fields[wire] = place


def _place_unlisted(
    parts: RequestParts, settings: RestSettings, declared: Collection[str], args: Args
) -> None:
    """A tool for a free-form body takes arguments of any name, as further fields."""
    unlisted = [name for name in args if name not in declared]
    if not unlisted:
        return
    # Otherwise a caller could set a fixed argument through its name on the wire.
    taken = {settings.wire_name(name): name for name in declared}
    for name in unlisted:
        if name in taken:
            raise ArgumentError(name, f'is the server\'s name for "{taken[name]}"')
        parts.body = _with_field(parts.body, [name], args[name])


def _set_query(parts: RequestParts, pairs: list[str], constants: list[str]) -> None:
    """An argument replaces a configured value of its name; given both, servers pick either."""
    names = set(map(_name_of, pairs))
    replaced = [pair for pair in constants if _name_of(pair) in names]
    parts.query = [pair for pair in parts.query if pair not in replaced] + pairs


def _set_cookies(parts: RequestParts, pairs: list[str]) -> None:
    header = next((name for name in parts.headers if name.lower() == "cookie"), "Cookie")
    names = set(map(_name_of, pairs))
    earlier = [pair.strip() for pair in parts.headers.get(header, "").split(";")]
    kept = [pair for pair in earlier if pair and _name_of(pair) not in names]
    if kept or pairs:
        parts.headers[header] = "; ".join(kept + pairs)


def _with_field(mapping: Any, path: list[str], value: Any) -> dict[str, Any]:
    fields = mapping if isinstance(mapping, dict) else {}
    key, *rest = path
    if rest:
        value = _with_field(fields.get(key), rest, value)
    return fields | {key: value}


def _name_of(pair: str) -> str:
    return unquote(pair.partition("=")[0])


def _refuse_line_breaks(settings: RestSettings, args: Args) -> None:
    in_headers = placeholders(settings.headers)
    for name, place in settings.placement.items():
        if place.in_ == "header":
            in_headers.append(name)
    for name in in_headers:
        if name in args and _CONTROL.search(inline(name, args[name], PLAIN, str)):
            raise ArgumentError(name, "goes in a header, so it cannot hold a line break")


def _constant_query(settings: RestSettings, declared: Collection[str]) -> list[str]:
    """The pairs of the url and of `params` that no argument has a part in."""
    pieces = parse(settings.url.strip(), declared)
    url = "".join(piece if isinstance(piece, str) else _NO_VALUE for piece in pieces)
    pairs = _split_url(url)[1]
    for name, template in settings.params.items():
        if set(placeholders(template)).isdisjoint(declared):
            pairs += in_query(name, fill(template))
    return pairs


def _address(
    settings: RestSettings, declared: Collection[str], args: Args
) -> tuple[str, list[str]]:
    """The url without its query, and the query. A value can add no segment or parameter."""
    url = ""
    spans: dict[str, tuple[int, int]] = {}
    for piece in parse(settings.url.strip(), declared):
        if isinstance(piece, str):
            # A base address in a variable is often given with a slash at its end.
            if piece.startswith("/") and not url.endswith(":/"):
                url = url.removesuffix("/")
            url += piece
            continue
        value, place = args.get(piece.name), settings.place(piece.name)
        written = "" if value is None else in_path(settings.wire_name(piece.name), value, place)
        if "?" in url:
            url += _NO_VALUE if value is None else written.replace("&", "%26").replace("+", "%2B")
        elif written:
            spans[piece.name] = len(url), len(url) + len(written)
            url += written
        else:
            reason = "is part of the address, so it cannot be empty or left out"
            raise ArgumentError(piece.name, reason)
    address, query = _split_url(url)
    for name, (start, end) in spans.items():
        # The whole segments that the value is in: `{a}{b}` makes ".." of two single dots.
        before, after = address[:start].rpartition("/")[2], address[end:].partition("/")[0]
        if {".", ".."} & set(f"{before}{address[start:end]}{after}".split("/")):
            reason = f'cannot be "{to_text(args[name])}", which would change the path'
            raise ArgumentError(name, reason)
    return address, query


def _split_url(url: str) -> tuple[str, list[str]]:
    address, _, query = url.partition("#")[0].partition("?")
    return address, [pair for pair in query.split("&") if pair and _NO_VALUE not in pair]

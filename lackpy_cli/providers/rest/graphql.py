"""GraphQL over HTTP: its braces are not placeholders, and it reports errors with a 200."""

import json
import re
from collections.abc import Collection
from dataclasses import replace
from typing import Any

from lackpy_cli.call.notices import warn
from lackpy_cli.call.secrets import excerpt
from lackpy_cli.call.templates import escape, placeholders
from lackpy_cli.errors import ArgumentError, ToolError
from lackpy_cli.providers.rest.settings import Args, RestSettings
from lackpy_cli.text.values import dumps, to_text

# Strict enough to leave out JSON, a PromQL selector, and a template such as "{text} in:title".
_DOCUMENT = re.compile(
    r"(\s|#.*)*+("
    r"(query|mutation|subscription)\b\s*\w*\s*(\(\s*\$|\{|@)|fragment\s+\w+\s+on\b"
    r"|\{\s*\w+\s*(:\s*\w+\s*)?[({]|\{\s+\w[\w\s,]*\})"
)
_TOKEN = re.compile(r'(?<!\$)\{(?P<name>\w+)\}|\\.|"""|["()]')
_CURSOR_VARIABLE = re.compile(r"\bafter\s*:\s*\$(\w+)")
_FIRST_CONNECTION = re.compile(r"\((?=[^()]*(?<!\$)\bfirst\s*:)(?![^()]*\bafter\s*:)")
_SCALAR = re.compile(r'[\w.+-]+|"([^"\\\n]|\\.)*"')


def is_document(text: Any) -> bool:
    return isinstance(text, str) and _DOCUMENT.match(text) is not None


def with_document_filled(
    settings: RestSettings, declared: Collection[str], args: Args
) -> tuple[RestSettings, set[str]]:
    """The settings with a GraphQL document's placeholders filled, and the arguments so used."""
    used: set[str] = set()
    if is_document(settings.params.get("query")):
        query = _filled(settings.params["query"], declared, args, used)
        return replace(settings, params={**settings.params, "query": query}), used
    if settings.encoding == "raw" and is_document(settings.body):
        return replace(settings, body=_filled(settings.body, declared, args, used)), used
    if not isinstance(settings.body, dict) or not is_document(settings.body.get("query")):
        return settings, used
    document = settings.body["query"]
    body = settings.body | {"query": _filled(document, declared, args, used)}
    # An argument that has a variable's name, and no other place, is that variable.
    placed = {*used, *placeholders(body), *settings.placement}
    named = [n for n in re.findall(r"\$(\w+)\s*:", document) if n in declared and n not in placed]
    if named and isinstance(variables := body.get("variables", {}), dict):
        body["variables"] = variables | {name: f"{{{name}}}" for name in named}
    return replace(settings, body=body), used


def _filled(document: str, declared: Collection[str], args: Args, used: set[str]) -> str:
    """`{id}` after a field is a selection. In a string or among arguments it is a placeholder."""
    depth, quote = 0, ""

    def written(token: re.Match[str]) -> str:
        nonlocal depth, quote
        text, name = token[0], token["name"]
        if text.startswith('"') and quote in ("", text):
            quote = "" if quote else text
        elif text in "()" and not quote:
            depth += 1 if text == "(" else -1
        if name not in declared:
            return text
        follows_field = re.search(r"[\w)]\Z", document[: token.start()].rstrip())
        if follows_field and not quote and not depth:
            return escape(text)
        used.add(name)
        if quote:
            return escape(json.dumps(to_text(args.get(name, "")), ensure_ascii=False)[1:-1])
        return escape(_literal(name, args.get(name)) if depth else to_text(args.get(name, "")))

    return _TOKEN.sub(written, document)


def _literal(name: str, value: Any) -> str:
    if isinstance(value, str) and not _SCALAR.fullmatch(value):
        raise ArgumentError(
            name,
            "would be read as GraphQL, and not as one value",
            "the manifest can pass it as a variable, or put its placeholder in quotes",
        )
    return value if isinstance(value, str) else dumps(value)


def cursor_variable(document: str) -> str | None:
    """The variable that a connection takes as its `after`."""
    found = _CURSOR_VARIABLE.search(document)
    return found[1] if found else None


def page_size(document: str) -> int | None:
    """The `first` of its first connection, where that is written out."""
    found = re.search(r"(?<!\$)\bfirst\s*:\s*(\d*)", document)
    return int(found[1]) if found and found[1] else None


def with_cursor(document: str, cursor: Any) -> str:
    """A document that has no such variable, with `after` on its first connection."""
    return _FIRST_CONNECTION.sub(lambda _: f"(after: {dumps(cursor)}, ", document, count=1)


def report_errors(value: Any, status: int, *, was_asked: bool) -> None:
    """Raise if a reply, or a batch of them, has errors and no data, and warn if it has both."""
    is_batch = isinstance(value, list)
    replies = value if is_batch else [value]
    failures = [
        f"operation {number}: {errors}" if is_batch else errors
        for number, reply in enumerate(replies, 1)
        if (errors := _errors_in(reply, was_asked))
    ]
    if not failures:
        return
    said = excerpt("; ".join(failures), 1000)
    if not any(map(_has_data, replies)):
        raise ToolError(f"the GraphQL reply has errors and no data: {said}", status=status)
    warn(f"the GraphQL reply has errors, so its data may be cut short: {said}")


def _has_data(reply: Any) -> bool:
    data = reply.get("data") if isinstance(reply, dict) else reply
    return any(each is not None for each in data.values()) if isinstance(data, dict) else bool(data)


def _errors_in(value: Any, was_asked: bool) -> str:
    """Other APIs have lists called `errors` too.

    So unless the request `was_asked` in GraphQL, the reply must have GraphQL's whole shape.
    """
    if not isinstance(value, dict) or not (errors := value.get("errors")):
        return ""
    has_messages = isinstance(errors, list) and all(
        isinstance(error, dict) and "message" in error for error in errors
    )
    has_shape = (
        has_messages and "data" in value and value.keys() <= {"data", "errors", "extensions"}
    )
    if not (was_asked or has_shape):
        return ""
    return "; ".join(map(_error_text, errors)) if has_messages else dumps(errors)


def _error_text(error: dict[str, Any]) -> str:
    path = error.get("path")
    where = f" (at {'.'.join(map(str, path))})" if isinstance(path, list) else ""
    return f"{error['message']}{where}"

"""Find the `:name` parameters of a statement: not in strings, comments or `::` casts."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

_TOKEN = re.compile(
    r"""(?<!\w)E'(?:\\.|[^'\\]|'')*' | '[^']*' | "[^"]*" | `[^`]*`
    | --[^\n]* | /\*.*?\*/ | (?<!\w)(?P<tag>\$(?:[A-Za-z_]\w*)?\$).*?(?P=tag)
    | \bIN(?P<bracket>\s*\()?\s*:(?P<member>[^\W\d]\w*)(?(bracket)\s*\))
    | (?<![\w:]):(?P<name>[^\W\d]\w*)(?P<null_test>(?=\s+IS\s+(?:NOT\s+)?NULL\b))?
    | (?P<end>;) | :""",
    re.VERBOSE | re.IGNORECASE | re.DOTALL,
)


class Bound(NamedTuple):
    """A statement as SQLAlchemy's `text` takes it."""

    text: str
    values: dict[str, Any]
    expanding: list[str]


def parameters(query: str) -> list[str]:
    names = (token["member"] or token["name"] for token in _TOKEN.finditer(query))
    return list(dict.fromkeys(filter(None, names)))


def skeleton(query: str) -> str:
    """The statement without its strings, comments and parameters."""
    return _TOKEN.sub(lambda token: token["end"] or " ", query).strip().rstrip("; \t\r\n")


def bind(query: str, args: Mapping[str, Any]) -> Bound:
    """Each use is a parameter of its own, so that the database infers each one's type apart."""
    values: dict[str, Any] = {}
    expanding: list[str] = []

    def rewrite(token: re.Match[str]) -> str:
        if not (name := token["member"] or token["name"]):
            return token[0].replace(":", "\\:")
        key, value = f"p{len(values)}", args.get(name)
        if token["member"]:
            values[key] = value if isinstance(value, list) else [value]
            expanding.append(key)
            return f"IN :{key} "
        if token["null_test"] is not None:
            # PostgreSQL cannot infer a type from `:x IS NULL` alone.
            values[key] = None if value is None else "given"
            return f"CAST(:{key} AS TEXT)"
        values[key] = value
        return f":{key} "

    return Bound(_TOKEN.sub(rewrite, query), values, expanding)

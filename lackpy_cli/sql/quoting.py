"""Quoted names and texts in SQL, as SQLite reads them."""

import re
from collections.abc import Iterator

_TOKEN = re.compile(
    r"""(?P<text>'(?:[^']|'')*+')
    | (?P<comment>--[^\n]*|/\*.*?(?:\*/|\Z))
    | (?P<quoted>"(?:[^"]|"")*+"|`(?:[^`]|``)*+`|\[[^\]]*\])
    | (?P<parameter>:[\w$]+)
    | [\w$]+ | \S""",
    re.VERBOSE | re.DOTALL,
)


def quote(name: str, mark: str = '"') -> str:
    return mark + name.replace(mark, mark * 2) + mark


def literal(text: object) -> str:
    """A text as SQL, for the places where no parameter can stand."""
    return quote(str(text), "'")


def _unquote(token: str) -> str:
    return token[1:-1] if token[0] == "[" else token[1:-1].replace(token[0] * 2, token[0])


def tokens(query: str) -> Iterator[str]:
    """Each word, name, text and sign in lower case. A name loses its quotes; a text keeps them."""
    for token in _TOKEN.finditer(query):
        if not token["comment"]:
            yield (_unquote(token[0]) if token["quoted"] else token[0]).lower()


def with_strict_names(query: str) -> str:
    """The query with its double quotes as backticks, to be compiled as a check.

    SQLite takes a "name" that is no column for a text, so that a typo in a condition matches
    every row or none. It never does that with a `name`.
    """

    def strict(token: re.Match[str]) -> str:
        is_double_quoted = token["quoted"] and token[0][0] == '"'
        return f" {quote(_unquote(token[0]), '`')} " if is_double_quoted else token[0]

    return _TOKEN.sub(strict, query)


def without_parameters(query: str) -> str:
    """The query with NULL for each `:name`, as a view needs it."""
    return _TOKEN.sub(lambda token: " NULL " if token["parameter"] else token[0], query)


def quoting_hint(query: str, message: str) -> str:
    """The way out, if SQLite's message is about a name that the query has in double quotes."""
    name = message.removeprefix("no such column: ")
    if name != message and quote(name) in query:
        return f"double quotes are for names; a text takes single ones: {literal(name)}"
    return ""

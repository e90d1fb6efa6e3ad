"""A statement's text and its values, which stay apart all the way to the driver."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

_STANDARD_QUOTING = r"""
    (?<!\w)E'(?:\\.|[^'\\]|'')*' | '[^']*' | "[^"]*" | `[^`]*`
    | (?<!\w)(?P<tag>\$(?:[A-Za-z_]\w*)?\$).*?(?P=tag)
    | --[^\n]* | /\*.*?\*/"""
# In MySQL a backslash escapes a quote, `#` starts a comment, and `--` does only before a space.
_MYSQL_QUOTING = r"""
    '(?:\\.|[^'\\])*' | "(?:\\.|[^"\\])*" | `[^`]*`
    | (?:--(?!\S)|\#)[^\n]* | /\*.*?\*/"""
_PARAMETERS = r"""
    | \b(?P<negated>NOT\s+)?IN(?P<bracket>\s*\()?\s*:(?P<members>[^\W\d]\w*)(?(bracket)\s*\))
    | (?<![\w:]):(?P<name>[^\W\d]\w*)(?P<null_test>(?=\s+IS\s+(?:NOT\s+)?NULL\b))?"""
_FLAGS = re.VERBOSE | re.IGNORECASE | re.DOTALL
_FROM_OF_A_FUNCTION = re.compile(
    r"\bDISTINCT\s+FROM\b | \b(?:extract|substr(?:ing)?|trim|overlay)\s*\(.*?\bFROM\b", _FLAGS
)
# To sort or group by a bound value is no error in most databases. It just does nothing.
_IN_PLACE_OF_A_NAME = re.compile(
    r"""\b(?:FROM|JOIN|INTO|UPDATE|TABLE)\s+:(\w+)
    | \b(?:ORDER|GROUP)\s+BY\s+:(\w+)(?=\s*(?:[,;)]|$|(?:ASC|DESC|LIMIT|HAVING|ORDER)\b))""",
    _FLAGS,
)


@dataclass(frozen=True)
class Parameter:
    value: Any


@dataclass(frozen=True)
class Membership:
    """`IN (...)` or `NOT IN (...)`. A member that is itself a list is a row: `(a, b) IN ...`."""

    members: list[Any]
    negated: bool


Statement = list[str | Parameter | Membership]


def _tokens(dialect: str) -> re.Pattern[str]:
    """Matches each `:name` parameter, and each string and comment, in which a colon is text."""
    quoting = _MYSQL_QUOTING if dialect == "mysql" else _STANDARD_QUOTING
    return re.compile(quoting + _PARAMETERS, _FLAGS)


def parameter_names(query: str, dialect: str) -> list[str]:
    names = (token["members"] or token["name"] for token in _tokens(dialect).finditer(query))
    return list(dict.fromkeys(filter(None, names)))


def bare_code(query: str, dialect: str) -> str:
    """The statement in lower case, without strings, comments, parameters or a last semicolon."""
    return _tokens(dialect).sub(" ", query).strip().rstrip("; \t\r\n").lower()


def without_terminator(query: str, dialect: str) -> str:
    """The statement up to its last semicolon, if only comments follow that."""
    blanked = _tokens(dialect).sub(lambda token: " " * len(token[0]), query)
    terminator = re.search(r";[\s;]*$", blanked)
    return query[: terminator.start()] if terminator else query


def first_word(query: str, dialect: str) -> str:
    word = re.search(r"\w+", bare_code(query, dialect))
    return word[0] if word else ""


def names_as_parameters(query: str, dialect: str) -> list[str]:
    """The parameters that stand where only the name of a table or a column can."""
    code = _tokens(dialect).sub(lambda token: token[0] if token["name"] else " x ", query)
    code = _FROM_OF_A_FUNCTION.sub(" x ", code)
    return [table or column for table, column in _IN_PLACE_OF_A_NAME.findall(code)]


def bind(query: str, args: Mapping[str, Any], dialect: str) -> Statement:
    """Each use is a parameter of its own, so that the database infers each one's type apart."""
    statement: Statement = []
    position = 0
    for token in _tokens(dialect).finditer(query):
        name = token["members"] or token["name"]
        if not name:
            continue
        statement.append(query[position : token.start()])
        position = token.end()
        value = args.get(name)
        if token["members"]:
            members = value if isinstance(value, list) else [value]
            statement.append(Membership(members, negated=bool(token["negated"])))
        elif token["null_test"] is not None:
            # Only its presence counts, and PostgreSQL could infer no type for it here.
            statement.append("NULL" if value is None else "1")
        else:
            statement.append(Parameter(value))
    statement.append(query[position:])
    return statement


@dataclass(frozen=True)
class Spelling:
    """How one driver wants a statement written."""

    placeholder: str
    """With `{}` for the parameter's number, if the driver numbers them."""
    escape: Callable[[str], str] = str
    # `IN ()` is a syntax error in most databases, so an empty list is a subquery with no rows.
    in_nothing: str = "IN (SELECT NULL FROM (SELECT 1) AS one WHERE 1 = 0)"
    not_in_nothing: str = f"NOT {in_nothing}"
    before_rows: str = ""

    def write(self, statement: Statement) -> tuple[str, list[Any]]:
        """The text with placeholders, and the values in their order."""
        values: list[Any] = []

        def place(value: Any) -> str:
            values.append(value)
            return self.placeholder.format(len(values))

        pieces = []
        for part in statement:
            if isinstance(part, str):
                pieces.append(self.escape(part))
            elif isinstance(part, Parameter):
                pieces.append(place(part.value))
            else:
                pieces.append(self._membership(part, place))
        return "".join(pieces), values

    def _membership(self, part: Membership, place: Callable[[Any], str]) -> str:
        if not part.members:
            return self.not_in_nothing if part.negated else self.in_nothing
        if all(isinstance(member, list) for member in part.members):
            rows = [f"({', '.join(map(place, row))})" for row in part.members]
            listed = self.before_rows + ", ".join(rows)
        else:
            listed = ", ".join(map(place, part.members))
        return f"NOT IN ({listed})" if part.negated else f"IN ({listed})"

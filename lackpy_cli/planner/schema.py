"""Tables as a model is shown them, and the stored values that a request names."""

import re
import sqlite3
from contextlib import closing
from functools import cache
from typing import NamedTuple

from lackpy_cli.catalog.search import FILLER, split_words, stem, terms
from lackpy_cli.errors import ProgramError
from lackpy_cli.planner.tables import READING_VERBS, Column, Table, Tables
from lackpy_cli.planner.words import Request, squeezed
from lackpy_cli.program.signatures import one_line, parameters
from lackpy_cli.spec.specs import ArgSpec, ToolSpec

NARROW_TABLE = 30
MAX_COLUMNS = 20
MAX_OPTIONAL = 10
MAX_HINTS = 4
FEW_NAMES = 100
"""Among more, some name begins with nearly any word."""
MAX_CHOICES = 6
MAX_CHOICE_LENGTH = 24
_LABELS = ("name", "login", "title")


class Mismatch(ProgramError):
    """A query does not fit the data. The hint quotes that data, which not every model may see."""

    def __init__(self, reason: str, hint: str) -> None:
        super().__init__(reason + hint)
        self.without_values = reason


class Mention(NamedTuple):
    """A stored value that the request names, and the columns that hold it, likeliest first."""

    value: str
    columns: list[Column]
    is_negated: bool
    """As in "unpaid" and "not paid"."""

    def condition(self, tables: Tables) -> str:
        """A table is named only where it must be: names lead a small model into needless joins."""
        column = self.columns[0]
        holders = [table for table in tables.values() if table.column(column.name)]
        name = str(column) if len(holders) > 1 else identifier(column.name)
        return f"{name} {'!=' if self.is_negated else '='} {quoted(self.value)}"


def quoted(value: object) -> str:
    if not isinstance(value, str):
        return str(value)
    return "'" + " ".join(value.splitlines()).replace("'", "''") + "'"


@cache
def identifier(name: str) -> str:
    """A name as SQL spells it: quoted where it is a keyword, or not a word."""
    if re.fullmatch(r"[A-Za-z_]\w*", name):
        try:
            with closing(sqlite3.connect(":memory:")) as database:
                if database.execute(f"SELECT {name} FROM (SELECT 7 AS {name})").fetchall() == [
                    (7,)
                ]:
                    return name
        except sqlite3.Error:
            pass
    return '"' + " ".join(name.splitlines()).replace('"', '""') + '"'


def shown_columns(table: Table, request: Request) -> list[Column]:
    """All of a narrow table's columns, so that its text is the same for every request.

    Of a wide one, the plainest, and those that the request speaks of.
    """
    columns = list(table.columns.values())
    if len(columns) <= NARROW_TABLE:
        return columns
    nested = [c.name.rpartition("_")[0] for c in columns if c.name.endswith(("_id", "_name"))]
    prefixes = tuple(f"{name}_" for name in nested if name not in table.columns and name)

    def worth(column: Column) -> float:
        words = split_words(column.name)
        asked = set(terms(column.name)) - table.subject
        score = 3 * len(asked & request.terms) / (len(asked) or 1)
        if column is table.key or (column.argument and column.argument.required):
            return 10
        if column.name == "id" and "id" not in request.terms:
            return -10  # Beside a key such as `number`, it would be taken for that.
        if any(squeezed(value) in request.phrases for value in column.seen if _is_name(value)):
            score += 1.5
        is_constant = len(column.values) > 2 and len(set(map(str, column.values))) == 1
        is_constant = is_constant or column.seen == [""]
        if words[-1:] == ["url"] or is_constant or not column.in_records:
            score -= 2
        if column.name.startswith(prefixes):
            names_it = column.name.removesuffix(words[-1]) in prefixes and words[-1] in _LABELS
            score -= 0.5 if names_it else 2.5
        return score + (column.argument is not None) - len(words) / 4

    kept = sorted(columns, key=worth, reverse=True)[:MAX_COLUMNS]
    return [column for column in columns if column in kept and worth(column) > -1.5]


def _is_name(value: object) -> bool:
    return isinstance(value, str) and len(value) > 2 and not value.isdecimal()


def describe(tables: Tables, request: Request, *, with_values: bool) -> str:
    lines = []
    for table in tables.values():
        columns = ", ".join(_column(c, with_values) for c in shown_columns(table, request))
        lines.append(f"CREATE TABLE {identifier(table.name)} ({columns});{_note(table)}\n")
    return "".join(lines)


def _note(table: Table) -> str:
    """The description of a table's tool, unless it only says the name again."""
    if table.parent:
        return ""
    summary = table.sources[0].spec.summary
    news = set(terms(summary)) - table.subject - {*READING_VERBS, "record"}
    return f" -- {one_line(summary, 80)}" if news else ""


def _column(column: Column, with_values: bool) -> str:
    parts = [identifier(column.name)]
    argument, sources = column.argument, column.table.sources
    if column.is_list:
        parts.append("LIST")
    if column.references:
        key = column.references
        parts.append(f"REFERENCES {identifier(key.table.name)}({identifier(key.name)})")
    elif isinstance(column.blank, bool):
        parts.append("BOOL")
    elif column.is_time:
        parts.append("DATE")
    elif choices := categories(column, with_values):
        parts.append("|".join(map(quoted, choices)))
    elif argument and argument.description and not column.in_records:
        parts.append(f"/* {one_line(argument.description, 50)} */")
    if argument and sources and all(argument.name in source.required for source in sources):
        parts.append("REQUIRED")
    if None in column.values and column.seen:
        parts.append("NULL")
    return " ".join(parts)


def categories(column: Column, with_values: bool = True) -> list[object]:
    """The values of a column that has few, each used often."""
    if column.argument and column.argument.enum:
        return [value for value in column.argument.enum if value != "all"][: 2 * MAX_CHOICES]
    seen = column.seen
    is_few = len(seen) <= min(MAX_CHOICES, len(column.values) * 2 / 3)
    are_words = all(isinstance(v, str) and len(v) <= MAX_CHOICE_LENGTH for v in seen)
    if split_words(column.name)[-1:] == ["id"]:
        return []
    return sorted(seen) if with_values and is_few and are_words else []


def shown_arguments(spec: ToolSpec, request: Request) -> list[ArgSpec]:
    """The required ones, and as many optional ones as fit: first those that the request names."""

    def relevance(arg: ArgSpec) -> float:
        named = set(terms(f"{arg.name} {arg.enum or ''}")) & request.terms
        return len(named) + len(set(terms(arg.description)) & request.terms) / 10

    optional = [arg for arg in spec.args if not arg.required]
    kept = sorted(optional, key=relevance, reverse=True)[:MAX_OPTIONAL]
    return [arg for arg in parameters(spec) if arg.required or arg in kept]


def signature(spec: ToolSpec, request: Request) -> str:
    """A changing tool as an SQL function."""
    parts = []
    for arg in shown_arguments(spec, request):
        choices = "|".join(map(quoted, (arg.enum or [])[: 2 * MAX_CHOICES]))
        marks = [identifier(arg.name), choices, "" if arg.required else "OPTIONAL"]
        parts.append(" ".join(filter(None, marks)))
    return f"{spec.name}({', '.join(parts)})"


def question(request: Request, tables: Tables, notes: list[str]) -> str:
    """The request as the model gets it, with where to find the values that it names."""
    hints = [mention.condition(tables) for mention in mentions(tables, request)[:MAX_HINTS]]
    hints += [f"{words} is '{day}'" for words, day in request.dates.items()]
    return "".join(f"-- {line}\n" for line in [f"Request: {request.without_scope}", *hints, *notes])


def mentions(tables: Tables, request: Request) -> list[Mention]:
    """In the request's order. Longer names win: in "New York" there is no mention of "York"."""
    columns = [column for table in tables.values() for column in shown_columns(table, request)]
    names = [*tables, *(column.name for column in columns)]
    own_words = [_stems(name) for name in names]
    found: dict[str, Mention] = {}
    for column in columns:
        for value in column.choices:
            if isinstance(value, str) and (phrase := _phrase_for(value, column, request)):
                is_negated = phrase.endswith(squeezed(value)) and phrase != squeezed(value)
                is_negated ^= request.denies(request.phrases[phrase])
                found.setdefault(phrase, Mention(value, [], is_negated)).columns.append(column)
    # "Contact email" is the end of a column's name, though "email" is also a value.
    pairs = [
        words[-2:] for words in map(split_words, names) if words[-1:] and words[-1] not in tables
    ]
    endings = [request.phrases.get("".join(pair), ()) for pair in pairs]
    taken = {place for places in endings if len(places) > 1 for place in places}
    scope = ["".join(request.scope.values()), *request.scope.values()]
    taken.update(place for name in scope for place in request.phrases.get(squeezed(name), ()))
    quotes = [squeezed(quote) for quote in re.findall(r'"(.*?)"', request.text)]
    placed = {}
    for phrase in sorted(found, key=len, reverse=True):
        mention, place = found[phrase], request.phrases[phrase]
        is_name = _stems(mention.value) in own_words or mention.value == "all"
        if len(phrase) < len(squeezed(mention.value)):
            is_name = is_name or any(stem(phrase) in words for words in own_words)
        is_slight = len(phrase) < 3 and mention.value not in request.text.split()
        is_slight = is_slight or any(phrase in quote and phrase != quote for quote in quotes)
        if not (is_name or is_slight or phrase.isdecimal() or taken & set(place)):
            taken.update(place)
            mention.columns.sort(key=lambda column: _likelihood(column, request), reverse=True)
            placed[place.start] = mention
    return [placed[start] for start in sorted(placed)]


def _stems(name: str) -> list[str]:
    return [stem(word) for word in split_words(name)]


def _likelihood(column: Column, request: Request) -> tuple[bool, int, bool]:
    """A value's own table comes before those that refer to it."""
    named = len({*terms(column.name), *column.table.subject} & request.terms)
    return column.references is None, named, column.is_unique


def _phrase_for(value: str, column: Column, request: Request) -> str | None:
    """The request's words for a value: itself, its negation, its adjective, or its beginning."""
    text = squeezed(value)
    forms = [f"un{text}", f"non{text}", text] if len(text) > 2 else [text]
    if value.islower() and len(text) > 3:
        forms.append(text.removesuffix("s"))
    if value.istitle() and len(text) > 3:
        forms += [f"{text}n", f"{text}an", f"{text}ian", f"{text}ese"]
    if value.istitle() and column.is_unique and len(column.seen) <= FEW_NAMES:
        # A first name, unless two have it.
        first = value.split()[0]
        if len(first) > 2 and sum(str(each).startswith(first) for each in column.seen) == 1:
            forms.append(squeezed(first))
    elif len(text) > 8 and text[:4] not in FILLER and value in categories(column):
        forms.append(text[:4])  # As "prod" for "production".
    return next((form for form in forms if form in request.phrases), None)

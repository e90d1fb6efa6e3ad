"""Compare the columns that a query uses with the words of its request."""

from sqlglot import exp

from lackpy_cli.catalog.search import split_words, terms
from lackpy_cli.errors import ProgramError
from lackpy_cli.planner.query import Query
from lackpy_cli.planner.schema import mentions, quoted, shown_columns
from lackpy_cli.planner.tables import ID_WORDS, NAMING_FIELDS, Column
from lackpy_cli.planner.units import without_unit
from lackpy_cli.planner.values import constant
from lackpy_cli.planner.words import Request

_NAMING = {*ID_WORDS, *NAMING_FIELDS}
_OPERATIONS = set(terms("total count average min max first last top before after"))
"""These say what to do with a column more often than they name one."""


def is_asked(column: Column, request: Request) -> bool:
    return not request.terms.isdisjoint(terms(without_unit(column.name)))


def is_guess(column: Column, request: Request) -> bool:
    """The request has no word for it, and it does more than say which record is meant."""
    is_name = column is column.table.key or not _NAMING.isdisjoint(split_words(column.name))
    return not is_name and not is_asked(column, request)


def require_named_columns(query: Query) -> None:
    """A guess is no answer while a column that the request does name goes unused."""
    request = query.request
    used = {node: c for node in query.tree.find_all(exp.Column) if (c := query.column(node))}
    shaping = [column for node, column in used.items() if not node.find_ancestor(exp.Predicate)]
    if not any(is_guess(column, request) for column in shaping):
        return
    written = [node.name for node in query.tree.find_all(exp.Column, exp.Table, exp.Literal)]
    left_over = set(terms(request.without_values)) - set(terms(" ".join(written))) - _OPERATIONS
    tables = [column.table for column in used.values()]
    tables += [mention.columns[0].table for mention in mentions(query.tables, request)]
    for column in (column for table in tables for column in shown_columns(table, request)):
        # The last word says what a column holds: `commit_author` is an author.
        words = [word for word in terms(without_unit(column.name)) if word not in _NAMING]
        if column.in_records and left_over.intersection(words[-1:]):
            raise ProgramError(f"it must use {column}, which the request speaks of")


def inferred_conditions(query: Query) -> list[str]:
    """Those such as `genre = 'crime'` for "thrillers", where the request says neither word."""
    request, found = query.request, []
    named = [mention.value for mention in mentions(query.tables, request)]
    for node in query.tree.find_all(exp.EQ):
        column, value = query.column(node.this), constant(node.expression)
        is_said = value in named or request.says(value)
        if column and isinstance(value, str) and not is_said and not is_asked(column, request):
            found.append(f"{column} = {quoted(value)}")
    return found

"""Signs in a rehearsal that a query is not what was meant, though it runs.

A doubt goes back to the model once. A chat model may stand by its query. The embedded one asks.
"""

import operator
import re
from collections.abc import Iterator
from typing import Any

from sqlglot import exp

from lackpy_cli.planner.keys import links_between
from lackpy_cli.planner.loop import Attempt
from lackpy_cli.planner.privacy import Problem
from lackpy_cli.planner.query import Query, constant
from lackpy_cli.planner.request import squeezed
from lackpy_cli.planner.samples import records_in
from lackpy_cli.planner.tables import Column, distinct_values, quoted
from lackpy_cli.program.library import entries
from lackpy_cli.sql.tables import columns_of

_ORDERINGS = {exp.GT: operator.gt, exp.GTE: operator.ge, exp.LT: operator.lt, exp.LTE: operator.le}


def about_data(attempt: Attempt) -> Iterator[Problem]:
    """What no model can know without the records. These hold for every model."""
    if (query := attempt.query) is None:
        return
    for column, text, is_equality in _compared_texts(query):
        stored = distinct_values(values_of(column, attempt))
        near = [value for value in stored if squeezed(str(value)) == squeezed(text)]
        if column.is_list and is_equality:
            yield Problem(f"{column} is a list; use has({column}, {quoted(text)})")
        elif near and text not in map(str, stored):
            public = f"no {column} is {quoted(text)}, but one differs only in case or punctuation"
            yield Problem(public, in_full=f"{column} is spelled {quoted(near[0])}")
    for select in query.tree.find_all(exp.Select):
        order, where = select.args.get("order"), select.args.get("where")
        first = order.expressions[0] if order and select.args.get("limit") else None
        ranked = query.column(first.this) if first and first.args.get("nulls_first") else None
        is_tested = where and any(query.column(n) is ranked for n in where.find_all(exp.Column))
        if ranked and not is_tested and None in values_of(ranked, attempt):
            yield Problem(f"NULL sorts first, so it needs WHERE {ranked} IS NOT NULL")


def about_query(attempt: Attempt) -> Iterator[Problem]:
    """The slips of a small model."""
    if (query := attempt.query) is None:
        return
    for column, text, _ in _compared_texts(query):
        if text not in [
            *map(str, distinct_values(values_of(column, attempt))),
            *column.declared_choices,
        ]:
            tables = {column.table, (column.references or column).table}
            holders = [each for table in tables for each in table.fields if text in each.seen]
            instead = f"; use {min(map(str, holders))} = {quoted(text)}" if holders else ""
            yield Problem(f"no {column} is {quoted(text)}{instead}")
    for like in query.tree.find_all(exp.Like):
        field, pattern = query.column(like.this), constant(like.expression)
        if field and field.is_field and isinstance(pattern, str):
            fits = re.compile(re.escape(pattern).replace("%", ".*").replace("_", "."), re.I | re.S)
            if not any(fits.fullmatch(str(value)) for value in values_of(field, attempt)):
                yield Problem(f"no {field} is LIKE {quoted(pattern)}")
    for one, other in _compared_columns(query):
        links = links_between(one.table, other.table)
        targets = {one.references or one, other.references or other}
        is_same_key = one.name == other.name and one.name.lower() != "id"
        if links and len(targets) > 1 and not is_same_key:
            yield Problem(f"these tables join on {links[0][0]} = {links[0][1]}")
    select = query.tree
    for test in select.find_all(*_ORDERINGS):
        field = query.column(test.this)
        is_time = re.match(r"(?i)date(time)?\(", test.expression.sql("sqlite"))
        if is_time and field and type(field.example) in (int, float):
            yield Problem(f"{field} is a number, and no date")
    groups = [query.column(each) for each in (select.args.get("group") or exp.Group()).expressions]
    are_totals = all(each.find(exp.AggFunc) for each in select.expressions)
    if groups and groups[0] and are_totals and not select.args.get("limit"):
        yield Problem(f"it must also select {groups[0]}, or not group by it")
    has_key = any(c and c.is_unique for c in map(query.column, select.expressions))
    rows = attempt.output if isinstance(attempt.output, list) else []
    if has_key and select.args.get("joins") and len(set(map(str, rows))) < len(rows):
        yield Problem("the join repeats rows, so it needs DISTINCT")
    if attempt.plan and select.args.get("limit") and not select.args.get("order"):
        yield Problem("it would change only the first of the matches")
    is_narrowed = any(select.args.get(clause) for clause in ("where", "having", "limit", "joins"))
    if len(attempt.plan) > 1 and select.args.get("from_") and not is_narrowed:
        yield Problem("it would change every record")


def empty_bounds(attempt: Attempt) -> Iterator[tuple[Column, float]]:
    """Each field and number of a comparison that no record meets, as with a mistaken unit."""
    for node in attempt.query.tree.find_all(*_ORDERINGS) if attempt.query else ():
        column = attempt.query and attempt.query.column(node.this)
        if column and type(bound := constant(node.expression)) in (int, float):
            numbers = [each for each in values_of(column, attempt) if type(each) in (int, float)]
            if numbers and not any(_ORDERINGS[type(node)](each, bound) for each in numbers):
                yield column, bound


def values_of(column: Column, attempt: Attempt) -> list[Any]:
    """Those of the sample, which may be a part or a day old, and those that were just read."""
    replies = [step.result for step in attempt.steps if step.call.tool == column.table.spec.name]
    if labels := column.table.labels:
        replies = [entries(reply, *labels) for reply in replies]
    records = [record for reply in replies for record in records_in(reply)]
    return column.values + ([] if column.table.parent else columns_of(records).get(column.name, []))


def _compared_texts(query: Query) -> Iterator[tuple[Column, str, bool]]:
    """Each field that is compared with a text, the text, and whether that is by `=` or IN."""
    for node in query.tree.find_all(exp.EQ, exp.NEQ, exp.In, exp.Anonymous):
        if isinstance(node, exp.Anonymous):
            subject, *others = node.expressions[:2] if node.name.lower() == "has" else [node]
        else:
            subject, others = node.this, node.expressions or [node.expression]
        column = query.column(subject)
        for text in map(constant, others):
            if column and column.is_field and isinstance(text, str):
                yield column, text, not isinstance(node, exp.Anonymous)


def _compared_columns(query: Query) -> Iterator[tuple[Column, Column]]:
    for node in query.tree.find_all(exp.EQ, exp.In):
        other = node.args.get("query") or node.expression
        other = other.selects[0] if isinstance(other, exp.Subquery) else other
        pair = query.column(node.this), query.column(other) if other else None
        if pair[0] and pair[1] and pair[0].table is not pair[1].table:
            yield pair[0], pair[1]

"""A model's SQL, parsed only to learn what it reads. It runs from its own text."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import sqlglot
from sqlglot import exp

from lackpy_cli.planner.tables import Column, Table, Tables
from lackpy_cli.spec.specs import ABSENT
from lackpy_cli.sql.quoting import tokens

MAX_OPEN_JOINS = 8
"""sqlglot's time doubles with each JOIN that has no condition."""
_COMMENTS = r"(\s|--[^\n]*\n|/\*.*?\*/)*"
_OPENING = re.compile(rf"{_COMMENTS}(SELECT\b(?!\s*=)|WITH\s[^:]*?\bAS\b[\s\w]*\()", re.I | re.S)


def is_query(text: str) -> bool:
    return _OPENING.match(text) is not None


def parse(text: str) -> exp.Expr | None:
    """None for what sqlglot cannot read. SQLite is the judge of whether that is SQL."""
    words = list(tokens(text))
    if words.count("join") - words.count("on") - words.count("using") > MAX_OPEN_JOINS:
        return None
    try:
        return sqlglot.parse_one(text, "sqlite")
    except (sqlglot.errors.SqlglotError, RecursionError):
        return None


def constant(node: exp.Expr | None) -> Any:
    """The value of a literal, else ABSENT."""
    node = node.unnest() if isinstance(node, exp.Paren) else node
    if isinstance(node, exp.Neg) and isinstance(value := constant(node.this), int | float):
        return -value
    if isinstance(node, exp.Literal):
        if node.is_string:
            return node.name
        return int(node.name) if node.name.isdecimal() else float(node.name)
    if isinstance(node, exp.Boolean):
        return node.this
    return None if isinstance(node, exp.Null) else ABSENT


def sources(select: exp.Expr) -> list[exp.Expr]:
    """What a SELECT reads from: tables, subqueries and table functions."""
    clauses = [select.args.get("from_"), *(select.args.get("joins") or ())]
    return [clause.this for clause in clauses if clause]


def conjuncts(condition: exp.Expr | None) -> list[exp.Expr]:
    if isinstance(condition, exp.Where | exp.Paren):
        return conjuncts(condition.this)
    if isinstance(condition, exp.And):
        return conjuncts(condition.left) + conjuncts(condition.right)
    return [condition] if condition else []


class Use(NamedTuple):
    """One place where a query reads a table."""

    node: exp.Table
    table: Table


class Query:
    def __init__(self, tree: exp.Expr, tables: Tables) -> None:
        self.tree = tree
        self.named = {cte.alias.lower() for cte in tree.find_all(exp.CTE)}
        """The tables that the query defines itself."""
        self.uses = [
            Use(node, tables[name])
            for node in tree.find_all(exp.Table, bfs=False)
            if (name := node.name.lower()) in tables and name not in self.named
        ]

    def resolve(self, node: exp.Expr) -> tuple[Use, Column] | None:
        """The table's column that a node is, if it is one beyond doubt."""
        if not isinstance(node, exp.Column):
            return None
        select = node.parent_select
        while select:
            named = [
                source
                for source in sources(select)
                if node.table.lower() in ("", source.alias_or_name.lower())
            ]
            uses = [use for use in self.uses if any(use.node is source for source in named)]
            found = [(use, column) for use in uses if (column := use.table.column(node.name))]
            if found or len(uses) < len(named) or (named and node.table):
                return found[0] if len(found) == 1 else None
            select = select.parent_select
        return None

    def column(self, node: exp.Expr) -> Column | None:
        return found[1] if (found := self.resolve(node)) else None

    def only_table_needed(self) -> Table | None:
        """Of a query that joins, a table that has every column which it names outside ON."""
        names = [n.name for n in self.tree.find_all(exp.Column) if not n.find_ancestor(exp.Join)]
        tables = [use.table for use in self.uses] if self.tree.find(exp.Join) else []
        return next((t for t in tables[::-1] if names and all(map(t.column, names))), None)

    def stands_alone(self, part: exp.Expr) -> bool:
        """Whether a subquery is known to need nothing of the query around it."""
        own = [source for select in part.find_all(exp.Select) for source in sources(select)]
        aliases = {source.alias_or_name.lower() for source in own}
        return all(
            any(found[0].node is source for source in own)
            if (found := self.resolve(node))
            else node.table.lower() in {"", *aliases}
            for node in part.find_all(exp.Column)
        )

    def equalities(self, use: Use, column: Column) -> Iterator[list[exp.Expr]]:
        """Each list of expressions of which the column must equal one, for a row to count."""
        for condition in self.conditions(use.node):
            options = list(condition.flatten()) if isinstance(condition, exp.Or) else [condition]
            compared = [self._compared_with(use, column, option) for option in options]
            if all(compared):
                yield [other for others in compared for other in others]

    def conditions(self, source: exp.Expr) -> list[exp.Expr]:
        """Those that a source's rows must meet. An outer join keeps one side's rows regardless."""
        select = source.parent_select
        if select is None or not any(source is each for each in sources(select)):
            return []
        found = conjuncts(select.args.get("where"))
        for join in select.args.get("joins") or ():
            if not join.side or (join.side == "LEFT" and join.this is source):
                found += conjuncts(join.args.get("on"))
        return found

    def _compared_with(self, use: Use, column: Column, test: exp.Expr) -> list[exp.Expr]:
        pairs = []
        if isinstance(test, exp.EQ):
            pairs = [(test.left, [test.right]), (test.right, [test.left])]
        elif isinstance(test, exp.In):
            subquery = test.args.get("query")
            pairs = [(test.this, [subquery] if subquery else test.expressions)]
        for node, others in pairs:
            found = self.resolve(node)
            if found and found[0].node is use.node and found[1] is column:
                return list(others)
        return []

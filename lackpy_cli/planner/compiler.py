"""Make a program of a model's SQL: the calls that fetch, the query, and the answer's shape."""

import json
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import pairwise
from typing import Any, NamedTuple

import sqlglot
from sqlglot import Token, TokenType, exp

from lackpy_cli.errors import ProgramError, suggest
from lackpy_cli.planner.fetch import Fetcher, as_argument
from lackpy_cli.planner.query import Query, conjuncts, constant, parse
from lackpy_cli.planner.tables import Tables, identifier
from lackpy_cli.program.signatures import literal, parameters, python_name
from lackpy_cli.spec.specs import ABSENT, ArgSpec, ToolSpec
from lackpy_cli.spec.types import parse_type

_AFTER_RESULTS = {"FROM", "WHERE", "GROUP BY", "HAVING", "ORDER BY", "LIMIT", ";"}
_COMPOUND = {"UNION", "INTERSECT", "EXCEPT"}


class Compiled(NamedTuple):
    code: str
    """For a question, it ends in the query's rows. `shaped` makes an answer of those."""
    query: Query | None
    plain_calls: dict[str, dict[str, Any]]


def compile_query(text: str, tables: Tables, specs: Mapping[str, ToolSpec]) -> Compiled:
    """Raises ProgramError, with a reason that a model can act on."""
    text = text.strip().removesuffix(";").rstrip()
    comment = "".join(f"# {line}\n" for line in text.splitlines())
    fetcher = Fetcher(tables, specs)
    changes = _Changes(text, specs)
    tree = parse(changes.query)
    query = Query(tree, tables) if tree else None
    ending = changes.lines(fetcher, query) if changes.calls else [fetcher.rows(text)]
    return Compiled(comment + "\n".join([*fetcher.lines, *ending]), query, fetcher.plain_calls)


def shaped(compiled: Compiled, rows: list[dict[str, Any]]) -> tuple[str, Any]:
    """The program that gives the plainest shape of the rows, and what it gives for these.

    That is one value, one record, a list of either, or a mapping from each group to its total.
    """
    *start, last = compiled.code.split("\n")
    query, names = compiled.query, list(rows[0]) if rows else []
    results = query.tree.selects if query and isinstance(query.tree, exp.Query) else []
    is_column = len(names) == 1 or (not rows and len(results) == 1 and not results[0].is_star)
    value = f"row[{literal(names[0])}]" if names else "list(row.values())[0]"
    answer: Any
    if len(rows) == 1 and query and _means_one_row(query):
        ending = f"only(rows)[{literal(names[0])}]" if is_column else "only(rows)"
        answer = rows[0][names[0]] if is_column else rows[0]
    elif is_column:
        ending, answer = f"[{value} for row in rows]", [row[names[0]] for row in rows]
    elif query and len(names) == 2 and (group := _group_place(query)) is not None:
        key, total = names[group], names[1 - group]
        ending = f"{{row[{literal(key)}]: row[{literal(total)}] for row in rows}}"
        answer = {row[key]: row[total] for row in rows}
    else:
        return compiled.code, rows
    return "\n".join([*start, f"rows = {last}", ending]), answer


def _means_one_row(query: Query) -> bool:
    """Whether one row is what the query is after, and not just what a filter happens to leave."""
    select = query.tree
    if limit := select.args.get("limit"):
        return bool(constant(limit.expression) == 1)
    if not isinstance(select, exp.Select):
        return False
    totals = [node for node in select.find_all(exp.AggFunc) if node.parent_select is select]
    if not select.args.get("from_") or (totals and not select.args.get("group")):
        return True
    for node in select.find_all(exp.EQ):
        column = query.column(node.left)
        is_fixed = constant(node.right) is not ABSENT
        if column and is_fixed and (column.is_unique or not column.table.is_list):
            return True
    tests = conjuncts(select.args.get("where"))
    is_looked_up = any(isinstance(test, exp.EQ) and test.find(exp.Select) for test in tests)
    return is_looked_up or all(not use.table.is_list for use in query.uses)


def _group_place(query: Query) -> int | None:
    """Which of two results is the group, where the other is its total."""
    group = query.tree.args.get("group")
    if not group or len(group.expressions) != 1 or not isinstance(query.tree, exp.Select):
        return None
    results, by = query.tree.selects, group.expressions[0]
    for place, result in enumerate(results if len(results) == 2 else ()):
        column = query.column(result.unalias())
        is_group = result.unalias() == by or constant(by) == place + 1
        is_group = is_group or (column is not None and column is query.column(by))
        # A name that is unique stands for its record, by whose id the rows are grouped.
        is_name = column and column.is_unique and column.table.is_whole
        if (is_group or is_name) and results[1 - place].find(exp.AggFunc):
            return place
    return None


class _Changes:
    """Calls of changing tools among a query's results, as in `SELECT close(id) FROM issues`.

    `query` is the same text, with the arguments that are not constants in place of the calls.
    """

    def __init__(self, text: str, specs: Mapping[str, ToolSpec]) -> None:
        self.query = self._text = text
        self.calls: list[str] = []
        self._selected: dict[str, str] = {}
        changing = {name.lower(): spec for name, spec in specs.items() if not spec.read_only}
        try:
            tokens = sqlglot.tokenize(text, "sqlite")
        except sqlglot.errors.TokenError as error:
            raise ProgramError("a quote or comment in the query is not closed") from error
        called = [
            token
            for token, following in pairwise(tokens)
            if token.text.lower() in changing and following.token_type is TokenType.L_PAREN
        ]
        if not called:
            return
        results, kept = _results(tokens), []
        for result in _split(results):
            if result[0] in called:
                end = next(t for t, depth in _depths(result[1:]) if t.text == ")" and depth == 0)
                arguments = _split(result[2 : result.index(end)])
                self.calls.append(self._call(changing[result[0].text.lower()], arguments))
                if any(
                    t.token_type not in (TokenType.ALIAS, TokenType.VAR)
                    for t in result[result.index(end) + 1 :]
                ):
                    raise ProgramError("a change's result cannot be used in SQL; write Python")
            else:
                kept.append(self._source(result))
        is_compound = any(_keyword(t) in _COMPOUND for t, depth in _depths(tokens) if depth == 0)
        if len(self.calls) < len(called) or is_compound:
            raise ProgramError(
                "each change must be a result of the one outermost SELECT, by itself"
            )
        kept += [f"{source} AS {identifier(name)}" for name, source in self._selected.items()]
        self.query = (
            text[: results[0].start] + ", ".join(kept or ["1"]) + text[results[-1].end + 1 :]
        )

    def lines(self, fetcher: Fetcher, query: Query | None) -> list[str]:
        if query is None or not isinstance(query.tree, exp.Select):
            raise ProgramError("this is not one SELECT")
        select = query.tree
        for clause in filter(None, (select.args.get("order"), select.args.get("group"))):
            if any(
                type(constant(n.this if n.key == "ordered" else n)) is int
                for n in clause.expressions
            ):
                raise ProgramError("beside a change, ORDER BY and GROUP BY must name their columns")
        if self.query.split()[-2:] == ["SELECT", "1"] or self.query.lower() == "select 1":
            return self.calls
        rows = fetcher.rows(self.query)
        # SQLite would take the first of several matches. A change must not.
        lookups = [
            f"only({fetcher.rows(node.unnest().sql('sqlite'))})"
            for node in select.find_all(exp.Subquery)
            if node.parent and node.parent.key in ("alias", "eq") and query.stands_alone(node)
            if not any(table.name.lower() in query.named for table in node.find_all(exp.Table))
        ]
        each = self.calls[0] if len(self.calls) == 1 else f"[{', '.join(self.calls)}]"
        return [*lookups, f"rows = {rows}", f"[{each} for row in rows]"]

    def _call(self, spec: ToolSpec, arguments: list[list[Token]]) -> str:
        declared, order = {arg.name.lower(): arg for arg in spec.args}, parameters(spec)
        given = []
        for place, tokens in enumerate(arguments):
            name = order[place].name if place < len(order) else f"#{place + 1}"
            if len(tokens) > 2 and tokens[1].text in ("=", "=>", ":="):
                name, tokens = tokens[0].text, tokens[2:]
            if (arg := declared.get(name.lower())) is None:
                hint = suggest(name, spec.arg_names)
                raise ProgramError(f'{spec.name} has no argument "{name}"', hint=hint)
            given.append(f"{python_name(arg.name)}={self._value(arg, self._source(tokens))}")
        return f"{spec.name}({', '.join(given)})"

    def _value(self, arg: ArgSpec, source: str) -> str:
        node, kind = parse(source), parse_type(arg.type).present.name
        value = constant(node)
        if isinstance(node, exp.Tuple) and ABSENT not in map(constant, node.expressions):
            value = [constant(item) for item in node.expressions]
        if isinstance(value, str) and kind in ("list", "dict") and value.startswith(("[", "{")):
            with suppress(ValueError):
                value = json.loads(value)
        if value is not ABSENT:
            return literal(as_argument(value, arg))
        if kind in ("list", "dict"):
            raise ProgramError(f"SQL cannot compute the {kind} for {arg.name}; write Python")
        # With a space in it, the name cannot hide a column from the rest of the query.
        name = f"{arg.name} {len(self._selected) + 1}"
        self._selected[name] = source
        return f"bool(row[{literal(name)}])" if kind == "bool" else f"row[{literal(name)}]"

    def _source(self, tokens: list[Token]) -> str:
        return self._text[tokens[0].start : tokens[-1].end + 1]


def _keyword(token: Token) -> str:
    is_quoted = token.token_type in (TokenType.STRING, TokenType.IDENTIFIER)
    return "" if is_quoted else " ".join(token.text.upper().split())


def _depths(tokens: list[Token]) -> Iterator[tuple[Token, int]]:
    """Each token, and the number of brackets around it."""
    depth = 0
    for token in tokens:
        depth -= token.token_type is TokenType.R_PAREN
        yield token, depth
        depth += token.token_type is TokenType.L_PAREN
    if depth:
        raise ProgramError("the query's brackets do not match")


def _results(tokens: list[Token]) -> list[Token]:
    """What stands between the outermost SELECT and its next clause."""
    found: list[Token] | None = None
    for token, depth in list(_depths(tokens)):
        word = _keyword(token) if depth == 0 else ""
        if found is None:
            found = [] if word == "SELECT" else None
        elif word in _AFTER_RESULTS | _COMPOUND:
            break
        elif found or word not in ("DISTINCT", "ALL"):
            found.append(token)
    return found or []


def _split(tokens: list[Token]) -> list[list[Token]]:
    parts: list[list[Token]] = [[]]
    for token, depth in _depths(tokens):
        if depth == 0 and token.token_type is TokenType.COMMA:
            parts.append([])
        else:
            parts[-1].append(token)
    return [part for part in parts if part]

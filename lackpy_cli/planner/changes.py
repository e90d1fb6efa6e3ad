"""Calls of changing tools in a query's results, as in `SELECT close(id = id) FROM ...`."""

from dataclasses import dataclass
from typing import Any

from sqlglot import exp

from lackpy_cli.catalog.kits import Kit
from lackpy_cli.errors import ProgramError, suggest
from lackpy_cli.planner.checks import numbers_are_given
from lackpy_cli.planner.fetch import Fetcher, as_argument, call_source
from lackpy_cli.planner.keys import key_of_change, route
from lackpy_cli.planner.query import Query, column_node, name_node, sources
from lackpy_cli.planner.schema import quoted
from lackpy_cli.planner.scope import given_to, without_scope
from lackpy_cli.planner.tables import NAMING_FIELDS, Column, Tables
from lackpy_cli.planner.units import conversions
from lackpy_cli.planner.values import constant
from lackpy_cli.planner.words import Request
from lackpy_cli.program.signatures import literal, parameters
from lackpy_cli.spec.specs import ArgSpec, ToolSpec
from lackpy_cli.spec.types import parse_type


@dataclass
class _Argument:
    spec: ArgSpec
    place: int | None = None
    """Which of the query's results it is, unless it is a constant."""
    value: Any = None


class Changes:
    """Takes the calls out of a query, and leaves as its results those arguments that vary."""

    def __init__(self, tree: exp.Query, tables: Tables, kit: Kit, request: Request) -> None:
        self._tree, self._tables, self._request = tree, tables, request
        self._results: list[exp.Expr] = []
        self.calls: list[tuple[ToolSpec, list[_Argument]]] = []
        changing = {name.lower(): t.spec for name, t in kit.items() if not t.spec.read_only}
        nodes = [node for node in tree.find_all(exp.Anonymous) if node.name.lower() in changing]
        if not nodes:
            return
        if not isinstance(tree, exp.Select) or any(node.parent is not tree for node in nodes):
            raise ProgramError("a change must stand right after the first SELECT")
        for node in nodes:
            spec = changing[node.name.lower()]
            given = given_to(spec, request)
            arguments = [_Argument(a, value=given[a.name]) for a in spec.args if a.name in given]
            arguments += self._arguments(without_scope(spec, request), node.expressions)
            self.calls.append((spec, arguments))
        self._check_scope(tree)
        tree.set("expressions", self._results or [exp.convert(1)])

    def _check_scope(self, select: exp.Select) -> None:
        limit, asks_all = select.args.get("limit"), self._request.says_all
        is_filtered = limit or select.args.get("where") or select.args.get("having")
        if select.args.get("from_") and self._results and not is_filtered and not asks_all:
            raise ProgramError("it would change every record, and the request does not say all")
        is_own_limit = limit and not self._request.says(constant(limit.expression))
        if is_own_limit and (asks_all or not select.args.get("order")):
            raise ProgramError("it would change only the first of the matches")

    def _arguments(self, spec: ToolSpec, nodes: list[exp.Expr]) -> list[_Argument]:
        by_name = {arg.name.lower(): arg for arg in spec.args}
        arguments = []
        for place, node in enumerate(nodes):
            if isinstance(node, exp.EQ):
                name, node = node.this.name, node.expression
            else:
                name = parameters(spec)[place].name if place < len(spec.args) else f"#{place + 1}"
            if name.lower() not in by_name:
                raise ProgramError(f'{spec.name} has no "{name}"; {suggest(name, spec.arg_names)}')
            if not isinstance(node, exp.Null):
                arguments.append(self._argument(spec, by_name[name.lower()], node))
        return arguments

    def _argument(self, spec: ToolSpec, arg: ArgSpec, node: exp.Expr) -> _Argument:
        if isinstance(node, exp.Tuple):
            values = [constant(item) for item in node.expressions]
            if None in values:
                raise ProgramError(f"the list for {arg.name} must hold constants")
            return _Argument(arg, value=as_argument(values, arg))
        value, key = constant(node.unnest()), key_of_change(arg, spec, self._tables)
        if value is not None and key and (lookup := self._lookup(value, key)):
            node = lookup
        elif value is not None:
            if isinstance(value, int | float) and not isinstance(value, bool):
                value = conversions(self._request, f"{arg.name} {arg.description}").get(
                    value, value
                )
            numbers_are_given([as_argument(value, arg)], self._request)
            return _Argument(arg, value=as_argument(value, arg))
        self._results.append(node)
        return _Argument(arg, len(self._results) - 1)

    def _lookup(self, value: Any, key: Column) -> exp.Expr | None:
        """What is given for an id, and is not known to be one, is looked up: it may be a name."""
        if not self._request.says(value):
            raise ProgramError(
                f"{quoted(value)} is not in the request; select {key} from the table"
            )
        column = key
        if isinstance(key.blank, int) and not str(value).isdecimal():
            column = next(filter(None, map(key.table.column, NAMING_FIELDS)), key)
        elif str(value) in map(str, key.seen) or not key.table.is_whole:
            return None
        table = exp.Table(this=name_node(key.table.name))
        found = exp.select(column_node(key)).from_(table).where(column_node(column).eq(value))
        return found.subquery()

    def tie_to_keys(self, query: Query) -> None:
        """An argument that names a record gets that record's key, whichever column was written."""
        for spec, arguments in self.calls:
            for argument in arguments:
                key = key_of_change(argument.spec, spec, self._tables)
                if argument.place is None or key is None:
                    continue
                node = self._tree.selects[argument.place]
                node = node.this.selects[0] if isinstance(node, exp.Subquery) else node
                column = query.column(node)
                if column is None or key is column:
                    continue
                # In `close(loan_id) FROM loans`, another table's `loan_id` would bring in a join.
                read = [source.name for source in sources(node.parent_select or exp.Select())]
                is_borrowed = key.table.name in read and column.table.name not in read
                if key is column.references and not is_borrowed:
                    continue
                if column.table is key.table or route([column.table], key.table, self._tables):
                    node.replace(column_node(key))
                elif key.seen and set(map(str, column.seen)).isdisjoint(map(str, key.seen)):
                    raise ProgramError(f"{argument.spec.name} takes {key}, and not {column}")

    def source(self, fetcher: Fetcher) -> list[str]:
        """The end of the program."""
        lines, values, per_row = [], {}, []
        for _, arguments in self.calls:
            for argument in arguments:
                if argument.place is None or argument.place in values:
                    continue
                node, name = self._tree.selects[argument.place], argument.spec.name
                name += f"_{argument.place + 1}" if len(self.calls) > 1 else ""
                if isinstance(node, exp.Subquery) and _stands_alone(node):
                    # SQLite would take the first of several matches, where only() stops.
                    node.this.selects[0].replace(node.this.selects[0].unalias().as_("value"))
                    lines.append(f'found_{name} = only({fetcher.rows(node.this)})["value"]')
                    values[argument.place] = f"found_{name}"
                else:
                    is_named = isinstance(node, exp.Column) and node.name == name
                    per_row.append(
                        node if is_named else exp.Alias(this=node, alias=name_node(name))
                    )
                    values[argument.place] = f"row[{literal(name)}]"
        calls = [_call(spec, arguments, values) for spec, arguments in self.calls]
        if not self._tree.args.get("from_"):
            if per_row:
                raise ProgramError("an argument is neither a constant nor read from a table")
            return [*lines, *calls]
        self._tree.set("expressions", per_row or [exp.convert(1)])
        self._tree.set("distinct", exp.Distinct())  # No call is made twice.
        each = calls[0] if len(calls) == 1 else f"[{', '.join(calls)}]"
        return [*lines, f"rows = {fetcher.rows(self._tree)}", f"[{each} for row in rows]"]


def _stands_alone(subquery: exp.Subquery) -> bool:
    tables = {table.alias_or_name for table in subquery.find_all(exp.Table)}
    return all(column.table in tables for column in subquery.find_all(exp.Column))


def _call(spec: ToolSpec, arguments: list[_Argument], values: dict[int, str]) -> str:
    texts = {}
    for argument in arguments:
        if argument.place is None:
            texts[argument.spec.name] = literal(argument.value)
        elif parse_type(argument.spec.type).present.name == "list":
            texts[argument.spec.name] = f"[{values[argument.place]}]"
        else:
            texts[argument.spec.name] = values[argument.place]
    return call_source(spec.name, texts)

"""Python that fetches a query's tables, with its filters given to the tools that take them."""

import keyword
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from sqlglot import exp

from lackpy_cli.catalog.kits import Kit
from lackpy_cli.errors import ProgramError
from lackpy_cli.planner import paging
from lackpy_cli.planner.query import Query, column_node, conditions, name_node, own, sources
from lackpy_cli.planner.scope import given_to
from lackpy_cli.planner.tables import Column, Source, Table
from lackpy_cli.planner.values import constant, operands
from lackpy_cli.program.check import BUILTINS
from lackpy_cli.program.library import FUNCTIONS
from lackpy_cli.program.signatures import literal, python_name
from lackpy_cli.spec.specs import ArgSpec
from lackpy_cli.spec.types import parse_type

LARGE_PAGE = 1000
_CONVERSIONS: dict[str, Any] = {"str": str, "int": int, "float": float, "bool": bool}


def as_argument(value: Any, arg: ArgSpec) -> Any:
    """SQL has no booleans, and is loose about 7 and '7'. Tools are not."""
    kind = parse_type(arg.type).present
    if kind.name == "list" and not isinstance(value, list):
        value = [value]
    if kind.name == "list" and kind.params:
        return [as_argument(item, ArgSpec(arg.name, str(kind.params[0]))) for item in value]
    is_exact = {"int": str(value).isdecimal(), "bool": value in (0, 1), "float": type(value) is int}
    if kind.name in _CONVERSIONS and is_exact.get(kind.name, True):
        return _CONVERSIONS[kind.name](value)
    return value


def call_source(function: str, args: Mapping[str, str]) -> str:
    return f"{function}({', '.join(f'{python_name(k)}={v}' for k, v in args.items())})"


@dataclass
class _Fetch:
    """One use of a table: the arguments for its tool as Python, and the loops that vary them."""

    select: exp.Select
    alias: str
    source: Source
    args: dict[str, str] = field(default_factory=dict)
    loops: list[str] = field(default_factory=list)


class Fetcher:
    def __init__(self, query: Query, kit: Kit) -> None:
        self._query = query
        self._kit = kit
        self._definitions: dict[str, str] = {}
        self.variables: dict[str, str] = {}
        """Each variable's expression, in the order in which they are needed."""
        self._pending: set[int] = set()
        self.bare_calls: dict[str, str] = {}
        """For each variable that is just one call's reply, that reply."""

    def lines(self) -> list[str]:
        assignments = [f"{name} = {value}" for name, value in self.variables.items()]
        return [*self._definitions.values(), *assignments]

    def rows(self, tree: exp.Expr) -> str:
        """An expression for the rows of a query."""
        self.fetch_all(tree)
        tree = tree.copy()
        names = list(dict.fromkeys(node.meta["variable"] for node in tree.find_all(exp.Table)))
        for node in tree.find_all(exp.Table):
            if node.meta["variable"] != node.name:
                node.set("alias", exp.TableAlias(this=name_node(node.alias_or_name)))
                node.set("this", name_node(node.meta["variable"]))
        if len(list(tree.find_all(exp.Table))) == 1:
            for column in tree.find_all(exp.Column):
                column.set("table", None)
        text = tree.sql("sqlite", normalize_functions="lower")
        return f"sql({', '.join([literal(text), *(f'{name}={name}' for name in names)])})"

    def fetch_all(self, tree: exp.Expr) -> None:
        for node in list(tree.find_all(exp.Table)):
            self._variable(node)

    def _variable(self, node: exp.Expr) -> str:
        if "variable" not in node.meta:
            table = self._query.aliases[node.alias_or_name]
            if id(node) in self._pending:
                raise ProgramError(f"{table.name} needs values that only it can give")
            self._pending.add(id(node))
            select = node.parent_select
            assert select is not None
            if table.parent:
                node.meta["variable"] = self._named(table, self._lines_of(table, select))
            else:
                node.meta["variable"] = self._records(self._plan(select, node.alias_or_name))
        return str(node.meta["variable"])

    def _named(self, table: Table, expression: str) -> str:
        for name, known in self.variables.items():
            if known == expression:
                return name
        name, number = table.name, 1
        taken = {*self.variables, *self._kit, *FUNCTIONS, *BUILTINS, *keyword.kwlist, "row", "rows"}
        while name in taken:
            number += 1
            name = f"{table.name}_{number}"
        self.variables[name] = expression
        return name

    def _lines_of(self, table: Table, select: exp.Select) -> str:
        assert table.parent is not None
        parent = next(node for node in sources(select) if node.name == table.parent.name)
        item = "item"
        for column in table.columns.values():
            if column.references and column.references.table is table.parent and not column.values:
                item = f"{{**item, {literal(column.name)}: row[{literal(column.references.name)}]}}"
        items = f"row.get({literal(table.field_name)}) or []"
        return f"[{item} for row in {self._variable(parent)} for item in {items}]"

    def _plan(self, select: exp.Select, alias: str) -> _Fetch:
        table = self._query.aliases[alias]
        equalities = self._equalities(select, alias)
        fixed = {c: nodes[0] for c, (_, nodes) in equalities.items() if _is_one_constant(nodes)}
        used = {self._query.column(n) for n in select.find_all(exp.Column) if n.table == alias}

        def fitness(source: Source) -> tuple[int, bool, int]:
            unserved = [
                c for c in used if c and not c.in_records and c not in source.columns.values()
            ]
            is_given = all(source.columns[name] in fixed for name in source.required)
            return -len(unserved), is_given, len(source.required) * (1 if is_given else -1)

        fetch = _Fetch(select, alias, max(table.sources, key=fitness))
        for arg in fetch.source.spec.args:
            column = fetch.source.columns.get(arg.name)
            if column in fixed and _takes(arg, value := as_argument(constant(fixed[column]), arg)):
                fetch.args[arg.name] = literal(value)
                # A filter that is free text may match loosely, so the query checks it again.
                if arg.required or arg.enum or not column.in_records:
                    equalities[column][0].replace(exp.true())
            elif column and arg.required:
                fetch.args[arg.name] = self._varying(fetch, column, arg, equalities.get(column))
            elif unsaid := self._unsaid_choice(arg, table):
                fetch.args[arg.name] = literal(unsaid)
        _drop_truths(select)
        return fetch

    def _equalities(
        self, select: exp.Select, alias: str
    ) -> dict[Column, tuple[exp.Expr, list[exp.Expr]]]:
        """For each of a table's columns that must equal something: the condition, and what."""
        found: dict[Column, tuple[exp.Expr, list[exp.Expr]]] = {}
        for condition in conditions(select):
            pairs = []
            if isinstance(condition, exp.EQ):
                pairs = [(condition.left, [condition.right]), (condition.right, [condition.left])]
            elif isinstance(condition, exp.In):
                pairs = [(condition.this, operands(condition) or [condition.args["query"]])]
            elif isinstance(condition, exp.Or):
                parts = list(condition.flatten())
                if all(isinstance(p, exp.EQ) and p.this == parts[0].this for p in parts):
                    pairs = [(parts[0].this, [part.expression for part in parts])]
            elif isinstance(condition, exp.Anonymous) and condition.name == "has":
                pairs = [(condition.expressions[0], condition.expressions[1:])]
            for node, others in pairs:
                column = self._query.column(node)
                is_better = column not in found or _is_one_constant(others)
                if column and node.text("table") == alias and is_better:
                    found[column] = condition, others
        return found

    def _unsaid_choice(self, arg: ArgSpec, table: Table) -> str | None:
        """A filter that is left out may have a default, such as open issues only."""
        choices = [choice for choice in arg.enum or () if isinstance(choice, str)]
        if "all" in choices and arg.default != "all":
            return "all"
        # Where a list mixes two kinds, "issues" means `type=issues`.
        for choice in choices:
            if choice == table.name and table.subject <= self._query.request.terms:
                return choice
        return None

    def _varying(
        self,
        fetch: _Fetch,
        column: Column,
        arg: ArgSpec,
        equality: tuple[exp.Expr, list[exp.Expr]] | None,
    ) -> str:
        """A required argument with no one value: call the tool for each value that can matter."""
        others = equality[1] if equality else []
        if others and all(constant(node) is not None for node in others):
            values = literal([as_argument(constant(node), arg) for node in dict.fromkeys(others)])
            fetch.loops.append(f"for each_{arg.name} in {values}")
            return f"each_{arg.name}"
        if others and isinstance(others[0], exp.Subquery):
            driver = self._from_subquery(others[0])
        elif others and isinstance(others[0], exp.Column):
            driver = self._from_join(others[0], fetch.alias)
        elif column.references:
            driver = self._from_key(column.references, fetch)
        else:
            tool = fetch.source.spec.name
            raise ProgramError(f"{tool} needs {column} = a value, and the query gives none")
        fetch.loops.append(f"for each_{arg.name} in {self.rows(driver)}")
        return f'each_{arg.name}["value"]'

    def _from_subquery(self, subquery: exp.Subquery) -> exp.Select:
        self.fetch_all(subquery)
        inner = subquery.this.copy()
        inner.selects[0].replace(inner.selects[0].unalias().as_("value"))
        return exp.select("value").distinct().from_(inner.subquery()).where("value IS NOT NULL")

    def _from_join(self, node: exp.Column, alias: str) -> exp.Select:
        """The values in another table, among its rows that the query's conditions leave."""
        select = node.parent_select
        while select and node.table not in (source.alias_or_name for source in sources(select)):
            select = select.parent_select
        assert select is not None
        tables = {source.alias_or_name: source for source in sources(select)}
        self._variable(tables[node.table])
        ready = {name: t for name, t in tables.items() if "variable" in t.meta and name != alias}
        driver = exp.select(node.as_("value")).distinct().from_(tables[node.table].copy())
        for name in ready.keys() - {node.table}:
            driver = driver.join(ready[name].copy())
        for condition in conditions(select):
            named = {column.table for column in condition.find_all(exp.Column)}
            if named <= ready.keys() and not condition.find(exp.Select):
                driver = driver.where(condition)
        return driver.where(node.is_(exp.null()).not_())

    def _from_key(self, key: Column, fetch: _Fetch) -> exp.Select:
        outer = fetch.select.parent_select
        around = [source.alias_or_name for source in sources(outer)] if outer else []
        if key.table.name in around and fetch.select.find_ancestor(exp.In):
            # In `id NOT IN (SELECT ...)`, only the outer query's own ids can matter.
            stand_in = column_node(key)
            stand_in.parent = outer
            return self._from_join(stand_in, fetch.alias)
        table = exp.Table(this=name_node(key.table.name))
        return exp.select(column_node(key).as_("value")).distinct().from_(table)

    def _records(self, fetch: _Fetch) -> str:
        source, table = fetch.source, self._query.aliases[fetch.alias]
        reply = self._reply(fetch)
        records = f"[{reply}]" if source.path is None else reply
        added = {}
        served = {column: name for name, column in source.columns.items() if name in fetch.args}
        nodes = [n for n in fetch.select.find_all(exp.Column) if n.table == fetch.alias]
        columns = [self._query.column(node) for node in nodes]
        if any(other.parent is table for other in self._query.tables.values()):
            columns.append(table.key)
        for column in columns:
            if column and not column.in_records:
                if column not in served:
                    raise ProgramError(f"{column} is only a filter, and must equal one value")
                added[column.name] = fetch.args[served[column]]
        if added or fetch.loops:
            fields = "".join(f", {literal(name)}: {value}" for name, value in added.items())
            row = f"{{**row{fields}}}" if added else "row"
            return self._named(table, f"[{row} {' '.join([*fetch.loops, ''])}for row in {records}]")
        name = self._named(table, records)
        self.bare_calls[name] = reply
        return name

    def _reply(self, fetch: _Fetch) -> str:
        """The record, or the whole list."""
        source, spec = fetch.source, fetch.source.spec
        scope = given_to(self._kit[spec.name].spec, self._query.request)
        args = {name: literal(value) for name, value in scope.items()} | fetch.args
        if source.path is None:
            return call_source(spec.name, args)
        binding = self._kit[spec.name].binding
        pages_itself = binding.provider.pages(binding.spec)
        size = {} if pages_itself else paging.size_argument(spec, LARGE_PAGE)
        if not pages_itself and (code := paging.collector(spec, source.path, source.example)):
            self._definitions[spec.name] = code
            return call_source(f"all_{spec.name}", args)
        call = call_source(spec.name, args | {name: str(n) for name, n in size.items()})
        details = [*map(literal, source.path), *(f"limit={n}" for n in size.values())]
        return f"whole({', '.join([call, *details])})" if details else call


def _is_one_constant(nodes: list[exp.Expr]) -> bool:
    return len(nodes) == 1 and constant(nodes[0]) is not None


def _takes(arg: ArgSpec, value: Any) -> bool:
    fits = type(value).__name__ in parse_type(arg.type).names() and value in (arg.enum or [value])
    return arg.required or fits


def _drop_truths(select: exp.Select) -> None:
    for node in own(select, exp.Boolean):
        while isinstance(node.parent, exp.Paren):
            node = node.parent
        parent = node.parent
        if isinstance(parent, exp.Where) and node.unnest() == exp.true():
            parent.pop()
        elif isinstance(parent, exp.And) and node.unnest() == exp.true():
            parent.replace(parent.right if node is parent.left else parent.left)

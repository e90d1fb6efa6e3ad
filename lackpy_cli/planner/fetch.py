"""Python that fetches a query's tables.

The query then runs unchanged, so a fetch may give more rows than count, but never fewer.
"""

import keyword
from collections.abc import Collection, Iterable
from typing import Any

from sqlglot import exp

from lackpy_cli.errors import ProgramError
from lackpy_cli.planner.keys import label_of
from lackpy_cli.planner.query import Query, Use, constant, parse, sources
from lackpy_cli.planner.samples import default_of, largest_size, size_argument, unfiltered
from lackpy_cli.planner.tables import Column, Table, Tables, identifier
from lackpy_cli.program.check import BUILTINS, HOST_FUNCTIONS
from lackpy_cli.program.signatures import literal, python_name
from lackpy_cli.spec.specs import ABSENT, ArgSpec
from lackpy_cli.spec.types import parse_type
from lackpy_cli.sql.quoting import tokens


def as_argument(value: Any, arg: ArgSpec) -> Any:
    """SQL has no booleans or lists, and takes 7 for '7'. Tools are strict."""
    kind = parse_type(arg.type).present
    if kind.name == "list" and value is not None:
        item = ArgSpec(arg.name, str(kind.params[0]) if kind.params else "Any")
        return [as_argument(each, item) for each in (value if isinstance(value, list) else [value])]
    if kind.name == "bool" and value in (0, 1):
        return bool(value)
    if kind.name == "int" and isinstance(value, str) and value.isdecimal():
        return int(value)
    return str(value) if kind.name == "str" and type(value) is int else value


class Fetcher:
    def __init__(self, tables: Tables, tools: Collection[str]) -> None:
        self.lines: list[str] = []
        self.plain_calls: dict[str, dict[str, Any]] = {}
        """The arguments of each tool that is called with constants, by which it can be sampled."""
        self._tables = tables
        self._taken = {*tools, *HOST_FUNCTIONS, *BUILTINS, *keyword.kwlist, "row", "rows", "item"}
        self._variables: dict[Table, str] = {}
        self._pending: set[Table] = set()
        self._query: Query | None = None

    def rows(self, text: str) -> str:
        """An expression for the rows of a query. `lines` gains those that fetch its tables.

        The first query decides what is fetched. Later ones must be parts of it.
        """
        if tree := parse(text):
            query = Query(tree, self._tables)
            self._query = self._query or query
            used = [use.table for use in query.uses]
        else:
            used = [table for name, table in self._tables.items() if name in tokens(text)]
        given = [literal(text)]
        for table in dict.fromkeys(used):
            name, variable = table.name, self._variable(table)
            is_plain = name.isidentifier() and not keyword.iskeyword(name)
            given.append(f"{name}={variable}" if is_plain else f"**{{{literal(name)}: {variable}}}")
        return f"sql({', '.join(given)})"

    def _variable(self, table: Table) -> str:
        if table not in self._variables:
            if table in self._pending:
                raise ProgramError(f"{table.name} needs values that only it can give")
            self._pending.add(table)
            records = self._nested(table) if table.parent else self._called(table)
            name = self._variables[table] = self._free_name(table.name)
            self.lines.append(f"{name} = {records}")
            for column in table.columns.values():
                if column.named_through and self._is_named(column):
                    self._look_up(column, column.named_through)
        return self._variables[table]

    def _look_up(self, column: Column, through: Column) -> None:
        key = through.references
        label = key and label_of(key.table)
        assert key and label
        names, rows = self._free_name(f"{column.name}s"), self._variables[column.table]
        pair = f"str(row[{literal(key.name)}]): row[{literal(label.name)}]"
        self.lines.append(f"{names} = {{{pair} for row in {self._variable(key.table)}}}")
        field = f"{literal(column.name)}: {names}.get(str(row.get({literal(through.name)})))"
        self.lines.append(f"{rows} = [{{{field}, **row}} for row in {rows}]")

    def _free_name(self, wanted: str) -> str:
        name = wanted if wanted.isidentifier() else "records"
        while name in self._taken:
            name += "_"
        self._taken.add(name)
        return name

    def _nested(self, table: Table) -> str:
        assert table.parent is not None
        ties = "".join(
            f"{literal(column.name)}: row.get({literal(key.name)}), "
            for column in table.columns.values()
            if (key := column.references) and key.table is table.parent
        )
        items = f"row.get({literal(table.field_name)}) or []"
        return f"[{{{ties}**item}} for row in {self._variable(table.parent)} for item in {items}]"

    def _called(self, table: Table) -> str:
        args = {name: literal(value) for name, value in unfiltered(table.spec).items()}
        loops, added = "", ""
        first = self.plain_calls[table.spec.name] = {}
        for column in table.columns.values():
            if column.argument is None or not (values := self._values(column, column.argument)):
                continue
            name = column.argument.name
            if isinstance(values, list):
                first[name] = values[0]
            if isinstance(values, list) and len(values) == 1:
                args[name] = literal(values[0])
            else:
                args[name] = self._free_name(python_name(name))
                loops += f"for {args[name]} in {values} "
            if not column.is_field:
                added += f"{literal(column.name)}: {args[name]}, "
        given = [f"{python_name(name)}={value}" for name, value in args.items()]
        if table.labels:
            records = _entries(table, given)
        elif table.is_list:
            records = f"every({', '.join([table.spec.name, *given])})"
        else:
            records = f"[{table.spec.name}({', '.join(given)})]"
        if not (loops or added):
            return records
        return f"[{f'{{{added}**row}}' if added else 'row'} {loops}for row in {records}]"

    def _values(self, column: Column, arg: ArgSpec) -> list[Any] | str:
        """The values to call a tool with, or an expression for them. Empty to leave it out."""
        uses = self._uses(column.table)
        needed = [self._needed(use, column) for use in uses]
        is_known = bool(uses) and all(needed) and not self._is_read_otherwise(column.table)
        wanted = [each for some in needed for each in some] if is_known else []
        queries = [each for each in wanted if isinstance(each, exp.Expr)]
        constants = _distinct(as_argument(v, arg) for v in wanted if not isinstance(v, exp.Expr))
        if not arg.required and (column.is_field or not self._is_named(column)):
            return _optional_values(column, arg, [] if queries else constants)
        if wanted and not queries:
            return constants
        if not wanted and arg.required and (key := column.references):
            text = f"SELECT {identifier(key.name)} FROM {identifier(key.table.name)}"
        elif wanted:
            selects = [*queries, *(exp.select(exp.convert(value)) for value in constants)]
            text = " UNION ".join(f"SELECT * FROM ({each.sql('sqlite')})" for each in selects)
        else:
            raise ProgramError(f"{column} is an argument of its tool, so WHERE must set it with =")
        unique = f"WITH found(value) AS ({text}) SELECT DISTINCT value FROM found"
        return f'[row["value"] for row in {self.rows(f"{unique} WHERE value IS NOT NULL")}]'

    def _uses(self, table: Table) -> list[Use]:
        return [use for use in self._query.uses if use.table is table] if self._query else []

    def _is_read_otherwise(self, table: Table) -> bool:
        """Its nested lists or its names are read too, which the conditions on it do not narrow."""
        tables = [use.table for use in self._query.uses] if self._query else []
        through = [c.named_through for t in tables for c in t.columns.values() if self._is_named(c)]
        is_read = any(each.parent is table for each in tables) or any(
            column and column.references and column.references.table is table for column in through
        )
        return is_read and not any(arg.required for arg in table.spec.args)

    def _is_named(self, column: Column) -> bool:
        nodes = self._query.tree.find_all(exp.Column) if self._query else ()
        return any(self._query and self._query.column(node) is column for node in nodes)

    def _needed(self, use: Use, column: Column) -> list[Any]:
        """What a column must equal in one use: constants, and queries that give values."""
        assert self._query is not None
        options = list(self._query.equalities(use, column))
        for others in options:
            if all(constant(other) not in (ABSENT, None) for other in others):
                return [constant(other) for other in others]
        for others in options:
            if len(others) == 1 and (source := self._source_of(others[0], use.table)):
                return [source]
        return []

    def _source_of(self, node: exp.Expr, table: Table) -> exp.Expr | None:
        """A query for every value that a subquery, or another table's column, can have here."""
        query = self._query
        assert query is not None
        found = None
        if isinstance(node, exp.Subquery) and query.stands_alone(node):
            found = node.unnest().copy()
        elif resolved := query.resolve(node):
            source = resolved[0].node
            narrowing = [c for c in query.conditions(source) if self._is_only_about(c, source)]
            found = exp.select(node.copy()).from_(source.copy()).where(*narrowing)
        elif isinstance(node, exp.Column) and node.parent_select:
            for derived in sources(node.parent_select):
                if derived.alias_or_name.lower() == node.table.lower():
                    found = exp.select(node.copy()).from_(derived.copy())
        names = {each.name.lower() for each in found.find_all(exp.Table)} if found else set()
        if found and names & query.named and (common := query.tree.args.get("with_")):
            found.set("with_", common.copy())
            names = {each.name.lower() for each in found.find_all(exp.Table)}
        return None if table.name.lower() in names else found

    def _is_only_about(self, condition: exp.Expr, source: exp.Expr) -> bool:
        assert self._query is not None
        found = [self._query.resolve(node) for node in condition.find_all(exp.Column)]
        return not condition.find(exp.Select) and all(f and f[0].node is source for f in found)


def _entries(table: Table, given: list[str]) -> str:
    """A text has no pages. It is asked for at its largest size, which it must not reach."""
    size, labels = size_argument(table.spec), ", ".join(map(literal, table.labels))
    if size is None:
        return f"entries({table.spec.name}({', '.join(given)}), {labels})"
    most = largest_size(size)
    call = f"{table.spec.name}({', '.join([*given, f'{python_name(size.name)}={most}'])})"
    return f"whole(entries({call}, {labels}), limit={most})"


def _optional_values(column: Column, arg: ArgSpec, constants: list[Any]) -> list[Any]:
    """Only a declared choice is handed to the tool: free text may mean a search, or a bound."""
    choices = column.declared_choices if column.is_field and not column.is_list else []
    is_lifted = arg.name in unfiltered(column.table.spec)
    if len(constants) == 1 and constants[0] in choices:
        return constants
    # A default that filters, with no choice that lifts it, would hide the other records.
    hides = default_of(arg) in choices and str(default_of(arg)).lower() not in ("all", "any")
    return choices if hides and not is_lifted else []


def _distinct(values: Iterable[Any]) -> list[Any]:
    return list({repr(value): value for value in values}.values())

"""What a query does with each column, which decides how the column is stored and indexed."""

import logging
from collections import defaultdict
from collections.abc import Iterator, Mapping
from enum import Enum, auto
from typing import Any

import sqlglot
from sqlglot import exp

from lackpy_cli.sql.tables import Column, Table

logging.getLogger("sqlglot").addHandler(logging.NullHandler())


class Use(Enum):
    COMPUTED = auto()
    """In arithmetic or a sum."""
    AVERAGED = auto()
    MEASURED = auto()
    """Tested for being over or under a number."""
    MATCHED = auto()
    """Tested for being equal to a number."""
    SORTED = auto()
    """In ORDER BY, min or max, or tested for being over or under something that is no number."""
    READ_AS_TEXT = auto()
    """In LIKE or a function of text, or equal to a text: "9.50" is not "9.5" there."""
    TYPED_AS_TEXT = auto()
    """In an expression that is compared with a text. SQLite converts neither side there."""


AS_NUMBER = {Use.COMPUTED, Use.AVERAGED, Use.MEASURED}


_FLAGS = {"true", "false"}
_ARITHMETIC = (exp.Add, exp.Sub, exp.Mul, exp.Div, exp.Mod, exp.Neg, exp.Sum, exp.Avg)
_ROUNDING = (exp.Abs, exp.Round, exp.Floor, exp.Ceil, exp.Pow, exp.Sqrt)
_EQUALITIES = (exp.EQ, exp.NEQ, exp.Is, exp.NullSafeEQ, exp.NullSafeNEQ, exp.In)
_INEQUALITIES = (exp.GT, exp.GTE, exp.LT, exp.LTE, exp.Between)
_EXTREMES = (exp.Min, exp.Max, exp.Least, exp.Greatest)
# These give the value of an operand as it is.
_WRAPPERS = (exp.Paren, exp.Alias, exp.Subquery, exp.Window, exp.Filter, exp.Nullif)
_NEIGHBOURS = (exp.Lag, exp.Lead, exp.FirstValue, exp.LastValue, exp.NthValue)
_CHOICES = (*_EXTREMES, exp.Coalesce, exp.Distinct, exp.Union, exp.Except, exp.Intersect)
_NUMERIC = (*_ARITHMETIC, *_ROUNDING, exp.Count, exp.Length)
_NOT_OF_TEXT = (*_NUMERIC, *_WRAPPERS, *_NEIGHBOURS, *_CHOICES, exp.Case, exp.If, exp.Connector)


class Usage:
    """Columns are followed by name, so one may be credited with a namesake's use."""

    def __init__(self, query: str, tables: list[Table], parameters: Mapping[str, Any]) -> None:
        self._tables = tables
        self._parameters = parameters
        try:
            self._tree: exp.Expr | None = sqlglot.parse_one(query, "sqlite")
        except (sqlglot.errors.SqlglotError, RecursionError):
            self._tree = None  # It is for SQLite to say whether the query is sound.
        self._extracts: dict[str, Column] = {}
        self._aliases: dict[str, list[exp.Expr]] = defaultdict(list)
        for alias in self._all(exp.Alias):
            self._aliases[alias.alias.lower()].append(alias.this)
        for cte in self._all(exp.CTE):
            for name, value in zip(cte.alias_column_names, cte.selects, strict=False):
                self._aliases[name.lower()].append(value)
        for union in self._all(exp.SetOperation):
            for first, other in zip(union.selects, union.expression.selects, strict=False):
                self._aliases[first.alias_or_name.lower()].append(other)

    def uses(self) -> dict[Column, set[Use]]:
        """Each column that the query names, with its uses, if any."""
        uses: dict[Column, set[Use]] = defaultdict(set)
        if self._tree is None:
            cautious = {Use.SORTED, Use.READ_AS_TEXT}
            return {column: cautious for table in self._tables for column in table.columns}
        for node in self._tree.walk():
            if isinstance(node, exp.Column) and not node.is_star:
                for column in self._origins(node):
                    uses.setdefault(column, set())
            for operand, use in self._uses_by(node):
                for column in self._origins(operand):
                    uses[column].add(use)
        for join in self._all(exp.Join):
            for name in join.args.get("using") or ():
                keys = self._origins(exp.column(name.name))
                for column in keys if any(key.holds_numbers for key in keys) else ():
                    uses[column].add(Use.MATCHED)
        return uses

    def mismatch(self) -> tuple[str, str] | None:
        """The message and the hint for a comparison whose sides SQLite never takes for equal."""
        for node in self._all(*_EQUALITIES, *_INEQUALITIES):
            operands = list(node.iter_expressions())
            has_number = any(self._literal(operand) in (int, float) for operand in operands)
            has_flag = any(isinstance(operand, exp.Boolean) for operand in operands)
            has_flag_text = any(each.is_string and each.name.lower() in _FLAGS for each in operands)
            for value in (each for operand in operands for each in self._values(operand, set())):
                if has_number and isinstance(value, exp.TimeToStr | exp.Substring | exp.Date):
                    return (
                        f"{value.sql('sqlite')} gives text, which SQLite takes for greater than "
                        "any number",
                        "put the number in single quotes, or CAST the call AS INTEGER",
                    )
                if not isinstance(value, Column):
                    continue
                if has_flag_text and value.types == {bool}:
                    return f"{value.name} holds booleans", "write TRUE or FALSE, with no quotes"
                if has_flag and value.types == {str} and {*map(str.lower, value.texts)} <= _FLAGS:
                    return f"{value.name} holds text", "compare it with a text in single quotes"
        for condition in self._conditions():
            values = [v for v in self._values(condition, set()) if not isinstance(v, exp.Literal)]
            if values and all(isinstance(v, Column) and _holds_words(v) for v in values):
                return (
                    f"{condition.sql('sqlite')} holds text, which SQLite takes for false",
                    "compare it with a text in single quotes, or write IS NOT NULL",
                )
        return None

    def _conditions(self) -> Iterator[exp.Expr]:
        """The expressions that are taken for true or false."""
        for node in self._all(exp.Where, exp.Having, exp.Not, exp.Connector, exp.If):
            is_value_of_case = isinstance(node.parent, exp.Case) and node.parent.this
            if isinstance(node, exp.Connector):
                yield from (node.left, node.right)
            elif not (isinstance(node, exp.If) and is_value_of_case):
                yield node.this

    def subquery_keys(self) -> Iterator[tuple[Table, Column]]:
        """The columns by which a subquery looks up rows. SQLite indexes joins, but not these."""
        for equality in self._all(exp.EQ):
            select = equality.parent_select
            if select and select.parent_select:
                for name in equality.iter_expressions():
                    for table in self._sources(select, name.text("table")):
                        if isinstance(name, exp.Column) and (column := table.column(name.name)):
                            yield table, column

    def certain_columns(self) -> Iterator[tuple[Table, str]]:
        """Each name that can mean only one table's column, with that table."""
        for name in self._all(exp.Column):
            select = name.parent_select
            if select is None or name.is_star:
                continue
            is_alias = name.name.lower() in self._aliases and not name.find_ancestor(exp.AggFunc)
            if name.table or not (is_alias or select.args.get("joins")):
                yield from ((table, name.name) for table in self._sources(select, name.table))

    def _all(self, *kinds: type[exp.Expr]) -> list[Any]:
        return list(self._tree.find_all(*kinds)) if self._tree else []

    def _extract(self, key: str) -> Column:
        """Stands for what JSON functions give: all values under this key, or of any list."""
        if key not in self._extracts:
            pending = [v for table in self._tables for c in table.columns for v in c.values]
            found: list[Any] = []
            for value in pending:
                if isinstance(value, dict):
                    found += [value[key]] if key in value else []
                    pending += value.values()
                elif isinstance(value, list):
                    found += [] if key else value
                    pending += value
            name = f"the JSON value {key}".strip()
            self._extracts[key] = Column(name, found, is_stored=False)
        return self._extracts[key]

    def _sources(self, select: exp.Select, qualifier: str) -> list[Table]:
        """The given tables in this SELECT's own FROM; with a qualifier, the one that it names."""
        names = {
            source.name.lower()
            for source in select.find_all(exp.Table)
            if source.parent_select is select
            and qualifier.lower() in ("", source.alias_or_name.lower())
        }
        return [table for table in self._tables if table.name.lower() in names]

    def _uses_by(self, node: exp.Expr) -> Iterator[tuple[exp.Expr, Use]]:
        operands = list(node.iter_expressions())
        is_total = isinstance(node, exp.Anonymous) and node.name.lower() == "total"
        if is_total or isinstance(node, (*_ARITHMETIC, *_ROUNDING)):
            use = Use.AVERAGED if isinstance(node, exp.Avg) else Use.COMPUTED
            yield from ((operand, use) for operand in operands)
        elif isinstance(node, (*_EQUALITIES, *_INEQUALITIES)):
            yield from self._compared(operands, by_size=isinstance(node, _INEQUALITIES))
        elif isinstance(node, exp.Case) and node.this:
            tests = [branch.this for branch in node.args["ifs"]]
            yield from self._compared([node.this, *tests], by_size=False)
        elif isinstance(node, exp.Ordered):
            yield from ((key, Use.SORTED) for key in _sort_keys(node))
        elif isinstance(node, _EXTREMES):
            use = Use.MEASURED if any(map(self._is_number, operands)) else Use.SORTED
            yield from ((operand, use) for operand in operands)
        elif isinstance(node, exp.Like | exp.Glob | exp.DPipe | exp.Func) and not (
            isinstance(node, _NOT_OF_TEXT) or _is_cast_to_number(node)
        ):
            yield from ((operand, Use.READ_AS_TEXT) for operand in operands)
        if isinstance(node, exp.Length):
            yield node.this, Use.READ_AS_TEXT

    def _compared(self, operands: list[exp.Expr], by_size: bool) -> Iterator[tuple[exp.Expr, Use]]:
        has_text = any(self._literal(operand) is str for operand in operands)
        for operand in operands:
            if any(self._is_number(other) for other in operands if other is not operand):
                yield operand, Use.MEASURED if by_size else Use.MATCHED
            elif by_size:
                yield operand, Use.SORTED
            elif self._has_digits(operands) or not has_text:
                yield operand, Use.READ_AS_TEXT
            if has_text and self._has_digits(operands) and not self._is_plain_column(operand):
                yield operand, Use.TYPED_AS_TEXT

    def _literal(self, node: exp.Expr) -> type | None:
        """The type of a literal or a parameter."""
        if isinstance(node, exp.Placeholder):
            return type(self._parameters.get(node.name))
        if isinstance(node, exp.Literal):
            return str if node.is_string else float
        return None

    def _has_digits(self, operands: list[exp.Expr]) -> bool:
        """Whether a text among these could be taken for a number. '' and 'N/A' could not."""
        texts = [self._parameters.get(n.name) for n in operands if isinstance(n, exp.Placeholder)]
        texts += [node.name for node in operands if node.is_string]
        return any(character.isdigit() for text in texts for character in str(text))

    def _is_plain_column(self, node: exp.Expr) -> bool:
        values = (
            self._aliases.get(node.name.lower(), ()) if isinstance(node, exp.Column) else [node]
        )
        return all(isinstance(value.unalias(), exp.Column) for value in values)

    def _is_number(self, node: exp.Expr) -> bool:
        return any(
            value.holds_numbers
            if isinstance(value, Column)
            else isinstance(value, _NUMERIC)
            or _is_cast_to_number(value)
            or self._literal(value) in (int, float)
            for value in self._values(node, set())
        )

    def _origins(self, node: exp.Expr) -> list[Column]:
        return [value for value in self._values(node, set()) if isinstance(value, Column)]

    def _values(self, node: exp.Expr, followed: set[str]) -> Iterator[Column | exp.Expr]:
        """The columns and expressions whose value `node` may hand on unchanged."""
        inner: list[exp.Expr] = []
        if isinstance(node, exp.Star) or (isinstance(node, exp.Column) and node.is_star):
            yield from (column for table in self._tables for column in table.columns)
        elif isinstance(node, exp.Column):
            own = self._sources(node.parent_select, node.table) if node.parent_select else []
            columns = [column for table in own if (column := table.column(node.name))]
            yield from columns or filter(None, (table.column(node.name) for table in self._tables))
            if node.name.lower() == "value" and not columns:  # That of json_each.
                yield self._extract("")
            if not (node.table and columns) and node.name.lower() not in followed:
                followed.add(node.name.lower())
                inner = self._aliases.get(node.name.lower(), [])
        elif isinstance(node, exp.JSONExtract | exp.JSONExtractScalar):
            last = node.expression.expressions[-1:]
            yield self._extract(
                last[0].name if last and isinstance(last[0], exp.JSONPathKey) else ""
            )
        elif isinstance(node, (*_WRAPPERS, *_NEIGHBOURS)):
            inner = [node.this]
        elif isinstance(node, exp.Select):
            inner = node.selects
        elif isinstance(node, _CHOICES):
            inner = list(node.iter_expressions())
        elif isinstance(node, exp.Case | exp.If):
            inner = [each for each in node.iter_expressions() if each is not node.this]
        else:
            yield node
        for each in inner:
            yield from self._values(each, followed)


def _holds_words(column: Column) -> bool:
    """Whether it has a text that starts with no digit, as "true" does. Such a text counts as 0."""
    return any(text.strip()[:1].isalpha() for text in column.texts)


def _sort_keys(ordered: exp.Ordered) -> list[exp.Expr]:
    """`ORDER BY 2` means the second of the query's results."""
    query = ordered.find_ancestor(exp.Query)
    if not ordered.this.is_int or query is None:
        return [ordered.this]
    if query.is_star:
        return list(query.selects)
    place = int(ordered.this.name)
    arms = [arm for arm in query.find_all(exp.Select) if arm.parent_select is query.parent_select]
    return [key for arm in arms for key in arm.selects[place - 1 : place]]


def _is_cast_to_number(node: exp.Expr) -> bool:
    return isinstance(node, exp.Cast) and node.to.is_type(*exp.DataType.NUMERIC_TYPES)

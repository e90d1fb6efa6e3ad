"""Make a query's constants the values that the data holds, and its SQL mean what a person means."""

import re
from difflib import get_close_matches
from typing import Any

from sqlglot import exp

from lackpy_cli.catalog.search import split_words, stem
from lackpy_cli.errors import ProgramError
from lackpy_cli.planner.keys import route
from lackpy_cli.planner.query import Query, column_node, conditions, own
from lackpy_cli.planner.schema import Mismatch, categories, quoted
from lackpy_cli.planner.tables import NAMING_FIELDS, Column
from lackpy_cli.planner.units import asked_ratio, conversions
from lackpy_cli.planner.words import squeezed

CLOSE_SPELLING = 0.85
FEW_KINDS = 3
"""Among more values than this, one with a capital is taken for a name."""
_DAY_OR_LESS = re.compile(r"\d{4}(-\d\d){0,2}")
_ORDERINGS = (exp.GT, exp.GTE, exp.LT, exp.LTE, exp.Between)
_BY_MONTH: dict[tuple[str, type], type[exp.Expr]] = {
    **dict.fromkeys([("in", exp.GTE), ("during", exp.GTE), ("for", exp.GTE)], exp.EQ),
    **dict.fromkeys([("before", exp.LT), ("before", exp.LTE)], exp.LT),
    **dict.fromkeys([("after", exp.GT), ("after", exp.GTE)], exp.GT),
}
"""What a comparison should be: "in May" has an end, and "before May" is not before May 31."""
_KEEPING_UNIT = (exp.Sum, exp.Avg, exp.Min, exp.Max, exp.Round)
_TRUTHS = {"true": 1, "yes": 1, "t": 1, "false": 0, "no": 0, "f": 0}


def constant(node: exp.Expr | None) -> Any:
    """The value of a literal; None for any other node."""
    if isinstance(node, exp.Boolean):
        return node.this
    if isinstance(node, exp.Neg) and node.this.is_number:
        return -constant(node.this)
    if not isinstance(node, exp.Literal):
        return None
    if node.is_string:
        return node.name
    return int(node.name) if node.is_int else float(node.name)


def fixed_values(select: exp.Select) -> dict[exp.Expr, set[Any]]:
    """What must equal a constant in every row, and the constants."""
    found: dict[exp.Expr, set[Any]] = {}
    for condition in conditions(select):
        if isinstance(condition, exp.EQ) and (value := constant(condition.expression)) is not None:
            found.setdefault(condition.this, set()).add(value)
    return found


def operands(comparison: exp.Expr) -> list[exp.Expr]:
    """What a comparison's left side is compared with."""
    single = [comparison.args.get(key) for key in ("expression", "low", "high")]
    return [node for node in (*single, *comparison.expressions) if node]


def stored_as(text: str, column: Column, *, loosely: bool = False) -> Any:
    """The one value of a column that a text stands for, if there is one."""
    if text in column.choices:
        return text
    spelled = {squeezed(value): value for value in column.choices}
    wanted = squeezed(text)
    if wanted in spelled or not loosely:
        return spelled.get(wanted)
    # "prod" for "production", "Wren" for "Wren Alder", "1109" for "vm-1109"
    found = [v for key, v in spelled.items() if stem(key) == stem(wanted)]
    found = found or [v for v in spelled.values() if _has_words(str(v), text)]
    if not found and wanted.isalpha() and categories(column):
        found = [v for key, v in spelled.items() if key.startswith(stem(wanted))]
        found = found or [spelled[k] for k in get_close_matches(wanted, spelled, 2, CLOSE_SPELLING)]
    return found[0] if len(found) == 1 else None


def _has_words(value: str, text: str) -> bool:
    return f" {' '.join(split_words(text))} " in f" {' '.join(split_words(value))} "


class Grounding:
    def __init__(self, query: Query) -> None:
        self._query = query
        self._request = query.request
        self._beginnings = {word[:3] for word in split_words(query.request.text)}
        self.unseen: list[tuple[Column, str]] = []
        """Texts from the request that no sample holds. The real reads may."""

    def apply(self) -> None:
        tree = self._query.tree
        for within in list(tree.find_all(exp.In)):
            if field := within.args.get("field"):
                within.replace(exp.EQ(this=field, expression=within.this))
        for either in list(tree.find_all(exp.Or)):
            _group_alternatives(either)
        for node in list(tree.find_all(exp.EQ, exp.NEQ, exp.In, exp.Like, *_ORDERINGS)):
            if isinstance(node, exp.EQ) and constant(node.this) is not None:
                node = node.replace(exp.EQ(this=node.expression, expression=node.this))
            self._comparison(node)
        for select in self._query.selects:
            self._as_people_mean(select)
        if isinstance(tree, exp.Select):
            for result in tree.expressions:
                self._in_asked_unit(result.unalias())

    def _comparison(self, node: exp.Expr) -> None:
        left = node.this
        if isinstance(left, exp.Sum | exp.Avg | exp.Min | exp.Max):
            left = left.this
        column = self._query.column(left)
        if column is None:
            return
        if self._repeats_scope(node, column):
            node.replace(exp.true())
            return
        if column.references and self._joins_itself(node, column):
            node.set("expression", column_node(column.references))
            return
        if column.is_time or self._is_epoch(column, node):
            self._by_day(node, column)
            return
        is_exact = column.is_list or not column.in_records or _is_required(column)
        if is_exact and isinstance(node, exp.Like) and isinstance(node.expression, exp.Literal):
            pattern = exp.convert(node.expression.name.strip("%"))
            kind = exp.NEQ if node.args.get("negate") else exp.EQ
            node = node.replace(kind(this=left, expression=pattern))
        for operand in operands(node):
            value = constant(operand)
            if isinstance(value, str) and isinstance(node, exp.EQ | exp.NEQ | exp.In):
                column, value = self._text(value, column)
                node.set("this", column_node(column, self._alias(column, left)))
            elif isinstance(value, int | float):
                value = self._number(value, column, node)
            if value is not None:
                operand.replace(exp.convert(value))
        if column.is_list:
            self._membership(node)
        elif isinstance(node, exp.NEQ) and None in column.values and constant(node.expression):
            # What has no owner is also "not Wren's".
            node.replace(exp.not_(exp.Is(this=node.this, expression=node.expression)))

    def _repeats_scope(self, node: exp.Expr, column: Column) -> bool:
        """The model sees no column for "team/site", and so tries another."""
        scope, text = self._request.scope.values(), constant(node.args.get("expression"))
        if not scope or not isinstance(text, str) or not isinstance(node, exp.EQ | exp.Like):
            return False
        is_scope = squeezed(text) in map(squeezed, ["".join(scope), *scope])
        return is_scope and stored_as(text, column) is None

    def _joins_itself(self, node: exp.Expr, column: Column) -> bool:
        """`reader_id = id` with no table named means the id of readers."""
        key = column.table.key
        if not (isinstance(node, exp.EQ) and key and key is not column):
            return False
        return bool(node.expression == column_node(key, node.this.text("table")))

    def _alias(self, column: Column, written: exp.Column) -> str:
        return written.table if self._query.aliases[written.table] is column.table else ""

    def _text(self, text: str, column: Column) -> tuple[Column, Any]:
        """Look in the column, then in its neighbours: "Wren" is no `reader_id`, but is a name."""
        if isinstance(column.blank, bool) and text.lower() in _TRUTHS:
            return column, _TRUTHS[text.lower()]
        if not column.in_records and not column.references:
            return column, stored_as(text, column, loosely=True) or text
        is_name = split_words(column.name)[-1:] in [[field] for field in NAMING_FIELDS]
        is_name = is_name or (text.istitle() and len(column.seen) > FEW_KINDS)
        if is_name and text and not any(word[:3] in self._beginnings for word in split_words(text)):
            # A kind may be said in other words, but a name may not.
            raise ProgramError(f"the request does not name {quoted(text)}")
        tables = self._query.tables
        near = [column.references.table] if column.references else []
        near += [column.table, *(t for t in tables.values() if route([column.table], t, tables))]
        for loosely in (False, True):
            if (value := stored_as(text, column, loosely=loosely)) is not None:
                return column, value
            if column.references and stored_as(text, column.references) is not None:
                return column, stored_as(text, column.references)
            for table in near[: 2 if loosely else None]:
                holders = {c: stored_as(text, c, loosely=loosely) for c in table.columns.values()}
                found = [(c, value) for c, value in holders.items() if value is not None]
                if (
                    len(found) == 1
                    and not text.isdecimal()
                    and (not loosely or found[0][0].is_unique)
                ):
                    return found[0]
        self.unseen.append((column, text))
        return column, text

    def _number(self, number: float, column: Column, node: exp.Expr) -> Any:
        if isinstance(column.blank, str) and isinstance(node, exp.EQ | exp.In) and column.seen:
            stored = stored_as(str(number), column, loosely=True)
            if stored is None and not _holds_numbers(column):
                raise Mismatch(f"{column} holds text", f", such as {quoted(column.seen[0])}")
            return number if stored is None else stored
        return conversions(self._request, column.name).get(number, number)

    def _is_epoch(self, column: Column, node: exp.Expr) -> bool:
        is_large = all(isinstance(value, int) and value > 10**8 for value in column.seen)
        dated = any(re.search(r"'(\d{4}-\d\d|now)", each.sql()) for each in operands(node))
        return type(column.blank) is int and is_large and dated

    def _by_day(self, node: exp.Expr, column: Column) -> None:
        """Compare as coarsely as the constant: noon on May 31 is `<= '2019-05-31'`."""
        if not isinstance(node.this, exp.Column):
            return
        if not column.is_time:
            scale = 1000 if max(column.seen, default=0) > 10**11 else 1
            seconds = node.this / scale if scale > 1 else node.this
            node.set(
                "this",
                exp.Anonymous(this="datetime", expressions=[seconds, exp.convert("unixepoch")]),
            )
        relation, month = self._request.month
        day = str(constant(node.expression))
        meant = _BY_MONTH.get((relation, type(node)))
        if meant and day[5:7] == month and self._is_only_bound(node):
            node = node.replace(meant(this=node.this, expression=exp.convert(day[:7])))
        texts = [str(constant(operand)) for operand in operands(node)]
        if texts and all(map(_DAY_OR_LESS.fullmatch, texts)) and len(set(map(len, texts))) == 1:
            for operand, text in zip(operands(node), texts, strict=True):
                operand.replace(exp.convert(text))
            if column.in_records and not isinstance(node, exp.GTE | exp.LT):
                node.set("this", exp.func("substr", node.this, 1, len(texts[0]), dialect="sqlite"))

    def _is_only_bound(self, node: exp.Expr) -> bool:
        where = node.find_ancestor(exp.Where)
        return where is not None and list(where.find_all(exp.Column)).count(node.this) == 1

    def _membership(self, node: exp.Expr) -> None:
        """A list "equals" each value that it holds."""
        values = operands(node)
        if isinstance(node, exp.EQ | exp.NEQ | exp.In) and values:
            tests = [exp.Anonymous(this="has", expressions=[node.this.copy(), v]) for v in values]
            either = exp.or_(*tests)
            either = exp.paren(either) if len(tests) > 1 else either
            node.replace(exp.not_(either) if isinstance(node, exp.NEQ) else either)

    def _as_people_mean(self, select: exp.Select) -> None:
        """Where SQLite's rules would give a quietly different answer."""
        for node in own(select, exp.Div):
            node.set("typed", False)  # 7 / 2 is 3.5
        for node in own(select, exp.Ordered):
            if (column := self._query.column(node.this)) and None in column.values:
                node.set("nulls_first", False)  # What has no price is not the cheapest.
        for node in own(select, exp.Column):
            column, parent = self._query.column(node), node.parent
            is_ranked = isinstance(parent, (exp.Ordered, exp.Min, exp.Max, *_ORDERINGS))
            if column and is_ranked and _holds_numbers(column):
                node.replace(exp.cast(node, "REAL"))  # "9" is less than "10".
            elif column and column.is_time and isinstance(parent, exp.Add | exp.Sub):
                raise ProgramError(f"{column} is a date in text; use julianday() to count days")
            elif column and column.is_list and isinstance(parent, exp.Group):
                raise ProgramError(f"{column} is a list, and cannot be grouped by")
            elif column and column.is_list and isinstance(parent, exp.Is):
                node.replace(exp.Nullif(this=node.copy(), expression=exp.convert("[]")))
            elif column and column.is_list and isinstance(parent, exp.Length):
                parent.replace(exp.Anonymous(this="json_array_length", expressions=[node]))
        user = select.parent and select.parent.parent
        is_one_row = select.args.get("limit") or own(select, exp.AggFunc)
        if isinstance(user, exp.EQ) and user.expression is select.parent and not is_one_row:
            # SQLite would compare with the first row alone.
            user = user.replace(exp.In(this=user.this, query=select.parent))
        if isinstance(user, exp.In) and isinstance(user.parent, exp.Not):
            # One null in the list would make NOT IN true of nothing.
            column = self._query.column(select.expressions[0])
            if column and column is not column.table.key and column.in_records:
                select.where(select.expressions[0].is_(exp.null()).not_(), copy=False)

    def _in_asked_unit(self, result: exp.Expr) -> None:
        """A small model forgets the factor or gets it wrong, so any of its own is replaced."""
        inner, scalings = result, []
        while isinstance(inner, _KEEPING_UNIT) or self._is_scaling(inner):
            scalings += [inner] if self._is_scaling(inner) else []
            inner = inner.this
        factors = [inner.left, inner.right] if isinstance(inner, exp.Mul) else [inner]
        columns = [self._query.column(factor) for factor in factors]
        for column in columns if all(columns) else ():
            ratio = column and asked_ratio(self._request, column.name)
            if ratio and ratio != 1:
                whole = result.this if isinstance(result, exp.Round) else result
                for scaling in scalings:
                    bare = scaling.replace(scaling.this)
                    whole = bare if scaling is whole else whole
                divisor = exp.convert(float(ratio))
                whole.replace(exp.Div(this=whole.copy(), expression=divisor, typed=True))
                return

    def _is_scaling(self, node: exp.Expr) -> bool:
        """It multiplies or divides by a number that is not from the request."""
        factor = constant(node.expression) if isinstance(node, exp.Div | exp.Mul) else None
        return factor is not None and not self._request.says(factor)


def _group_alternatives(either: exp.Or) -> None:
    """In `town = 'A' OR town = 'B' AND age > 9`, the age is meant for both towns."""
    left, right = (
        list(side.flatten(unnest=False)) if isinstance(side, exp.And) else [side]
        for side in (either.left, either.right)
    )
    one, other = left[-1], right[0]
    are_choices = isinstance(one, exp.EQ) and isinstance(other, exp.EQ) and one.this == other.this
    if are_choices and (len(left) == 1) != (len(right) == 1):
        either.replace(exp.and_(*left[:-1], exp.or_(one, other), *right[1:]))


def _is_required(column: Column) -> bool:
    sources = column.table.sources
    required = [[source.columns[name] for name in source.required] for source in sources]
    return bool(sources) and all(column in columns for columns in required)


def _holds_numbers(column: Column) -> bool:
    """Numbers that are stored as text."""
    texts = [value for value in column.seen if value not in ("", "null")]
    return bool(texts) and all(
        isinstance(value, str) and re.fullmatch(r"-?\d+(\.\d+)?", value) for value in texts
    )

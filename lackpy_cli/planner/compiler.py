"""Turn a model's SQL into a program: the calls that fetch, the query, and the answer's shape."""

from dataclasses import dataclass, field

from sqlglot import exp

from lackpy_cli.catalog.kits import Kit
from lackpy_cli.errors import ProgramError
from lackpy_cli.planner import relevance
from lackpy_cli.planner.changes import Changes
from lackpy_cli.planner.fetch import Fetcher
from lackpy_cli.planner.grouping import check_groups
from lackpy_cli.planner.query import Query, conditions, name_node, own, parse_query, sources
from lackpy_cli.planner.tables import Column, Tables
from lackpy_cli.planner.values import Grounding, constant, fixed_values, operands
from lackpy_cli.planner.words import Request
from lackpy_cli.program.signatures import literal


@dataclass
class Compiled:
    code: str
    for_many: str = ""
    """Where `code` expects one row: the program to use if the data has several."""
    unseen: list[tuple[Column, str]] = field(default_factory=list)
    is_total: bool = False
    guessed: Column | None = None
    """The one column that it gives, if the request has no word for it."""
    inferred: list[str] = field(default_factory=list)


def compile_query(text: str, tables: Tables, kit: Kit, request: Request) -> Compiled:
    """Raises ProgramError, with a reason that a model can act on."""
    tree = parse_query(text)
    changes = Changes(tree, tables, kit, request)
    query = Query(tree, tables, request)
    changes.tie_to_keys(query)
    grounding = Grounding(query)
    grounding.apply()
    check_groups(query)
    query.derive_joins()
    fetcher = Fetcher(query, kit)
    if changes.calls:
        ending = changes.source(fetcher)
        return Compiled("\n".join([*fetcher.lines(), *ending]), unseen=grounding.unseen)
    if not tree.find(exp.Table):
        raise ProgramError("it reads no table")
    inferred = relevance.inferred_conditions(query)
    reading = _Reading(query, fetcher)
    code = reading.code(single=reading.is_single)
    for_many = reading.code(single=False) if reading.is_single else ""
    is_total = bool(tree.selects[0].find(exp.AggFunc))
    return Compiled(code, for_many, grounding.unseen, is_total, reading.guessed, inferred)


class _Reading:
    """One value, one record, a list of either, or a mapping: the plainest shape that fits."""

    def __init__(self, query: Query, fetcher: Fetcher) -> None:
        self._query, self._fetcher = query, fetcher
        self._tree = tree = query.tree
        if isinstance(tree, exp.Select):
            self._drop_ranking(tree)
            self._widen_guess(tree)
            _label_groups(tree)
        relevance.require_named_columns(query)
        self.guessed = self._guessed(tree)
        self.is_single = isinstance(tree, exp.Select) and self._has_one_row(tree)
        self.is_single |= not query.request.speaks_of_several
        first = next(tree.find_all(exp.Select, bfs=False))
        if isinstance(tree, exp.Select) and tree.args.get("joins"):
            self._undo_fan_out(tree)
        self._comment = f"# {_in_words(tree)}"
        self._pair = self._key_and_value(first)
        self._names = _name_results(first)
        self._rows = fetcher.rows(tree)

    def code(self, *, single: bool) -> str:
        lines, tree, names = [self._comment, *self._fetcher.lines()], self._tree, self._names
        clauses = {name for name, value in tree.args.items() if value}
        if (
            names == ["*"]
            and clauses == {"expressions", "from_"}
            and len(self._fetcher.variables) == 1
        ):
            for name, reply in self._fetcher.bare_calls.items():
                is_one_record = self._fetcher.variables[name] != reply
                if is_one_record == single:
                    return "\n".join([*lines[1:-1], reply])
        is_column = len(names) == 1 and names != ["*"]
        if single:
            answer = f"only(rows)[{literal(names[0])}]" if is_column else "only(rows)"
        elif is_column:
            answer = f"[row[{literal(names[0])}] for row in rows]"
        elif self._pair:
            key, value = (literal(names[place]) for place in self._pair)
            answer = f"{{row[{key}]: row[{value}] for row in rows}}"
        else:
            return "\n".join([*lines, self._rows])
        return "\n".join([*lines, f"rows = {self._rows}", answer])

    def _has_one_row(self, select: exp.Select) -> bool:
        limit = select.args.get("limit")
        if limit:
            return bool(constant(limit.expression) == 1)
        if group := select.args.get("group"):
            fixed = fixed_values(select)
            return all(node in fixed for node in group.expressions)
        if any(node.find(exp.AggFunc) in own(select, exp.AggFunc) for node in select.expressions):
            return True
        # A table has one row left once a unique column of it is tied to one value.
        tied = {alias for alias, table in self._query.aliases.items() if table.is_one_record}
        for _ in sources(select):
            for condition in conditions(select):
                tied |= self._tied_by(condition, tied)
        return all(source.alias_or_name in tied for source in sources(select))

    def _tied_by(self, condition: exp.Expr, tied: set[str]) -> set[str]:
        if not isinstance(condition, exp.EQ | exp.In):
            return set()
        others = operands(condition) or [condition.args["query"]]
        if len(others) != 1:
            return set()
        found = set()
        for node, other in ((condition.this, others[0]), (others[0], condition.this)):
            column, inner = self._query.column(node), other.unnest()
            is_one = constant(other) is not None or other.text("table") in tied
            is_one = is_one or (isinstance(inner, exp.Select) and self._has_one_row(inner))
            is_extreme = isinstance(inner, exp.Select) and inner.selects[0].key in ("min", "max")
            if column and is_one and (is_extreme or _identifies(column)):
                found.add(node.text("table"))
        return found

    def _drop_ranking(self, select: exp.Select) -> None:
        """Whoever asks which town has the most readers wants the town, and not also how many."""
        order, results = select.args.get("order"), select.expressions
        if order and select.args.get("limit") and len(results) == 2:
            second, ranked_by = results[1].unalias(), order.expressions[0].this
            # `count(DISTINCT id)` stands for `count(*)`, but one column does not for another.
            is_alike = second.key == ranked_by.key and not isinstance(second, exp.Column)
            is_ranking = second == ranked_by or is_alike
            if is_ranking and self._query.request.asks_for_one_thing:
                select.set("expressions", results[:1])

    def _guessed(self, tree: exp.Query) -> Column | None:
        """The one column in the results, if it is not asked for and does not just name a record."""
        nodes = [node for result in tree.selects for node in result.find_all(exp.Column)]
        column = self._query.column(nodes[0]) if len(nodes) == len(tree.selects) == 1 else None
        if column is None or column.references or tree.selects[0].find(exp.Count, exp.Add):
            return None
        return column if relevance.is_guess(column, self._query.request) else None

    def _widen_guess(self, select: exp.Select) -> None:
        """Several columns of which the request names none are a guess at "the whole record"."""
        columns = [self._query.column(node) for node in select.expressions]
        is_guess = all(c and not relevance.is_asked(c, self._query.request) for c in columns)
        if is_guess and len(columns) > 2 and len(sources(select)) == 1:
            select.set("expressions", [exp.Star()])

    def _undo_fan_out(self, select: exp.Select) -> None:
        """A join repeats a reader for each loan, and "which readers" wants each once."""
        if isinstance(select.expressions[0], exp.Star):
            table = name_node(sources(select)[0].alias_or_name)
            select.set("expressions", [exp.Column(this=exp.Star(), table=table)])
        nodes = select.expressions
        columns = [self._query.column(node) for node in nodes]
        is_one_table = len({node.text("table") for node in nodes}) == 1
        if is_one_table and any(
            _identifies(c) if c else n.is_star for c, n in zip(columns, nodes, strict=True)
        ):
            select.distinct(copy=False)

    def _key_and_value(self, select: exp.Select) -> tuple[int, int] | None:
        """The places of the two results of "X per Y"."""
        group, results = select.args.get("group"), [node.unalias() for node in select.expressions]
        if select is self._tree and group and len(results) == 2 and len(group.expressions) == 1:
            for key, value in ((0, 1), (1, 0)):
                column = self._query.column(results[key])
                is_key = results[key] == group.expressions[0] or (column and column.is_unique)
                if is_key and results[value].find(exp.AggFunc):
                    return key, value
        return None


def _label_groups(select: exp.Select) -> None:
    """A total for each group is of no use without the group that it belongs to."""
    group = select.args.get("group")
    are_totals = all(result.find(exp.AggFunc) for result in select.expressions)
    if group and are_totals and not select.args.get("limit"):
        keys = [node.copy() for node in group.expressions if node not in fixed_values(select)]
        select.set("expressions", [*keys, *select.expressions])


def _in_words(tree: exp.Query) -> str:
    """The whole question on one line, before its filters are handed to the tools."""
    tree = tree.copy()
    for join in tree.find_all(exp.Join):
        join.set("on", None)
    if len(list(tree.find_all(exp.Table))) == 1:
        for node in tree.find_all(exp.Column):
            node.set("table", None)
    text = tree.sql("sqlite", normalize_functions="lower").removeprefix("SELECT ")
    return " ".join(text.split())


def _identifies(column: Column) -> bool:
    is_name = column.is_unique and isinstance(column.blank, str) and len(column.values) > 1
    return column is column.table.key or (is_name and not column.is_time)


def _name_results(select: exp.Select) -> list[str]:
    """Give each result a name of its own, such as `sum_pages`."""
    names: list[str] = []
    for node in select.expressions:
        name = "*" if node.is_star else node.alias_or_name
        if not isinstance(node, exp.Column | exp.Alias | exp.Star):
            function, column = node.find(exp.AggFunc), node.find(exp.Column)
            words = [function.key if function else "", column.name if column else ""]
            name = "_".join(filter(None, words)) or "value"
        if name in names:
            name = f"{node.text('table') or len(names) + 1}_{name}"
        if name != "*" and (
            name != node.alias_or_name or not isinstance(node, exp.Column | exp.Alias)
        ):
            node.replace(exp.Alias(this=node.unalias().copy(), alias=name_node(name)))
        names.append(name)
    return names

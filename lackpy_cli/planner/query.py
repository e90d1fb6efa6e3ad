"""A model's SQL, with each column tied to a real one and the joins derived from the keys."""

from collections.abc import Iterator

import sqlglot
from sqlglot import exp

from lackpy_cli.catalog.search import terms
from lackpy_cli.errors import ProgramError, suggest
from lackpy_cli.planner.keys import Link, links_between, route
from lackpy_cli.planner.schema import identifier
from lackpy_cli.planner.tables import Column, Table, Tables
from lackpy_cli.planner.words import Request


def name_node(name: str) -> exp.Identifier:
    return exp.to_identifier(name, quoted=identifier(name) != name)


def column_node(column: Column, alias: str = "") -> exp.Column:
    return exp.Column(this=name_node(column.name), table=name_node(alias or column.table.name))


def own(select: exp.Select, kind: type[exp.Expr]) -> list[exp.Expr]:
    """The nodes of a kind in this very SELECT, and not in its subqueries."""
    return [node for node in select.find_all(kind) if node.parent_select is select]


def sources(select: exp.Select) -> list[exp.Expr]:
    """What follows FROM and each JOIN."""
    clauses = [select.args.get("from_"), *(select.args.get("joins") or ())]
    return [clause.this for clause in clauses if clause]


def conditions(select: exp.Select) -> Iterator[exp.Expr]:
    """The conditions that every row meets: those of WHERE and ON, split at AND."""
    pending = [join.args.get("on") for join in select.args.get("joins") or ()]
    if where := select.args.get("where"):
        pending.append(where.this)
    for node in pending:
        if isinstance(node, exp.And):
            pending += [node.left.unnest(), node.right.unnest()]
        elif node:
            yield node


def parse_query(text: str) -> exp.Query:
    try:
        tree = sqlglot.parse_one(text, "sqlite")
    except sqlglot.errors.SqlglotError:
        raise ProgramError("that is not valid SQL") from None
    if not isinstance(tree, exp.Select | exp.SetOperation) or tree.find(exp.With):
        raise ProgramError("it must be one SELECT, with no WITH")
    return tree


class Query:
    """From its making on, every column in `tree` is qualified by a key of `aliases`."""

    def __init__(self, tree: exp.Query, tables: Tables, request: Request) -> None:
        self.tree = tree
        self.tables = tables
        self.request = request
        self.aliases: dict[str, Table] = dict(tables)
        for select in self.selects:
            for node in own(select, exp.Column):
                self._resolve(node, select)
        self._drop_aliases()
        for comparison in list(tree.find_all(exp.In, exp.EQ)):
            self._align_subquery(comparison)

    @property
    def selects(self) -> list[exp.Select]:
        return list(self.tree.find_all(exp.Select))

    def column(self, node: exp.Expr | None) -> Column | None:
        if isinstance(node, exp.Column) and node.table in self.aliases:
            return self.aliases[node.table].columns.get(node.name)
        return None

    def _table(self, node: exp.Expr) -> Table:
        for name, table in self.tables.items():
            if name == node.name.lower():
                return table
        raise ProgramError(f'there is no table "{node.name}"; {suggest(node.name, self.tables)}')

    def _visible(self, select: exp.Select | None) -> list[tuple[str, Table]]:
        """The tables that a SELECT can see under each name, its own first."""
        found = []
        while select:
            nodes = [node for node in sources(select) if isinstance(node, exp.Table)]
            found += [(node.alias_or_name, self._table(node)) for node in nodes]
            select = select.parent_select
        return found

    def _resolve(self, node: exp.Expr, select: exp.Select) -> None:
        """Small models often put a real column in the wrong table, or forget to join its table."""
        assert isinstance(node, exp.Column)
        visible = self._visible(select)
        here = visible[: len(sources(select))]
        is_derived = not all(isinstance(source, exp.Table) for source in sources(select))
        is_result = node.name in (e.alias for e in select.expressions if node.parent is not e)
        if is_derived or (is_result and not node.table):
            return
        named = [pair for pair in (*visible, *self.tables.items()) if pair[0] == node.table]
        start = [table for _, table in here]
        routes = {name: route(start, table, self.tables) for name, table in self.tables.items()}
        linked = sorted((n for n in routes if routes[n]), key=lambda n: len(routes[n] or ()))
        for alias, table in [*named, *here, *((name, self.tables[name]) for name in linked)]:
            column = table.column(node.name)
            if column or node.is_star:
                if [seen for _, seen in visible].count(table) < 2:
                    alias = table.name
                self.aliases[alias] = table
                node.set("table", name_node(alias))
                if column:
                    node.set("this", name_node(column.name))
                return
        known = [name for table in start for name in table.columns]
        raise ProgramError(f'there is no column "{node.name}"; {suggest(node.name, known)}')

    def _drop_aliases(self) -> None:
        """Only a table that is used twice needs one."""
        for node in self.tree.find_all(exp.Table):
            table = self._table(node)
            node.set("this", name_node(table.name))
            if self.aliases.get(node.alias) is not table:
                node.set("alias", None)

    def _align_subquery(self, comparison: exp.Expr) -> None:
        """`id IN (SELECT id FROM loans)` means the column of loans that refers to that id."""
        subquery = comparison.args.get("query") or comparison.args.get("expression")
        if not isinstance(subquery, exp.Subquery) or not isinstance(subquery.this, exp.Select):
            return
        select, outer = subquery.this, self.column(comparison.this)
        inner = self.column(select.expressions[0])
        if not (outer and inner and sources(select)):
            return
        here, there = self._meant_table(comparison.this), self._meant_table(select.expressions[0])
        if (here, there) == (outer.table, inner.table) and self._is_join(outer, inner):
            return
        links = links_between(here, there)
        links = [link for link in links if link[0] is outer] or links
        is_id = outer.references or outer is outer.table.key
        if links and is_id:
            left, right = self._likeliest(links)
            alias = comparison.this.table if here is outer.table else ""
            comparison.set("this", column_node(left, alias))
            select.set("expressions", [column_node(right)])
        elif is_id and inner.references and here is there:
            raise ProgramError(f"{outer} is never one of {inner}")

    def _meant_table(self, node: exp.Column) -> Table:
        """A column's own table if its SELECT reads that, and else the one after FROM."""
        table = self.aliases[node.table]
        listed = sources(node.parent_select) if node.parent_select else []
        read = [self._table(source) for source in listed if isinstance(source, exp.Table)]
        return read[0] if read and table not in read else table

    def derive_joins(self) -> None:
        for select in self.selects:
            if sources(select) and all(isinstance(node, exp.Table) for node in sources(select)):
                self._derive_joins(select)

    def _derive_joins(self, select: exp.Select) -> None:
        self._drop_idle_start(select)
        written = {join.this.alias_or_name: join for join in select.args.get("joins") or ()}
        first = sources(select)[0].alias_or_name
        outer = {alias for alias, _ in self._visible(select.parent_select)} - {first, *written}
        used = [node for node in own(select, exp.Column) if not self._only_joins(node)]
        needed = [alias for alias in written if self._is_wanted(alias, select)]
        needed += [node.text("table") for node in used if node.text("table") not in outer]
        # A list within records is fetched with them.
        needed += [
            t.parent.name for a in (first, *needed) if (t := self.aliases.get(a)) and t.parent
        ]
        joins: dict[str, exp.Expr | None] = {first: None}
        for alias in sorted(filter(None, needed), key=lambda alias: alias not in written):
            self._join(alias, joins, written, select)
        select.set("joins", [join for join in joins.values() if join])

    def _drop_idle_start(self, select: exp.Select) -> None:
        """A table after FROM that nothing uses or asks for would only repeat and lose rows."""
        start, *others = sources(select)
        used = [node.text("table") for node in own(select, exp.Column)]
        is_outer = any(alias in used for alias, _ in self._visible(select.parent_select))
        if others or is_outer or own(select, exp.Star) or not used or start.alias_or_name in used:
            return
        if used[0] in self.tables and not self._is_wanted(start.alias_or_name, select):
            start.replace(exp.Table(this=name_node(used[0])))

    def _only_joins(self, node: exp.Expr) -> bool:
        comparison = node.parent
        in_join = isinstance(node.find_ancestor(exp.Join, exp.Select), exp.Join)
        return in_join and isinstance(comparison, exp.EQ) and bool(self._sides(comparison))

    def _is_wanted(self, alias: str, select: exp.Select) -> bool:
        """A table whose columns are not used still decides which rows there are, and how many."""
        counts_groups = bool(select.args.get("group") and select.find(exp.Count))
        subject = self.aliases[alias].subject
        # In "series name of the TV channel", no word is left over for a table `tv_series`.
        results = [node for result in select.expressions for node in result.find_all(exp.Column)]
        spent = set(terms(" ".join(f"{node.table} {node.name}" for node in results)))
        return counts_groups or (subject <= self.request.terms and not subject <= spent)

    def _sides(self, condition: exp.Expr) -> Link | None:
        if isinstance(condition, exp.EQ):
            left, right = self.column(condition.left), self.column(condition.right)
            if left and right:
                return left, right
        return None

    def _join(
        self,
        alias: str,
        joins: dict[str, exp.Expr | None],
        written: dict[str, exp.Join],
        select: exp.Select,
    ) -> None:
        if alias in joins:
            return
        table, join = self.aliases[alias], written.get(alias)
        path = route([self.aliases[name] for name in joins], table, self.tables)
        if join and self._keeps(join, path, select):
            joins[alias] = None
            for node in join.find_all(exp.Column):
                if node.table in written:
                    self._join(node.table, joins, written, select)
            del joins[alias]  # It goes after the tables that its condition names.
            joins[alias] = join
        elif path:
            for here, there in path:
                links = links_between(here, there)
                joins[there.name] = joined = exp.Join(this=exp.Table(this=name_node(there.name)))
                if links:
                    left, right = self._likeliest(links)
                    joined.set("on", column_node(left).eq(column_node(right)))
            if join:
                self._carry_over(join, joined)
        else:
            raise ProgramError(f"nothing links {alias} to {', '.join(joins)}")

    def _keeps(self, join: exp.Join, path: object, select: exp.Select) -> bool:
        """The model's own condition stands if it is on a key, or if no key is known."""
        alias = join.this.alias_or_name
        for condition in conditions(select):
            sides = self._sides(condition)
            is_about = alias in (node.table for node in condition.find_all(exp.Column))
            if (
                sides
                and is_about
                and condition.find_ancestor(exp.Join, exp.Select) in (join, select)
            ):
                return not path or self._is_join(*sides)
        return not path and bool(join.args.get("on") or join.args.get("using"))

    def _carry_over(self, written: exp.Join, derived: exp.Join) -> None:
        derived.set("side", written.args.get("side"))
        condition = written.args.get("on")
        if isinstance(condition, exp.And):
            derived.on(*(part for part in condition.flatten() if not self._sides(part)), copy=False)

    def _is_join(self, left: Column, right: Column) -> bool:
        if (left.references or left) is (right.references or right):
            return True
        texts = {value for value in left.seen if isinstance(value, str) and not value.isdecimal()}
        # A key that the samples could not show is taken on the model's word.
        unknown = [side for side in (left, right) if not side.seen and not side.references]
        return bool(unknown) or not texts.isdisjoint(right.seen)

    def _likeliest(self, links: list[Link]) -> Link:
        """Of `home_address_id` and `work_address_id`, the one that the request speaks of."""
        scores = [len(set(terms(f"{a.name} {b.name}")) & self.request.terms) for a, b in links]
        if scores.count(max(scores)) > 1:
            options = " or ".join(f"{left} = {right}" for left, right in links)
            raise ProgramError(f"the join is not clear: it may be {options}")
        return links[scores.index(max(scores))]

"""Groups and conditions that SQLite accepts or rejects, but never as a person meant them."""

from sqlglot import exp

from lackpy_cli.errors import ProgramError
from lackpy_cli.planner.query import Query, column_node, conditions, own, sources
from lackpy_cli.planner.tables import Column
from lackpy_cli.planner.values import fixed_values


def check_groups(query: Query) -> None:
    """Raises ProgramError."""
    for select in query.selects:
        _move_totals_to_having(select, query)
        _require_one_value_each(select, query)
        _require_possible(select, query)
        _require_several_to_count(select, query)


def _move_totals_to_having(select: exp.Select, query: Query) -> None:
    """`FROM readers WHERE count(loans.id) > 1` counts for each reader."""
    totals = [
        node
        for node in own(select, exp.AggFunc)
        if node.find_ancestor(exp.Where, exp.Select) is select.args.get("where")
    ]
    table = query.aliases.get(sources(select)[0].alias_or_name) if totals else None
    if table is None or table.key is None:
        return
    for condition in list(conditions(select)):
        if any(node is total for node in condition.walk() for total in totals):
            select.having(condition.copy(), copy=False)
            condition.replace(exp.true())
    if not select.args.get("group"):
        select.group_by(column_node(table.key, sources(select)[0].alias_or_name), copy=False)


def _require_one_value_each(select: exp.Select, query: Query) -> None:
    """For a number that varies within a group, SQLite gives that of any one row."""
    group = select.args.get("group")
    keys = [query.column(node) for node in group.expressions] if group else []
    for column in (query.column(node.unalias()) for node in select.expressions):
        is_amount = column and type(column.blank) in (int, float) and not column.references
        if column and is_amount and keys and all(_varies(column, key) for key in keys):
            raise ProgramError(f"each group has several of {column}; use sum() or another total")


def _varies(column: Column, key: Column | None) -> bool:
    if key is None or key.table is not column.table or key.is_list:
        return False
    return len(set(zip(key.values, column.values, strict=False))) > len(set(key.values))


def _require_possible(select: exp.Select, query: Query) -> None:
    """No row has `town = 'A' AND town = 'B'`, and no rows would look like an answer."""
    for node, values in fixed_values(select).items():
        if len(values) > 1 and (column := query.column(node)):
            raise ProgramError(f"no row has two of {column}; use INTERSECT for both, or else OR")


def _require_several_to_count(select: exp.Select, query: Query) -> None:
    """The pages of book 12 are not found by counting book 12, nor those of each book."""
    tables = {node.text("table") for node in select.find_all(exp.Column)}
    is_one_table = len(tables) == len(sources(select)) == 1
    if not (select is query.tree and is_one_table):
        return
    singled = list(fixed_values(select)) if isinstance(select.selects[0], exp.Count) else []
    if (group := select.args.get("group")) and own(select, exp.Count):
        singled += group.expressions
    for column in filter(None, map(query.column, singled)):
        table = column.table
        is_sure = table.is_whole or any(source.path is None for source in table.sources)
        if column is table.key and is_sure:
            raise ProgramError(f"only one record has that {column}; select a column of it")

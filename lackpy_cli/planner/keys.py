"""Which columns and arguments name the records of another table, by their names and values.

A model is told these links. No query is ever changed by them.
"""

from collections.abc import Collection, Iterable

from lackpy_cli.catalog.search import split_words
from lackpy_cli.planner.request import overlap
from lackpy_cli.planner.samples import required
from lackpy_cli.planner.tables import LABEL_FIELDS, Column, Table, Tables
from lackpy_cli.spec.specs import ArgSpec, ToolSpec

ID_NAMES = frozenset(("id", "ids", "uid", "uuid", "number", "index", "key", "sku", "code", "login"))
"""What APIs call an identifier."""
MIN_SHARED = 0.7
"""Real data has a few references to records that are gone."""


def key_of(table: Table) -> Column | None:
    """The column by which other tools and tables name a record."""
    if not table.is_list and (needed := required(table.spec)):
        return table.column(needed[-1].name)
    for name in ("number", "id"):
        found = table.column(name)
        if found and found.is_field and (found.is_unique or not found.values):
            return found
    first = table.fields[:2]
    # The sample of a tool that needs an argument is of one call, where anything may be unique.
    leading = [] if required(table.spec) else first[:1]
    return next((c for c in first if c.is_unique and (c in leading or is_id(c.name))), None)


def subject_score(arg: ArgSpec, spec: ToolSpec, table: str) -> float:
    """How well a table's name fits what an argument identifies. 0 if it does not."""
    if about := _about(arg.name):  # `order_id`, `order`
        fits = overlap(" ".join(about), split_words(table)) == 1
        return 2 + overlap(table, about) if fits else 0
    # For a bare `id`, the words around it say whose it is. Of two that fit, the longer is meant.
    context = (arg.description, spec.name, spec.summary)
    fit = sum(0.5**n for n, text in enumerate(context) if overlap(table, split_words(text)) == 1)
    return fit and fit + len(split_words(table)) / 100


def key_for(arg: ArgSpec, spec: ToolSpec, tables: Iterable[Table]) -> Column | None:
    """The column whose values an argument takes: `instances.id` for `stop(instance_id)`."""
    best, best_score = None, 0.0
    for table in tables:
        key, same = key_of(table), table.column(arg.name)
        if key is None or table.parent or not table.is_list or table.spec.name == spec.name:
            continue
        if key.name != arg.name and key.name in spec.arg_names and not _about(arg.name):
            continue  # In `assign_issue(number, login)`, the issue is named already.
        score = subject_score(arg, spec, table.name)
        if same is key and arg.name not in ("id", "number"):
            score += 1
        kind = table.column(split_words(arg.name)[-1]) if is_id(arg.name) else None
        column = same if same and same.is_field and same.is_unique else kind or key
        # A text called `repo` is a name, where the key is a number.
        is_name = "str" in arg.type and type(column.example) is int and not is_id(arg.name)
        if score > best_score and column.is_field and not is_name:
            best, best_score = column, score
    return best


def link(tables: Tables) -> None:
    """Set each column's `references`."""
    for table in tables.values():
        if table.parent and (key := key_of(table.parent)):
            name = f"{table.parent.name.removesuffix('s')}_{key.name}"
            column = table.column(name) or Column(table, name, key.example)
            column.references = key
            table.columns = {column.name: column} | table.columns
    for table in tables.values():
        others = [other for other in tables.values() if other is not table and not other.parent]
        for column in table.columns.values():
            if column.references is None and column.is_field:
                column.references = _referenced(column, others)
            if column.references is None and column.argument and column.argument.required:
                column.references = key_for(column.argument, table.spec, others)


def add_names(tables: Tables) -> None:
    """Beside an `owner_id`, add `owner_name`: the name of the record that it refers to."""
    for table in tables.values():
        for column in table.fields:
            key, about = column.references, _about(column.name)
            label = key and label_of(key.table)
            name = "_".join([*about, label.name]) if label else ""
            if not (key and label and is_id(column.name)) or table.parent or table.column(name):
                continue
            if _beginnings(about) == _beginnings(split_words(key.table.name)):
                names = dict(zip(map(str, key.values), label.values, strict=False))
                values = [names.get(str(value)) for value in column.values]
                table.columns[name] = Column(table, name, "", values, named_through=column)


def label_of(table: Table) -> Column | None:
    return next((c for name in LABEL_FIELDS if (c := table.column(name)) and c.is_field), None)


def links_between(one: Table, other: Table) -> list[tuple[Column, Column]]:
    """Each pair of columns on which two tables join."""
    return [
        (column, column.references)
        for table, target in ((one, other), (other, one))
        for column in table.columns.values()
        if column.references and column.references.table is target
    ]


def _referenced(column: Column, others: Collection[Table]) -> Column | None:
    """Small numbers overlap by chance, so they also need a like name. Texts do not."""
    if column.is_list or column.is_time or isinstance(column.example, bool):
        return None
    own = {str(value).strip() for value in column.seen}
    is_text = any(value.lower() != value.upper() for value in own)
    words = _beginnings(_about(column.name))
    best, best_score = None, 0.0
    for table in others:
        subject = _beginnings(split_words(table.name))
        for key in filter(None, dict.fromkeys([key_of(table), table.column("id")])):
            known = {str(value).strip() for value in key.seen}
            fits = bool(own) and len(own & known) / len(own) >= MIN_SHARED
            is_named = is_id(column.name) and (words == subject or column.name == key.name)
            if not fits and ((own and table.is_whole) or not is_named):
                continue
            if _is_own_key(column) and not (words == subject or (fits and is_text)):
                continue
            if key.references is column or (
                column is key_of(column.table) and not _is_own_key(key)
            ):
                continue
            score = len(words & subject) / len(subject) + (fits and is_text)
            score += (column.name == key.name and bool(words)) / 2
            if score > best_score:
                best, best_score = key, score
    return best


def _is_own_key(column: Column) -> bool:
    """`orders.id` and `orders.order_id` are. `invoices.order_id` is not, though it is unique."""
    subject = _beginnings(split_words(column.table.name))
    return column is key_of(column.table) and _beginnings(_about(column.name)) <= subject


def is_id(name: str) -> bool:
    return not ID_NAMES.isdisjoint(split_words(name)[-1:])


def _about(name: str) -> list[str]:
    return [word for word in split_words(name) if word not in ID_NAMES]


def _beginnings(words: list[str]) -> set[str]:
    """Three letters are enough to see the `student` in `StuID`."""
    return {word[:3] for word in words}

"""Which columns and arguments name the records of another table, by their names and values."""

from collections import deque
from collections.abc import Collection, Iterable

from lackpy_cli.catalog.search import split_words, terms
from lackpy_cli.planner.replies import Samples, may_hold_records
from lackpy_cli.planner.tables import ID_WORDS, Column, Table, Tables, build_tables
from lackpy_cli.spec.specs import ArgSpec, ToolSpec

MIN_OVERLAP = 0.7
"""Real data has a few references to records that are gone."""
PARENTS_TRIED = 3
_MAKING = frozenset(terms("create new register insert"))

Link = tuple[Column, Column]


def survey(specs: list[ToolSpec], samples: Samples, wanted: Collection[str]) -> Tables:
    """The linked tables of some tools, after a sample of those `wanted` that need no guess."""
    unread = [s for s in specs if s.name in wanted and s.name not in samples.replies]
    unread = [spec for spec in unread if may_hold_records(spec)]
    for spec in unread:
        if not any(arg.required for arg in spec.args):
            samples.take(spec.name, {})
    tables = build_tables(specs, samples)
    sampled = {name: table for name, table in tables.items() if table.key and table.key.seen}
    for spec in unread:
        required = [arg for arg in spec.args if arg.required]
        key = named_by(required[0], spec, sampled) if len(required) == 1 else None
        for value in key.seen[:PARENTS_TRIED] if key else ():
            if samples.take(spec.name, {required[0].name: value}):
                break
    tables = build_tables(specs, samples)
    _link(tables)
    return tables


def named_by(arg: ArgSpec, spec: ToolSpec, tables: Tables) -> Column | None:
    """The key that an argument holds: `instances.id` for `stop_instance(instance_id)`."""
    words = set(terms(arg.name))
    about = words - ID_WORDS
    context = [set(terms(arg.description)), set(terms(spec.name)), set(terms(spec.summary))]
    best, best_score = None, 0.0
    for table in tables.values():
        if table.parent or table.key is None:
            continue
        same = table.column(arg.name)
        if about and about <= table.subject:
            # `order_id`, `order`
            kind = table.column("_".join(words & ID_WORDS))
            column, score = kind or table.key, 2 + len(about) / len(table.subject)
        elif not about or (same and same is table.key):
            # `number`, `sku`: the words around it say whose.
            column = same if same and same.in_records else table.key
            score = sum(0.5**rank for rank, said in enumerate(context) if said & table.subject)
            score += same is table.key and table.key.name not in ("id", "number")
        else:
            continue
        if column.in_records and score > best_score:
            best, best_score = column, score
    return best


def _link(tables: Tables) -> None:
    for table in tables.values():
        if table.parent and (key := table.parent.key):
            name = f"{table.parent.name.removesuffix('s')}_{key.name}"
            column = Column(table, name, key.blank, references=key)
            table.columns = {name: column} | {k: c for k, c in table.columns.items() if k != name}
        others = {name: other for name, other in tables.items() if other is not table}
        for column in table.columns.values():
            if column.references is None and column.in_records:
                column.references = _referenced(column, others.values())
        for source in table.sources:
            for name in source.required:
                column = source.columns[name]
                if column.references is None and column.argument and not column.in_records:
                    column.references = named_by(column.argument, source.spec, others)


def _referenced(column: Column, others: Collection[Table]) -> Column | None:
    """Small numbers overlap by chance, so ids that count from 1 also need a like name."""
    if column.is_list or column.is_time or isinstance(column.blank, bool):
        return None
    own = {str(value).strip() for value in column.seen}
    words = _about(column)
    # The key of `order_notes` may be `order_id`, which is still the own key of `orders` alone.
    is_anothers = any(words == _beginnings(table.name) for table in others)
    is_own_key = _is_own_key(column) and not is_anothers
    best, best_score = None, 0.0
    for table in (table for table in others if not table.parent):
        for key in table.columns.values():
            if key is not table.key and not (key.is_unique and terms(key.name) == ["id"]):
                continue
            if _is_unique_by_chance(key) or (is_own_key and not _is_own_key(key)):
                continue
            known = {str(value).strip() for value in key.seen}
            shared = len(own & known) / len(own) if own else 0
            if own and table.is_whole and shared < MIN_OVERLAP:
                continue
            subject = _beginnings(table.name)
            score = len(words & subject) / len(subject)
            if column.name == key.name and words:
                score += 0.5
            if shared < MIN_OVERLAP and not ID_WORDS & set(split_words(column.name)):
                continue
            is_text = any(value.lower() != value.upper() for value in own)
            is_unlikely = shared == 1 and len(own) > 2 and "1" not in known and not is_own_key
            if (shared >= MIN_OVERLAP and is_text) or (is_unlikely and column.name.endswith("id")):
                score += 1
            elif is_own_key:
                continue
            if score > best_score and key.references is not column:
                best, best_score = key, score
    return best


def _is_unique_by_chance(key: Column) -> bool:
    """In one pet's visits each vet may come once, and that does not make the vet their key."""
    is_part = all(source.required and source.path is not None for source in key.table.sources)
    return is_part and ID_WORDS.isdisjoint(split_words(key.name))


def _about(column: Column) -> set[str]:
    return {word[:3] for word in split_words(column.name) if word not in ID_WORDS}


def _is_own_key(column: Column) -> bool:
    """`orders.id` and `orders.order_id` are; `invoices.order_id` is not, though it is unique."""
    return column is column.table.key and _about(column) <= _beginnings(column.table.name)


def _beginnings(name: str) -> set[str]:
    """Three letters are enough to see the `student` in `StuID`."""
    return {word[:3] for word in split_words(name)}


def links_between(one: Table, other: Table) -> list[Link]:
    """Each pair of columns on which two tables join, with `one`'s first."""
    outward = [(c, c.references) for c in one.columns.values() if c.references]
    inward = [(c.references, c) for c in other.columns.values() if c.references]
    return [(a, b) for a, b in outward + inward if a.table is one and b.table is other]


def route(start: Iterable[Table], goal: Table, tables: Tables) -> list[tuple[Table, Table]] | None:
    """The fewest joins that lead from any of some tables to another."""
    paths: dict[Table, list[tuple[Table, Table]]] = {table: [] for table in start}
    pending = deque(paths)
    while pending and goal not in paths:
        here = pending.popleft()
        for there in tables.values():
            if there not in paths and (links_between(here, there) or _nested(here, there)):
                paths[there] = [*paths[here], (here, there)]
                pending.append(there)
    return paths.get(goal)


def _nested(one: Table, other: Table) -> bool:
    return one.parent is other or other.parent is one


def key_of_change(arg: ArgSpec, spec: ToolSpec, tables: Tables) -> Column | None:
    """The key of the existing records that a changing tool's argument must name, if it must."""
    key = named_by(arg, spec, tables)
    if key is None:
        return None
    words = terms(spec.name)
    makes_it = bool(_MAKING & set(words)) and key.table.subject <= set(words)
    if makes_it and set(terms(arg.name)) - ID_WORDS <= key.table.subject:
        return None
    # A text argument called `repo` is a name, where the key is a number.
    if "str" in arg.type and isinstance(key.blank, int) and not ID_WORDS & set(terms(arg.name)):
        return None
    return key

"""Which results read best as a table, and which of their fields fit in one."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from lackpy_cli.text.values import to_text

MAX_ROWS = 2000
COLUMN_GAP = 2
MIN_COLUMN = 9
MAX_COLUMN = 32
"""Longer text is wrapped, so no column needs more than this."""
CRAMPED = 1.5

# The fields by which people tell records apart. They are the last to be left out.
_LABELS = ("id", "number", "key", "name", "title", "login", "summary", "state", "status")

Record = dict[str, Any]


class TableLayout(NamedTuple):
    headings: Sequence[str]
    rows: Sequence[Sequence[Any]]
    left_out: Sequence[str] = ()


def as_table(value: Any, width: int) -> TableLayout | None:
    """Lay a result out as a table, or return None if it is clearer as JSON."""
    if not isinstance(value, dict | list) or not 0 < len(value) <= MAX_ROWS:
        return None
    if isinstance(value, dict):
        return TableLayout((), list(value.items())) if all(map(is_plain, value.values())) else None
    if not all(isinstance(record, dict) for record in value):
        return None
    return _table_of_records(value, width)


def is_plain(value: Any) -> bool:
    """Whether it can be a cell: a scalar, or a list of them."""
    items = value if isinstance(value, list) else [value]
    return not any(isinstance(item, dict | list) for item in items)


def cell_text(value: Any) -> str:
    if isinstance(value, list) and is_plain(value):
        return ", ".join(map(to_text, value))
    return "-" if value is None else to_text(value)


def _table_of_records(records: list[Record], width: int) -> TableLayout | None:
    if not _plain_fields(records):
        records = list(map(_one_level_up, records))
    fields, shown = _fields(records), _plain_fields(records)
    if not shown:
        return None
    # Where nested fields are left out anyway, fewer columns read better than wrapped ones.
    is_cramped = shown != fields and sum(_width(records, each) for each in shown) > width * CRAMPED
    if is_cramped or len(shown) > width // MIN_COLUMN:
        shown = _fields_that_fit(records, shown, width)
    rows = [[record.get(field) for field in shown] for record in records]
    return TableLayout(shown, rows, [field for field in fields if field not in shown])


def _fields(records: list[Record]) -> list[str]:
    return list(dict.fromkeys(field for record in records for field in record))


def _plain_fields(records: list[Record]) -> list[str]:
    nested = {field for record in records for field in record if not is_plain(record[field])}
    return [field for field in _fields(records) if field not in nested]


def _one_level_up(record: Record) -> Record:
    """For records that hold only records: {"metadata": {"name": 1}} as {"metadata.name": 1}."""
    flat = {}
    for field, value in record.items():
        if isinstance(value, dict):
            flat.update({f"{field}.{inner}": item for inner, item in value.items()})
        else:
            flat[field] = value
    return flat


def _width(records: list[Record], field: str) -> int:
    cells = [field, *(cell_text(record.get(field)) for record in records)]
    return min(max(map(len, cells)), MAX_COLUMN) + COLUMN_GAP


def _fields_that_fit(records: list[Record], fields: list[str], width: int) -> list[str]:
    """The most telling fields, in their own order."""
    cells = {field: {cell_text(record.get(field)) for record in records} for field in fields}

    def dullness(field: str) -> tuple[bool, ...]:
        is_label = field.rpartition(".")[2].lower() in _LABELS
        is_empty = cells[field] <= {"-", ""}
        is_long = max(map(len, cells[field])) > MAX_COLUMN
        is_constant = len(cells[field]) == 1
        return is_empty, not is_label, is_long, is_constant

    chosen: set[str] = set()
    room = width + COLUMN_GAP
    for field in sorted(fields, key=dullness):
        needed = _width(records, field)
        if needed > room and chosen:
            break
        chosen.add(field)
        room -= needed
    return [field for field in fields if field in chosen]

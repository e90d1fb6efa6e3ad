"""Find where a statement on a SQLite file takes a stored text for a number, or the reverse.

Other databases refuse to compare a text with a number, or convert it. SQLite compares letter by
letter, so that "9.50" is over 20. A file cannot be stored anew, as `sql()` does with records.
"""

import re
import sqlite3

from lackpy_cli.call.notices import warn
from lackpy_cli.errors import ToolError
from lackpy_cli.sql.quoting import quote, tokens
from lackpy_cli.sql.tables import Table

SAMPLE_ROWS = 500
MAX_LENGTH = 99
"""A longer text or blob is no number, and need not be read."""
_BY_SIZE = {"<", ">", "between", "order", "min", "max", "sum", "total", "avg", "+", "-", "/", "*"}


def check_numbers(database: sqlite3.Connection, statement: str, *, is_callers: bool) -> None:
    """Refuse a statement that would misread a text, and warn of one that may.

    It goes by the first rows of each table, and reads a column to its end where those leave it in
    doubt. A manifest's statement may be a lookup that must stay quick, so for that one a column
    that is declared as a number is trusted: SQLite stores no numeral there as text.
    """
    words = set(tokens(statement))
    tables = []
    if is_callers or not words.isdisjoint(_BY_SIZE):
        names = database.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall()
        tables = [_sample(database, name, words) for (name,) in names if name.lower() in words]
    has_doubtful_text = any(
        text[-1:].isdigit() or column.holds_numbers
        for table in tables
        for column in table.columns
        for text in column.texts
    )
    has_flag_text = any({"true", "false"} & column.texts for t in tables for column in t.columns)
    in_doubt = {
        column: table
        for table in tables
        for column in table.columns
        if len(table.records) == SAMPLE_ROWS
        and all(text[-1:].isdigit() or not text for text in column.texts)
        and (is_callers or _keeps_text(database, table.name, column.name))
    }
    has_text_function = words & {"strftime", "substr", "substring"}
    if not (has_doubtful_text or has_flag_text or in_doubt or has_text_function):
        return
    # Only now, since the parser takes longer to load than most statements to run.
    from lackpy_cli.sql.numerals import NUMERAL, is_misread
    from lackpy_cli.sql.usage import AS_NUMBER, Usage, Use

    usage = Usage(statement, tables, {})
    if mismatch := usage.mismatch():
        raise ToolError(*mismatch)
    for column, uses in usage.uses().items():
        is_number = bool(uses & AS_NUMBER)
        may_be_numbers = all(NUMERAL.fullmatch(text) or not text for text in column.texts)
        if column in in_doubt and may_be_numbers and (is_number or Use.SORTED in uses):
            column.texts |= _texts_of_each_length(database, in_doubt[column].name, column.name)
        has_words = not all(map(NUMERAL.fullmatch, column.texts))
        if is_misread(column, uses):
            message = f"{column.name} holds numbers as text, which SQLite compares letter by letter"
            hint = f"write CAST({column.name} AS REAL), or AS TEXT if that is what you mean"
            # A manifest's author may know that years or codes have one width, and so compare well.
            if is_callers or len({re.sub(r"\d", "0", text) for text in column.texts}) > 1:
                raise ToolError(message, hint)
            warn(f"{message}; {hint}")
        elif has_words and is_number:
            # The statement may have left those rows out already.
            warn(
                f"{column.name} is used as a number, and holds texts that are none; leave them out"
            )


def _keeps_text(database: sqlite3.Connection, table: str, column: str) -> bool:
    """Whether its declared type lets "9.50" stay a text."""
    query = "SELECT upper(type) FROM pragma_table_info(?) WHERE name = ?"
    [(declared,)] = database.execute(query, [table, column])
    return declared in ("", "ANY") or re.search("CHAR|CLOB|TEXT|BLOB", declared) is not None


def _texts_of_each_length(database: sqlite3.Connection, table: str, column: str) -> set[str]:
    """Numerals of one length sort as their numbers do, so the first and last of each will do."""
    name = quote(column)
    # All texts lie between the numbers and the blobs, a range that an index can find.
    rows = database.execute(
        f"SELECT min({name}), max({name}) FROM {quote(table)} WHERE {name} >= '' AND {name} < x''"
        f" AND length({name}) <= {MAX_LENGTH} GROUP BY length({name})"
    )
    return {text for row in rows for text in row}


def _sample(database: sqlite3.Connection, name: str, words: set[str]) -> Table:
    described = database.execute("SELECT name FROM pragma_table_info(?)", [name])
    columns = [column for (column,) in described if column.lower() in words]
    picks = [f"iif(length({c}) > {MAX_LENGTH}, '...', {c})" for c in map(quote, columns)]
    rows = database.execute(
        f"SELECT {', '.join(picks) or 1} FROM {quote(name)} LIMIT {SAMPLE_ROWS}"
    )
    table = Table(name, [dict(zip(columns, row, strict=False)) for row in rows])
    table.select(lambda name, path: True)
    return table

"""How much memory a statement may take: inside SQLite, and as the rows that it gives."""

import sqlite3
import sys
from collections.abc import Collection

MAX_BYTES = 256 * 2**20
MAX_BYTES_TEXT = f"{MAX_BYTES // 2**20} MiB"


def limit_memory(database: sqlite3.Connection) -> None:
    """Past the limit, a statement raises MemoryError.

    SQLite has only one limit on its heap, so this holds for the whole process from now on.
    """
    database.execute(f"PRAGMA hard_heap_limit = {MAX_BYTES}")
    database.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, MAX_BYTES)


def size_of(row: Collection[object]) -> int:
    """About the bytes that a row takes once it is a record."""
    size = 150
    for value in row:
        if isinstance(value, dict):
            size += size_of([*value, *value.values()])
        else:
            size += size_of(value) if isinstance(value, list) else 30 + sys.getsizeof(value)
    return size

"""`sql()`: one SQLite query over lists of records."""

from typing import Any

from lackpy_cli.call.context import current_call
from lackpy_cli.call.threads import within
from lackpy_cli.errors import ToolTimeout
from lackpy_cli.sql.errors import QueryError

MAX_SECONDS = 10


def sql(query: str, /, **given: Any) -> list[dict[str, Any]]:
    """Each list in `given` is a table, and each other value is a `:name` parameter."""
    from lackpy_cli.sql.query import run_query  # It loads a parser that few programs need.

    if not isinstance(query, str):
        raise QueryError("it takes the query first, and then each table by name")
    try:
        return within(MAX_SECONDS, lambda: run_query(query, given))
    except ToolTimeout as error:
        if current_call().overdue:
            raise
        raise QueryError(f"the query was stopped at its limit of {MAX_SECONDS} s") from error

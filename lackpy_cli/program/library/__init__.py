"""Pure functions that every program may call, whatever its kit. A tool of the same name wins."""

from collections.abc import Callable
from typing import Any

from lackpy_cli.program.library.query import sql
from lackpy_cli.program.library.records import only, whole

FUNCTIONS: dict[str, Callable[..., Any]] = {"sql": sql, "only": only, "whole": whole}
"""Each takes and gives JSON values. Its UsageError reaches the program as a ValueError."""

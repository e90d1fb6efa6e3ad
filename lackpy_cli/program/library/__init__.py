"""Pure functions that every program may call, whatever its kit. A tool of the same name wins."""

from collections.abc import Callable
from typing import Any

FUNCTIONS: dict[str, Callable[..., Any]] = {}
"""Each takes and gives JSON values. Its UsageError reaches the program as a ValueError."""

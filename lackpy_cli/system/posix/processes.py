"""Moved."""

from lackpy_cli.system.processes import is_readable as is_readable

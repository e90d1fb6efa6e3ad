"""Moved."""

from lackpy_cli.system.terminal import discard_typed_ahead as discard_typed_ahead
from lackpy_cli.system.terminal import read_line as read_line

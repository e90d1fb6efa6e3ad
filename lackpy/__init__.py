"""The short import name of `lackpy_cli`."""

from lackpy_cli import ArgSpec, LackpyService, ToolSource, ToolSpec

__all__ = ["ArgSpec", "LackpyService", "ToolSource", "ToolSpec"]

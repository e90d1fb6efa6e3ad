"""Declare tools in YAML; list, call, validate and serve them, or ask for a result in words."""

from lackpy_cli.catalog.events import CatalogEvent
from lackpy_cli.catalog.registry import CatalogWriter
from lackpy_cli.catalog.source import ToolSource
from lackpy_cli.core.context import current_call
from lackpy_cli.core.errors import LackpyError, ToolError
from lackpy_cli.core.provider import Finding, Provider, Stamp
from lackpy_cli.core.specs import ArgSpec, SourceSpec, ToolSpec
from lackpy_cli.core.version import __version__
from lackpy_cli.service import LackpyService

__all__ = [
    "ArgSpec",
    "CatalogEvent",
    "CatalogWriter",
    "Finding",
    "LackpyError",
    "LackpyService",
    "Provider",
    "SourceSpec",
    "Stamp",
    "ToolError",
    "ToolSource",
    "ToolSpec",
    "__version__",
    "current_call",
]

"""Declare tools in YAML; list, call, validate and serve them, or ask for a result in words."""

from lackpy_cli.catalog.events import CatalogEvent
from lackpy_cli.catalog.registry import CatalogWriter
from lackpy_cli.catalog.source import ToolSource
from lackpy_cli.core.call.context import current_call
from lackpy_cli.core.errors import LackpyError, ToolError
from lackpy_cli.core.spec.provider import BaseProvider, Finding, Fingerprint, Provider, Stamp
from lackpy_cli.core.spec.specs import ArgSpec, SourceSpec, ToolSpec
from lackpy_cli.core.version import __version__
from lackpy_cli.service import LackpyService

__all__ = [
    "ArgSpec",
    "BaseProvider",
    "CatalogEvent",
    "CatalogWriter",
    "Finding",
    "Fingerprint",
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

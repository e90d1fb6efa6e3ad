"""Declare tools in YAML; list, call, validate and serve them, or ask for a result in words."""

# Each name is imported on first use: a command that the daemon runs needs none of them.
TYPE_CHECKING = False  # Type checkers take this for true, and `typing` is slow to import.
if TYPE_CHECKING:
    from lackpy_cli.call.context import current_call
    from lackpy_cli.catalog.events import CatalogEvent
    from lackpy_cli.catalog.source import CatalogWriter, ToolSource
    from lackpy_cli.errors import LackpyError, ToolError
    from lackpy_cli.service import LackpyService
    from lackpy_cli.spec.provider import BaseProvider, Finding, Fingerprint, Provider, Stamp
    from lackpy_cli.spec.specs import ArgSpec, SourceSpec, ToolSpec
    from lackpy_cli.version import __version__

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

_MODULE_OF = {
    "ArgSpec": "spec.specs",
    "BaseProvider": "spec.provider",
    "CatalogEvent": "catalog.events",
    "CatalogWriter": "catalog.source",
    "Finding": "spec.provider",
    "Fingerprint": "spec.provider",
    "LackpyError": "errors",
    "LackpyService": "service",
    "Provider": "spec.provider",
    "SourceSpec": "spec.specs",
    "Stamp": "spec.provider",
    "ToolError": "errors",
    "ToolSource": "catalog.source",
    "ToolSpec": "spec.specs",
    "__version__": "version",
    "current_call": "call.context",
}

if not TYPE_CHECKING:  # Or a type checker would accept any misspelt name.

    def __getattr__(name: str) -> object:
        from importlib import import_module

        if name not in _MODULE_OF:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_MODULE_OF[name]}"), name)

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})

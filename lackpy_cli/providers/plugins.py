"""Providers that installed packages add, through the entry-point group `lackpy.providers`."""

from functools import cache, partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from lackpy_cli.catalog.providers import Loaders
from lackpy_cli.spec.provider import Provider

GROUP = "lackpy.providers"


@cache
def _entry_points() -> dict[str, Any]:
    from importlib.metadata import entry_points

    return {point.name: point for point in entry_points(group=GROUP)}


def installed() -> Loaders:
    return {name: partial(_load, point) for name, point in _entry_points().items()}


def _load(point: Any) -> Provider:
    """Load an entry point, which names a provider, or a class or function that makes one."""
    found = point.load()
    provider: Provider = (
        found() if isinstance(found, type) or not hasattr(found, "resolve") else found
    )
    return provider


def schema_parts() -> dict[str, Path]:
    """Find `NAME.tool.json` and `NAME.source.json` beside each plugin's module. Imports none."""
    parts = {}
    for name, point in _entry_points().items():
        top, *inner = point.module.split(".")
        spec = find_spec(top)
        if spec is None or spec.origin is None:
            continue
        folder = Path(spec.origin).parent.joinpath(*inner)
        for kind in ("tool", "source"):
            path = (folder if folder.is_dir() else folder.parent) / f"{name}.{kind}.json"
            if path.is_file():
                parts[path.stem] = path
    return parts

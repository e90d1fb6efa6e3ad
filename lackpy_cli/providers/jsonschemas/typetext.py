"""JSON types as the type expressions that manifests use."""

from collections.abc import Iterable

from lackpy_cli.spec.types import JSON_TYPES

TYPE_OF_KIND = {kind: name for name, kind in JSON_TYPES.items()}


def union(options: Iterable[str]) -> str:
    """Each option once, with None last. It is Any if there are none, or if one is."""
    names: dict[str, None] = {}
    for option in options:
        names |= dict.fromkeys(option.split(" | "))
    if not names or "Any" in names:
        return "Any"
    return " | ".join(sorted(names, key=lambda name: name == "None"))

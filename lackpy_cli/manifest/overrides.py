"""Read a source's `overrides`. Which tools they match is known only after discovery."""

from typing import Any

from lackpy_cli.manifest.arguments import parsed_type, refuse_claims
from lackpy_cli.manifest.parsed import Place
from lackpy_cli.manifest.schema import ProviderSchemas
from lackpy_cli.manifest.shape import conform
from lackpy_cli.spec.provider import KeyPath
from lackpy_cli.spec.settings import merge_settings
from lackpy_cli.spec.types import Records, records_used


def read_overrides(
    source: dict[str, Any],
    records: Records,
    schemas: ProviderSchemas,
    place: Place,
    faults: list[KeyPath],
) -> dict[str, dict[str, Any]]:
    """Return the overrides, each with the `types` that its `returns` names. Adds to `faults`."""
    overrides = {}
    for pattern, written in source.get("overrides", {}).items():
        override = overrides[pattern] = dict(written)
        path = ("overrides", pattern)
        own_place = Place(place.manifest, (*place.path, *path), f'override "{pattern}"')
        refuse_claims(override.get("fixed", {}), own_place)
        # A name that no manifest declares may be one of the source's own types.
        if "returns" in override and parsed_type(override["returns"], own_place, ("returns",)):
            override["types"] = records_used([override["returns"]], records)
        else:
            override.pop("returns", None)
        source_is_sound = not any(fault[0] == "provider_config" for fault in faults)
        if "provider_config" not in override or not source_is_sound:
            continue
        if not _check_settings(override["provider_config"], source, schemas, own_place):
            del override["provider_config"]
            faults.append((*path, "provider_config"))
    return overrides


def _check_settings(
    settings: dict[str, Any], source: dict[str, Any], schemas: ProviderSchemas, place: Place
) -> bool:
    """Check an override's settings merged over the source's, and return whether they are valid."""
    checker = schemas.checker(source["provider"], "source")
    if checker is None:
        return True
    problems_before = len(place.manifest.problems)
    merged = merge_settings(source["provider_config"], settings)
    conform(merged, checker, place, ("provider_config",))
    for key in schemas.whole_source_settings(source["provider"]):
        if key in settings:
            message = f'"{key}" cannot differ between the tools of one source'
            hint = "set it on the source, or declare a second source"
            place.report(("provider_config", key), "invalid-value", message, hint, key=True)
    return len(place.manifest.problems) == problems_before

"""The files of schemas/, joined into self-contained schemas."""

import json
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any

from lackpy_cli.spec.validation import Checker

FOLDER = Path(__file__).parents[1] / "schemas"
MANIFEST = "manifest.schema.json"
KINDS = ("tool", "source")


def bundled_parts() -> dict[str, Path]:
    """Return each provider's schemas, by names such as `rest.tool` and `mcp.source`."""
    return {path.stem: path for path in sorted((FOLDER / "providers").glob("*.json"))}


@cache
def manifest_schema() -> dict[str, Any]:
    """Everything but the inside of each `provider_config`, which is checked after `defaults`."""
    schema: dict[str, Any] = json.loads((FOLDER / MANIFEST).read_bytes())
    return schema


class ProviderSchemas:
    """What the providers' schemas say. Reading them imports no provider."""

    def __init__(self, parts: dict[str, Path]) -> None:
        self._parts = parts
        self._schemas: dict[str, dict[str, Any]] = {}
        self._checkers: dict[str, Checker] = {}

    def covers(self, provider: str, kind: str) -> bool:
        return f"{provider}.{kind}" in self._parts

    def checker(self, provider: str, kind: str) -> Checker | None:
        """Return the checker of a tool's or a source's `provider_config`, if it has a schema."""
        name = f"{provider}.{kind}"
        if name in self._parts and name not in self._checkers:
            self._checkers[name] = Checker(config_schema(name, self._parts))
        return self._checkers.get(name)

    def tool_defaults(self, provider: str) -> dict[str, Any]:
        """Return this provider's own defaults for a tool's keys, such as `grade_w`."""
        defaults: dict[str, Any] = self._schema(f"{provider}.tool").get("x-tool-defaults", {})
        return defaults

    def whole_source_settings(self, provider: str) -> list[str]:
        """Return the settings that no override may set, such as a shared server's command."""
        schema = self._schema(f"{provider}.source")
        settings = list(schema.get("properties", ()))
        overridable = schema.get("x-overridable", settings)
        return [key for key in settings if key not in overridable]

    def _schema(self, name: str) -> dict[str, Any]:
        if name in self._parts and name not in self._schemas:
            self._schemas[name] = json.loads(self._parts[name].read_bytes())
        return self._schemas.get(name, {})


def config_schema(name: str, parts: dict[str, Path]) -> dict[str, Any]:
    return {"$ref": f"#/$defs/{name}", "$defs": _definitions(parts, {name, *bundled_parts()})}


def editor_schema(parts: dict[str, Path]) -> dict[str, Any]:
    """Return one schema for editors, which see a file before its `defaults` are merged in."""
    definitions = _definitions(parts, parts)
    defaults = {}
    for name in parts:
        provider, _, kind = name.rpartition(".")
        definitions[f"{name}.partial"] = _partial(name, definitions[name])
        partial = {"$ref": f"#/$defs/{name}.partial"}
        defaults[provider] = partial
        settings: dict[str, Any] = {"provider_config": partial}
        if kind == "source":
            settings["overrides"] = {"additionalProperties": {"properties": dict(settings)}}
        rule = {
            "if": {"required": ["provider"], "properties": {"provider": {"const": provider}}},
            "then": {"properties": settings},
        }
        entry = definitions[kind]
        choice = entry["properties"]["provider"]
        choice = choice | {"examples": [*choice.get("examples", ()), provider]}
        definitions[kind] = entry | {
            "properties": entry["properties"] | {"provider": choice},
            "allOf": [*entry.get("allOf", ()), rule],
        }
    top = manifest_schema()["properties"]
    properties = top | {"defaults": top["defaults"] | {"properties": defaults}}
    return manifest_schema() | {"properties": properties, "$defs": definitions}


def _partial(name: str, schema: dict[str, Any]) -> dict[str, Any]:
    """Return a provider's settings, none of them required and each removable with null."""
    properties = {
        key: {"anyOf": [{"$ref": f"#/$defs/{name}/properties/{key}"}, {"type": "null"}]}
        for key in schema.get("properties", ())
    }
    kept: dict[str, Any] = {
        key: schema[key] for key in ("description", "additionalProperties") if key in schema
    }
    return {**kept, "properties": properties}


def _definitions(parts: dict[str, Path], names: Iterable[str]) -> dict[str, Any]:
    def inlined(name: str) -> Any:
        def relink(node: dict[str, Any]) -> dict[str, Any]:
            if isinstance(node.get("$ref"), str):
                file, _, pointer = node["$ref"].partition("#")
                part = Path(file).stem or name
                node["$ref"] = (
                    f"#{pointer}" if file.endswith(MANIFEST) else f"#/$defs/{part}{pointer}"
                )
            node.pop("$id", None)
            return node

        return json.loads(parts[name].read_bytes(), object_hook=relink)

    return {**manifest_schema()["$defs"], **{name: inlined(name) for name in names}}

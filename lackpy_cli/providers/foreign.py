"""Other people's JSON Schemas, from OpenAPI or MCP, as arguments and record types.

They are often circular, huge or slightly wrong, so only what is sure to hold is kept.
"""

from collections.abc import Iterable
from typing import Any
from urllib.parse import unquote

from lackpy_cli.core.errors import ToolError
from lackpy_cli.core.spec.names import to_name
from lackpy_cli.core.spec.specs import ArgSpec
from lackpy_cli.core.spec.types import BUILTIN_TYPES, JSON_TYPES, json_kinds

Schema = dict[str, Any]

MAX_DEPTH = 6
MAX_NODES = 400
"""For each argument. Past either limit, any value is accepted and the server is the judge."""
MAX_LINKS = 50
MAX_RECORDS = 8
MAX_RECORD_DEPTH = 3
MAX_NOTE = 200

_NAMES = {kind: name for name, kind in JSON_TYPES.items()}
_KINDS = JSON_TYPES | {"NoneType": "null"}
_BOUNDS = ("minimum", "maximum", "minLength", "maxLength", "minItems", "maxItems")


def mapping(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


class SchemaReader:
    """Reads the schemas of one document, which their `$ref`s point into."""

    def __init__(self, root: Any) -> None:
        self._root = root
        self._budget = 0
        self._flattened: dict[int, tuple[Any, Schema]] = {}

    def follow(self, node: Any) -> dict[str, Any]:
        """What a `$ref` points to, with the keys beside it laid over. Raises ToolError."""
        for _ in range(MAX_LINKS):
            if not isinstance(link := mapping(node).get("$ref"), str):
                return mapping(node)
            node = self._target(link) | {key: node[key] for key in node if key != "$ref"}
        raise ToolError(f'"{link}" refers only to itself')

    def _target(self, link: str) -> dict[str, Any]:
        if not link.startswith("#"):
            raise ToolError(f'"{link}" is in another file; bundle the document into one')
        found = self._root
        try:
            for step in unquote(link).split("/")[1:]:
                key = step.replace("~1", "/").replace("~0", "~")
                found = found[int(key) if isinstance(found, list) else key]
        except (LookupError, TypeError, ValueError):
            raise ToolError(f'"{link}" points to nothing') from None
        return mapping(found)

    def flat(self, node: Any) -> Schema:
        """One level of a schema, with `$ref` followed, `allOf` merged and `type` a list."""
        if id(node) not in self._flattened:
            self._flattened[id(node)] = node, {}  # What a schema that includes itself sees.
            self._flattened[id(node)] = node, self._flatten(mapping(node))
        return self._flattened[id(node)][1]

    def _flatten(self, node: Schema) -> Schema:
        parts = [*listed(node.get("allOf"))]
        options = listed(node.get("anyOf") or node.get("oneOf"))
        schema = {key: node[key] for key in node if key not in ("$ref", "allOf", "anyOf", "oneOf")}
        if isinstance(link := node.get("$ref"), str):
            try:
                parts.append(self._target(link))
            except ToolError:
                return {}
            schema["title"] = link.rpartition("/")[2]
        if "const" in schema:
            schema["enum"] = [schema.pop("const")]
        present = [each for each in options if self.flat(each).get("type") != ["null"]]
        if len(present) < len(options) or node.get("x-nullable"):
            schema["nullable"] = True
        if present and all("enum" in self.flat(each) for each in present):
            schema["enum"] = [value for each in present for value in self.flat(each)["enum"]]
        elif len(present) > 1:
            schema["anyOf"] = present
        else:
            parts += present
        for part in map(self.flat, parts):
            joined = {
                "properties": mapping(part.get("properties")) | mapping(schema.get("properties")),
                "required": [*listed(part.get("required")), *listed(schema.get("required"))],
            }
            schema = part | schema | {key: value for key, value in joined.items() if value}
        if len(parts) > 1 or (parts and "properties" in node):
            schema.pop("additionalProperties", None)
        return _typed(schema)

    def fields(self, node: Any) -> dict[str, tuple[Any, bool]]:
        """An object's writable properties, each with whether it is required."""
        schema = self.flat(node)
        return {
            name: (inner, name in listed(schema.get("required")))
            for name, inner in mapping(schema.get("properties")).items()
            if not self.flat(inner).get("readOnly")
        }

    def argument(self, name: str, node: Any, required: bool, description: str = "") -> ArgSpec:
        self._budget = MAX_NODES
        flat, schema = self.flat(node), self._inlined(node, ())
        kind = _type_text(schema)
        schema.pop("description", None)
        if "anyOf" not in schema:
            schema.pop("type", None)
        if schema.get("items", {}).keys() <= {"type"}:
            schema.pop("items", None)
        if "default" in flat:
            schema["default"] = flat["default"]
        choices = schema.pop("enum") if "enum" in schema and "list" not in kind else None
        text = str(description or flat.get("description") or "").strip()
        return ArgSpec(name, kind, text, required, enum=choices, schema=schema or None)

    def _inlined(self, node: Any, above: tuple[int, ...]) -> Schema:
        flat = self.flat(node)
        kinds = flat.get("type", [])
        schema: Schema = {"type": kinds[0] if len(kinds) == 1 else kinds} if kinds else {}
        self._budget -= 1
        if id(node) in above or len(above) >= MAX_DEPTH or self._budget < 0:
            return schema
        above = (*above, id(node))
        schema |= {
            key: flat[key] for key in _BOUNDS if type(flat.get(key)) is int and flat[key] >= 0
        }
        if "enum" in flat:
            schema["enum"] = flat["enum"]
        if len(above) > 1 and isinstance(note := flat.get("description"), str) and note:
            schema["description"] = note.partition(". ")[0][:MAX_NOTE]
        if "items" in flat:
            schema["items"] = self._inlined(flat["items"], above)
        if fields := self.fields(node):
            schema["properties"] = {
                key: self._inlined(inner, above) for key, (inner, _) in fields.items()
            }
            if needed := [key for key, (_, required) in fields.items() if required]:
                schema["required"] = needed
        if options := [self._inlined(each, above) for each in flat.get("anyOf", ())]:
            schema["anyOf"] = options + ([{"type": "null"}] if flat.get("nullable") else [])
        return schema

    def returns(self, node: Any, name: str) -> tuple[str, dict[str, dict[str, str]]]:
        """A type expression, and the records that it names: those nearest the top."""
        pending: dict[str, tuple[Schema, int]] = {}
        records: dict[str, dict[str, str]] = {}

        def text(node: Any, name: str, depth: int) -> str:
            flat = self.flat(node)
            if "anyOf" in flat and "properties" not in flat:
                options = [_plain(self.flat(each)) for each in flat["anyOf"]]
                first = text(flat["anyOf"][0], name, depth + 1) if depth < 1 else ""
                return first or _union([*options, *(["None"] if flat.get("nullable") else [])])
            ending = " | None" if "null" in flat.get("type", ()) else ""
            if "items" in flat and depth < MAX_DEPTH:
                item = text(flat["items"], name, depth + ("items" in self.flat(flat["items"])))
                return f"list[{item}]{ending}"
            title = _record_name(str(flat.get("title") or name))
            if title in pending and pending[title][0].get("properties") == flat.get("properties"):
                return title + ending
            room = depth < MAX_RECORD_DEPTH and len(pending) < MAX_RECORDS
            if not (room and mapping(flat.get("properties"))):
                return _plain(flat)
            title += str(len(pending)) if title in pending else ""
            pending[title] = flat, depth
            return title + ending

        top = text(node, name, 0)
        while todo := [title for title in pending if title not in records]:
            flat, depth = pending[todo[0]]
            records[todo[0]] = {
                key: text(inner, key, depth + 1) for key, inner in flat["properties"].items()
            }
        return top, records


def _typed(schema: Schema) -> Schema:
    """`type` as a list that agrees with the rest of the schema, or absent when any would do."""
    declared = schema.pop("type", [])
    kinds = [
        kind for kind in listed(declared) or [declared] if isinstance(kind, str) and kind in _NAMES
    ]
    if declared == "file":
        schema["format"] = "binary"
    if not kinds and "anyOf" not in schema:
        kinds = ["object"] if "properties" in schema else ["array"] if "items" in schema else []
    nullable = "null" in kinds or (
        schema.get("nullable") is True and bool(kinds or "enum" in schema)
    )
    if (values := listed(schema.pop("enum", None))) and "array" not in kinds:
        schema["enum"] = values = [*values, *([None] if nullable and None not in values else [])]
        kinds = [_KINDS[type(value).__name__] for value in values]
    if kinds := list(dict.fromkeys([*kinds, *(["null"] if nullable and kinds else [])])):
        schema["type"] = kinds
        schema["nullable"] = nullable
    return schema


def _plain(flat: Schema) -> str:
    return _union(_NAMES[kind] for kind in flat.get("type", ()))


def _union(options: Iterable[str]) -> str:
    names = list(dict.fromkeys(name for option in options for name in option.split(" | ")))
    return "Any" if not names or "Any" in names else " | ".join(sorted(names, key="None".__eq__))


def _type_text(schema: Schema) -> str:
    names = [_NAMES[kind] for kind in sorted(json_kinds(schema))]
    if "list" in names and (item := _type_text(schema.get("items", {}))) != "Any":
        rest = [name for name in names if name != "list"]
        return " | ".join([f"list[{item}]", *([_union(rest)] if rest else [])])
    return _union(names)


def _record_name(title: str) -> str:
    name = to_name(
        "".join(part[:1].upper() + part[1:] for part in to_name(title).split("_")) or "Record"
    )
    return f"{name}Record" if name in BUILTIN_TYPES else name

"""One level of a schema in one spelling: `$ref` followed, `allOf` merged, and `type` a list."""

import math
from contextlib import suppress
from functools import cached_property
from typing import Any
from urllib.parse import unquote

from lackpy_cli.errors import ToolError
from lackpy_cli.spec.types import JSON_TYPES
from lackpy_cli.text.values import to_text

Schema = dict[str, Any]

MAX_REFERENCES = 50
"""The longest chain of `$ref`s that is followed."""
MAX_HOPS = 5
"""How deep the `$ref`s on the way to a target may be nested."""

BOUNDS = {
    "minimum": max, "maximum": min,
    "exclusiveMinimum": max, "exclusiveMaximum": min,
    "minLength": max, "maxLength": min,
    "minItems": max, "maxItems": min,
}  # fmt: skip
"""The limits that lackpy checks, each with the function that picks the narrower of two."""

_COMBINING = ("$ref", "allOf", "anyOf", "oneOf")
_KIND_OF_CLASS = JSON_TYPES | {"NoneType": "null"}


def mapping(value: Any) -> dict[str, Any]:
    """The value, or an empty mapping where a document has something else."""
    return value if isinstance(value, dict) else {}


def listed(value: Any) -> list[Any]:
    """The value, or an empty list where a document has something else."""
    return value if isinstance(value, list) else []


class Flattener:
    """Reads the schemas of one document, which their `$ref`s point into."""

    def __init__(self, root: Any, *, keep_read_only: bool = False) -> None:
        """OpenAPI leaves `readOnly` properties out of requests; elsewhere the word is a remark."""
        self._root = root
        self._keep_read_only = keep_read_only
        # By the node's id. The node is kept too, so that its id cannot go to another object.
        self._flattened: dict[int, tuple[Any, Schema]] = {}
        self.unresolved: dict[str, None] = {}
        """Why each `$ref` that was needed could not be followed, in order."""

    def follow(self, node: Any) -> dict[str, Any]:
        """What a `$ref` points to, with the keys beside it laid over. Raises ToolError."""
        for _ in range(MAX_REFERENCES):
            reference = mapping(node).get("$ref")
            if not isinstance(reference, str):
                return mapping(node)
            siblings = {key: value for key, value in node.items() if key != "$ref"}
            node = self._target(reference) | siblings
        raise ToolError(f'"{reference}" refers only to itself')

    def follow_if_possible(self, node: Any) -> dict[str, Any]:
        try:
            return self.follow(node)
        except ToolError as error:
            self.unresolved[error.message] = None
            return {}

    def flat(self, node: Any) -> Schema:
        if id(node) not in self._flattened:
            self._flattened[id(node)] = node, {}  # What a schema that includes itself sees.
            self._flattened[id(node)] = node, self._flatten(mapping(node))
        return self._flattened[id(node)][1]

    def fields(self, node: Any) -> dict[str, tuple[Any, bool]]:
        """The properties that a caller may set, each with whether it is required."""
        schema = self.flat(node)
        required = listed(schema.get("required"))
        fields = {}
        for name, inner in self.properties(schema).items():
            if self._keep_read_only or not self.flat(inner).get("readOnly"):
                fields[name] = inner, name in required
        return fields

    def properties(self, schema: Schema) -> dict[str, Any]:
        """A flat schema's own properties, and then those that only some of its subtypes have."""
        own = mapping(schema.get("properties"))
        if "subtypes" not in schema:
            return own
        if "subtype_properties" not in schema:  # Made once, since nodes are told apart by id.
            owners: dict[str, dict[str, Any]] = {}
            for subtype in map(self.flat, schema["subtypes"]):
                for name, inner in mapping(subtype.get("properties")).items():
                    if name not in own:
                        owners.setdefault(name, {})[subtype.get("title", "")] = inner
            schema["subtype_properties"] = {
                name: self._of_subtypes(nodes) for name, nodes in owners.items()
            }
        return own | mapping(schema["subtype_properties"])

    def _of_subtypes(self, nodes: dict[str, Any]) -> Schema:
        options = list({id(node): node for node in nodes.values()}.values())
        if all(node == options[0] for node in options):
            options = options[:1]
        said = self.flat(options[0]).get("description") or ""
        return {"anyOf": options, "description": f"Only for {', '.join(nodes)}. {said}".strip()}

    def _subtypes(self, reference: str, base: Schema) -> list[Schema]:
        """What a discriminator may choose: the schemas that it maps, and all that extend these."""
        named = mapping(mapping(base.get("discriminator")).get("mapping")).values()
        found = [t if str(t).startswith("#") else f"#/components/schemas/{t}" for t in named]
        found = list(dict.fromkeys([reference, *found]))
        for parent in found:
            found += [child for child in self._children.get(parent, ()) if child not in found]
        return [{"$ref": each} for each in found[1:]]

    @cached_property
    def _children(self) -> dict[str, list[str]]:
        """For each `$ref`, those of the named schemas that extend it with `allOf`."""
        children: dict[str, list[str]] = {}
        for section in ("#/components/schemas", "#/definitions"):
            with suppress(ToolError):
                for name, schema in self._target(section).items():
                    for part in listed(mapping(schema).get("allOf")):
                        parent = str(mapping(part).get("$ref"))
                        children.setdefault(parent, []).append(f"{section}/{name}")
        return children

    def _target(self, reference: str, hops: int = 0) -> dict[str, Any]:
        if not reference.startswith("#"):
            raise ToolError(f'"{reference}" is in another file', "bundle the document into one")
        anchor, *steps = unquote(reference[1:]).split("/")
        if anchor:
            raise ToolError(f'"{reference}" names an anchor', 'use a path, as in "#/$defs/Name"')
        found = self._root
        try:
            for step in steps:
                key = step.replace("~1", "/").replace("~0", "~")  # JSON Pointer's two escapes.
                # A document may keep a whole section in another file.
                section = mapping(found).get("$ref")
                if isinstance(section, str) and key not in found and hops < MAX_HOPS:
                    found = self._target(section, hops + 1)
                found = found[int(key) if isinstance(found, list) else key]
        except (LookupError, TypeError, ValueError) as error:
            raise ToolError(f'"{reference}" points to nothing') from error
        return mapping(found)

    def _flatten(self, node: Schema) -> Schema:
        schema = {key: value for key, value in node.items() if key not in (*_COMBINING, "subtypes")}
        parts = list(listed(node.get("allOf")))
        target: Schema = {}
        if isinstance(reference := node.get("$ref"), str):
            try:
                parts.append(target := self._target(reference))
            except ToolError as error:
                self.unresolved[error.message] = None
                return {}  # Nothing is known of it, so any value may do.
            schema["title"] = reference.rpartition("/")[2]
        _normalize_bounds(schema)
        if "const" in schema:
            schema["enum"] = [schema.pop("const")]
        if "prefixItems" in schema:
            schema.pop("items", None)  # Beside a tuple's members, `items` covers only the rest.
        parts += self._take_alternatives(node, schema)
        for part in parts:
            schema = _merged(schema, self.flat(part))
        joined = len(parts) > 1 or (parts and "properties" in node)
        if joined and schema.get("additionalProperties") is False:
            del schema["additionalProperties"]  # It would forbid the other parts' properties.
        schema.pop("subtype_properties", None)
        if joined or (target and "$ref" not in target):
            schema.pop("subtypes", None)  # Those of a base are not those of what extends it.
        is_base = "discriminator" in schema and "anyOf" not in schema
        if is_base and (subtypes := self._subtypes(str(reference), target or node)):
            schema["subtypes"] = subtypes
        return _with_type_list(schema)

    def _take_alternatives(self, node: Schema, schema: Schema) -> list[Any]:
        """Write `anyOf` or `oneOf` into `schema`. Returns a lone alternative, to be merged."""
        alternatives = listed(node.get("anyOf") or node.get("oneOf"))
        not_null = [each for each in alternatives if self.flat(each).get("type") != ["null"]]
        if len(not_null) < len(alternatives) or node.get("x-nullable"):
            schema["nullable"] = True
        if not_null and all("enum" in self.flat(each) for each in not_null):
            schema["enum"] = [value for each in not_null for value in self.flat(each)["enum"]]
        elif len(not_null) > 1:
            # Even for `oneOf`: with keywords left out, a value may seem to match two of them.
            schema["anyOf"] = not_null
        else:
            return not_null
        return []


def _normalize_bounds(schema: Schema) -> None:
    """Keep the bounds that are numbers, as JSON Schema now writes them."""
    for flag, bound in (("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")):
        if schema.get(flag) is True:  # The spelling of Swagger 2.0 and OpenAPI 3.0.
            schema[flag] = schema.pop(bound, None)
    for key in BOUNDS.keys() & schema.keys():
        value = schema.pop(key)
        if type(value) not in (int, float) or not abs(value) < math.inf:
            continue
        if not key.endswith(("Length", "Items")):
            schema[key] = value
        elif value >= 0:
            schema[key] = int(value)


def _merged(schema: Schema, part: Schema) -> Schema:
    """Both at once: the narrower choices and bounds, and otherwise what `schema` says."""
    merged = part | schema
    inherited, own = mapping(part.get("properties")), mapping(schema.get("properties"))
    if properties := inherited | own:
        merged["properties"] = properties
    for name in inherited.keys() & own.keys():
        if own[name] != inherited[name]:  # A subtype refines a property of its base.
            properties[name] = {"allOf": [own[name], inherited[name]]}
    if required := [*listed(part.get("required")), *listed(schema.get("required"))]:
        merged["required"] = required

    allowed = [*listed(part.get("enum")), None]  # Whether null is allowed is settled by `type`.
    common = [value for value in listed(schema.get("enum")) if value in allowed]
    if common and common != [None]:
        merged["enum"] = common
    for key, narrower in BOUNDS.items():
        if key in part and key in schema:
            merged[key] = narrower(part[key], schema[key])
    return merged


def _with_type_list(schema: Schema) -> Schema:
    """`type` as a list that agrees with the rest of the schema, or absent when any would do."""
    kinds = _declared_kinds(schema)
    if schema.pop("type", None) == "file":  # Swagger 2's spelling.
        schema["format"] = "binary"
    says_what_it_holds = bool(kinds) or "enum" in schema
    nullable = "null" in kinds or (schema.get("nullable") is True and says_what_it_holds)
    choices = listed(schema.pop("enum", None))
    # On an array, documents mean `enum` for the items, so there it is not enforced.
    if choices and "array" not in kinds:
        choices = _as_declared(choices, kinds)
        if nullable and None not in choices:
            choices.append(None)
        schema["enum"] = choices
        kinds = [_KIND_OF_CLASS[type(value).__name__] for value in choices]
    if kinds:
        if nullable:
            kinds.append("null")
        schema["type"] = list(dict.fromkeys(kinds))
        schema["nullable"] = nullable
    return schema


def _declared_kinds(schema: Schema) -> list[str]:
    """The JSON types that a schema names or, failing that, implies."""
    declared = listed(schema.get("type")) or [schema.get("type")]
    kinds = [kind for kind in declared if kind in JSON_TYPES.values()]
    # Kubernetes has no union: it writes `type: string` for a port or a size that may be a number.
    if schema.get("format") == "int-or-string" or schema.get("x-kubernetes-int-or-string"):
        return ["integer", "string", *kinds]
    if kinds or "anyOf" in schema:
        return kinds
    if "properties" in schema:
        return ["object"]
    if "items" in schema or "prefixItems" in schema:
        return ["array"]
    return []


def _as_declared(choices: list[Any], kinds: list[str]) -> list[Any]:
    """The choices of a string are text, even where YAML's `[1, 2]` left out the quotes."""
    if set(kinds) - {"null"} != {"string"}:
        return list(choices)
    return [to_text(value) if isinstance(value, int | float) else value for value in choices]

"""One level of a schema in one spelling: `$ref` followed, `allOf` merged, and `type` a list."""

from typing import Any
from urllib.parse import unquote

from lackpy_cli.errors import ToolError
from lackpy_cli.spec.types import JSON_TYPES
from lackpy_cli.text.values import to_text

Schema = dict[str, Any]

MAX_REFERENCES = 50
"""The longest chain of `$ref`s that is followed."""

BOUNDS = {
    "minimum": max, "maximum": min,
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

    def follow(self, node: Any) -> dict[str, Any]:
        """What a `$ref` points to, with the keys beside it laid over. Raises ToolError."""
        for _ in range(MAX_REFERENCES):
            reference = mapping(node).get("$ref")
            if not isinstance(reference, str):
                return mapping(node)
            siblings = {key: value for key, value in node.items() if key != "$ref"}
            node = self._target(reference) | siblings
        raise ToolError(f'"{reference}" refers only to itself')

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
        for name, inner in mapping(schema.get("properties")).items():
            if self._keep_read_only or not self.flat(inner).get("readOnly"):
                fields[name] = inner, name in required
        return fields

    def _target(self, reference: str) -> dict[str, Any]:
        if not reference.startswith("#"):
            raise ToolError(f'"{reference}" is in another file', "bundle the document into one")
        anchor, *steps = unquote(reference[1:]).split("/")
        if anchor:
            raise ToolError(f'"{reference}" names an anchor', 'use a path, as in "#/$defs/Name"')
        found = self._root
        try:
            for step in steps:
                key = step.replace("~1", "/").replace("~0", "~")  # JSON Pointer's two escapes.
                found = found[int(key) if isinstance(found, list) else key]
        except (LookupError, TypeError, ValueError):
            raise ToolError(f'"{reference}" points to nothing') from None
        return mapping(found)

    def _flatten(self, node: Schema) -> Schema:
        schema = {key: value for key, value in node.items() if key not in _COMBINING}
        parts = list(listed(node.get("allOf")))
        if isinstance(reference := node.get("$ref"), str):
            try:
                parts.append(self._target(reference))
            except ToolError:
                return {}  # Nothing is known of it, so any value may do.
            schema["title"] = reference.rpartition("/")[2]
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
        if isinstance(part.get(key), int) and isinstance(schema.get(key), int):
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

"""Type expressions such as `list[Issue] | None`, and their JSON Schema."""

import ast
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from typing import Any, NamedTuple

Records = Mapping[str, Mapping[str, str]]
"""Named record shapes: name -> field -> type expression."""

JSON_TYPES = {
    "str": "string",
    "int": "integer",
    "float": "number",
    "bool": "boolean",
    "dict": "object",
    "list": "array",
    "None": "null",
}
BUILTIN_TYPES = (*JSON_TYPES, "Any")
UNION = "|"
MAX_EXPRESSION = 500
MAX_RECORD_DEPTH = 3


class Type(NamedTuple):
    name: str
    params: tuple["Type", ...] = ()

    def __str__(self) -> str:
        if self.name == UNION:
            return " | ".join(map(str, self.params))
        return f"{self.name}[{', '.join(map(str, self.params))}]" if self.params else self.name

    @property
    def options(self) -> tuple["Type", ...]:
        return self.params if self.name == UNION else (self,)

    @property
    def present(self) -> "Type":
        """This type without its `| None`."""
        rest = tuple(option for option in self.options if option.name != "None")
        if not rest:
            return self
        return rest[0] if len(rest) == 1 else Type(UNION, rest)

    def names(self) -> Iterator[str]:
        if self.name != UNION:
            yield self.name
        for param in self.params:
            yield from param.names()


@lru_cache(maxsize=4096)
def parse_type(text: str) -> Type:
    """Raises ValueError unless `text` is a type expression."""
    try:
        return _from_ast(ast.parse(text.strip()[:MAX_EXPRESSION], mode="eval").body)
    except (SyntaxError, ValueError) as error:
        raise ValueError(f'"{text[:MAX_EXPRESSION]}" is not a type') from error


def _from_ast(node: ast.expr) -> Type:
    match node:
        case ast.Name(name):
            return Type(name)
        case ast.Constant(None):
            return Type("None")
        case ast.BinOp(left, ast.BitOr(), right):
            return Type(UNION, _from_ast(left).options + _from_ast(right).options)
        case ast.Subscript(ast.Name("list"), item):
            return Type("list", (_from_ast(item),))
        case ast.Subscript(ast.Name("dict"), ast.Tuple([ast.Name("str"), value])):
            return Type("dict", (Type("str"), _from_ast(value)))
    raise ValueError


def allows_null(text: str) -> bool:
    return any(option.name in ("None", "Any") for option in parse_type(text).options)


def records_used(expressions: Iterable[str], records: Records) -> dict[str, dict[str, str]]:
    """Return the records that these type expressions name, directly or through a field."""
    used: dict[str, dict[str, str]] = {}
    pending = list(expressions)
    for expression in pending:
        for name in parse_type(expression).names():
            if name in records and name not in used:
                used[name] = dict(records[name])
                pending.extend(used[name].values())
    return used


def type_schema(text: str, records: Records) -> dict[str, Any]:
    return _schema(parse_type(text), records, MAX_RECORD_DEPTH)


def _schema(kind: Type, records: Records, depth: int) -> dict[str, Any]:
    params = [_schema(param, records, depth) for param in kind.params]
    if kind.name == UNION:
        return _union_schema(params)
    if kind.name in records:
        fields = records[kind.name] if depth else {}  # A record may hold itself.
        return {
            "type": "object",
            "properties": {
                k: _schema(parse_type(t), records, depth - 1) for k, t in fields.items()
            },
            "required": [name for name, text in fields.items() if not allows_null(text)],
        }
    if kind.name not in JSON_TYPES:
        return {}
    schema: dict[str, Any] = {"type": JSON_TYPES[kind.name]}
    if kind.name == "list":
        schema["items"] = params[0] if params else {}
    elif params:
        schema["additionalProperties"] = params[1]
    return schema


def _union_schema(options: list[dict[str, Any]]) -> dict[str, Any]:
    if {} in options:
        return {}
    # Clients cope better with a list of types than with anyOf, so that is used where it can be.
    kinds = [option["type"] for option in options]
    if len(set(kinds)) < len(kinds):
        return {"anyOf": options}
    return {key: value for option in options for key, value in option.items()} | {"type": kinds}


def json_kinds(schema: Mapping[str, Any]) -> set[str]:
    """Return the JSON types that a schema names; empty when it allows any."""
    if declared := schema.get("type"):
        return {declared} if isinstance(declared, str) else set(declared)
    options = [json_kinds(option) for option in schema.get("anyOf", ())]
    return set().union(*options) if all(options) else set()

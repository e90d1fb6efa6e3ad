"""Published schemas, as arguments: what they allow is accepted, and what they forbid is not."""

import random

import pytest
from jsonschema import Draft202012Validator

from lackpy_cli.providers.jsonschemas import SchemaReader

BASE = {"properties": {"kind": {"enum": ["cat", "dog"]}, "age": {"type": "integer", "minimum": 0}}}
REFINED = {"properties": {"kind": {"const": "cat"}, "age": {"minimum": 1, "maximum": 30}}}


def accepts(schema, value):
    checked = SchemaReader(schema).argument("x", schema, True).json_schema({})
    return Draft202012Validator(checked).is_valid(value)


@pytest.mark.parametrize(
    ("schema", "good", "bad"),
    [
        ({"type": "string", "format": "int-or-string"}, [80, "http"], [1.5]),
        ({"x-kubernetes-int-or-string": True}, [80, "http"], [[]]),
        ({"type": "string", "enum": [1, 2.5, True]}, ["1", "2.5", "true"], [1, "3"]),
        (
            {"allOf": [BASE, REFINED]},
            [{"kind": "cat", "age": 30}],
            [{"kind": "dog"}, {"age": 0}, {"age": 31}, {"age": "two"}],
        ),
        ({"prefixItems": [{"type": "integer"}], "items": {"type": "string"}}, [[1, "a"]], ["a"]),
        ({"type": "object", "properties": {"a": {"$ref": "#anchor"}}}, [{"a": 1}], [1]),
    ],
)
def test_schemas_as_they_are_published(schema, good, bad):
    assert all(accepts(schema, value) for value in good)
    assert not any(accepts(schema, value) for value in bad)


def random_schema(rng, depth):
    def inner():
        return random_schema(rng, depth - 1)

    leaves = [{"type": "integer", "minimum": 1}, {"type": ["string", "null"]}, {"enum": [1, "a"]}]
    if depth == 0:
        return rng.choice([*leaves, {}, {"type": "null"}, {"const": "a"}, {"type": "number"}])
    return rng.choice(
        [
            lambda: {"type": "array", "items": inner()},
            lambda: {"type": "object", "properties": {"a": inner()}, "required": ["a"]},
            lambda: {"type": "object", "properties": {"a": inner(), "b": {"$ref": "#"}}},
            lambda: {rng.choice(["anyOf", "oneOf", "allOf"]): [inner(), inner()]},
            inner,
        ]
    )()


def test_no_value_that_a_schema_allows_is_refused():
    rng = random.Random(12)
    scalars = [0, 1, 1.5, "a", "b", None]
    values = [*scalars, [], *([each] for each in scalars), *({"a": each} for each in scalars)]
    allowed = 0
    for _ in range(400):
        schema = random_schema(rng, rng.randint(1, 3))
        for value in filter(Draft202012Validator(schema).is_valid, values):
            allowed += 1
            assert accepts(schema, value), (schema, value)
    assert allowed > 500

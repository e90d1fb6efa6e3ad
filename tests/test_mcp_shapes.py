"""Any schema, and any mix of parts, from a server that is told what to send."""

import json
import random
import sys

import pytest
from support import SERVERS, source

from lackpy_cli import ToolError
from lackpy_cli.call.context import CallContext
from lackpy_cli.errors import ArgumentError
from lackpy_cli.providers.mcp.wire import valid_unicode

PLAIN = {"name": "work", "inputSchema": {"type": "object", "properties": {}}}
PICTURE = {"type": "image", "mimeType": "image/png", "data": "eHl6"}
BY_ID = {"properties": {"id": {"type": "integer"}}, "required": ["id"]}
BY_SLUG = {"properties": {"slug": {"type": "string"}}, "required": ["slug"]}


def text(words):
    return {"type": "text", "text": words}


@pytest.fixture
def mount(project):
    def mounted(tools=(PLAIN,), config=None, overrides=None, **script):
        project.write("script.json", json.dumps({"tools": tools, **script}))
        command = {"command": [sys.executable, str(SERVERS / "scripted_mcp.py")]}
        project.mount(source("s", "mcp", command | (config or {}), overrides=overrides or {}))
        return project.service().toolbox.require("work")

    return mounted


def taking(schema):
    return [{"name": "work", "inputSchema": schema}]


@pytest.mark.parametrize(
    ("schema", "args", "refused"),
    [
        (BY_ID | {"additionalProperties": True}, {"id": 1, "a-b": None}, {"a": 1}),
        (BY_ID | {"patternProperties": {"^x": {}}}, {"id": 1, "x1": 2}, {"id": "one"}),
        (BY_ID, {"id": 1}, {"id": 1, "typo": 2}),
        ({"type": "object", "oneOf": [BY_ID, BY_SLUG]}, {"slug": "a"}, {"id": "a"}),
        ({"$ref": "#/$defs/In", "$defs": {"In": {"allOf": [BY_ID]}}}, {"id": 1}, {}),
        (BY_ID | {"if": {}, "then": BY_SLUG}, {"id": 1, "slug": "a"}, {"slug": "a"}),
        ({"properties": {"id": {"type": "integer", "readOnly": True}}}, {"id": 1}, {"id": "a"}),
        ({"properties": {"a": True}, "required": ["b"]}, {"a": [], "b": 2}, {"a": 1}),
        ({"anyOf": [{"$ref": "#"}, BY_ID, {"$ref": "#/nowhere"}]}, {"id": 1}, {"other": 1}),
    ],
)
def test_a_schema_of_any_shape(mount, schema, args, refused):
    work = mount(taking(schema))
    assert work(**args)["arguments"] == args
    with pytest.raises(ArgumentError):
        work(**refused)


def test_an_extra_argument_cannot_set_a_fixed_one(mount):
    schema = {"properties": {"team-id": {"type": "integer"}}, "additionalProperties": True}
    work = mount(taking(schema), overrides={"work": {"fixed": {"team_id": 1}}})
    assert work(other=2)["arguments"] == {"team-id": 1, "other": 2}
    for name in ("team_id", "team-id"):
        with pytest.raises(ArgumentError):
            work(**{name: 9})


def test_odd_tools_cost_nothing_else(project, mount):
    odd = [
        {"name": "absent"},
        {"name": "null", "inputSchema": None, "description": None, "annotations": []},
        {"name": "misplaced", "inputSchema": {"properties": {"a": {}, "required": ["a"]}}},
        {"name": "output", "outputSchema": {"properties": ["result"]}, "description": 7},
    ]
    mount([PLAIN, "text", {"name": 3}, *odd])
    done = project.run("tools", "list")
    args = {each["name"]: each["args"] for each in done.json if each["provider"] == "mcp"}
    assert list(args) == ["work", "absent", "null", "misplaced", "output"]
    assert [arg["name"] for arg in args["misplaced"]] == ["a"]
    assert done.err.count("is skipped") == 2


@pytest.mark.parametrize(
    ("result", "value"),
    [
        ({"content": [text("a"), text("b")]}, "a\nb"),
        ({"content": [text("a")], "structuredContent": {}}, "a"),
        ({"content": [], "structuredContent": {}}, {}),
        ({"content": [text("3")], "structuredContent": {"result": 3}}, 3),
        ({"structuredContent": {"a": None}}, {"a": None}),
        ({"content": [PICTURE]}, b"xyz"),
        ({"content": [text("a"), PICTURE, {"type": "new"}]}, [text("a"), PICTURE, {"type": "new"}]),
        ({"content": [PICTURE], "structuredContent": {"a": 1}}, "whole"),
        ({"toolResult": [1]}, [1]),
        ({"content": []}, None),
    ],
)
def test_a_result_of_any_mix_is_kept_as_it_came(mount, result, value):
    def keep(call, proceed):
        return proceed(call), call.native["mcp"]

    work = mount(reply={"result": result})
    with CallContext(interceptors=[keep]).active():
        assert work() == (result if value == "whole" else value, result)


def test_an_image_beside_a_declared_record_comes_with_a_warning(mount):
    result = {"content": [PICTURE], "structuredContent": {"id": 1}}
    work = mount([PLAIN | {"outputSchema": BY_ID}], reply={"result": result})
    with CallContext().active() as context:
        assert work() == {"id": 1}
    assert "images or files" in context.warnings[0]


@pytest.mark.parametrize(
    ("texts", "value"),
    [
        (['{"a": [1]}\n'], {"a": [1]}),
        (['{"a": 1}', '{"a": 2}'], [{"a": 1}, {"a": 2}]),
        (["42"], 42),
        (["1.10"], "1.10"),
        (["Found:", "[1]"], "Found:\n[1]"),
    ],
)
def test_parse_json(mount, texts, value):
    result = {"content": list(map(text, texts))}
    assert mount(config={"parse": "json"}, reply={"result": result})() == value


@pytest.mark.parametrize(
    ("reply", "said"),
    [
        ({"error": {"code": 1, "message": "bad", "data": {"field": "x"}}}, 'bad.*"field": "x"'),
        (
            {"result": {"isError": True, "content": [text("no")], "structuredContent": [7]}},
            "no\n.7",
        ),
        ({"error": "plain words"}, "not valid MCP.*plain words"),
        ({"result": None}, "not valid MCP"),
    ],
)
def test_an_error_is_given_whole_and_at_once(mount, reply, said):
    with pytest.raises(ToolError, match=said):
        mount(reply=reply)()


def test_stray_output_with_no_newline_and_half_an_emoji(mount):
    assert mount(stray=True, reply={"result": {"content": [text("a\ud83d")]}})() == "a\ufffd"


def test_only_broken_characters_are_replaced():
    rng = random.Random(3)
    pieces = ["\\", "u", "d83d", "\\ud83d", "😀", "\ud83d.", ".\ude00", "é", '"']
    for _ in range(2000):
        original = "".join(rng.choices(pieces, k=6))
        expected = original.replace("\ud83d", "\ufffd").replace("\ude00", "\ufffd")
        assert json.loads(valid_unicode(json.dumps(original).encode())) == expected


def test_the_trace_goes_upstream(mount):
    parent = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"
    work = mount()
    with CallContext(headers={"traceparent": parent}).active():
        assert work()["_meta"]["traceparent"] == parent


@pytest.mark.parametrize(
    ("words", "is_copy"),
    [
        (json.dumps({"city": "Köln", "note": "a\nb"}, indent=2), True),
        ("city: Köln\nnote: a\nb", True),
        ("The station is down, so this is an estimate.", False),
    ],
)
def test_text_beside_a_structured_value_is_passed_on_unless_it_is_a_copy(mount, words, is_copy):
    value = {"city": "Köln", "note": "a\nb"}
    work = mount(reply={"result": {"content": [text(words)], "structuredContent": value}})
    with CallContext().active() as context:
        assert work() == value
    assert [words in each for each in context.warnings] == ([] if is_copy else [True])

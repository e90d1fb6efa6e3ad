"""What `serve` passes on from a mounted server, and the listing that every client can take."""

import asyncio
import random
import re
import subprocess
import sys

import jsonschema
import pytest
from mcp import Client, StdioServerParameters
from serving import bearer, call, send, start, stdio, text_of
from support import SERVERS, program, source, tool

from lackpy_cli.server.listing import portable_names

FIXTURES = [sys.executable, str(SERVERS / "conformance_mcp.py")]
SCENARIOS = [
    "tools-call-audio",
    "tools-call-embedded-resource",
    "tools-call-mixed-content",
    "tools-call-with-progress",
    "resources-list",
    "resources-read-text",
    "resources-read-binary",
    "resources-templates-read",
    "prompts-list",
    "prompts-get-simple",
    "prompts-get-with-args",
    "prompts-get-embedded-resource",
    "prompts-get-with-image",
    "server-sse-multiple-streams",
]


def mounted(name, **rest):
    config = {"command": [*FIXTURES, name], "timeout": 120}
    return source(name, "mcp", config, overrides={"*": {"grade_w": 1}}, **rest)


@pytest.mark.external
def test_the_conformance_scenarios_of_a_proxy(project):
    project.mount(mounted("one"))
    url = start(project)
    for scenario in SCENARIOS:
        argv = [program("conformance"), "server", "--url", url, "--scenario", scenario]
        done = subprocess.run(argv, capture_output=True, text=True, timeout=120)
        assert done.returncode == 0 and "0 failed" in done.stdout, done.stdout + done.stderr


@pytest.mark.parametrize(("way", "mode"), [("stdio", "legacy"), ("http", "auto")])
def test_a_client_gets_through_lackpy_what_it_would_get_directly(project, way, mode):
    project.mount(mounted("one"))

    async def everything(server):
        progress = []

        async def note(*report):
            progress.append(report)

        async with Client(server, mode=mode) as client:
            replies = [
                await client.call_tool("test_multiple_content_types"),
                await client.call_tool("failure_with_parts"),
                await client.call_tool("test_tool_with_progress", progress_callback=note),
                await client.list_resources(),
                await client.list_resource_templates(),
                await client.list_prompts(),
                await client.read_resource("test://static-binary"),
                await client.read_resource("test://template/7/data"),
                await client.get_prompt("test_prompt_with_arguments", {"arg1": "a", "arg2": "é"}),
            ]
        return [reply.model_dump(exclude={"meta"}) for reply in replies], progress

    direct = StdioServerParameters(command=FIXTURES[0], args=[*FIXTURES[1:], "one"])
    replies, progress = asyncio.run(everything(stdio() if way == "stdio" else start(project)))
    assert (replies, progress) == asyncio.run(everything(direct))
    assert [done for done, _, _ in progress] == [0, 50, 100]


def test_resources_and_prompts_follow_the_roles_and_never_mix_two_servers(project):
    kits = {"both": ["*"], "second": ["two_*"], "neither": ["clock"]}
    access = {
        "tokens": {name: {"token": f"token-of-{name}"} for name in kits},
        "roles": {name: {"when": {"sub": name}, "kit": kit} for name, kit in kits.items()},
    }
    project.declare(
        tool("clock", "command", {"argv": ["date"]}),
        sources=[mounted("one"), mounted("two", prefix="two")],
        access=access,
    )
    url = start(project)

    def ask(caller, method, **params):
        reply = send(url, method, params, headers=bearer(f"token-of-{caller}")).json()
        return reply.get("result") or reply["error"]["message"]

    def read(caller, uri):
        return ask(caller, "resources/read", uri=uri)["contents"][0]["text"]

    uris = [each["uri"] for each in ask("both", "resources/list")["resources"]]
    texts = [read("both", uri) for uri in uris if uri.endswith("text")]
    assert texts == ["The text of one.", "The text of two."]
    assert read("both", "two+test://template/7/data") == "Data 7 of two."
    assert read("second", "test://static-text") == "The text of two."
    assert "of two" in str(ask("second", "prompts/get", name="two_test_simple_prompt"))
    assert "unknown prompt" in ask("second", "prompts/get", name="test_simple_prompt")
    assert "unknown resource" in ask("neither", "resources/read", uri="test://static-text")
    assert ask("neither", "resources/list") == {"resources": []}
    assert ask("neither", "prompts/list") == {"prompts": []}
    last = url.lines("call")[-1]
    assert (last["tool"], last["caller"], last["outcome"]) == (
        "resources/read",
        "neither",
        "unknown",
    )


def test_the_listing_keeps_to_what_model_providers_accept(project, web):
    shapes = {
        "größe": {"type": "array"},
        "grosse": {
            "type": "object",
            "properties": {"deep": {"type": ["array", "null"]}, "x": True},
        },
        "名前": {"type": "object", "properties": {}, "required": ["unlisted"]},
    }
    args = [
        {"name": name, "type": "Any", "required": False, "schema": schema}
        for name, schema in shapes.items()
    ]
    project.write("m.py", "def echo(**args): return args")
    project.declare(tool("übersicht", "python", {"module": "m", "function": "echo"}, args))
    url = start(project)
    (listed,) = send(url, "tools/list").json()["result"]["tools"]
    properties = listed["inputSchema"]["properties"]
    jsonschema.Draft202012Validator.check_schema(listed["inputSchema"])
    assert listed["name"] == "ubersicht" and all(map(str.isascii, properties))
    size, plain, name = properties
    assert plain == "grosse" and properties[size]["items"] == {}
    assert properties[plain]["properties"] == {
        "deep": {"type": ["array", "null"], "items": {}},
        "x": {},
    }
    assert "unlisted" in properties[name]["properties"]
    result = call(url, "ubersicht", **{size: [1], plain: {}})
    assert result["structuredContent"] == {"größe": [1], "grosse": {}}
    assert call(url, "übersicht", größe=[1])["structuredContent"] == {"größe": [1]}
    assert "größe" in text_of(call(url, "ubersicht", **{size: 1}))


def test_listed_names_are_valid_distinct_and_the_same_in_any_order():
    chance = random.Random(1)
    for _ in range(300):
        lengths = chance.choices([1, 2, 3, 64], k=8)
        names = list({"".join(chance.choices("aäß名s_", k=length)) for length in lengths})
        listed = portable_names(names)
        assert sorted(listed.values()) == sorted(names)
        assert all(re.fullmatch(r"[A-Za-z0-9_]{1,64}", name) for name in listed)
        assert all(listed[name] == name for name in names if name.isascii())
        assert portable_names(reversed(names)) == listed

"""What real clients need of `serve`, and what lackpy gets of a `serve` that it mounts."""

import asyncio
import json
import sys
from concurrent.futures import ThreadPoolExecutor

import httpx
import httpx2
import jsonschema
import pytest
from mcp import Client
from mcp.client.streamable_http import streamable_http_client
from serving import bearer, call, post, send, start
from support import LACKPY, SERVERS, Answer, eventually, source, tool

from lackpy_cli import ToolError
from lackpy_cli.call.environment import Notices
from lackpy_cli.errors import ApprovalDenied
from lackpy_cli.server.codemode import code_mode_tools
from lackpy_cli.server.listing import Listing
from lackpy_cli.server.results import call_result, with_warnings

SCRIPTED = {"command": [sys.executable, str(SERVERS / "scripted_mcp.py")]}
CLOSED = {
    "type": "object",
    "properties": {"id": {"type": "integer"}},
    "required": ["id"],
    "additionalProperties": False,
}
ADD = {
    "name": "add",
    "title": "Add a note",
    "icons": [{"src": "data:,"}, "no icon"],
    "inputSchema": {"type": "object"},
    "outputSchema": {"type": "object", "properties": {"id": {"type": "integer"}}},
    "annotations": {"destructiveHint": False, "idempotentHint": True, "openWorldHint": "no"},
    "_meta": {"ui": {"resourceUri": "ui://note"}},
}


def entries(project):
    tools = project.service().kit("*")
    return {entry["name"]: entry for entry in Listing(tools).entries()}


def test_a_tools_metadata_is_passed_on_and_its_hints_only_where_they_are_trusted(project):
    project.write("script.json", json.dumps({"tools": [ADD]}))
    project.mount(
        source("a", "mcp", SCRIPTED, prefix="trusted", trust_hints=True),
        source("b", "mcp", SCRIPTED, prefix="plain"),
        source("d", "mcp", SCRIPTED | {"paginate": "auto"}, prefix="paged"),
        source(
            "c", "mcp", SCRIPTED, prefix="graded", trust_hints=True, overrides={"*": {"grade_w": 3}}
        ),
    )
    listed = entries(project)
    assert "outputSchema" not in listed["paged_add"]
    by_grade = {"readOnlyHint": False, "destructiveHint": True, "openWorldHint": True}
    assert listed["plain_add"]["annotations"] == listed["graded_add"]["annotations"] == by_grade
    hinted = {"destructiveHint": False, "idempotentHint": True}
    assert listed["trusted_add"]["annotations"] == by_grade | hinted
    for entry in (listed["trusted_add"], listed["plain_add"]):
        assert all(entry[key] == ADD[key] for key in ("title", "outputSchema", "_meta"))
        assert entry["icons"] == [{"src": "data:,"}]


def test_an_output_schema_is_listed_only_if_clients_can_check_results_with_it(project):
    schemas = {
        "closed": CLOSED,
        "referring": {"type": "object", "$ref": "#/$defs/a", "$defs": {"a": CLOSED}},
        "either": {"type": "object", "anyOf": [CLOSED]},
        "dangling": {"type": "object", "properties": {"a": {"$ref": "#/$defs/gone"}}},
        "invalid": {"type": "object", "required": "id"},
        "array": {"type": "array"},
    }
    tools = [{"name": name, "outputSchema": schema} for name, schema in schemas.items()]
    project.write("script.json", json.dumps({"tools": tools}))
    project.mount(source("s", "mcp", SCRIPTED))
    listed = {
        name: e["outputSchema"] for name, e in entries(project).items() if "outputSchema" in e
    }
    assert listed.keys() == {"closed", "referring", "either"}
    warned = with_warnings(call_result({"id": 1}, {}, 100), ["there may be more"])
    for schema in listed.values():
        jsonschema.validate(warned["structuredContent"], schema)
        assert not jsonschema.Draft202012Validator(schema).is_valid({"id": 1, "other": 2})


def test_a_typed_result_that_is_too_large_is_an_error_that_clients_show():
    upstream = {"content": [], "structuredContent": {"text": "x" * 200}}
    assert not call_result(None, {"mcp": upstream}, 100)["isError"]
    result = call_result(None, {"mcp": upstream, "mcp-typed": True}, 100)
    assert result["isError"] and "the call was made" in result["content"][-1]["text"]


@pytest.mark.parametrize("value", [[1], {"a": 1}, {"result": 1}, 3, "text", None, b"\0"])
def test_a_warning_is_in_each_part_that_a_client_may_show(value):
    result = with_warnings(call_result(value, {}, 100), ["first", "there may be more"])
    for part in (result["content"], result.get("structuredContent", result["content"])):
        assert "first" in json.dumps(part) and "there may be more" in json.dumps(part)


def test_a_long_name_leaves_room_for_the_clients_prefix(project):
    names = ["a" * 47, "b" * 63 + "1", "b" * 63 + "2"]
    project.declare(*(tool(name, "program", {"code": "1"}) for name in names))
    listing = Listing(project.service().kit(",".join(names)))
    assert max(len(f"mcp__lackpy__{name}") for name in listing.tools) == 60
    assert [each.spec.name for each in map(listing.find, names)] == names
    assert names[0] in listing.tools and len(listing.tools) == 3
    assert all(any(name in entry["description"] for entry in listing.entries()) for name in names)


def test_instructions_reach_those_who_have_the_servers_tools(project):
    hello = {"instructions": "Amounts are in cents."}
    project.write("script.json", json.dumps({"tools": [ADD], "hello": hello}))
    kits = {"ann": ["pay_*"], "bob": ["clock"]}
    project.declare(
        tool("clock", "command", {"argv": ["date"]}),
        sources=[source("payments", "mcp", SCRIPTED, prefix="pay")],
        access={
            "tokens": {name: {"token": f"token-of-{name}"} for name in kits},
            "roles": {
                name: {"when": {"sub": name}, "kit": kit, "changes": "allow"}
                for name, kit in kits.items()
            },
        },
    )
    url = start(project, "--allow-changes")

    async def told(name, mode):
        async with (
            httpx2.AsyncClient(headers=bearer(f"token-of-{name}"), timeout=60) as http,
            Client(streamable_http_client(url, http_client=http), mode=mode) as client,
        ):
            await client.list_tools()
            return client.instructions

    for mode in ("legacy", "auto"):
        text = asyncio.run(told("ann", mode))
        assert "Amounts are in cents." in text and "pay_*" in text
        assert asyncio.run(told("bob", mode)) is None


def test_with_no_token_given_the_server_makes_one(project):
    project.declare(tool("one", "program", {"code": "1"}))
    url = start(project, "--workers", "2", LACKPY_ALLOW_ANONYMOUS="")
    (printed,) = url.lines("token")
    for wrong in ({}, {"Authorization": "Bearer"}, bearer(printed["token"][:-1])):
        assert post(url, "one", headers=wrong).status_code == 401
    for _ in range(4):
        assert call(url, "one", bearer(printed["token"]))["structuredContent"] == {"result": 1}
    exposed = project.run("serve", "--http", "0.0.0.0:0", "--allow-anonymous", code=2)
    assert "LACKPY_TOKEN" in exposed.err


def test_the_global_options_hold_a_server_back_and_never_open_it(project):
    project.declare(
        tool("one", "program", {"code": "1"}),
        tool("change", "command", {"argv": ["true"]}, grade_w=3),
    )
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}}
    hello["clientInfo"] = {"name": "test", "version": "1"}
    requests = [("initialize", hello), ("tools/list", {}), ("tools/call", {"name": "one"})]
    script = "".join(
        json.dumps({"jsonrpc": "2.0", "id": method, "method": method, "params": params}) + "\n"
        for method, params in requests
    )
    for words in ("--changes deny --audit log serve --allow-changes", "--changes allow serve"):
        done = project.run(*words.split(), stdin=script, env={"LACKPY_AUDIT": "other"})
        replies = {each["id"]: each["result"] for each in map(json.loads, done.out.splitlines())}
        assert [each["name"] for each in replies["tools/list"]["tools"]] == ["one"]
    for name in ("log", "other"):
        assert json.loads((project.folder / name).read_text())["tool"] == "one"


def test_code_modes_search_shows_the_fields_of_a_nested_argument(project):
    state = {"type": "object", "properties": {"any_": {"type": "array", "items": {"enum": ["UP"]}}}}
    filters = {"type": "object", "properties": {"state": state}}
    schema = {"type": "object", "properties": {"runs": filters}}
    project.write("script.json", json.dumps({"tools": [{"name": "count", "inputSchema": schema}]}))
    project.mount(source("s", "mcp", SCRIPTED))
    found = code_mode_tools(project.service().kit("count"))["search_tools"](query="count")
    assert all(word in found for word in ("state", "any_", "UP"))


def test_verbose_shows_each_request_to_a_server(project):
    project.write("script.json", json.dumps({"tools": [{"name": "work"}]}))
    project.mount(source("s", "mcp", SCRIPTED))
    said = project.run("--verbose", "call", "work").err
    assert '> s: tools/call {"name": "work", "arguments": {}}\n< s: complete' in said


def test_health_names_the_sources_that_are_down(project):
    dead = source("notes", "mcp", {"command": ["false"]})
    project.mount(dead)
    url = start(project)

    def health():
        reply = httpx.get(url.replace("/mcp", "/health"))
        return reply.status_code, reply.json()

    assert health() == (503, {"status": "unavailable", "sources_down": ["notes"]})
    assert "name any other that it needs" in url.log.read_text()
    project.declare(tool("one", "program", {"code": "1"}), sources=[dead])
    eventually(lambda: health() == (200, {"status": "degraded", "sources_down": ["notes"]}))
    project.declare(tool("one", "program", {"code": "1"}))
    eventually(lambda: health() == (200, {"status": "ok"}))


def test_older_clients_that_use_the_same_request_id_get_their_own_answers(project):
    project.write("m.py", "import time\ndef echo(text):\n    time.sleep(0.2)\n    return text\n")
    project.declare(tool("echo", "python", {"module": "m", "function": "echo"}, ["text"]))
    url, texts = start(project), list("abcdef")
    with ThreadPoolExecutor(len(texts)) as pool:
        results = pool.map(lambda text: call(url, "echo", text=text), texts)
    assert [result["content"][0]["text"] for result in results] == texts
    assert send(url, "ping").json() == {"jsonrpc": "2.0", "id": 1, "result": {}}


class Person(Notices):
    def __init__(self):
        self.answers, self.shown, self.warnings = [], [], []

    def confirm(self, question):
        self.shown.append(question)
        return self.answers.pop(0)

    def warn(self, message):
        self.warnings.append(message)


@pytest.mark.parametrize("way", ["stdio", "http"])
def test_a_mounted_gateway_asks_the_person_and_passes_on_errors_and_warnings(project, web, way):
    project.declare(
        tool("pay", "rest", {"url": web.url, "method": "POST"}, ["who"], grade_w=3),
        tool("orders", "rest", {"url": web.url}),
    )
    config = {"command": [*LACKPY, "serve", "--changes", "ask"], "timeout": 60}
    if way == "http":
        config = {"url": str(start(project, "--changes", "ask"))}
    project.write("outer.yaml", {"sources": [source("gate", "mcp", config, prefix="gate")]})
    person = Person()
    service = project.service(manifests=["outer.yaml"])
    pay, orders = (service.toolbox.require(name) for name in ("gate_pay", "gate_orders"))

    with pytest.raises(ApprovalDenied):  # There is nobody to ask.
        pay(who="ann")
    service.environment.notices = person
    person.answers = [False, True]
    with pytest.raises(ApprovalDenied):
        pay(who="ann")
    assert web.seen == []
    assert pay(who="ann") == {"ok": True} and len(web.seen) == 1
    assert all('pay(who="ann")' in question for question in person.shown)

    web.answers(Answer("no such shop", 404))
    with pytest.raises(ToolError) as failure:
        orders()
    assert failure.value.status == 404
    assert str(failure.value).startswith("gate_orders: HTTP 404")

    web.answers(Answer([1, 2], headers={"Link": '</?page=2>; rel="next"'}))
    assert orders() == [1, 2] and "may be more" in person.warnings[0]

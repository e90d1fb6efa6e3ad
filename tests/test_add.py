import os
import re
import shlex
import sqlite3
import sys

import pytest
from support import SERVERS, Answer, source, tool

from lackpy_cli.authoring.add import Choices, add
from lackpy_cli.authoring.editing import with_item_appended
from lackpy_cli.errors import LackpyError
from lackpy_cli.text import yamltext


def operation(name, **more):
    return {"operationId": name, "responses": {"200": {"description": "ok"}}, **more}


DOCUMENT = {
    "openapi": "3.0.0",
    "servers": [{"url": "http://internal.invalid/v1"}],
    "security": [{"key": []}],
    "components": {"securitySchemes": {"key": {"type": "apiKey", "in": "header", "name": "X-Key"}}},
    "paths": {
        "/auth.revoke": {"get": operation("auth_revoke")},
        "/notes": {"get": operation("list_notes"), "delete": operation("read_and_drop")},
        "/views.open": {"get": operation("views_open")},
        "/session/logout": {"get": operation("getSession")},
        "/notes/open": {"get": operation("list_open_notes")},
        "/notes/filter": {"post": operation("read_notes")},
        "/notes/new": {"post": operation("get_or_create_note")},
    },
}
GETS = ["list_notes", "list_open_notes"]


@pytest.fixture
def api(web):
    def answer(request):
        if request.path == "/api/openapi.json":
            return DOCUMENT
        if request.path == "/openapi.json":  # As Prefect has it: the same paths, but no server.
            return DOCUMENT | {"servers": []}
        return [{"id": 1}] if request.path.startswith("/v1/") else Answer(b"no", 404)

    web.answer = answer
    return web


def added(project):
    return yamltext.load((project.folder / "lackpy.yaml").read_text())


def reads(project):
    return [
        spec.name for spec in project.service().toolbox.specs() if spec.source and spec.read_only
    ]


def test_from_a_servers_address_to_a_first_call(project, api):
    said = project.run("add", "my-notes", api.url, "--trust-hints")
    assert "auth_revoke" in said.err
    said = said.out
    assert added(project)["sources"][0]["provider_config"] == {
        "document": f"{api.url}/api/openapi.json",
        "base_url": f"{api.url}/v1",
        "auth": {"type": "header", "name": "X-Key", "value": "${MY_NOTES_API_KEY}"},
        "paginate": "auto",
    }
    assert "Set MY_NOTES_API_KEY" in said
    assert not [seen for seen in api.seen if seen.method != "GET" or "/v1/n" in seen.path]
    first_call = shlex.split(said.splitlines()[-1])[1:]
    assert project.run(*first_call, env={"MY_NOTES_API_KEY": "k3y"}).json == [{"id": 1}]
    assert api.seen[-1].headers["X-Key"] == "k3y"


@pytest.mark.parametrize(
    ("choices", "expected"),
    [
        (Choices(), []),
        (Choices(confirm=lambda question: False), []),
        (Choices(trust_hints=True), GETS),
        (Choices(confirm=lambda question: "GET" in question), GETS),
        (Choices(confirm=lambda question: True), [*GETS, "read_notes"]),
        (Choices(reads=["read_*"]), ["read_notes"]),
    ],
)
def test_only_the_users_word_makes_a_read(project, choices, expected):
    project.write("api.json", DOCUMENT)
    add(project.service(), "api", ["api.json"], choices)
    assert reads(project) == expected


def test_a_password_becomes_a_variable(project, api, caplog):
    add(project.service(), "api", [api.url.replace("//", "//ana:s3cr%40t-pw@")], Choices())
    assert api.seen[-1].headers["Authorization"] == "Basic YW5hOnMzY3JAdC1wdw=="
    assert added(project)["sources"][0]["provider_config"]["auth"]["password"] == "${API_PASSWORD}"
    assert "s3cr" not in caplog.text + str(added(project))


@pytest.mark.external
def test_postgresql(project, postgres):
    said = project.run("add", "shop", postgres.replace("tester@", "tester:p#ss/w0rd@x@")).out
    assert "w0rd" not in said + str(added(project)) and "Set SHOP_PASSWORD" in said
    project.run(*shlex.split(said.splitlines()[-1])[1:], env={"SHOP_PASSWORD": "p#ss/w0rd@x"})
    project.run("add", "again", postgres, "--env", "OURS", env={"OURS": "a-password"})
    assert "tester:${OURS}@" in added(project)["sources"][1]["provider_config"]["url"]


def test_a_csv_file(project):
    project.write("Sales.CSV", "region,total\nnorth,3\n")
    add(project.service(), "sales", ["Sales.CSV"], Choices())
    assert project.call("query", sql="SELECT total FROM Sales") == [{"total": 3}]


def test_an_mcp_endpoint_is_found_below_a_servers_address(project, web):
    web.answer = lambda request: Answer(status=401 if request.path == "/mcp" else 404)
    add(project.service(), "notes", [web.url], Choices())
    assert added(project)["sources"][0]["provider_config"]["url"] == f"{web.url}/mcp"
    assert {seen.method for seen in web.seen} == {"GET"}


def test_a_later_source_has_a_prefix_and_paths_start_from_the_manifest(project, monkeypatch):
    for folder in (".git", "data"):
        (project.folder / folder).mkdir()
    with sqlite3.connect("data/shop.db") as database:
        database.execute("CREATE TABLE orders (id INTEGER PRIMARY KEY)")
    add(project.service(), "first", ["data/shop.db"], Choices())
    monkeypatch.chdir("data")
    add(project.service(), "second", ["sqlite:///shop.db"], Choices())
    assert project.call("list_orders") == project.call("second_list_orders") == []


def test_an_mcp_command(project):
    project.write("lackpy.yaml", "# Only a comment so far.")
    server = [sys.executable, SERVERS / "counter_mcp.py"]
    said = project.run("add", "counter", "--", *server, "--api-key", "hunter2hunter2").out
    command = added(project)["sources"][0]["provider_config"]["command"]
    assert command[2:] == ["--api-key", "${COUNTER_API_KEY}"] and "hunter2" not in said
    project.run(*shlex.split(said.splitlines()[-1])[1:], env={"COUNTER_API_KEY": "abcd1234"})


@pytest.mark.parametrize(
    ("challenge", "kind"), [("Bearer", "bearer"), ('Bearer resource_metadata="/m"', "login")]
)
def test_an_mcp_address_that_wants_a_credential(project, web, challenge, kind):
    web.answers(Answer(status=401, headers={"WWW-Authenticate": challenge}))
    add(project.service(), "notes", [f"{web.url}/mcp"], Choices())
    assert added(project)["sources"][0]["provider_config"]["auth"]["type"] == kind


def test_a_manifest_is_shown_and_pinned(project, web, caplog):
    config = {"url": "https://example.com/a", "headers": {"X-Key": "${CLOUD_KEY}"}}
    shared = {"tools": [tool("a", "rest", config), tool("b", "command", {"argv": ["rm", "x"]})]}
    web.answers(shared | {"profiles": {"theirs": {}}})
    with pytest.raises(LackpyError, match="nothing was added"):
        add(project.service(), "ops", [web.url], Choices(confirm=lambda question: False))
    assert not os.listdir()
    assert re.search(r"example.com/a.*CLOUD_KEY.*\n.*\"rm\".*\n.*profiles", caplog.text)
    add(project.service(), "ops", [web.url], Choices())
    web.close()
    assert project.names() == ["a", "b"] and project.problems() == []


@pytest.mark.parametrize(
    ("name", "words", "said"),
    [
        ("taken", ["api.json"], 'there is a source "taken"'),
        ("a", ["nothing"], "is no file, program or address"),
        ("a", ["absent.db"], "nothing was added"),
        ("a", ["no-such-program", "--flag"], "nothing was added"),
        ("a", ["other.json"], "neither an OpenAPI document nor a manifest"),
        ("a", [str(SERVERS)], "neither an OpenAPI document nor a manifest"),
        ("a", ["WEB"], "no OpenAPI document at a usual path"),
    ],
)
def test_a_failure_writes_nothing(project, web, name, words, said):
    web.answers(Answer(b"<html>swagger</html>"))
    project.write("api.json", DOCUMENT)
    project.write("other.json", "[1]")
    before = project.mount(source("taken", "openapi", {"document": "api.json"})).read_bytes()
    with pytest.raises(LackpyError, match=said):
        add(project.service(), name, [word.replace("WEB", web.url) for word in words], Choices())
    assert (project.folder / "lackpy.yaml").read_bytes() == before


@pytest.mark.parametrize(
    "text",
    [
        "# Ours.\nversion: 1  # one",
        "\ufeff---\r\nversion: 1 # one\r\n...\r\n",
        "sources:\n- name: a  # first\n\n# Kits.\nkits: {}\n",
        "sources:\n    -   name: a\n        description: |\n          text\n          # more\n",
        "sources:  # none yet\nkits: {}\n",
        "sources:",
        "sources: []  # none\n",
        "sources: ~\n",
        "  sources:\n    - {name: a}\n  version: 1\n",
        "sources: [{name: a}]  # one\n",
        '{"version": 1}',
        '{"sources": []}',
        '{\n "sources": [\n  {"name": "a"}\n ]\n}\n',
    ],
)
def test_appending_keeps_the_rest_of_the_file(project, text):
    before = yamltext.load(text.lstrip("\ufeff"))
    after = with_item_appended(project.write("m.yaml", text.encode()), "sources", {"name": "z"})
    data = yamltext.load(yamltext.decode(after))
    sources = sorted(data.pop("sources"), key=lambda each: each["name"])
    assert sources == [*(before.pop("sources", None) or ()), {"name": "z"}] and data == before
    assert re.findall("#.*", after.decode()) == re.findall("#[^\n]*", text)
    assert (b"\r\n" in after) == ("\r\n" in text) and after.count(b"\r") in (0, after.count(b"\n"))


@pytest.mark.parametrize("address", ["http://[x", "https://two words/api"])
def test_an_address_with_no_valid_host_is_refused_before_any_lookup(project, monkeypatch, address):
    monkeypatch.setattr("socket.getaddrinfo", lambda *args, **keywords: pytest.fail("a lookup"))
    with pytest.raises(LackpyError, match="no valid host"):
        add(project.service(), "b", [address], Choices())

import copy
import os
from xml.etree import ElementTree

import pytest
from support import SECRET, Answer, optional, source, tool

from lackpy_cli.authoring.lock import differences, snapshot
from lackpy_cli.authoring.rename import rename_tool


def test_init_works_and_overwrites_nothing(project):
    project.run("init")
    before = (project.folder / "lackpy.yaml").read_text()
    project.run("validate", "--strict")
    project.run("test")
    assert project.run("call", "count_lines").json == len(before.splitlines())
    project.run("init", code=2)
    assert (project.folder / "lackpy.yaml").read_text() == before


def test_cases_pass_fail_and_skip(project):
    cases = [
        {"equals": [{"a": 1, "b": "text"}]},
        {"contains": {"a": 1}},
        {"args": {"x": 1}, "error": "unknown"},
        {"contains": {"a": True}},
        {"equals": []},
        {"error": "anything"},
    ]
    project.declare(
        tool("t", "program", {"code": "[{'a': 1, 'b': 'text'}]"}, tests=cases),
        tool("touch", "command", {"argv": ["touch", "made"]}, grade_w=3, tests=[{}]),
        tool(
            "indirect",
            "program",
            {"code": "try:\n    touch()\nexcept Exception:\n    pass", "kit": ["touch"]},
            tests=[{}],
        ),
    )
    assert "3 passed, 3 failed, 2 skipped" in project.run("test", "--junit", "out.xml", code=1).err
    suite = ElementTree.parse("out.xml").find("testsuite")
    assert (
        suite.get("tests"),
        len(suite.findall("*/failure")),
        len(suite.findall("*/skipped")),
    ) == ("8", 3, 2)
    assert not os.path.exists("made")
    project.run("test", "touch", "--allow-changes")
    assert os.path.exists("made")


def test_record_once_and_replay_with_no_network_or_key(project, web):
    web.answer = lambda seen: Answer(
        {"echo": seen.headers["Authorization"], "access_token": "issued-1", "page": seen.path},
        headers={"Set-Cookie": "s=issued-2"},
    )
    config = {
        "url": "${BASE}/{id}",
        "headers": {"Authorization": "Bearer ${PAT}"},
        "params": {"api_key": "${MY_KEY}"},
    }
    tools = [
        tool(
            "get", "rest", config, ["id"], tests=[{"args": {"id": "7"}, "contains": {"page": "/7"}}]
        ),
        tool(
            "post",
            "rest",
            config | {"method": "POST"},
            ["id"],
            grade_w=3,
            tests=[{"args": {"id": "8"}}],
        ),
    ]
    project.declare(*tools)
    env = {"BASE": web.url, "PAT": SECRET, "MY_KEY": "key-123456"}
    assert "1 skipped" in project.run("test", "--record", env=env).err
    assert "1 skipped" in project.run("test").err
    project.run("test", "--record", "--allow-changes", env=env)
    kept = (project.folder / "recordings/lackpy.json").read_text()
    assert not any(text in kept for text in ("hunter2", "key-123456", "issued"))
    assert "2 passed" in project.run("test").err
    tools[0]["tests"][0]["args"]["id"] = "9"
    project.declare(*tools)
    assert "not recorded" in project.run("test", code=1).out
    assert [seen.method for seen in web.seen] == ["GET", "GET", "POST"]


def test_the_lock_tells_what_changed(project):
    before = [
        tool("gone", "program", {"code": "1"}),
        tool(
            "t",
            "rest",
            {"url": "https://example.com"},
            [{"name": "a", "enum": ["x", "y"]}, {"name": "n", "type": "int"}],
            description=f"In {project.folder}/x",
        ),
    ]
    project.declare(*before)
    assert "lackpy lock" in project.run("lock", "--check", code=1).err
    project.run("lock")
    locked = (project.folder / "lackpy.lock").read_bytes()
    assert str(project.folder).encode() not in locked
    project.declare(*reversed(before))
    project.run("lock")
    assert project.run("lock", "--check").out == ""
    changed = copy.deepcopy(before[1]) | {"grade_w": 3, "effects_ceiling": 1}
    changed["args"] = [
        {"name": "a", "enum": ["x"]},
        {"name": "n", "type": "float"},
        {"name": "b"},
        optional("c"),
    ]
    project.declare(changed, tool("new", "program", {"code": "1"}))
    assert project.run("lock", "--check", code=1).out.splitlines() == [
        "removed  gone  [BREAKING]",
        "added    new",
        "changed  t: grade_w 1 -> 3  [GRADE RAISED]",
        'changed  t: argument "a" differs in enum  [BREAKING]',
        'changed  t: argument "b" is new and required  [BREAKING]',
        'changed  t: argument "c" is new and optional',
        'changed  t: argument "n" differs in type',
    ]
    project.mount(source("dead", "mcp", {"command": ["false"]}))
    project.run("lock", code=1)
    assert (project.folder / "lackpy.lock").read_bytes() == locked


ORDER = {"id": "int", "note": "str | None", "buyer": "Buyer", "parts": "list[Order]"}


@pytest.mark.parametrize(
    ("returns", "types", "lines"),
    [
        ("list[Order]", {"Buyer": {}}, ['the field "name" of Buyer is removed  [BREAKING]']),
        (
            "list[Order]",
            {"Order": ORDER | {"id": "str", "note": "str", "tax": "float"}},
            [
                'the field "id" of Order was int, and is now str  [BREAKING]',
                'the field "note" of Order was str | None, and is now str',
                'the field "tax" of Order is new',
            ],
        ),
        (
            "list[Order]",
            {"Buyer": {"name": "str | None"}},
            ['the field "name" of Buyer was str, and is now str | None  [BREAKING]'],
        ),
        ("list[Sale]", {"Sale": ORDER}, ["returns list[Order] -> list[Sale]"]),
        ("Order", {}, ["returns list[Order] -> Order  [BREAKING]"]),
        ("Any", {}, ["returns list[Order] -> Any  [BREAKING]"]),
    ],
)
def test_the_lock_guards_the_fields_of_a_reply(project, returns, types, lines):
    before = {"Order": ORDER, "Buyer": {"name": "str"}}
    project.declare(tool("t", "program", {"code": "1"}, returns="list[Order]"), types=before)
    old = snapshot(project.service())
    project.declare(tool("t", "program", {"code": "1"}, returns=returns), types=before | types)
    new = snapshot(project.service())
    assert differences(old, new) == [f"changed  t: {line}" for line in lines]
    for entry in old.tools.values():
        del entry["types"]
    recorded = [f"changed  t: returns list[Order] -> {returns}"] * (returns != "list[Order]")
    assert differences(old, new) == recorded


def test_the_lock_discovers_afresh(project, web):
    web.answers(
        *({"openapi": "3.0.0", "paths": {"/": {"get": {"operationId": name}}}} for name in "aab")
    )
    project.mount(source("api", "openapi", {"document": web.url}))
    assert project.names() == ["a"]
    project.run("lock")
    assert "added    b" in project.run("lock", "--check", code=1).out


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ('{"format_version": 2}', "newer"),
        ("<<<<<<< HEAD", "damaged"),
        ('{"format_version": 1, "tools": {"a": {}}}', "damaged"),
    ],
)
def test_a_lock_that_cannot_be_read(project, text, said):
    project.write("lackpy.lock", text)
    assert said in project.run("lock", "--check", code=None).err


TEMPLATE = """\ufeff# find is the tool to use
tools:
  - name: "@"   # find
    provider: program
    description: é find
    provider_config: {code: "1"}
  - {name: finder, provider: program, provider_config: {kit: [@], code: "'é find'\\n@() + 1"}}
  - name: aliased
    provider: program
    provider_config: {kit: "find=finder, other = @", code: find()}
  - name: block
    provider: program
    provider_config:
      kit: [all]
      code: |  # find
        found = {"find": @()}  # find
        f"{@()}"
kits:
  all: ['@', finder]
""".replace("\n", "\r\n")


def test_rename_changes_the_uses_and_not_one_other_byte(project):
    path = project.write("lackpy.yaml", TEMPLATE.replace("@", "find").encode())
    project.run("tools", "rename", "find", "look_up")
    assert path.read_bytes() == TEMPLATE.replace("@", "look_up").encode()
    assert project.call("finder") == 2


@pytest.mark.parametrize("new", ["finder", "all", "found", "not valid", "read_file"])
def test_rename_refuses(project, new):
    path = project.write("lackpy.yaml", text := TEMPLATE.replace("@", "find").encode())
    project.run("tools", "rename", "find", new, code=2)
    assert path.read_bytes() == text


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (
            "- name: s\n  provider: python\n  provider_config: {module: m}\n",
            "- name: s\n  rename: {f: h}\n  provider: python\n  provider_config: {module: m}\n",
        ),
        (
            "- {name: s, provider: python, provider_config: {module: m}, rename: {}}\n",
            "- {name: s, provider: python, provider_config: {module: m}, rename: {f: h}}\n",
        ),
        (
            "- {name: s, provider: python, provider_config: {module: m}, rename: {f: g, g: f}}\n",
            "- {name: s, provider: python, provider_config: {module: m}, rename: {f: g, g: h}}\n",
        ),
    ],
)
def test_rename_of_a_discovered_tool_keeps_its_kits(project, before, after):
    project.write("m.py", "def f(): ...\ndef g(): ...\n")
    path = project.write("lackpy.yaml", f"sources:\n{before}kits:\n  k:\n    - f*\n")
    project.run("tools", "rename", "f", "h")
    assert path.read_text() == f"sources:\n{after}kits:\n  k:\n    - h\n    - f*\n"


def test_a_rename_that_fails_halfway_leaves_every_file(project, monkeypatch):
    paths = [
        project.declare(tool("a", "program", {"code": "1"})),
        project.write("manifests/k.yaml", "kits: {k: [a]}"),
    ]
    before, service, real = [path.read_bytes() for path in paths], project.service(), os.replace

    def fail_on_second(old, new):
        if new == paths[1]:
            raise OSError(28, "No space left on device")
        real(old, new)

    monkeypatch.setattr(os, "replace", fail_on_second)
    with pytest.raises(OSError, match="No space"):
        rename_tool(service, "a", "b")
    assert [path.read_bytes() for path in paths] == before
    assert not list(project.folder.rglob("*.tmp"))

"""What a coding agent reads from its shell: brief listings, the search and the skill."""

import re

import pytest
from support import optional, source, tool

from lackpy_cli.authoring.skill import skill_text
from lackpy_cli.spec.specs import SourceSpec, ToolSpec
from lackpy_cli.text import yamltext

FILTER = {"properties": {"state": {"type": "object", "properties": {"is": {"enum": ["new"]}}}}}


def rest(name, args=(), **more):
    return tool(name, "rest", {"url": "http://127.0.0.1:1/"}, args, **more)


def test_brief_listings(project):
    where = {"name": "where", "type": "dict", "schema": FILTER}
    project.declare(
        rest("find", [where, optional("limit", "int")], description="Find them. Slowly."),
        rest("drop", ["id"], grade_w=3),
    )
    assert project.run("tools", "list", "--brief", "--provider", "rest").out == (
        'find(where: {state?: {is?: "new"}}, limit: int = None) -> Any  # Find them.\n'
        "drop(id: str) -> Any  # [changes] drop\n"
    )
    shown = project.run("tools", "show", "find", "--brief", "--arg", "limit").out
    assert shown == 'def find(limit: int = None) -> Any:\n    """Find them. Slowly."""\n'
    assert "tools search" in project.run("tools", "show", "nothing", code=2).err


def test_a_brief_signature_names_what_it_leaves_out(project):
    wide = {"properties": {f"field_{n}": FILTER | {"type": "object"} for n in range(50)}}
    args = ["key", optional("version"), optional("where", "dict") | {"schema": wide}]
    headers = {name: {"in": "header"} for name in ("key", "version")}
    project.declare(
        tool("find", "rest", {"url": "http://127.0.0.1:1/", "placement": headers}, args)
    )
    assert "find(key: str, *, where: dict = None)" in project.run("tools", "list", "--brief").out
    shown = project.run("tools", "show", "find", "--brief").out
    assert shown.startswith("def find(key: str, *, where: {") and "field_49" in shown
    assert len(shown) < 1400 and shown.endswith("shows more of: version, where\n")
    opened = project.run("tools", "show", "find", "--brief", "--arg", "version,where").out
    assert "(version: str = None" in opened and 'field_49?: {state?: {is?: "new"}}' in opened


def test_a_search_names_the_words_that_match_nothing(project):
    project.declare(rest("add_label", description="Add a label to an issue."))
    done = project.run("tools", "search", "add an SMS to Pagers", "--kit", "add_label")
    assert done.json[0]["name"] == "add_label" and "no tool matches: sms, pagers;" in done.err
    assert project.run("tools", "search", "adding labels").err == ""


def test_many_reads_of_one_tool_share_a_line(project, web):
    look, post = ({"url": web.url, "method": method} for method in ("GET", "POST"))
    project.declare(tool("look", "rest", look, ["a"]), tool("post", "rest", post, ["a"], grade_w=3))
    code = "[look(str(n)) for n in range(30)]\n[post(a) for a in 'xyz']"
    lines = project.run("run", "-", "--yes", stdin=code).err.splitlines()
    changes = [f'called post(a="{a}")' for a in "xyz"]
    assert [line.partition(" in ")[0] for line in lines] == ["called look 30 times", *changes]


def test_the_modules_that_the_skill_names_can_be_imported(project):
    named = re.search(r"may `import` (.*?)\.", skill_text([], {}, []))[1].replace(" or ", ", ")
    assert project.run("run", "-", stdin=f"import {named}\njson.dumps(1)").out == "1"


def test_a_search_fits_in_2_kb(project):
    args = [optional(f"argument_number_{n}") for n in range(40)]
    text = "Suche größere Aufträge 注文を探す " * 50
    project.declare(*(rest(f"orders_{'x' * 50}_{n}", args, description=text) for n in range(30)))
    lines, records = (project.run("tools", "search", "orders", *f) for f in (["--brief"], []))
    assert len(lines.raw) <= 2000 and len(records.raw) <= 2000
    assert re.findall(r"(?m)^\w+", lines.out) == [each["name"] for each in records.json]
    assert len(records.json) == 10
    assert len(project.run("tools", "search", "orders", "--json").json[0]["args"]) == 40


def test_the_skill_can_be_mounted_and_names_the_kit(project):
    project.declare(rest("find"), rest("drop"), glossary={"stale": "30 days old"})
    text = project.run("skill", "--kit", "find").out
    assert "--kit find" in text and "stale: 30 days old" in text and "drop" not in text
    project.write("skills/lackpy/SKILL.md", text)
    project.mount(source("s", "skills", {"folder": "skills"}))
    assert project.names() == ["lackpy"]


@pytest.mark.parametrize("word", ["term", "注文を探す"])
def test_the_skill_is_short_however_large_the_catalog(word):
    sources = [SourceSpec(f"{word}: number {n}", "mcp") for n in range(50)]
    glossary = {f"{word} {n}": "its meaning" for n in range(500)}
    for used in (sources[:1], sources):
        specs = [ToolSpec(f"get_{word}{n}_{n}", "mcp", source=s) for s in used for n in range(200)]
        text = skill_text(specs, glossary, [])
        assert len(text.encode()) < 2700  # Such text has more than 2.7 bytes to a token.
        assert f"- {word} 0: its meaning\n" in text
        assert yamltext.load(text.split("---\n")[1])["name"] == "lackpy"

"""The flags of `call` that shape a request or its result, and how a terminal shows results."""

import email
import json

import pytest
from support import Answer, optional, tool
from test_cli import on_terminal

ISSUES = [
    {
        "url": f"https://forge.example.com/api/v1/repos/platform/api/issues/{number}",
        **{f"empty_{index}": None for index in range(9)},
        "number": number,
        "user": {"login": "ana"},
        "title": f"Fix the thing {number}",
        "labels": [{"name": "bug"}] * (number - 1),
        "state": "open",
    }
    for number in (1, 2)
]


@pytest.fixture
def api(project, web):
    def declare(*args, grade=1, **config):
        project.declare(tool("t", "rest", {"url": web.url} | config, args, grade_w=grade))

    return declare


def test_select_trims_a_result(project, web, api):
    api()
    web.answers(ISSUES)
    assert project.run("call", "--select", "[].user.login", "t").json == ["ana", "ana"]
    assert project.run("call", "t", "--select", "length(@)").json == 2
    said = project.run("call", "t", "--select", "abs(@)", code=1).err
    assert "abs() takes number, not array; the call itself was made" in said


@pytest.mark.parametrize(
    "flags",
    [
        ["--select", "[.x"],
        ["--select", ""],
        ["--select", "lenght(@)"],
        ["--max-pages", "0"],
        ["--max-items", "x"],
        ["--timeout", "0"],
    ],
)
def test_a_wrong_flag_sends_nothing(project, web, api, flags):
    api(method="POST", grade=3)
    assert flags[0] in project.run("call", "t", *flags, code=2).err
    assert web.seen == []


def test_max_pages(project, web, api):
    api(paginate={"style": "link", "max_pages": 3})
    web.answer = lambda request: Answer(
        [len(web.seen)], headers={"Link": f'<{web.url}/?page={len(web.seen)}>; rel="next"'}
    )
    done = project.run("call", "--max-pages", "5", "t")
    assert done.json == [1, 2, 3, 4, 5] and "there may be more" in done.err


def test_response_has_the_status_and_headers(project, web, api):
    api()
    web.answers(Answer({"id": 7}, 201, {"Location": "/7"}))
    reply = project.run("call", "--response", "t").json
    assert (reply["status"], reply["headers"]["location"], reply["body"]) == (201, "/7", {"id": 7})
    assert project.run("call", "t", "--response", "--select", "headers.location").out == "/7"
    refused = project.run(
        "call", "--response", "write_file", "--path", "a", "--content", "", code=2
    )
    assert "for HTTP tools" in refused.err and not (project.folder / "a").exists()


def test_a_tool_keeps_an_argument_named_like_a_flag(project, web, api):
    api("select", "response", "max_pages")
    flags = ["--select", "a", "--response", "b", "--max-pages", "c"]
    assert project.run("call", "--select", "ok", "t", *flags).json is True
    assert web.seen[0].query == {"select": ["a"], "response": ["b"], "max_pages": ["c"]}


def test_errors_as_json(project, web, api):
    api(optional("n", "int"), optional("text"))
    web.answers(Answer({"message": "no such issue"}, 404))
    error = project.run("call", "t", "--json", code=1).json["error"]
    assert error["status"] == 404 and "no such issue" in error["message"]
    for words, said in [(["t", "--n", "x"], "--n"), (["t", "--m"], "--m"), (["u"], "unknown tool")]:
        error = project.run("call", *words, "--json", code=2).json["error"]
        assert list(error) == ["message"] and said in error["message"]
    assert project.run("call", "t", "--text", "--json", code=1).out == ""


def test_a_flag_uploads_a_file(project, web, api):
    files = {"name": "file", "type": "list[str]"}
    api(files, optional("note"), method="POST", grade=3, placement={"file": {"in": "file"}})
    content = bytes(range(256))
    project.write("my pictures/a.png", content)
    project.run(
        "call", "t", "--file", "@my pictures/a.png", "--file", "@-", "--note", "@x", stdin="in"
    )
    header = f"Content-Type: {web.seen[0].headers['content-type']}\r\n\r\n".encode()
    parts = email.message_from_bytes(header + web.seen[0].body).get_payload()
    assert {part.get_filename(): part.get_payload(decode=True) for part in parts} == {
        "a.png": content,
        "file": b"in",
        None: b"@x",
    }
    assert "@PATH" in project.run("call", "t", "--help").out


def test_only_a_flag_reads_a_file(project, web, api):
    api("data", method="PUT", grade=3, encoding="raw", body="{data}")
    project.write("a.bin", b"\xff\r\n")
    project.run("call", "t", "--data", "@a.bin")
    project.run("call", "t", "--data", "@@a.bin")
    project.run("call", "t", "--args", '{"data": "@a.bin"}')
    project.run("run", "-", "--yes", "--kit", "t", stdin="t('@a.bin')")
    assert "none: No such file" in project.run("call", "t", "--data", "@none", code=2).err
    assert [request.body for request in web.seen] == [b"\xff\r\n", *[b"@a.bin"] * 3]


def test_a_large_reply_is_passed_on_whole(project, web, api):
    api()
    reply = [{"n": number, "text": "é" * 50} for number in range(30_000)]
    web.answers(Answer(json.dumps(reply, indent=1).encode()))
    done = project.run("call", "t")
    assert done.json == reply and done.out.count("\n") == 1


def test_nested_records_are_a_table_of_their_plain_fields(web, api):
    api()
    web.answers(ISSUES, [{"metadata": {"name": "web"}, "spec": {"ports": [{}]}}])
    _, shown = on_terminal("call", "t")
    *table, rest = shown.splitlines()
    assert {"number", "title", "state"} <= set(table[0].split()) and "Fix the thing 2" in shown
    assert "{" not in shown and max(map(len, table)) <= 80
    assert rest.startswith("not shown: empty_") and "--json" in rest
    _, shown = on_terminal("call", "t")
    assert shown.split()[0] == "metadata.name" and "not shown: spec.ports" in shown


def test_long_addresses_give_way_in_a_table_of_nested_records(web, api):
    api()
    links = {f"{name}_url": f"http://localhost/{name * 30}" for name in "abcd"}
    web.answers([{"id": 1, **links, "body": "A fix is on its way.", "user": {}}])
    _, shown = on_terminal("call", "t")
    assert "A fix is on its way." in shown and "d_url, user" in shown


def test_help_gives_the_fields_of_records(project):
    lines = {"name": "lines", "type": "list[Line]"}
    project.declare(
        tool("t", "rest", {"url": "http://127.0.0.1"}, [lines], returns="list[Order]"),
        types={"Line": {"sku": "str", "count": "int | None"}, "Order": {"total": "float"}},
    )
    shown = " ".join(project.run("call", "t", "--help").out.split())
    assert "{sku: str, count?: int}" in shown and "Order has total: float" in shown


def test_tab_offers_the_values_of_an_enum(project, api):
    api({"name": "state", "enum": ["open", "closed", "older"]})
    words = {"COMP_WORDS": "lackpy call t --state o", "COMP_CWORD": "4"}
    offered = project.run(env={"_LACKPY_COMPLETE": "complete_bash", **words})
    assert offered.out.split() == ["open", "older"]


def test_a_number_that_may_be_text_keeps_its_digits(project, web, api):
    api({"name": "n", "type": "float | str"}, method="POST")
    for text in ("1.50", "12345678901234567.89"):
        project.run("call", "t", "--n", text)
    assert [request.json["n"] for request in web.seen] == [1.5, "12345678901234567.89"]


def test_a_terminal_is_told_which_profile_a_change_goes_to(project, web, monkeypatch):
    project.declare(
        tool("read", "rest", {"url": "${URL}"}),
        tool("change", "rest", {"url": "${URL}", "method": "POST"}, grade_w=3),
        profiles={"staging": {"URL": web.url}},
    )
    monkeypatch.setenv("LACKPY_PROFILE", "staging")
    assert 'in the profile "staging"' in on_terminal("call", "change")[1]
    assert "staging" not in on_terminal("call", "read")[1]
    assert project.run("call", "change").err == ""


def test_the_dry_run_of_a_saved_program_is_its_plan(project):
    config = {"code": "[write_file(name, '') for name in 'ab']", "kit": ["write_file"]}
    project.declare(tool("t", "program", config))
    _, shown = on_terminal("call", "t", "--dry-run")
    calls = ['write_file(path="a", content="")', 'write_file(path="b", content="")']
    assert [line.strip() for line in shown.splitlines()[1:]] == calls
    assert project.run("call", "t", "--dry-run").json["plan"] == calls
    assert not (project.folder / "a").exists()


def test_tools_as_a_caller_sees_them(project):
    orders = tool("orders", "rest", {"url": "http://127.0.0.1"}, ["seller", "state"])
    refund = tool("refund", "rest", {"url": "http://127.0.0.1", "method": "POST"}, grade_w=3)
    project.declare(orders, refund)
    assert "`access`" in project.run("tools", "list", "--as", "{}", code=2).err
    fixed = {"orders": {"seller": "${caller.sub}"}}
    viewer = {"when": {"groups": "staff"}, "kit": ["orders", "refund"], "fixed": fixed}
    project.declare(orders, refund, access={"roles": {"viewer": viewer}})
    [offered] = project.run("tools", "list", "--as", '{"sub": "a", "groups": ["staff"]}').json
    assert (offered["name"], [arg["name"] for arg in offered["args"]]) == ("orders", ["state"])
    stranger = project.run("tools", "list", "--as", '{"groups": []}')
    assert stranger.json == [] and "no role matches" in stranger.err
    assert "not JSON" in project.run("tools", "list", "--as", "groups=staff", code=2).err


def test_all_and_max_items(project, web, api):
    api(optional("page", "int"))
    pages = {"1": [1, 2], "2": [3, 4], "3": [5]}
    web.answer = lambda seen: {
        "data": pages[page := seen.query.get("page", ["1"])[0]],
        "page": int(page),
        "total": 5,
    }
    done = project.run("call", "--all", "t")
    assert (done.json, done.err) == ([1, 2, 3, 4, 5], "")
    done = project.run("call", "t", "--max-items", "3")
    assert (done.json, done.err, len(web.seen)) == ([1, 2, 3], "", 3 + 2)


def test_response_shows_a_failure_too(project, web, api):
    api()
    web.answers(Answer({"why": "scope"}, 401, {"X-Request-Id": "r-7"}))
    done = project.run("call", "t", "--response", code=1)
    assert (done.json["headers"]["x-request-id"], done.json["body"]) == ("r-7", {"why": "scope"})
    assert "check the credentials" in done.err
    record = project.run("call", "t", "--response", "--json", code=1).json
    assert record["status"] == record["error"]["status"] == 401


def test_a_commands_output_survives_its_timeout(project):
    script = "echo so far; echo working >&2; sleep 60"
    project.declare(tool("t", "command", {"argv": ["sh", "-c", script]}))
    done = project.run("call", "t", "--timeout", "2", code=1)
    assert done.out == "so far\n" and done.err.startswith("working\n") and "--timeout" in done.err


@pytest.mark.parametrize(
    "words", [["--password", "${A}", "{a}"], [["--password", "${A}"], "{a}"], ["--password", "{a}"]]
)
def test_verbose_masks_a_password_on_a_command_line(project, words):
    project.declare(tool("t", "command", {"argv": ["true", *words]}, ["a"]))
    said = project.run("--verbose", "call", "t", "--a", "plain", env={"A": "plain"}).err
    assert "> true --password '***'" in said and "plain" not in said


def test_a_plan_of_one_change_is_applied_later(project, web, api):
    api(optional("n", "int"), method="POST", grade=3)
    project.run("call", "--plan", "p.json", "t", "--n", "1")
    assert web.seen == []
    project.run("apply", "p.json", "--yes")
    assert json.loads(web.seen[0].body) == {"n": 1}
    project.run("call", "t", "--plan=p.json", "--wrong", code=2)
    assert not (project.folder / "p.json").exists()


def test_call_asks_where_changes_need_approval(project, web, api):
    api(method="POST", grade=3)
    project.run("--changes", "ask", "call", "t", code=3)
    project.run("--changes", "deny", "call", "t", "--yes", code=3)
    assert web.seen == []
    project.run("--changes", "ask", "call", "t", "-y")
    assert len(web.seen) == 1

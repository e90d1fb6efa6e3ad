"""`apply`: each change at most once, and only where it was planned to go."""

import json
import os
import random
import sys
import threading
from pathlib import Path

import pytest
from support import Answer, source, tool

from lackpy_cli.cli import approving
from lackpy_cli.errors import ApprovalDenied, LackpyError
from lackpy_cli.program.applying import ApplyOptions
from lackpy_cli.program.journal import Journal
from lackpy_cli.program.planfile import PlanFile

SHOP = """
import os, signal
def log(): return open("log").read().split() if os.path.exists("log") else []
def due(): return [name for name in "abc" if f"pay:{name}" not in log()]
def price(name): return ord(name)
def made(entry):
    if os.environ.get("DIE") == f"before {entry}": os.kill(os.getpid(), signal.SIGKILL)
    with open("log", "a") as file: print(entry, file=file)
    if os.environ.get("DIE") == f"after {entry}": os.kill(os.getpid(), signal.SIGKILL)
    return {"id": len(log())}
def pay(name, amount): return made(f"pay:{name}")
def record(text): return made(f"record:{text}")
def add_user(name, password): return made(f"user:{name}:{password}")
"""
CHORE = """
for name in due():
    receipt = pay(name, price(name))
    record(f"{name}={receipt['id']}")
"""
WHOLE = ["pay:a", "record:a=1", "pay:b", "record:b=3", "pay:c", "record:c=5"]


def log():
    return Path("log").read_text().split() if os.path.exists("log") else []


@pytest.fixture
def shop(project):
    def function(name, *args, **rest):
        return tool(name, "python", {"module": "shop", "function": name}, args, **rest)

    project.write("shop.py", SHOP)
    project.write("chore.py", CHORE)
    project.declare(
        function("due"),
        function("price", "name"),
        function("pay", "name", {"name": "amount", "type": "int"}, grade_w=3),
        function("record", "text", grade_w=3),
        function("add_user", "name", "password", grade_w=3),
        tool("chore", "program", {"file": "chore.py", "kit": "due, price, pay, record"}),
    )
    return project.service()


def planned(service, code):
    outcome = service.execute(code, dry_run=True)
    assert outcome.error is None
    service.plan_file(outcome, None).write(Path("plan.json"))
    return json.loads(Path("plan.json").read_text())


def apply(service, **options):
    """The error, if there is one."""
    plan = PlanFile.parse(Path("plan.json").read_text(), "plan.json")
    try:
        options = ApplyOptions(Path("plan.json.journal"), **options)
        return service.apply(plan, options, approve=lambda plan: True).error
    except LackpyError as error:
        return error


class Killed(BaseException):
    pass


def kill_at(monkeypatch, write, share):
    """Stop at the journal's `write`th write, with only this share of it on the disk."""
    real, count = Journal.write, iter(range(10**6))

    def dying(self, entries):
        size = os.path.getsize(self.name)
        real(self, entries)
        if next(count) == write:
            os.truncate(self.name, size + int((os.path.getsize(self.name) - size) * share))
            raise Killed

    monkeypatch.setattr(Journal, "write", dying)


def go_on(service):
    """As a person would: apply again, and settle by looking at what was really made."""
    error = apply(service)
    if error and "may have been made" in str(error):
        before = log()
        assert apply(service) and log() == before, "it went on without being told"
        unknown = str(error).split("outcome unknown: ")[1]
        done = str(error).split("\noutcome unknown")[0].partition("\ndone: ")[2].count("(")
        assert unknown.startswith(WHOLE[done].partition(":")[0])
        if len(before) > done:
            return apply(service, settle="done", result={"id": len(before)})
        return apply(service, settle="retry")
    return error


def test_killed_at_every_point_nothing_is_doubled_or_lost(shop, monkeypatch):
    chance = random.Random(21)
    assert not planned(shop, "chore()")["partial"]
    for write in range(2 * len(WHOLE) + 1):
        for share in (chance.choice([0, chance.random()]), 1):
            Path("log").write_text("")
            Path("plan.json.journal").write_text("")
            with monkeypatch.context() as patch, pytest.raises(Killed):
                kill_at(patch, write, share)
                apply(shop)
            assert log() == WHOLE[: len(log())]
            error = go_on(shop)
            assert error is None or "applied already" in str(error), (write, share)
            assert log() == WHOLE, (write, share)


@pytest.mark.parametrize(("when", "settle"), [("before", ["retry"]), ("after", ["done"])])
def test_after_kill_9_the_open_call_is_named_and_settled(project, shop, when, settle):
    planned(shop, CHORE)
    project.run("apply", "plan.json", "--yes", env={"DIE": f"{when} pay:b"}, code=None)
    said = project.run("apply", "plan.json", "--yes", code=1).err
    assert 'outcome unknown: pay(name="b", amount=98)' in said and "--settle" in said
    if when == "after":
        assert "not kept" in str(apply(shop, settle="done")) and log() == WHOLE[:3]
        settle += ["--result", '{"id": 3}']
    project.run("apply", "plan.json", "--yes", "--settle", *settle)
    assert log() == WHOLE


def test_a_finished_plan_is_refused_without_again(shop):
    planned(shop, 'record("x")')
    assert apply(shop) is None
    assert isinstance(error := apply(shop), ApprovalDenied) and "--again" in str(error)
    assert apply(shop, again=True) is None and log() == ["record:x"] * 2
    planned(shop, 'record("x")')
    assert apply(shop) is None and len(log()) == 3, "a new plan has a journal of its own"


@pytest.fixture
def api(project, web):
    config = {"url": web.url + "/{n}", "method": "POST", "timeout": 20}
    project.declare(tool("post", "rest", config, ["n"], grade_w=3))
    service = project.service()
    planned(service, "[post(n) for n in 'abc']")
    return service


def test_two_at_once_make_each_call_once(api, web):
    second = []

    def answer(request):
        other = threading.Thread(target=lambda: second.append(apply(api)))
        with api.environment.active():
            other.start()
        other.join()
        return {}

    web.answer = answer
    assert apply(api) is None and [seen.path for seen in web.seen] == ["/a", "/b", "/c"]
    assert len(second) == 3 and all("another" in str(error) for error in second)


@pytest.mark.parametrize(
    ("failure", "state"),
    [
        (Answer({}, 422), "failed"),
        (Answer({}, 503), "outcome unknown"),
        (Answer({}, 301, headers={"Location": "/moved"}), "outcome unknown"),
        (lambda connection: connection.close(), "outcome unknown"),
    ],
)
def test_a_call_is_tried_again_only_if_it_was_turned_away(api, web, failure, state):
    web.answers({}, failure, {})
    assert f'{state}: post(n="b")\nnot done: post(n="c")' in str(apply(api))
    error = apply(api)
    paths = "".join(seen.path for seen in web.seen)
    assert (paths, error is None) == (("/a/b/b/c", True) if state == "failed" else ("/a/b", False))


def test_a_refusal_that_comes_after_a_redirect_is_not_tried_again(api, web):
    web.answers(Answer({}, 303, headers={"Location": "/made"}), Answer({}, 403))
    assert apply(api) and "may have been made" in str(apply(api)) and len(web.seen) == 2


FAILING = """
from lackpy_cli import current_call
from lackpy_cli.errors import UsageError
def fail(kind):
    with open("log", "a") as file: print("tried", file=file)
    if kind == "inner":
        current_call().gate(SERVICE.toolbox.require("read_file"), {"path": "absent"})
    raise {"timeout": TimeoutError, "no": ValueError, "wrong": UsageError}[kind]("no")
"""
MCP_FAILING = """
from mcp.server.mcpserver import MCPServer
server = MCPServer("failing")
@server.tool()
def remote():
    with open("log", "a") as file: print("tried", file=file)
    raise ValueError("no")
server.run()
"""


@pytest.mark.parametrize(
    ("code", "tries"),
    [
        ("fail('timeout')", 1),
        ("fail('no')", 1),
        ("fail('inner')", 1),
        ("fail('wrong')", 2),
        ("shell('echo not JSON')", 1),
        ("shell('kill -9 $$')", 1),
        ("shell('exit 1')", 1),
        ("remote()", 1),
    ],
)
def test_a_tool_that_may_have_acted_before_it_failed_is_not_tried_again(
    project, monkeypatch, code, tries
):
    project.write("failing.py", FAILING)
    script = {"argv": ["sh", "-c", "echo tried >> log; {line}"], "parse": "json"}
    if code == "remote()":
        server = [sys.executable, str(project.write("server.py", MCP_FAILING))]
        project.mount(source("failing", "mcp", {"command": server}))
    else:
        project.declare(
            tool("fail", "python", {"module": "failing", "function": "fail"}, ["kind"], grade_w=3),
            tool("shell", "command", script, ["line"], grade_w=3),
        )
    planned(service := project.service(), code)
    monkeypatch.setattr("builtins.SERVICE", service, raising=False)
    errors = [str(apply(service)), str(apply(service))]
    assert len(log()) == tries and all(("--settle" in each) == (tries == 1) for each in errors)


@pytest.mark.parametrize(
    ("provider", "config"),
    [
        ("command", {"argv": ["no-such-program"]}),
        ("python", {"module": "no_such_module", "function": "t"}),
        ("rest", {"url": "http://h/", "method": "POST", "headers": {"X-Key": "${UNSET_TOKEN}"}}),
        ("sql", {"url": "sqlite:///:memory:", "query": "INSERT INTO absent VALUES (1)"}),
    ],
)
def test_a_change_that_surely_was_not_made_needs_no_settling(project, provider, config):
    project.declare(tool("t", provider, config, grade_w=3))
    planned(service := project.service(), "t()")
    errors = [str(apply(service)), str(apply(service))]
    assert all("failed: t()" in each and "--settle" not in each for each in errors)


def test_a_program_may_go_on_past_a_failure_that_it_catches(project):
    project.declare(command("sh", "-c", "echo tried >> log; exit 1"))
    code = "for n in range(2):\n    try:\n        t()\n    except Exception:\n        pass"
    planned(service := project.service(), code)
    assert apply(service) is None and len(log()) == 2


@pytest.mark.parametrize(
    "reply", [Answer("x" * 99), Answer(b"junk", headers={"Content-Encoding": "gzip"}), Answer(b"{")]
)
def test_a_change_whose_reply_cannot_be_read_is_not_tried_again(project, web, reply):
    project.declare(post(web.url, max_bytes=50))
    web.answers(reply)
    planned(service := project.service(), "t()")
    assert apply(service) and "may have been made" in str(apply(service)) and len(web.seen) == 1


def test_a_call_that_turns_out_to_differ_is_not_made(project):
    project.write("a", "1")
    project.write("b", "2")
    Path("link").symlink_to("a")
    code = "for name in ('a', 'link', 'b'): write_file(name, read_file(name) + '!')"
    service = project.service()
    assert not planned(service, code)["partial"]
    error = apply(service)
    assert not isinstance(error, ApprovalDenied) and "not in the plan" in str(error)
    assert 'path="b"' in str(error).partition("not done")[2] and Path("a").read_text() == "1!"


def test_a_change_that_times_out_in_a_run_has_an_unknown_outcome(project):
    project.declare(tool("slow", "command", {"argv": ["sleep", "9"], "timeout": 0.2}, grade_w=3))
    error = project.service().execute("slow()", approve=bool).error
    assert "\noutcome unknown: slow()" in str(error) and "failed:" not in str(error)


def test_a_journal_that_is_something_else_is_left_alone(shop):
    planned(shop, CHORE)
    for text in ("notes", "notes\n", '{"format_version": 1, "calls": []}'):
        Path("plan.json.journal").write_text(text)
        assert "not a line of a journal" in str(apply(shop))
        assert Path("plan.json.journal").read_text() == text and log() == []


def post(url="http://h/x", **config):
    return tool("t", "rest", {"url": url, "method": "POST", **config}, grade_w=3)


def command(*argv, **config):
    return tool("t", "command", {"argv": list(argv), **config}, grade_w=3)


@pytest.mark.parametrize(
    ("declared", "name", "binds"),
    [
        (post("http://${V}/x"), "V", True),
        (post("http://${SITE_TOKEN}/x"), "SITE_TOKEN", True),
        (post("http://h/${PROJECT_KEY}"), "PROJECT_KEY", True),
        (post(headers={"X-Tenant": "${V}"}), "V", True),
        (post("http://h/{s}") | {"args": [{"name": "s"}], "fixed": {"s": "${V:-x}"}}, "V", True),
        (command("true", env={"HOST": "${V}"}), "V", True),
        (command("sh", "-c", "true $V"), "V", True),
        (command("true", inherit_env=["V"]), "V", True),
        (command("true", inherit_env=["API_TOKEN"]), "API_TOKEN", False),
        (tool("t", "python", {"module": "m", "function": "t"}, grade_w=3), "V", True),
        (
            tool("t", "sql", {"url": "postgres:///db", "query": "SELECT 1"}, grade_w=3),
            "PGHOST",
            True,
        ),
        (post(headers={"Authorization": "Bearer ${V}"}), "V", False),
        (post(auth={"type": "bearer", "token": "${V}"}), "V", False),
        (post("http://ci:${V}@h/x"), "V", False),
        (command("true", "--key", "${API_KEY}"), "API_KEY", False),
        (command("sh", "-c", "true $HOME"), "HOME", False),
    ],
)
def test_a_plan_is_bound_to_its_target_but_not_to_credentials(project, declared, name, binds):
    project.write("m.py", "import os\ndef t(): return os.environ['V']")
    project.declare(declared)
    planned(project.service(variables={name: "staging"}), "t()")
    assert "staging" not in Path("plan.json").read_text()
    plan = PlanFile.parse(Path("plan.json").read_text(), "plan.json")
    for value in ("staging", "production"):
        service = project.service(variables={name: value})
        with service.environment.active():
            if binds and value == "production":
                with pytest.raises(ApprovalDenied, match=f"the value of {name} differs"):
                    plan.program(service.kit)
            else:
                assert plan.program(service.kit).code == "t()"


def test_a_plan_is_bound_to_the_server_that_a_document_names(project, web):
    def service(url):
        paths = {"/x": {"post": {"operationId": "t", "responses": {}}}}
        project.write("api.yaml", {"openapi": "3.0.0", "servers": [{"url": url}], "paths": paths})
        project.mount(source("api", "openapi", {"document": "api.yaml"}))
        return project.service()

    planned(service(web.url + "/staging"), "t()")
    assert "differs from the plan's" in str(apply(service(web.url + "/production")))


def test_a_plan_is_bound_to_the_file_of_a_saved_program(project, shop):
    planned(shop, "chore()")
    project.write("chore.py", CHORE + "# edited")
    assert "the tool chore" in str(apply(shop)) and log() == []


def test_a_plan_is_bound_to_a_script_until_it_is_under_way(project):
    project.declare(command("sh", "go.sh", "log"))
    project.write("log", "")
    project.write("go.sh", "echo staging >> $1; exit 1")
    planned(service := project.service(), "t()")
    project.write("go.sh", "echo production >> $1")
    assert "the script that t runs differs" in str(apply(service)) and log() == []
    project.write("go.sh", "echo staging >> $1; exit 1")
    assert "failed: t()" in str(apply(service))
    project.write("go.sh", "echo mended >> $1")
    assert apply(service, settle="retry") is None and log() == ["staging", "mended"]


def test_a_file_that_a_commands_argument_names_is_guarded_too(project):
    config = {"argv": ["tee", "-a", "{path}"], "stdin": "x"}
    project.declare(tool("add", "command", config, ["path"], grade_w=3))
    project.write("f", "v1")
    planned(service := project.service(), "add('f')\nadd('f')")
    project.write("f", "later work")
    assert "f was edited" in str(apply(service))
    project.write("f", "v1")
    assert apply(service) is None and apply(service, again=True) is None
    assert Path("f").read_text() == "v1xxxx"


@pytest.mark.parametrize("before", ["v1", None])
@pytest.mark.parametrize("change", ["write_file('f', 'v2')", "edit_file('f', 'v', 'w')"])
def test_a_file_that_was_edited_since_is_not_overwritten(project, before, change):
    if before:
        project.write("f", before)
    planned(service := project.service(), f"write_file('first', '')\n{change}")
    project.write("f", "v1, and later work")
    assert "f was edited" in str(apply(service)) and not os.path.exists("first")


def test_a_plan_that_writes_one_file_twice_can_go_on(project, monkeypatch):
    planned(service := project.service(), "write_file('f', 'a')\nedit_file('f', 'a', 'b')")
    with monkeypatch.context() as patch, pytest.raises(Killed):
        kill_at(patch, 1, 1)
        apply(service)
    assert apply(service) is None and Path("f").read_text() == "b"


def test_neither_plan_nor_journal_holds_a_password(project, shop, monkeypatch):
    project.write("pw", "made-up-hunter2")
    code = "pw = read_file('pw')\nrecord('pw=' + pw)\nadd_user('ada', pw)"
    assert planned(shop, code)["calls"][0]["args"] == {"text": "pw=***"}
    with monkeypatch.context() as patch, pytest.raises(Killed):
        kill_at(patch, 1, 1)
        apply(shop)
    assert apply(shop) is None and log()[1:] == ["user:ada:made-up-hunter2"]
    assert "hunter2" not in Path("plan.json").read_text() + Path("plan.json.journal").read_text()
    with pytest.raises(LackpyError, match="would put a secret in the plan"):
        planned(shop, "add_user('ada', 'made-up-hunter2')")


@pytest.mark.parametrize(
    ("field", "secret"), [("password", "made-up-hunter2"), ("note", "ghp_" + "A1b2" * 9)]
)
def test_a_secret_that_a_read_gave_is_neither_kept_nor_shown(project, web, field, secret):
    read = tool("look", "rest", {"url": web.url})
    project.declare(read, post(web.url) | {"args": [{"name": "text"}]})
    web.answers({field: secret})
    said = project.run(
        "run", "-", "--plan", "plan.json", stdin=f"t('use ' + look()['{field}'])"
    ).err
    said += project.run("apply", "plan.json", "--yes").err
    assert web.seen[-1].json == {"text": f"use {secret}"} and said.count('t(text="use ***")') == 2
    assert (
        secret not in said + Path("plan.json").read_text() + Path("plan.json.journal").read_text()
    )


def test_a_secret_inside_a_text_is_in_no_trace_and_no_question(project, web, monkeypatch, capsys):
    project.declare(
        tool("look", "rest", {"url": web.url}), post(web.url) | {"args": [{"name": "a"}]}
    )
    web.answer = lambda seen: (
        Answer(seen.json, 422) if seen.body else {"password": "made-up-hunter2"}
    )
    monkeypatch.setattr(approving, "has_terminal", lambda: True)
    monkeypatch.setattr(approving, "confirm", lambda question: print(question) or True)
    code = "t('use ' + look()['password'])"
    outcome = project.service().execute(code, approve=approving.approver(yes=False))
    question, record = capsys.readouterr().out, outcome.to_record()
    assert web.seen[-1].json == {"a": "use made-up-hunter2"} and 't(a="use ***")' in question
    assert record["trace"][1]["args"] == {"a": "use ***"}
    assert "hunter2" not in question + json.dumps(record) + str(outcome.error)


@pytest.mark.parametrize(
    ("line", "stays"),
    [
        ("run - --plan plan.json --bogus", False),
        ("delegate --plan=plan.json --bogus", False),
        ("call nothing --plan plan.json", False),
        ("apply --plan plan.json", True),
        ("call review --plan plan.json", True),
    ],
)
def test_wrong_usage_leaves_no_older_plan(project, line, stays):
    project.declare(tool("review", "command", {"argv": ["false", "{plan}"]}, ["plan"]))
    planned(project.service(), "write_file('f', '')")
    assert project.run(*line.split(), code=None).code and os.path.exists("plan.json") == stays


def test_plan_overwrites_only_a_plan_and_leaves_no_older_one(project, shop):
    assert "not a plan" in project.run("run", "chore.py", "--plan", "chore.py", code=2).err
    assert Path("chore.py").read_text() == CHORE
    planned(shop, CHORE)
    project.run("run", "-", "--plan", "plan.json", stdin="nonsense()", code=1)
    assert not os.path.exists("plan.json")


def test_a_planned_call_fails_at_the_line_of_its_own_program(project, shop):
    project.write("chore.py", "due()\npay([][0], 1)")
    said = project.run("call", "--plan", "plan.json", "chore", code=1).err
    assert "error: chore: line 2: IndexError" in said


def test_the_arguments_of_a_run_are_part_of_its_plan(project, shop):
    flags = ["--arg", 'names=["x", 7]', "--arg", "suffix=007"]
    code = "[record(f'{name}{suffix}') for name in names]"
    project.run("run", "-", *flags, "--plan", "plan.json", stdin=code)
    assert apply(shop) is None and log() == ["record:x007", "record:7007"]

import asyncio
import os
import sys
from pathlib import Path

import pytest
from support import SECRET, Answer, source, tool

from lackpy_cli import LackpyError

SHOW = tool("show", "command", {"argv": ["printf", "%s %s", "${URL:-none}", "${PAT:-none}"]})
COUNTED = {"command": ["sh", "-c", "echo >> reads; cat vault"]}


def reads():
    return len(Path("reads").read_text()) if os.path.exists("reads") else 0


def test_the_chosen_profile_beats_the_environment_and_unsets_what_it_lacks(project):
    profiles = {"staging": {"URL": "stage"}, "production": {"URL": "prod", "PAT": {"env": "PAT"}}}
    project.declare(SHOW, profiles=profiles)
    env = {"URL": "exported", "PAT": "mine"}

    def shown(*flags, **more):
        return project.run(*flags, "call", "--json", "show", env=env | more).json

    assert shown() == "exported mine"
    assert shown("--profile", "staging") == "stage none"
    assert shown(LACKPY_PROFILE="production") == "prod mine"
    assert shown("--profile", "staging", LACKPY_PROFILE="production") == "stage none"


@pytest.mark.parametrize(
    ("name", "said"), [("stagin", 'did you mean "staging"'), ("", "--profile is empty")]
)
def test_a_wrong_profile_runs_nothing(project, name, said):
    project.declare(tool("t", "command", {"argv": ["touch", "ran"]}), profiles={"staging": {}})
    assert said in project.run("--profile", name, "call", "t", code=2).err
    assert not os.path.exists("ran")


def test_an_unset_variable_says_how_to_set_it(project):
    profiles = {"a": {"URL": "x"}, "b": {}, "c": {"URL": {"env": "OTHER"}}}
    project.declare(tool("t", "command", {"argv": ["echo", "${URL}"]}), profiles=profiles)
    for profile, said in [(None, "--profile a or c"), ("b", 'profile "b"'), ("c", "OTHER is not")]:
        with pytest.raises(LackpyError, match=said):
            project.service(profile=profile).toolbox.require("t")()


def test_two_services_with_two_profiles_share_nothing(project):
    project.declare(SHOW, profiles={"a": {"URL": "one"}, "b": {"URL": "two", "PAT": "p"}})
    first, second = project.service(profile="a"), project.service(profile="b")
    assert [asyncio.run(each.call("show")) for each in (first, second)] == ["one none", "two p"]
    assert "URL" not in os.environ


def test_values_stay_as_written_and_may_use_those_above(project):
    project.write("vault", f"{SECRET}\r\n".encode("utf-8-sig"))
    project.write(
        "manifests/profiles.yaml",
        """
        profiles:
          p:
            VERSION: 1.10
            CODE: 007
            URL: v${VERSION}/${CODE}
            PASS: {file: ../vault}
            PAT: me:${PASS}
        """,
    )
    project.declare(SHOW)
    service = project.service(profile="p", variables={"PATH": os.environ["PATH"], "VERSION": "9"})
    assert service.toolbox.require("show")() == f"v1.10/007 me:{SECRET}"


def test_a_secret_is_read_only_for_a_tool_that_needs_it_and_is_masked(project, web):
    web.answer = lambda seen: Answer({"echo": seen.query["who"]}, 500)
    project.write("vault", f"{SECRET}\n")
    project.declare(
        tool("needs", "rest", {"url": web.url, "params": {"who": "${WHO}"}}),
        tool("other", "command", {"argv": ["env"]}),
        tool("fails", "command", {"argv": ["false"]}),
        profiles={"p": {"WHO": COUNTED}},
    )
    env = {"LACKPY_PROFILE": "p", "WHO": "exported-for-production"}
    for command in (["tools", "list"], ["validate"], ["lock"], ["call", "fails"]):
        project.run(*command, env=env, code=None)
    assert "WHO=" not in project.run("call", "other", env=env).out
    assert reads() == 0
    failure = project.run("call", "needs", env=env, code=1).err
    assert (web.seen[0].query["who"], reads()) == ([SECRET], 1)
    assert "***" in failure and "hunter2" not in failure


def test_programs_and_python_tools_get_the_profile_and_a_secret_that_they_name(project):
    project.write("vault", "from-the-vault")
    project.write(
        "mine.py",
        """
        import os
        URL = os.environ["URL"]
        def f(): return [URL, os.environ.get("ELSEWHERE"), os.environ.get("PAT")]
        """,
    )
    project.declare(
        tool("f", "python", {"module": "mine", "function": "f"}),
        tool("shell", "command", {"argv": ["sh", "-c", 'printf "$URL,$ELSEWHERE,$PAT"']}),
        profiles={"p": {"URL": "stage", "PAT": COUNTED}, "q": {"ELSEWHERE": "x"}},
    )
    env = {"LACKPY_PROFILE": "p", "URL": "prod", "ELSEWHERE": "prod", "PAT": "prod"}
    assert project.run("call", "--json", "shell", env=env).json == "stage,,from-the-vault"
    assert project.run("call", "f", env=env).json == ["stage", None, "from-the-vault"]


def test_a_service_keeps_a_commands_answer_for_a_while_and_a_files_not_at_all(project, monkeypatch):
    project.write("vault", "first")
    project.declare(SHOW, profiles={"p": {"URL": {"file": "vault"}, "PAT": COUNTED}})
    show = project.service(profile="p").toolbox.require("show")
    assert show() == "first first"
    project.write("vault", "second")
    assert (show(), reads()) == ("second first", 1)
    monkeypatch.setattr("lackpy_cli.profiles.KEEP_SECONDS", -1)
    show = project.service(profile="p").toolbox.require("show")
    show()
    project.write("vault", "third")
    assert show() == "third third"


@pytest.mark.parametrize(
    ("setting", "said"),
    [
        ({"command": ["sh", "-c", "echo half-a-secret; echo locked >&2; exit 3"]}, "3: locked"),
        ({"command": ["no-such-program"]}, "no-such-program: No such file"),
        ({"command": ["true"]}, "is empty"),
        ({"file": "absent"}, "absent: No such file"),
    ],
)
def test_a_secret_that_cannot_be_read_fails_its_tool_despite_a_fallback(project, setting, said):
    project.declare(SHOW, profiles={"p": {"PAT": setting}})
    with pytest.raises(LackpyError, match=f"cannot read PAT: .*{said}") as caught:
        project.service(profile="p").toolbox.require("show")()
    assert "half-a-secret" not in str(caught.value)


def test_later_env_files_win_and_an_export_that_hides_one_is_a_warning(project):
    project.declare(SHOW)
    project.write("a.env", "URL=a\nPAT=from-a\n")
    project.write("b.env", "URL=b\n")
    command = ("--env-file", "a.env", "--env-file", "b.env", "call", "--json", "show")
    done = project.run(*command, env={"PAT": "from-a"})
    assert (done.json, done.err) == ("b from-a", "")
    done = project.run(*command, env={"URL": "production"})
    assert done.json == "production from-a"
    assert "URL is exported" in done.err and "b.env" in done.err and "production" not in done.err


SERVER = """
import json, os, sys
for line in sys.stdin:
    request = json.loads(line)
    reply = {"error": {"code": -32601, "message": "unknown"}}
    if request["method"] == "initialize":
        about = {"name": "s", "version": "1"}
        version = request["params"]["protocolVersion"]
        reply = {"result": {"protocolVersion": version, "capabilities": {"tools": {}}}}
        reply["result"]["serverInfo"] = about
    elif request["method"] == "tools/list":
        open("listings", "a").write("x")
        only = {"name": os.environ["TIER"], "inputSchema": {"type": "object"}}
        reply = {"result": {"tools": [only]}}
    if "id" in request:
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **reply}), flush=True)
"""


def test_cached_listings_cross_neither_profiles_nor_inherited_values(project):
    project.write("server.py", SERVER)
    project.write("vault", "from-the-vault")
    config = {"command": [sys.executable, "server.py"], "env": {"PAT": "${PAT:-}"}}
    config["inherit_env"] = ["TIER"]
    profiles = {"a": {"TIER": "one", "PAT": COUNTED}, "b": {"TIER": "two"}}
    project.mount(source("s", "mcp", config), profiles=profiles)
    assert [project.names("--profile", name) for name in "aba"] == [["one"], ["two"], ["one"]]
    assert (Path("listings").read_text(), reads()) == ("xx", 1)
    for tier in ("three", "four"):
        project.write("x.env", f"TIER={tier}")
        assert project.names("--env-file", "x.env") == [tier]


def test_the_variables_behind_callers_tokens_are_never_inherited(project):
    access = {"tokens": {"a": {"token": "${FIRST}"}, "b": {"token": "${SECOND}"}}}
    profiles = {"p": {"SECOND": {"env": "ORIGIN"}}}
    project.declare(tool("env", "command", {"argv": ["env"]}), access=access, profiles=profiles)
    env = {"FIRST": "1", "ORIGIN": "2", "PLAIN": "3"}
    lines = project.run("--profile", "p", "call", "env", env=env).out
    assert [name for name in (*env, "SECOND") if f"{name}=" in lines] == ["PLAIN"]


def test_a_reload_takes_in_the_profile_or_changes_nothing(project):
    project.declare(SHOW, profiles={"p": {"URL": "old"}})
    service = project.service(profile="p")
    project.declare(SHOW, profiles={"p": {"URL": "new"}})
    service.reload()
    project.declare(profiles={"q": {}})
    with pytest.raises(LackpyError, match="unknown profile"):
        service.reload()
    assert service.toolbox.require("show")() == "new none"


def test_an_edit_to_the_profile_restarts_a_server_and_no_other_edit_does(project):
    project.write("server.py", SERVER)
    server = source("s", "mcp", {"command": [sys.executable, "server.py"], "inherit_env": ["TIER"]})
    project.mount(server, profiles={"p": {"TIER": "one"}})
    service = project.service(profile="p")
    assert service.toolbox.get("one")
    project.mount(server, profiles={"p": {"TIER": "one"}}, kits={"k": ["one"]})
    service.reload()
    assert service.toolbox.get("one") and Path("listings").read_text() == "x"
    project.mount(server, profiles={"p": {"TIER": "two"}})
    service.reload()
    assert service.toolbox.get("one") is None and service.toolbox.get("two")


def test_other_programs_profiles_are_passed_over(project):
    project.declare(SHOW)
    project.write("manifests/skaffold.yaml", "apiVersion: v1\nprofiles:\n  - name: dev\n")
    assert project.problems() == []
    project.write("manifests/access.yaml", "access:\nroles: {}\n")
    assert {code for _, code in project.problems()} == {"invalid-value", "unknown-key"}

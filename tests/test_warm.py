"""What the daemon keeps between commands: servers, connections and the model."""

import os
import shutil
import signal
import sys

import pytest
from daemons import daemon, no_daemon_yet  # noqa: F401
from support import SERVERS, Answer, Project, eventually, is_running, program, source, tool

from lackpy_cli.call.context import CallContext, current_call
from lackpy_cli.call.environment import Environment, Notices
from lackpy_cli.call.notices import warn, working
from lackpy_cli.daemon import warm
from lackpy_cli.daemon.code import code_digest
from lackpy_cli.errors import ApprovalDenied, ArgumentError

# ruff: noqa: F811

TOKEN = "first-token-value"


def mount_counter(project, **config):
    shutil.copy(SERVERS / "counter_mcp.py", project.folder)
    config["command"] = [sys.executable, "counter_mcp.py"]
    project.mount(source("counter", "mcp", config))


def count(project, **options):
    return project.run("call", "count", **options).json["count"]


def events(project):
    path = project.folder / "events"
    return path.read_text().split() if path.exists() else []


def test_a_server_keeps_its_state_until_the_daemon_stops(project, daemon):
    mount_counter(project)
    assert [count(project), count(project, env={"OLDPWD": "/elsewhere"})] == [1, 2]
    assert project.run("run", "-", "--yes", stdin="count()['count']").json == 3
    assert count(project, env={"LACKPY_DAEMON": "0"}) == 1

    project.run("call", "grow")
    eventually(lambda: "grown" in project.names())

    server = project.run("call", "whoami").json["pid"]
    project.run("daemon", "stop")
    assert not is_running(server)


def test_an_edit_replaces_the_server(project, daemon):
    mount_counter(project)
    first = project.run("call", "count").json
    with (project.folder / "counter_mcp.py").open("a") as script:
        script.write("# edited\n")
    assert count(project) == 1
    eventually(lambda: not is_running(first["pid"]))
    mount_counter(project, env={"API_TOKEN": "from-the-manifest"})
    assert project.run("call", "whoami").json["token"] == "from-the-manifest"


def test_an_edit_to_an_imported_module_or_a_refresh_replaces_the_server(project, daemon):
    mount_counter(project)
    project.write("lib/words.py", "")
    assert count(project) == 1
    project.write("notes.txt", "no code")
    assert count(project, env={"LACKPY_VERBOSE": "1"}) == 2
    project.write("lib/words.py", "# edited")
    assert count(project) == 1
    assert project.run("--refresh", "call", "count").json["count"] == 1


def test_the_code_of_an_editable_install_counts_where_the_server_is_in_it(tmp_path):
    venv = Project(tmp_path / "venv")
    named = [venv.write("pyvenv.cfg", ""), venv.write("bin/server", "from mine.cli import main")]
    for name in ("mine", "other"):
        venv.write(f"lib/python3/site-packages/{name}.pth", str(tmp_path / name))
        Project(tmp_path / name).write(f"{name}/cli.py", "")
    before = code_digest(named, tmp_path / "home")
    Project(tmp_path / "other").write("other/new.py", "")
    assert code_digest(named, tmp_path / "home") == before
    Project(tmp_path / "mine").write("mine/new.py", "")
    assert code_digest(named, tmp_path / "home") != before


@pytest.mark.parametrize("script", ["bin/server", ".agent/server.py", ".agent/server.tsx"])
def test_a_module_beside_any_script_counts(tmp_path, script):
    home = Project(tmp_path)
    named = [home.write(script, "#!/usr/bin/env python3")]
    before = code_digest(named, tmp_path)
    home.write(named[0].with_name("helper.py"), "")
    assert code_digest(named, tmp_path) != before


@pytest.mark.parametrize(
    ("name", "text"),
    [("run.sh", "exec python ../lib/main.py"), ("s.py", "sys.path.append('../lib')"), ("s.js", "")],
)
def test_code_outside_the_manifests_folder_counts_if_named_or_in_the_repository(
    tmp_path, name, text
):
    top = Project(tmp_path)
    top.write("lib/main.py", "")
    if not text:
        (tmp_path / ".git").mkdir()
    named = [top.write(f"home/{name}", text)]
    before = code_digest(named, tmp_path / "home")
    top.write("lib/helper.py", "")
    assert code_digest(named, tmp_path / "home") != before


def test_an_edit_to_a_plugin_replaces_its_host(project, daemon, monkeypatch):
    plugin = """
        from lackpy_cli import BaseProvider
        class Kept(BaseProvider):
            name, keeps_state = "kept", True
            def resolve(self, spec): return lambda: %r
        """
    project.write("site/kept-1.dist-info/METADATA", "Name: kept\nVersion: 1\n")
    project.write("site/kept-1.dist-info/entry_points.txt", "[lackpy.providers]\nkept = kept:Kept")
    monkeypatch.setenv("PYTHONPATH", str(project.folder / "site"))
    project.declare(tool("t", "kept", {}))
    for answer in ("one", "two, edited"):
        project.write("site/kept.py", plugin % answer)
        assert project.run("call", "t").out.strip() == answer
        assert daemon.member("kept tools")


def test_projects_and_variables_never_share_a_server(project, daemon, tmp_path):
    (tmp_path / "other").mkdir()
    other = Project(tmp_path / "other")
    for each in (project, other):
        mount_counter(each, inherit_env=True)
    mine = project.run("call", "count", env={"API_TOKEN": TOKEN}).json
    theirs = other.run("call", "count", cwd=other.folder).json
    renewed = project.run("call", "count", env={"API_TOKEN": "second-token-value"}).json
    assert [each["token"] for each in (mine, theirs, renewed)] == [
        TOKEN,
        None,
        "second-token-value",
    ]
    assert [each["count"] for each in (mine, theirs, renewed)] == [1, 1, 1]
    assert TOKEN not in project.run("call", "fail", env={"API_TOKEN": TOKEN}, code=1).err


def test_a_profiles_secret_is_read_by_the_command_and_may_rotate(project, daemon):
    shutil.copy(SERVERS / "counter_mcp.py", project.folder)
    config = {"command": [sys.executable, "counter_mcp.py"], "env": {"API_TOKEN": "${VAULT}"}}
    secrets = {"VAULT": {"command": ["cat", "vault"]}, "UNUSED": {"command": ["touch", "read"]}}
    project.mount(source("counter", "mcp", config), profiles={"live": secrets})
    seen = []
    for token in (TOKEN, TOKEN, "rotated-token-value"):
        project.write("vault", token)
        answer = project.run("--profile", "live", "call", "count").json
        seen.append((answer["token"], answer["count"]))
    assert seen == [(TOKEN, 1), (TOKEN, 2), ("rotated-token-value", 1)]
    assert "rotated" not in project.run("--profile", "live", "call", "fail", code=1).err
    assert not (project.folder / "read").exists()


def test_a_stopped_command_cancels_its_call_and_the_server_lives_on(project, daemon):
    mount_counter(project)
    assert count(project) == 1
    command = project.start("call", "hang")
    eventually(lambda: events(project))
    command.terminate()
    assert command.wait(20) == 128 + signal.SIGTERM
    eventually(lambda: events(project) == ["hanging", "cancelled"])
    assert count(project) == 2


def test_a_call_whose_host_is_lost_is_not_repeated(project, daemon):
    mount_counter(project)
    server = project.run("call", "count").json["pid"]
    command = project.start("call", "hang")
    eventually(lambda: events(project))
    os.kill(daemon.member("source"), signal.SIGKILL)
    assert b"outcome unknown" in command.communicate(timeout=20)[1]
    assert command.returncode == 1 and events(project) == ["hanging"]
    eventually(lambda: not is_running(server))
    assert count(project) == 1


def test_a_server_is_released_when_idle_though_the_daemon_is_busy(project, no_daemon_yet):
    mount_counter(project)
    project.run("daemon", "start", "--idle", "5")
    server = project.run("call", "count").json["pid"]
    eventually(lambda: project.run("--version") and not is_running(server), seconds=30)
    project.run("daemon", "status")


@pytest.mark.external
def test_a_warm_language_server_sees_edits(project, daemon):
    project.mount(source("code", "lsp", {"command": [program("ty"), "server"]}))
    for name in ("before", "afterwards"):
        project.write("a.py", f"def {name}(): pass\n")
        assert [each["name"] for each in project.run("call", "symbols", "--path", "a.py").json] == [
            name
        ]
    assert daemon.member('source "code"')


def test_a_connection_is_used_again(project, daemon, web):
    project.declare(tool("get", "rest", {"url": f"{web.url}/x"}))

    def reuses_the_connection():
        project.run("call", "get")
        return len(web.seen) > 1 and web.seen[-1].connection is web.seen[-2].connection

    eventually(reuses_the_connection, seconds=60)
    for answer in (
        Answer({"a": 1}, headers={"Date": "now", "Set-Cookie": "session=1"}),
        Answer({"message": "gone"}, 410),
        Answer([1], headers={"Link": '</x?page=2>; rel="next"'}),
    ):
        web.answers(answer)
        warm_run = project.run("call", "--json", "get", code=None)
        assert warm_run == project.run(
            "call", "--json", "get", code=None, env={"LACKPY_DAEMON": "0"}
        )
    assert not any("cookie" in request.headers for request in web.seen)


class Engine:
    """Stands where a model does: it keeps its state, and shows its progress."""

    def __init__(self, start):
        self._total = start

    def add(self, enough):
        with working("Adding") as advance:
            while self._total < enough:
                self._total += 1
                advance(self._total, 10)
        warn("that took a while")
        current_call().note_file("sums.txt", modified=True)
        return self._total, os.getpid(), os.environ.get("API_TOKEN")

    def ask(self):
        return current_call().confirm("Sure?")

    def refuse(self):
        raise ArgumentError("size", "is too large", "ask for less")


class Heard(Notices):
    def __init__(self):
        self.said = []

    def warn(self, message):
        self.said.append(message)


def test_a_kept_object_behaves_like_a_local_one(daemon, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", os.path.dirname(__file__))
    monkeypatch.setenv("API_TOKEN", TOKEN)
    monkeypatch.setattr(sys, "orig_argv", [sys.executable, *sys.argv])
    heard = Heard()
    with warm.allowed(), Environment(notices=heard).active(), CallContext().active() as context:
        total, pid, token = warm.kept("sums", Engine, 1).add(3)
        assert (total, token) == (3, None) and pid == daemon.member("sums")
        assert warm.kept("sums", Engine, 1).add(enough=0)[0] == 3
        with pytest.raises(ArgumentError, match="too large; ask for less") as raised:
            warm.kept("sums", Engine, 1).refuse()
        with pytest.raises(ApprovalDenied, match="Sure"):
            warm.kept("sums", Engine, 1).ask()
        heard.confirm = lambda question: question == "Sure?"
        assert warm.kept("sums", Engine, 1).ask() is True
    assert raised.value.argument == "size"
    assert heard.said == context.warnings == ["that took a while"]
    assert context.files["modified"] == ["sums.txt"]
    assert warm.kept("sums", Engine, 1).add(0)[:2] == (1, os.getpid())

"""What a child process inherits, which files it names, and that it ends with lackpy."""

import json
import os
import sys

import psutil
import pytest
from support import SERVERS, eventually, is_running, source, tool

from lackpy_cli.providers import bundled

PRINT_ENV = ["env"]
STUBBORN = ["sh", "-c", "trap '' TERM; sleep 600 & echo $$ $! > pids; wait"]


def inherited(project, **config):
    project.declare(tool("t", "command", {"argv": PRINT_ENV, "parse": "lines", **config}))
    given = {"ONE": "1", "TWO": "2", "LACKPY_TOKEN": "the-servers-own"}
    lines = project.run("call", "t", "--json", env=given).json
    return dict(line.partition("=")[::2] for line in lines)


def test_everything_but_the_servers_token_is_inherited(project):
    seen = inherited(project)
    assert (seen["ONE"], seen["TWO"]) == ("1", "2") and "LACKPY_TOKEN" not in seen


def test_inherit_env_narrows_it(project):
    assert inherited(project, inherit_env=False, env={"OWN": 3}) == {"OWN": "3"}
    assert inherited(project, inherit_env=["ONE", "UNSET", "LACKPY_TOKEN"]) == {"ONE": "1"}


def test_null_withholds_one_variable(project):
    seen = inherited(project, env={"ONE": None})
    assert "ONE" not in seen and seen["TWO"] == "2"


def test_two_services_give_their_children_their_own_variables_and_directory(project, tmp_path):
    manifest = project.declare(tool("t", "command", {"argv": ["sh", "-c", "echo $WHO; pwd -P"]}))
    toolboxes = {}
    for who in ("ann", "bob"):
        (tmp_path / who).mkdir()
        variables = {"WHO": who, "PATH": os.environ["PATH"]}
        options = {"manifests": [manifest], "variables": variables, "directory": tmp_path / who}
        toolboxes[who] = project.service(**options).toolbox
    for who, toolbox in toolboxes.items():
        assert toolbox.require("t")() == f"{who}\n{tmp_path / who}\n"
        toolbox.require("write_file")(path="name.txt", content=who)
        assert (tmp_path / who / "name.txt").read_text() == who
        assert toolbox.require("find_files")(pattern="*") == ["name.txt"]


@pytest.mark.parametrize("call", ["command", "mcp_hang", "lsp_symbols --path lackpy.yaml"])
def test_children_end_when_lackpy_is_killed(project, call):
    server = [sys.executable, str(SERVERS / "awkward_mcp.py")]
    project.declare(
        tool("command", "command", {"argv": STUBBORN}),
        sources=[
            source("m", "mcp", {"command": server}, prefix="mcp"),
            source("l", "lsp", {"command": STUBBORN}, prefix="lsp"),
        ],
    )
    lackpy = project.start("call", *call.split())
    pids = project.folder / "pids"
    started = eventually(lambda: pids.exists() and pids.read_text().split())

    def watchdogs():
        children = psutil.Process(lackpy.pid).children()
        return [each.pid for each in children if "lackpy-watchdog" in each.cmdline()]

    started += eventually(watchdogs)
    assert all(map(is_running, started))
    lackpy.kill()
    eventually(lambda: not any(map(is_running, started)))


def test_no_watchdog_outlives_the_last_child(project):
    before = psutil.Process().children()
    project.declare(tool("t", "command", {"argv": ["true"]}))
    project.call("t")
    assert set(psutil.Process().children()) <= set(before)


def test_what_a_command_leaves_in_the_background_stays(project):
    project.declare(tool("t", "command", {"argv": ["sh", "-c", "sleep 60 >&- 2>&- & echo $!"]}))
    left = psutil.Process(json.loads(project.run("call", "t").out))
    assert is_running(left.pid)
    left.kill()


def runs(project, declaration, name):
    project.declare(declaration)
    spec = project.service().toolbox.require("t").spec
    return bundled()[spec.provider]().runs_file(spec, project.folder.resolve() / name)


@pytest.mark.parametrize(
    ("argv", "name"),
    [
        (["sh", "my script.sh"], "my script.sh"),
        (["sh", "-c", "sh build.sh; echo done"], "build.sh"),
        (["sh", "-c", 'x=$(sh "a b.sh")&&echo $x'], "a b.sh"),
        (["sh", "-c", "bash -c 'cat x|./filter'"], "filter"),
        (["sh", "-c", "cd tools && sh run.sh"], "tools/run.sh"),
        (["sh", "-c", "sh $PWD/run.sh"], "run.sh"),
        (["awk", "--file=sum.awk"], "sum.awk"),
        (["python3", "-m", "report"], "report.py"),
        (["python3", "-mreport"], "report/__main__.py"),
        (["python3", "-m", "tools.cli"], "tools/deep/helper.py"),
        (["python3", "-c", "import report; report.main()"], "report.py"),
        (["make", "-C", "tools", "all"], "tools/Makefile"),
        (["npm", "run", "build"], "package.json"),
    ],
)
def test_a_command_line_names_its_scripts(project, argv, name):
    (project.folder / "tools").mkdir()
    declaration = tool("t", "command", {"argv": argv})
    assert runs(project, declaration, name)
    assert not runs(project, declaration, "notes.txt")


def test_a_folder_of_data_stays_writable(project):
    (project.folder / "data").mkdir()
    assert not runs(project, tool("t", "command", {"argv": ["ls", ".", "data"]}), "data/a.txt")


def test_a_python_tool_runs_whatever_it_could_import(project):
    declaration = tool("t", "python", {"module": "kit.main", "function": "f"})
    for name in ("kit/deep/helper.py", "json.py", "other/__init__.py"):
        assert runs(project, declaration, name)
    for name in ("kit/notes.txt", "other/script.py"):
        assert not runs(project, declaration, name)

"""Commands under the daemon behave as they do without it."""

import fcntl
import json
import os
import pty
import select
import shutil
import signal
import subprocess
import sys
import termios
from pathlib import Path

import psutil
import pytest
from daemons import daemon, no_daemon_yet  # noqa: F401
from support import LACKPY, ROOT, eventually, is_running, tool

import lackpy_cli

# ruff: noqa: F811

PLAIN = {"LACKPY_DAEMON": "0"}
TOOLS = """
    import getpass, os, sys, time

    def parent():
        return os.getppid()

    def surroundings():
        mask = os.umask(0)
        print("a remark")
        return [os.getcwd(), dict(os.environ, LACKPY_DAEMON=""), mask, sys.stdin.read(),
                time.strftime("%Z"), os.nice(0), sys.stdout.line_buffering, sys.argv]

    def wait():
        with open("calls", "a") as file:
            print(os.getpid(), file=file)
        while not os.path.exists("go"):
            time.sleep(0.02)
        return "done"

    def password():
        with open("/dev/tty") as terminal:
            return getpass.getpass("Password: ").upper()

    def crash():
        os._exit(7)

    def forget_to_flush():
        global log
        log = open("log", "w")
        log.write("kept")
"""


@pytest.fixture(autouse=True)
def tools(project):
    project.command = LACKPY
    project.write("mine.py", TOOLS)
    names = ("parent", "surroundings", "wait", "password", "crash", "forget_to_flush")
    project.declare(*(tool(name, "python", {"module": "mine", "function": name}) for name in names))


def ran_in_a_worker(project, **options):
    return project.run("call", "parent", **options).json != os.getpid()


def calls(project):
    path = project.folder / "calls"
    return path.read_text().split() if path.exists() else []


def test_the_switch_of_pytest_decides_where_commands_run(project, pytestconfig):
    assert ran_in_a_worker(project) == pytestconfig.getoption("daemon")


def test_start_status_and_stop(project, no_daemon_yet):
    assert project.run("daemon", "status", code=1).out == "no daemon is running\n"
    assert not ran_in_a_worker(project)
    project.run("daemon", "start")
    assert "already" in project.run("daemon", "start").err
    assert "running for" in project.run("daemon", "status").out
    assert ran_in_a_worker(project)
    assert not ran_in_a_worker(project, env=PLAIN)
    assert not ran_in_a_worker(project, env={"LACKPY_CACHE_DIR": str(project.folder / "other")})
    pids = no_daemon_yet.pids()
    pids += [child.pid for child in psutil.Process(pids[1]).children()]
    project.run("daemon", "stop")
    eventually(lambda: not any(map(is_running, pids)), seconds=5)
    project.run("daemon", "status", code=1)


def test_starts_at_once_make_one_daemon(project, no_daemon_yet):
    starts = [project.start("daemon", "start") for _ in range(4)]
    said = [start.communicate()[1] for start in starts]
    assert [start.returncode for start in starts] == [0] * 4
    assert sum(b"started" in text for text in said) == 1
    assert len(no_daemon_yet.pids()) == 2


def test_it_ends_when_idle(project, no_daemon_yet):
    project.run("daemon", "start", "--idle", "4")
    pids = no_daemon_yet.pids()
    eventually(lambda: not any(map(is_running, pids)))


def test_it_ends_when_its_cache_is_deleted(project, daemon):
    pids = daemon.pids()
    shutil.rmtree(Path(os.environ["LACKPY_CACHE_DIR"], "daemon").resolve())
    eventually(lambda: not any(map(is_running, pids)))


def test_a_cache_folder_with_a_long_name(project, no_daemon_yet):
    long = {"LACKPY_CACHE_DIR": str(project.folder / ("x" * 150))}
    project.run("daemon", "start", env=long)
    try:
        assert ran_in_a_worker(project, env=long)
    finally:
        project.run("daemon", "stop", env=long)


def test_a_folder_that_others_can_enter_is_not_trusted(project, daemon):
    folder = Path(os.environ["LACKPY_CACHE_DIR"], "daemon")
    assert folder.stat().st_mode & 0o777 == 0o700
    folder.chmod(0o755)
    try:
        assert not ran_in_a_worker(project)
        assert "not private" in project.run("daemon", "start", code=1).err
    finally:
        folder.chmod(0o700)


def test_a_worker_has_the_commands_surroundings(project, daemon):
    options = {"stdin": "typed", "umask": 0o027, "cwd": project.write("sub/x", "").parent}
    variables = {"TZ": "JST-9", "ODD": "\udcff é"}
    command = ("--manifest", "../lackpy.yaml", "call", "surroundings")
    assert ran_in_a_worker(project, env=variables | {"EARLIER_TOKEN": "not for the next"})
    warm = project.run(*command, env=variables, **options)
    assert warm == project.run(*command, env=variables | PLAIN, **options)
    assert warm.json[2:5] == [0o027, "typed", "JST"] and warm.err == "a remark\n"


@pytest.mark.parametrize(
    "command", [("--help",), ("--version",), ("call", "nope"), ("call", "crash"), ("validate",)]
)
def test_output_and_exit_code_are_the_same(project, daemon, command):
    assert project.run(*command, code=None) == project.run(*command, code=None, env=PLAIN)


def test_a_tools_unflushed_file_is_whole_when_the_command_ends(project, daemon):
    subprocess.run([*LACKPY, "call", "forget_to_flush"], check=True)
    assert (project.folder / "log").read_text() == "kept"


def test_a_pipe_from_the_shell_reaches_the_worker(project, daemon):
    reading, writing = os.pipe()
    os.write(writing, b"FROM_PIPE=yes\n")
    os.close(writing)
    project.declare(tool("show", "command", {"argv": ["printenv", "FROM_PIPE"]}))
    done = project.run("call", "show", "--env-file", f"/dev/fd/{reading}", pass_fds=[reading])
    os.close(reading)
    assert done.out.strip() == "yes"


def test_a_command_under_a_limit_stays_under_it(project, daemon):
    for _ in range(3):
        done = project.run("call", "surroundings", preexec_fn=lambda: os.nice(-os.nice(0) + 19))
        assert done.json[5] == 19


def test_an_edit_counts_at_the_next_call(project, daemon):
    assert ran_in_a_worker(project)
    project.write("mine.py", "def parent(): return 'edited'")
    assert project.run("call", "parent").out == "edited"
    project.declare(tool("renamed", "python", {"module": "mine", "function": "parent"}))
    assert project.names() == ["renamed"]


def test_an_edit_counts_though_the_file_keeps_its_size_and_second(project, daemon, monkeypatch):
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
    # The tool's clock stands still, so that the test does not depend on being quick.
    project.write("mine.py", "import time\ntime.time = lambda: 1e9\nfrom edited import parent")
    for number in range(3):
        os.utime(project.write("edited.py", f"def parent(): return {number}"), (1e9, 1e9))
        assert project.run("call", "parent").json == number


def test_completion_finds_the_users_shell(project, daemon):
    line = f"{' '.join(LACKPY)} --show-completion; exit $?"
    assert b"complete_bash" in subprocess.check_output(["bash", "-c", line])


def test_an_upgrade_counts_at_the_next_call(project, no_daemon_yet, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "lackpy_cli", tmp_path / "site" / "lackpy_cli")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site"))
    project.run("daemon", "start")
    old = no_daemon_yet.member("commands")
    assert project.run("call", "parent").json == old
    (tmp_path / "site/lackpy_cli/version.py").write_text('__version__ = "99.0"\n')
    assert project.run("--version").out == "lackpy 99.0\n"
    eventually(lambda: ran_in_a_worker(project))
    assert project.run("--version").out == "lackpy 99.0\n"
    assert not is_running(old)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_signal_to_the_command_reaches_its_worker(project, daemon, number):
    command = project.start("call", "wait", preexec_fn=default_signals)
    (worker,) = eventually(lambda: calls(project))
    assert int(worker) != command.pid
    command.send_signal(number)
    assert command.wait(20) == (-number if number == signal.SIGKILL else 128 + number)
    eventually(lambda: not is_running(worker))


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
@pytest.mark.parametrize(("name", "child"), [("stubborn", "sleep"), ("endless", "monty")])
def test_a_signal_to_the_command_ends_the_workers_children(project, daemon, number, name, child):
    project.declare(
        tool("stubborn", "command", {"argv": ["sh", "-c", "trap '' TERM; sleep 600 & sleep 600"]}),
        tool("endless", "program", {"code": "while True: pass"}),
    )
    fork_server = psutil.Process(daemon.member("commands"))
    command = project.start("call", name)

    def started():
        workers = fork_server.children()
        found = [each for worker in workers for each in worker.children(recursive=True)]
        return any(child in each.name() for each in found) and found

    descendants = eventually(started)
    command.send_signal(number)
    command.wait(20)
    eventually(lambda: not any(is_running(each.pid) for each in descendants))


def test_a_command_whose_imports_are_timed_runs_plainly(project, daemon):
    for _ in range(4):
        assert not ran_in_a_worker(project, env={"PYTHONPROFILEIMPORTTIME": "1"})


def test_a_command_outlives_a_killed_daemon_and_the_next_runs_plainly(project, daemon):
    pids = daemon.pids()
    command = project.start("call", "wait")
    eventually(lambda: calls(project))
    os.kill(pids[0], signal.SIGKILL)
    assert not ran_in_a_worker(project)
    project.write("go", "")
    assert (command.communicate()[0], command.returncode) == (b"done", 0)
    assert len(calls(project)) == 1
    eventually(lambda: not any(map(is_running, pids)))
    project.run("daemon", "start")
    assert ran_in_a_worker(project)


def test_a_command_whose_worker_is_lost_is_not_repeated(project, daemon):
    fork_server = daemon.member("commands")
    command = project.start("call", "wait")
    (worker,) = eventually(lambda: calls(project))
    os.kill(fork_server, signal.SIGKILL)
    os.kill(int(worker), signal.SIGKILL)
    assert b"outcome unknown" in command.communicate(timeout=20)[1]
    assert command.returncode == 1 and calls(project) == [worker]


def default_signals():
    """A test run in the background inherits SIGINT ignored."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


class Shell:
    """An interactive shell on a terminal of its own."""

    def __init__(self):
        self._terminal, theirs = pty.openpty()
        self._unread = ""

        def own_the_terminal():
            default_signals()
            fcntl.ioctl(0, termios.TIOCSCTTY, 0)

        self._process = subprocess.Popen(
            ["bash", "--norc", "--noediting", "+o", "history", "-i"],
            stdin=theirs,
            stdout=theirs,
            stderr=theirs,
            start_new_session=True,
            preexec_fn=own_the_terminal,
            env=os.environ | {"PS1": "ready> ", "L": " ".join(LACKPY)},
        )
        os.close(theirs)

    def type(self, keys, until="ready> "):
        os.write(self._terminal, keys.encode())
        while until not in self._unread:
            assert select.select([self._terminal], [], [], 60)[0], self._unread
            self._unread += os.read(self._terminal, 4096).decode()
        shown, _, self._unread = self._unread.partition(until)
        return shown

    def close(self):
        self._process.kill()
        self._process.wait()
        os.close(self._terminal)


@pytest.fixture
def shell(no_daemon_yet):
    shell = Shell()
    shell.type("")
    shell.type("$L daemon start\n")
    yield shell
    shell.close()


def test_prompts_and_job_control_on_a_terminal(project, shell):
    shell.type("$L call password\n", until="Password: ")
    shown = shell.type("sesame\n")
    assert "SESAME" in shown and "sesame" not in shown

    shell.type("$L call wait\n", until="\n")
    (pid,) = eventually(lambda: calls(project))
    worker = psutil.Process(int(pid))
    assert "lackpy_cli.cli.preloaded" in worker.cmdline()
    shell.type("\x1a")
    eventually(lambda: worker.status() == psutil.STATUS_STOPPED)
    shell.type("fg\n", until="call wait")
    eventually(lambda: worker.status() != psutil.STATUS_STOPPED)
    assert shell.type("\x03").count("interrupted by SIGINT") == 1
    assert "130" in shell.type("echo $?\n")

    project.write("change.py", "write_file('made', 'yes')")
    shell.type("$L run change.py --kit write_file\n", until="[y/N]")
    assert not (project.folder / "made").exists()
    shell.type("y\n")
    assert (project.folder / "made").read_text() == "yes"


def test_looking_for_a_daemon_imports_almost_nothing():
    code = "import sys; old = set(sys.modules); import lackpy_cli.__main__ as m; "
    code += "new = set(sys.modules) - old; import json; print(json.dumps(sorted(new)))"
    imported = json.loads(subprocess.check_output([sys.executable, "-c", code]))
    others = {name for name in imported if not name.startswith("lackpy_cli")}
    assert others <= {"gc"}


def test_every_public_name_can_be_imported():
    assert all(getattr(lackpy_cli, name) for name in lackpy_cli.__all__)
    assert set(lackpy_cli.__all__) <= set(dir(lackpy_cli))
    assert not hasattr(lackpy_cli, "missing")

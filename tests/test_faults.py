"""Signals, full disks, closed pipes and peers that misbehave."""

import gzip
import os
import resource
import signal
import socket
import struct
import subprocess
import sys
import time

import psutil
import pytest
from support import LACKPY, SERVERS, Answer, eventually, is_running, source, tool

from lackpy_cli.system.cache import cache_dir

HEAD = b"HTTP/1.1 200 OK\r\n"
ENDLESS = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT max(i) FROM n"
FUNCTIONS = """
import asyncio, time
def sync(): time.sleep(600)
async def awaited(): await asyncio.sleep(600)
def much(): return "line\\n" * 1_000_000
"""
STUBBORN = ["sh", "-c", "trap '' TERM; sleep 600 & sleep 600"]


def drip(link):
    link.sendall(HEAD + b"Content-Length: 9999999999\r\n\r\n")
    while link.send(b"x"):
        time.sleep(0.05)


def flood(link):
    link.sendall(HEAD + b"\r\n")
    while link.send(bytes(2**20)):
        pass


def reset(link):
    link.sendall(HEAD + b"Content-Length: 100\r\n\r\n[1, ")
    link.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    link.close()


@pytest.fixture
def every_kind(project, web):
    web.answers(drip)
    project.write("m.py", FUNCTIONS)
    project.write("empty.db", b"")
    server = [sys.executable, str(SERVERS / "awkward_mcp.py")]
    project.declare(
        *(tool(n, "python", {"module": "m", "function": n}) for n in ("sync", "awaited", "much")),
        tool("rest", "rest", {"url": web.url}),
        tool("sql", "sql", {"url": "sqlite:///empty.db", "query": ENDLESS}),
        tool("command", "command", {"argv": STUBBORN}, grade_w=2),
        tool("flooder", "command", {"argv": ["yes"]}),
        tool("program", "program", {"code": "while True: pass"}),
        sources=[
            source("m", "mcp", {"command": server}, prefix="mcp"),
            source("l", "lsp", {"command": STUBBORN}, prefix="lsp"),
        ],
    )


@pytest.fixture
def silent_hub():
    """It never answers, so the download of the model is under way when the signal comes."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        yield f"http://127.0.0.1:{listener.getsockname()[1]}"


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM], ids=lambda each: each.name)
@pytest.mark.parametrize(
    "command",
    [
        *(f"call {name}" for name in ("sync", "awaited", "rest", "sql", "command", "program")),
        "call mcp_hang",
        "call lsp_symbols --path m.py",
        "delegate read --kit read_file",
    ],
)
def test_a_signal_ends_everything(project, silent_hub, every_kind, command, number):
    child = project.start(*command.split(), env={"HF_ENDPOINT": silent_hub})
    eventually(lambda: (cache_dir() / "manifests").exists())
    time.sleep(1.5)
    # Wait for the child that does the work, so that the check at the end has something to find.
    worker = {"command": "sleep", "program": "monty", "mcp_hang": "python", "lsp_symbols": "sleep"}
    name, descendants = worker.get(command.split()[1]), []

    def has_started():
        descendants[:] = psutil.Process(child.pid).children(recursive=True)
        return any(name in each.name() for each in descendants)

    if name:
        eventually(has_started)
    child.send_signal(number)
    said = child.communicate(timeout=5)[1].decode()
    assert child.returncode == 128 + number
    assert f"interrupted by {number.name}" in said and "Traceback" not in said
    eventually(lambda: not any(is_running(each.pid) for each in descendants), 3)


def test_a_signal_does_not_cut_short_the_cleaning_up(project):
    last_words = "lambda: (os.kill(os.getpid(), 2), time.sleep(0.1), open('done', 'w'))"
    project.write("m.py", f"import atexit, os, time\ndef f(): atexit.register({last_words})")
    project.declare(tool("f", "python", {"module": "m", "function": "f"}))
    project.run("call", "f")
    assert (project.folder / "done").exists()


def test_an_interrupted_run_says_what_it_changed(project, every_kind):
    project.write("p.py", "write_file('a', '1'); command(); write_file('b', '2')")
    child = project.start("run", "p.py", "--yes", "--kit", "write_file,command")
    eventually(lambda: (project.folder / "a").exists())
    time.sleep(0.3)
    child.send_signal(signal.SIGINT)
    said = child.communicate(timeout=10)[1].decode()
    assert 'done: write_file(path="a"' in said and 'not done: write_file(path="b"' in said


def test_an_interrupted_write_leaves_the_old_file(project, monkeypatch):
    def interrupt(*args):
        raise KeyboardInterrupt

    file = project.write("a.txt", "old")
    edit = project.service().toolbox.get("edit_file")
    monkeypatch.setattr(os, "replace", interrupt)
    with pytest.raises(KeyboardInterrupt):
        edit(path="a.txt", old_str="old", new_str="new")
    assert (file.read_text(), os.listdir()) == ("old", ["a.txt"])


@pytest.mark.parametrize(
    "command",
    ["call edit_file --path a.txt --old-str old --new-str new", "lock", "tools rename a b"],
)
def test_a_write_with_no_room_loses_nothing(project, command):
    project.write("a.txt", "old")
    project.declare(tool("a", "command", {"argv": ["true"]}))
    project.write("lackpy.lock", "the old lock")
    before = {path: path.read_bytes() for path in project.folder.iterdir()}

    def no_room():
        resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))

    assert "File too large" in project.run(*command.split(), code=1, preexec_fn=no_room).err
    assert {path: path.read_bytes() for path in project.folder.iterdir()} == before


def test_output_to_a_full_disk(project):
    with open("/dev/full", "w") as full:
        child = project.start("tools", "list", stdout=full)
    assert child.communicate()[1] == b"error: No space left on device\n" and child.returncode == 1


def test_a_closed_pipe_is_silent(project, every_kind):
    done = subprocess.run(
        ["sh", "-c", '"$@" | head -1', "", *LACKPY, "call", "much"], capture_output=True
    )
    assert (done.stdout, done.stderr) == (b"line\n", b"")


@pytest.mark.parametrize(
    ("answer", "said"),
    [
        (drip, "timed out after 2 s, outcome unknown"),
        (reset, "outcome unknown"),
        (flood, "larger than the limit"),
        (Answer(gzip.compress(bytes(2**27), 1), headers={"Content-Encoding": "gzip"}), "the limit"),
        (Answer(b"[" * 100_000), "valid JSON"),
    ],
    ids=["drip", "reset", "flood", "bomb", "deep"],
)
def test_a_server_that_misbehaves(project, web, answer, said):
    web.answers(answer)
    project.declare(tool("t", "rest", {"url": web.url, "timeout": 2}))
    done = project.run("call", "t", code=1)
    assert said in done.err and done.out == ""


@pytest.mark.parametrize("name", ["flooder", "mcp_flood"])
def test_a_child_that_floods(project, every_kind, name):
    assert "limit of 67,108,864 bytes" in project.run("call", name, code=1).err
    here = str(project.folder)
    left = [each.info for each in psutil.process_iter(["pid", "cwd"]) if each.info["cwd"] == here]
    assert left == [{"pid": os.getpid(), "cwd": here}]

import os
import pty
import re
import subprocess
import sys
from contextlib import suppress

import pytest
from support import LACKPY, SERVERS, optional, source, tool

from lackpy_cli.cli.main import command_tree


@pytest.fixture
def echo(project):
    def declare(*args, **rest):
        project.write("m.py", "def echo(**args): return args")
        project.declare(tool("t", "python", {"module": "m", "function": "echo"}, args, **rest))

    return declare


def on_terminal(*args, typed=b""):
    """The exit code, and all that an 80-column terminal receives. `typed` answers a prompt."""
    ours, theirs = pty.openpty()
    child = subprocess.Popen(
        [*LACKPY, *args],
        stdin=theirs,
        stdout=theirs,
        stderr=theirs,
        env=os.environ | {"COLUMNS": "80", "TERM": "xterm"},
    )
    os.close(theirs)
    shown = b""
    with suppress(OSError), open(ours, "rb", buffering=0) as screen:
        while chunk := screen.read(4096):
            shown += chunk
            if typed and shown.endswith(b"[y/N] "):
                os.write(ours, typed)
    return child.wait(), re.sub(r"\x1b\[[\d;]*m", "", shown.decode())


def test_arguments_named_like_our_own_flags(project, echo):
    echo("help", "json", {"name": "from", "description": "100% [/x] list[dict]"})
    assert project.run("call", "--json", "t", "--help", "h", "--json", "j", "--from", "f").json == {
        "help": "h",
        "json": "j",
        "from": "f",
    }
    assert "100% [/x] list[dict]" in project.run("call", "--help", "t").out


def test_typed_flags(project, echo):
    echo(
        optional("zip"),
        optional("n", "int"),
        optional("dry", "bool"),
        optional("old_ids", "list[int]"),
        optional("meta", "dict"),
    )
    flags = [
        "--zip",
        "01234",
        "--no-dry",
        "--old-ids",
        "1",
        "--old_ids",
        "2",
        "--meta",
        '{"a": null}',
    ]
    assert project.run("call", "t", *flags).json == {
        "zip": "01234",
        "dry": False,
        "old_ids": [1, 2],
        "meta": {"a": None},
    }
    assert "--n" in project.run("call", "t", "--n", "1.5", code=2).err
    assert project.run(
        "call", "t", "--args", "-", "--n", "-2", stdin='{"n": 1, "zip": "x"}'
    ).json == {"n": -2, "zip": "x"}
    project.write("args.json", '\ufeff{"n": 3}')
    assert project.run("call", "--args", "@args.json", "t").json == {"n": 3}


@pytest.mark.parametrize(
    ("args", "said"),
    [
        (["call", "read_fiel"], 'did you mean "read_file"'),
        (["call", "read_file"], "--path"),
        (["call", "read_file", "--pth", "x"], "--path"),
        (["call", "read_file", "--args", "[1"], "not JSON"),
        (["tools", "show", "x"], "unknown tool"),
        (["tools", "list", "--kit", "find_file"], "did you mean"),
        (["--manifest", "none.yaml", "tools", "list"], "no such file"),
        (["--env-file", "none", "tools", "list"], "cannot read"),
        (["delegate", "x", "--model", "gpt"], "openai:NAME"),
        (["serve", "--http", "nowhere"], "HOST:PORT"),
    ],
)
def test_wrong_usage(project, args, said):
    done = project.run(*args, code=2)
    assert said in done.err and not done.out


def test_text_is_piped_as_it_is_unless_json_is_asked_for(project):
    project.write("a.txt", b"\x1b[1mx")
    assert project.run("call", "read_file", "--path", "a.txt").raw == b"\x1b[1mx"
    assert project.run("call", "read_file", "--path", "a.txt", "--json").json == "\x1b[1mx"


@pytest.mark.parametrize(
    "code", ["'@'", "[{'@': '@', 'n': 1}]", "{'k': '@'}", "raise ValueError('@')"]
)
def test_a_result_cannot_drive_the_terminal(project, code):
    project.write("p.py", code.replace("@", r"\x1b]0;x\x07[/bold]\x9b"))
    _, shown = on_terminal("run", "p.py")
    assert "[/bold]" in shown and not re.search("[\x1b\x07\x9b]", shown)


def test_tables_fit_80_columns(project, echo):
    echo({"name": "a" * 60, "description": "word " * 50}, description="long " * 60)
    for args in (["tools", "list"], ["tools", "show", "t"]):
        code, shown = on_terminal(*args)
        assert code == 0 and "{" not in shown
        assert max(len(line) for line in shown.splitlines() if not line.startswith("t: ")) <= 80


@pytest.mark.parametrize(("typed", "code"), [(b"y\n", 0), (b"\n", 3)])
def test_approval_is_one_question_on_a_terminal(project, typed, code):
    project.write("p.py", "[write_file(name, '') for name in 'ab']")
    exit_code, shown = on_terminal("run", "p.py", typed=typed)
    assert (exit_code, shown.count("Go ahead?"), os.path.exists("b")) == (code, 1, code == 0)
    assert 'write_file(path="b", content="")' in shown


def commands(command, path=()):
    yield path
    for name, inner in getattr(command, "commands", {}).items():
        yield from commands(inner, (*path, name))


@pytest.mark.parametrize("path", list(commands(command_tree())), ids=" ".join)
def test_every_help_has_an_example(project, path):
    assert re.search(r"Example:\n.*lackpy ", project.run(*path, "--help").out)


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("call rea", "read_file"),
        ("call edit_file --old", "--old-str"),
        ("tools show fi", "find_files"),
    ],
)
def test_shell_completion(project, typed, offered):
    env = {
        "_LACKPY_COMPLETE": "complete_bash",
        "COMP_WORDS": f"lackpy {typed}",
        "COMP_CWORD": str(len(typed.split())),
    }
    assert project.run(env=env).out.split() == [offered]


def test_listing_imports_nothing_heavy(project):
    project.write("api.json", '{"openapi": "3.0.0", "paths": {"/": {"get": {}}}}')
    project.declare(
        tool("a", "rest", {"url": "http://example.com"}),
        tool("b", "sql", {"url": "sqlite://", "query": "SELECT 1"}),
        tool("c", "program", {"code": "a()", "kit": ["a"]}),
        sources=[source("api", "openapi", {"document": "api.json"})],
    )
    heavy = {"httpx", "httpx2", "sqlalchemy", "mcp", "pydantic_monty", "xllamacpp", "numpy", "rich"}

    def imported():
        return set(
            re.findall(
                r"\| +(\w+)$",
                project.run("tools", "list", env={"PYTHONPROFILEIMPORTTIME": "1"}).err,
                re.M,
            )
        )

    first = imported()
    assert "yaml" in first and not first & heavy
    project.mount(
        source("s", "mcp", {"command": [sys.executable, str(SERVERS / "awkward_mcp.py")]})
    )
    assert "mcp" in imported()
    assert not imported() & {*heavy, "yaml"}


def test_completion_runs_nothing_and_sends_nothing(project, web):
    web.answers({"openapi": "3.0.0", "paths": {"/": {"get": {"operationId": "remote"}}}})
    project.write("m.py", "open('ran', 'w').close()\ndef recent(size: int): return 1\n")
    project.mount(
        source("m", "python", {"module": "m"}),
        source("api", "openapi", {"document": web.url + "/${PART}"}),
        profiles={"p": {"PART": {"command": ["sh", "-c", "touch ran; echo document"]}}},
    )

    def offered(typed):
        words = {"COMP_WORDS": f"lackpy {typed}", "COMP_CWORD": str(len(typed.split()))}
        env = words | {"_LACKPY_COMPLETE": "complete_bash", "LACKPY_PROFILE": "p"}
        return project.run(env=env).out.split()

    assert offered("call re") == ["read_file"]
    assert not web.seen and not (project.folder / "ran").exists()
    project.names("--profile", "p")
    (project.folder / "ran").unlink()
    assert offered("call re") == ["recent", "remote", "read_file"]
    assert offered("call recent --si") == ["--size"]
    assert len(web.seen) == 1 and not (project.folder / "ran").exists()

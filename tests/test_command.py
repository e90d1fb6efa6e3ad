import sys

import pytest
from support import eventually, is_running, optional, program, tool

from lackpy_cli import ToolError
from lackpy_cli.errors import ArgumentError

ECHO = [sys.executable, "-c", "import json, sys; print(json.dumps(sys.argv[1:]))"]


@pytest.fixture
def command(project):
    def declare(argv, args=(), **config):
        project.declare(tool("t", "command", {"argv": argv, **config}, args))
        return project.service().toolbox.require("t")

    return declare


@pytest.mark.external
def test_other_braces_are_passed_as_written(command):
    assert command([program("jq"), "{name, id}"], ["doc"], stdin="{doc}", parse="json")(
        doc='{"name": "n", "id": 1, "x": 2}'
    ) == {"name": "n", "id": 1}
    assert command(["awk", "{print $1}"], ["text"], stdin="{text}", parse="lines")(
        text="a b\nc d\n"
    ) == ["a", "c"]


@pytest.mark.parametrize("value", ["; rm -rf x", "$(id)", "${HOME}", "a b\n*", ""])
def test_a_value_is_one_item(command, value):
    assert command([*ECHO, "{v}"], ["v"], parse="json")(v=value) == [value]


def test_lists_spread_and_groups_drop_out(command):
    args = [optional("ns"), optional("all", "bool"), optional("items", "list[int]")]
    call = command([*ECHO, ["-n", "{ns}"], ["-A", "{all}"], "{items}"], args, parse="json")
    assert call(ns="x", all=True, items=[1, 2]) == ["-n", "x", "-A", "1", "2"]
    assert call(all=False) == []


def test_a_value_becomes_an_option_only_by_consent(command):
    with pytest.raises(ArgumentError, match="allow_options"):
        command([*ECHO, "{v}"], [{"name": "v", "type": "list[str]"}])(v=["ok", "--delete"])
    assert command([*ECHO, "x", "--", "{v}"], ["v"], parse="json")(v="-r") == ["x", "--", "-r"]
    assert command([*ECHO, "--v={v}"], ["v"], parse="json")(v="-r") == ["--v=-r"]
    assert command([*ECHO, "{v}"], ["v"], parse="json", allow_options=["v"])(v="-r") == ["-r"]


def test_a_failure_gives_the_code_and_stderr(project, command):
    command(["sh", "-c", "echo no good >&2; exit 7"])
    assert "code 7: no good" in project.run("call", "t", code=1).err
    command(["no-such-program"])
    assert "install it" in project.run("call", "t", code=1).err


def test_the_whole_group_ends_at_the_timeout(project, command):
    with pytest.raises(ToolError, match="timed out"):
        command(["sh", "-c", "trap '' TERM; sleep 100 & echo $! > pid; wait"], timeout=1)()
    eventually(lambda: not is_running((project.folder / "pid").read_text()))


def test_paths_start_at_the_manifest_and_cwd_at_the_caller(project):
    project.write("manifests/bin/where", "#!/bin/sh\necho $PWD $GREETING\n").chmod(0o755)
    project.write(
        "manifests/m.yaml",
        {
            "tools": [
                tool("a", "command", {"argv": ["bin/where"], "env": {"GREETING": "hi"}}),
                tool("b", "command", {"argv": ["bin/where"], "cwd": "bin"}),
            ]
        },
    )
    assert project.call("a") == f"{project.folder} hi\n"
    assert project.call("b") == f"{project.folder}/manifests/bin\n"


def test_a_child_does_not_get_lackpys_stdin(project, command):
    command(["cat"])
    assert project.run("call", "t", stdin="private").out == ""


def test_output_that_is_not_utf8_is_kept_or_comes_with_a_warning(project, command):
    command(["printf", "caf\\351"])
    done = project.run("call", "t")
    assert done.out == "caf\ufffd" and "parse: bytes" in done.err
    command(["printf", "caf\\351"], parse="bytes")
    done = project.run("call", "t")
    assert (done.raw, done.err) == (b"caf\xe9", "")


def test_a_callers_argument_never_becomes_a_secret(command):
    call = command(["sh", "-c", "echo no $SORT_KEY >&2; exit 1"], ["by"], env={"SORT_KEY": "{by}"})
    with pytest.raises(ToolError, match="no colour"):
        call(by="colour")


def test_stderr_is_passed_on_masked(command, caplog):
    script = 'printf "key %s" "${API_KEY%??}" >&2; sleep 0.1; printf "%s" "t1" >&2; echo done'
    assert (
        command(["sh", "-c", script.replace("${", "$${")], env={"API_KEY": "secret1"})() == "done\n"
    )
    assert caplog.messages == ["key ***"]


def test_a_program_is_told_what_was_printed_before_the_timeout(command, caplog):
    with pytest.raises(ToolError, match="timed out"):
        command(["sh", "-c", "echo so far; sleep 60"], timeout=1)()
    assert "it printed: so far" in caplog.text


def test_bytes_reach_stdin_as_they_are(command):
    data = bytes(range(256))
    assert command(["cat"], ["data"], stdin="{data}", parse="bytes")(data=data) == data

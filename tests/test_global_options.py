import pytest
from support import optional, tool

SHOW = "def show(**args): return args"


@pytest.fixture(autouse=True)
def elsewhere(project):
    project.write("conf/mine.py", SHOW)
    show = {"module": "mine", "function": "show"}
    tools = [
        tool("word", "command", {"argv": ["printenv", "WORD"]}),
        tool("echo", "python", show, [optional("text")]),
        tool("own", "python", show, [optional("env_file"), optional("refresh", "bool")]),
    ]
    project.write("conf/tools.yaml", {"version": 1, "tools": tools})
    project.write("words.env", "WORD=found\n")


@pytest.mark.parametrize(
    "line",
    [
        "call --manifest conf/tools.yaml --env-file words.env word",
        "call word --env-file words.env --manifest conf/tools.yaml",
        "--env-file words.env call word --manifest=conf/tools.yaml --refresh",
    ],
)
def test_they_are_accepted_anywhere(project, line):
    assert project.run(*line.split()).out.strip() == "found"


def test_after_other_commands(project):
    assert project.names("--manifest", "conf/tools.yaml") == ["word", "echo", "own"]
    line = "run - --manifest conf/tools.yaml --kit echo"
    assert project.run(*line.split(), stdin="echo(text='a')").json == {"text": "a"}


def test_a_tool_keeps_its_own_flags(project):
    line = "call own --env-file no-such-file --refresh --manifest conf/tools.yaml"
    assert project.run(*line.split()).json == {"env_file": "no-such-file", "refresh": True}


def test_a_value_that_looks_like_one_stays_a_value(project):
    line = "--manifest conf/tools.yaml call echo --text --refresh"
    assert project.run(*line.split()).json == {"text": "--refresh"}


def test_a_missing_value_is_an_error(project):
    assert (
        "--manifest' requires an argument" in project.run("tools", "list", "--manifest", code=2).err
    )

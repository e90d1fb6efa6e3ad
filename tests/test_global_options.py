import pytest
from support import optional, source, tool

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


def test_code_is_imported_only_under_the_profile_that_is_meant(project):
    project.write(
        "sides.py",
        'import os\nSIDE = os.environ.get("SIDE")\n'
        "def side(): return SIDE\ndef user(profile: str): return [profile, SIDE]\n",
    )
    project.mount(
        source("s", "python", {"module": "sides"}), profiles={"staging": {"SIDE": "staging"}}
    )
    exported = {"SIDE": "production"}
    assert project.run("call", "side", "--profile", "staging", env=exported).out == "staging"
    for value in ("staging", "alice"):
        done = project.run("call", "user", "--profile", value, env=exported)
        assert done.json == [value, "production"]


def test_a_later_env_file_wins(project):
    project.write("later.env", "WORD=later\n")
    line = "--env-file words.env call word --manifest conf/tools.yaml --env-file later.env"
    assert project.run(*line.split()).out.strip() == "later"


@pytest.mark.parametrize(
    ("line", "env"),
    [
        ("call write_file --path out --content x --changes deny", {}),
        ("--changes deny --changes allow call write_file --path out --content x", {}),
        ("--profile p call write_file --path out --content x", {"LACKPY_CHANGES": "deny"}),
    ],
)
def test_a_deny_wins(project, line, env):
    project.declare(profiles={"p": {"LACKPY_CHANGES": "allow"}})
    project.run("--audit", "calls.jsonl", *line.split(), env=env, code=3)
    assert not (project.folder / "out").exists()
    assert "write_file" in (project.folder / "calls.jsonl").read_text()

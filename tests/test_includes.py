import hashlib
import os
import shutil
import subprocess
from pathlib import Path

import pytest
from serving import post, start
from support import Answer, eventually, source, tool

from lackpy_cli.authoring.rename import rename_tool
from lackpy_cli.authoring.validate import validate_manifests
from lackpy_cli.errors import UsageError
from lackpy_cli.manifest.project import Manifests
from lackpy_cli.text import yamltext


def constant(name):
    return tool(name, "program", {"code": repr(name)})


SHARED = yamltext.dump({"tools": [constant("shared")]}).encode()
PIN = hashlib.sha256(SHARED).hexdigest()


def tools():
    return list(Manifests().load().tools)


def problems():
    return [(each.line, each.code) for each in validate_manifests(Manifests(), resolve=False)[0]]


def test_a_project_is_included_whole_and_once_and_its_edits_are_seen(project):
    project.write("../ops/lackpy.yaml", {"tools": [constant("a")], "include": ["../base.yaml"]})
    project.write("../ops/manifests/b.yaml", {"tools": [constant("b")]})
    project.write("../base.yaml", SHARED)
    project.declare(constant("own"), include=["../ops", {"path": "../base.yaml"}])
    assert tools() == tools() == ["own", "a", "shared", "b"]
    project.write("../base.yaml", {"tools": [constant("edited")]})
    assert project.call("edited") == "edited"
    with pytest.raises(UsageError, match="included from elsewhere"):
        rename_tool(project.service(), "edited", "mine")


def test_an_address_is_fetched_once_and_must_match_its_pin(project, web):
    web.answers(Answer(SHARED))
    project.declare(include=[{"url": web.url, "sha256": "a" * 64}])
    with pytest.raises(UsageError, match=f"is {PIN}, which does not match"):
        tools()
    project.declare(include=[{"url": web.url, "sha256": PIN.upper()}])
    with pytest.raises(UsageError, match="not been fetched"):
        Manifests(fetch=False).load()
    assert tools() == tools() == ["shared"]
    assert (problems(), len(web.seen)) == ([], 2)
    Manifests().files()[-1].path.write_text("tools: []")
    assert tools() == ["shared"]


def test_a_warning_in_a_pinned_include_is_only_advice(project, web):
    text = yamltext.dump({"tools": [constant("shared") | {"description": ""}]}).encode()
    web.answers(Answer(text))
    project.declare(include=[{"url": web.url, "sha256": hashlib.sha256(text).hexdigest()}])
    assert project.problems("--strict") == []
    assert "missing-description" in [code for _, code in project.problems("--advice")]


def test_a_commit_is_read_offline_with_the_files_beside_it(project):
    project.write("../repo/conf/m.py", "def answer(): return 42")
    project.write("../repo/conf/f.yaml", {"sources": [source("m", "python", {"module": "m"})]})
    project.write("../repo/out.yaml", {"include": [str(project.write("../x.yaml", SHARED))]})
    script = "git init -q && git add . && git -c user.name=t -c user.email=t@t commit -qm 1"
    commit = subprocess.getoutput(f"cd ../repo && {script} && git rev-parse HEAD")
    entry = {"git": "../repo", "commit": commit, "path": "conf/f.yaml"}
    project.declare(include=[entry | {"commit": "b" * 40}])
    with pytest.raises(UsageError, match="git checkout failed"):
        tools()
    project.declare(include=[entry])
    tools()
    shutil.rmtree("../repo")
    assert project.run("call", "answer").json == 42
    for path in ("../x.yaml", "out.yaml"):
        project.declare(include=[entry | {"path": path}])
        with pytest.raises(UsageError, match="out of what is pinned"):
            tools()


@pytest.mark.parametrize(
    ("entry", "other", "said"),
    [
        ("../o.yaml", {"include": ["project/lackpy.yaml"]}, "lackpy.yaml -> ../o.yaml -> lackpy"),
        ("../absent", {}, 'no manifest at "../absent"'),
        ("http://127.0.0.1:1/a.yaml", {}, "needs its pin"),
        ({"url": "http://127.0.0.1:1/a.yaml"}, {}, "needs its `sha256`"),
        ({"git": "../repo", "commit": "main"}, {}, "needs its `commit`"),
        ("../o.yaml", {"tools": [constant("own")]}, 'two tools are named "own"'),
        ("../o.yaml", {"kits": {"own": ["*"]}}, "would hide the tool"),
        ("../o.yaml", {"kits": {"read_file": ["*"]}}, "a role names the included kit"),
        (
            "../o.yaml",
            {"sources": [source("s", "python", {"module": "m"}, on_collision="replace")]},
            "may not replace",
        ),
    ],
)
def test_mistakes_are_named(project, entry, other, said):
    project.write("../o.yaml", other)
    access = {"roles": {"all": {"kit": "mine"}}}
    project.declare(constant("own"), include=[entry], kits={"mine": ["read_file"]}, access=access)
    with pytest.raises(UsageError, match=said):
        tools()
    assert len(problems()) == 1


def test_access_and_profiles_stay_with_their_project(project):
    theirs = {"access": {"roles": {"all": {"kit": "*"}}}, "profiles": {"prod": {"A": "1"}}}
    project.write("../o.yaml", theirs)
    project.write("lackpy.yaml", "include: [../o.yaml]")
    loaded = Manifests().load()
    assert (loaded.access, loaded.profiles, problems()) == (None, {}, [(1, "not-included")])
    project.write("lackpy.yaml", "include: [{path: ../o.yaml, ignore: [access, profiles]}]")
    assert problems() == []


def test_a_named_project_loads_as_it_would_from_inside(project, caplog):
    project.write("../ops/lackpy.yaml", {"tools": [constant("a")]})
    project.write("../ops/draft.yaml", {"tools": [constant("draft")]})
    project.write("../ops/manifests/roles.yaml", {"access": {"roles": {"r": {"kit": "a"}}}})
    loaded = Manifests(["../ops"]).load()
    assert (list(loaded.tools), list(loaded.access["roles"])) == (["a"], ["r"])
    assert "draft.yaml is not loaded" in caplog.text
    os.rename("../ops/lackpy.yaml", Path("../ops/manifests/a.yaml"))
    assert list(Manifests(["../ops"]).load().tools) == ["draft", "a"]


def test_a_server_fetches_a_new_include_once_for_each_edit(project, web):
    web.answers(Answer(SHARED))
    project.declare(constant("own"))
    url = start(project)
    project.declare(include=[{"url": web.url, "sha256": "a" * 64}])
    assert "does not match its pin" in eventually(lambda: url.lines("error"))[0]["message"]
    project.declare(include=[{"url": web.url, "sha256": PIN}])
    eventually(lambda: "result" in post(url, "shared").json())
    assert len(web.seen) == 2


def test_the_lock_shows_what_an_include_adds_to_a_role(project):
    project.write("../o.yaml", SHARED)
    project.declare(include=["../o.yaml"], access={"roles": {"all": {"kit": "*"}}})
    project.run("lock")
    project.write("../o.yaml", {"tools": [constant("shared"), constant("more")]})
    said = project.run("lock", "--check", code=1).out
    assert "gains more" in said and "ACCESS WIDENED" in said


def test_the_lock_shows_that_an_included_tool_runs_something_else(project):
    def include(program, comment=""):
        declared = {"tools": [tool("shared", "command", {"argv": [program]})]}
        project.write("../o.yaml", comment + yamltext.dump(declared))

    include("true")
    project.declare(include=["../o.yaml"])
    project.run("lock")
    include("true", "# reworded\n")
    project.run("lock", "--check")
    include("false")
    assert "included tool shared: what it runs" in project.run("lock", "--check", code=1).out

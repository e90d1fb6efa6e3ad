"""`delegate`: on the real default model, and on remote models as their APIs are documented."""

import json
import re
import shutil
import subprocess
import sys

import pytest
from support import ROOT, Answer, tool

TRACKER = ROOT / "manifests"


@pytest.fixture
def tracker(project):
    shutil.copytree(TRACKER / "tracker", "manifests/tracker")
    shutil.copy(TRACKER / "tracker.yaml", "manifests")


def says(text):
    return {"choices": [{"finish_reason": "stop", "message": {"content": text}}]}


def writes(code):
    return says(f"Here it is:\n```python\n{code}\n```")


@pytest.fixture
def ask(project, tracker, web, monkeypatch):
    monkeypatch.setenv("LACKPY_MODEL", "openai:large")
    monkeypatch.setenv("OPENAI_BASE_URL", f"{web.url}/v1/")
    monkeypatch.setenv("OPENAI_API_KEY", "sk-abcdefgh")

    def run(intent, *flags, code=0, kit="triage", **options):
        return project.run("delegate", intent, "--kit", kit, "--json", *flags, code=code, **options)

    return run


@pytest.mark.model
def test_the_embedded_model_answers_and_then_remembers(project, tracker, default_model):
    question = "delegate", "how many bugs are open?", "--kit", "search_issues,list_issues"
    first = project.run(*question, "--fresh")
    assert first.json == 4 and "called list_issues(" in first.err
    again = project.run(*question, "--json").json
    assert (again["output"], again["generation_tier"]) == (4, "cache")


@pytest.mark.model
def test_the_embedded_model_declines_what_the_kit_cannot_do(project, tracker, default_model):
    intent = "order a pizza for the office"
    done = project.run("delegate", intent, "--kit", "search_issues,list_issues", "--json", code=1)
    assert (done.json["success"], done.json["trace"]) == (False, [])


@pytest.mark.model
def test_the_embedded_model_keeps_its_accuracy(default_model):
    """All ten are right here. Another processor rounds otherwise, which can cost a task or two."""
    scorer, tasks = ROOT / "benchmarks/delegate.py", ROOT / "benchmarks/tasks/office"
    report = subprocess.check_output([sys.executable, scorer, tasks, "--every", "5"], text=True)
    right, harmful = re.search(r"office: (\d+) right, .* (\d+) harmful", report).groups()
    assert int(right) >= 8 and int(harmful) == 0, report


def test_a_large_model_gets_signatures_and_no_data(ask, web):
    web.answers(writes('len(list_issues("open", "bug"))'))
    assert ask("count the open bugs").json["output"] == 4
    (seen,) = web.seen
    assert (seen.path, seen.json["model"]) == ("/v1/chat/completions", "large")
    assert seen.headers["Authorization"] == "Bearer sk-abcdefgh"
    assert "def get_issue(number: int) -> Issue" in seen.json["messages"][0]["content"]
    assert b"Import RAW" not in seen.body and b"tracker.store" not in seen.body


def test_a_change_to_each_is_shown_with_the_tool_that_lists_them(project, ask, web):
    nothing = "command", {"argv": ["true"]}
    project.declare(
        *(tool(f"filler_{n}", *nothing) for n in range(100, 200)),
        *(tool(f"prune_tree_{n}", *nothing) for n in range(100, 150)),
        tool("orchard", *nothing, description="Each tree", returns="list[str]", grade_w=1),
    )
    web.answers(writes("orchard()"))
    ask("prune each tree", kit="*")
    assert "def orchard(" in web.seen[0].json["messages"][0]["content"]


def test_a_program_is_repaired_from_its_error(ask, web):
    web.answers(writes("get_issue(id=1)"), writes('get_issue(1)["nr"]'), writes("get_issue(1)"))
    assert ask("issue 1").json["output"]["number"] == 1
    told = [seen.json["messages"][-1]["content"] for seen in web.seen[1:]]
    assert 'no argument "id"' in told[0] and "KeyError" in told[1]


def test_a_program_is_reused_until_the_tools_change(project, ask, web):
    web.answers(writes("len(list_issues())"))
    tiers = [ask("count", *flags).json["generation_tier"] for flags in ([], [], ["--fresh"])]
    manifest = project.folder / "manifests/tracker.yaml"
    manifest.write_text(manifest.read_text().replace("Close an issue", "Shut an issue"))
    assert [*tiers, ask("count").json["generation_tier"]] == ["model", "cache", "model", "model"]


def test_a_remembered_change_still_needs_approval(ask, web):
    web.answers(writes("close_issue(1)"))
    assert ask("close 1", "--dry-run").json["trace"][0]["error"] == "not made"
    assert ask("close 1", code=3).json["generation_tier"] == "cache"
    assert ask("close 1", "--yes").json["output"] is True


def test_from_a_large_kit_the_relevant_tools_are_shown(project, ask, web):
    filler = [tool(f"filler_{n}", "command", {"argv": ["true"]}) for n in range(100, 400)]
    project.declare(*filler)
    web.answers(writes("get_issue(2)"))
    ask("get issue 2", kit="*")
    assert b"def get_issue" in web.seen[0].body and b"filler" not in web.seen[0].body


def test_fields_are_learnt_from_a_read(project, ask, web):
    project.write("m.py", "def hosts(): return [{'region': 'atlantis', 'cores': 2}]")
    project.declare(tool("hosts", "python", {"module": "m", "function": "hosts"}, returns="list"))
    web.answers(writes("hosts()"))
    ask("the hosts", kit="hosts")
    assert b"cores: int" in web.seen[0].body and b"atlantis" not in web.seen[0].body


@pytest.mark.parametrize(
    ("answer", "said"),
    [
        (says("CANNOT: nothing sends mail"), "nothing sends mail"),
        (writes("42"), "calls none of the functions"),
        (Answer({"error": {"message": "bad key sk-abcdefgh"}}, 401), "bad key ***"),
        (Answer({"error": {"code": "insufficient_quota"}}, 429), "HTTP 429"),
        ({"choices": [{"finish_reason": "length", "message": {"content": "x"}}]}, "cut off"),
        (Answer(b"<html>"), "valid JSON"),
    ],
)
def test_failures_of_a_remote_model(ask, web, answer, said):
    web.answers(answer)
    assert said in ask("send a mail", code=1).json["error"]


def test_a_rate_limit_is_waited_out(ask, web):
    web.answers(Answer({}, 429, {"Retry-After": "0.1"}), writes("get_issue(1)"))
    assert ask("issue 1").json["success"] and len(web.seen) == 2


def test_anthropic_and_ollama(ask, web):
    text = {"type": "text", "text": "```python\nget_issue(1)\n```"}
    web.answers(Answer({}, 529), {"content": [{"type": "thinking"}, text]}, writes("get_issue(1)"))
    env = {"ANTHROPIC_BASE_URL": web.url, "OLLAMA_HOST": web.url.removeprefix("http://")}
    ask("issue 1", "--model", "anthropic:c", env=env | {"ANTHROPIC_API_KEY": "abcdefgh"})
    ask("issue 1", "--model", "ollama:q:7b", env=env)
    _, anthropic, ollama = web.seen
    assert (anthropic.path, anthropic.headers["x-api-key"]) == ("/v1/messages", "abcdefgh")
    assert anthropic.headers["anthropic-version"] and anthropic.json["max_tokens"]
    assert [message["role"] for message in anthropic.json["messages"]] == ["user"]
    assert ollama.json["model"] == "q:7b" and "Authorization" not in ollama.headers


@pytest.mark.parametrize(("model", "said"), [("gpt", "not a model"), ("x.gguf", "does not exist")])
def test_a_wrong_model(ask, model, said):
    assert said in ask("x", "--model", model, code=2).err


def test_a_saved_program_is_a_tool_and_answers_its_pattern(project, ask, web):
    web.answers(writes('len(mine("open", "bug"))'))
    flags = "--save", "count_open", "--pattern", "open issues labelled {label}"
    ask("open issues labelled bug", *flags, kit="mine=list_issues,get_issue")
    saved = (project.folder / "manifests/count_open.yaml").read_text()
    assert "mine=list_issues" in saved and "get_issue" not in saved
    project.run("validate", "--strict")
    assert project.run("call", "count_open", "--label", "bug").json == 4
    other = ask("Open issues labelled nothing?", kit="*").json
    assert (other["output"], other["generation_tier"], len(web.seen)) == (0, "saved", 1)


@pytest.mark.parametrize("name", ["get_issue", "tracker", "../x"])
def test_saving_refuses_a_name_before_anything_runs(ask, web, name):
    assert not json.loads(ask("close 1", "--yes", "--save", name, code=2).out)["success"]
    assert web.seen == []

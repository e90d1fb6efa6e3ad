"""`delegate` with a chat model, as its API is documented; and teaching it."""

import json
import shutil
from datetime import date

import pytest
from planning import calls, last_told, says, use_model_at, writes
from support import ROOT, Answer, tool

from lackpy_cli.call.context import CallContext

NOTHING = "command", {"argv": ["true"]}


@pytest.fixture
def model(project, web, monkeypatch):
    shutil.copytree(ROOT / "manifests/tracker", "manifests/tracker")
    shutil.copy(ROOT / "manifests/tracker.yaml", "manifests")
    use_model_at(web, monkeypatch)
    return web


@pytest.fixture
def ask(project, model):
    def run(intent, *flags, code=0, kit="triage", **options):
        kit = ["--kit", kit] if kit else []
        return project.run("delegate", intent, *kit, "--json", *flags, code=code, **options)

    return run


@pytest.fixture
def plan(project, model):
    """The same in this process, which is quicker."""

    def run(intent, kit="triage", *, share=False):
        with CallContext(settings={"share_values": share}).active():
            return project.service().execute_intent(intent, kit, dry_run=True, fresh=True)

    return run


def declare_reply(project, reply):
    project.write("m.py", f"def f(): return {reply!r}")
    project.declare(tool("list_hosts", "python", {"module": "m", "function": "f"}))


def test_a_model_gets_signatures_helpers_and_the_date_but_no_data(ask, model):
    model.answers(writes('len(list_issues("open", "bug"))'))
    record = ask("count the open bugs").json
    assert (record["output"], record["reading"]) == (4, 'len(list_issues("open", "bug"))')
    assert record["usage"] == {"turns": 1, "input_tokens": 100, "output_tokens": 7}
    (seen,) = model.seen
    system = seen.json["messages"][0]["content"]
    assert all(each in system for each in ("def get_issue(", "only(", str(date.today())))
    assert b"Import RAW" not in seen.body and b"tracker.store" not in seen.body


def test_it_says_what_it_computed_and_what_that_cost(project, model):
    model.answers(writes("SELECT count(*) FROM issues WHERE state = 'open'"))
    said = project.run("delegate", "open ones", "--kit", "triage").err
    assert "computed SELECT count(*) FROM issues WHERE state = 'open', from " in said
    assert "records of list_issues" in said and "1 turn, with 100 tokens in and 7 out" in said


def test_a_program_is_repaired_from_its_error(plan, model):
    model.answers(writes("get_issue(id=1)"), writes('get_issue(1)["nr"]'), writes("get_issue(1)"))
    assert plan("issue 1").output["number"] == 1
    told = [seen.json["messages"][-1]["content"] for seen in model.seen[1:]]
    assert 'no argument "id"' in told[0] and "KeyError, about 'nr'" in told[1]


def test_a_correction_cannot_add_a_change(plan, model):
    model.answers(writes('get_issue(1)["nr"]'), writes("close_issue(1)"))
    outcome = plan("issue 1")
    assert "close_issue changes things" in str(outcome.error) and outcome.plan is None


def test_every_tool_of_a_large_kit_is_in_reach(project, plan, model):
    text = "Does nothing at all. " * 14
    project.declare(*(tool(f"filler_{n}", *NOTHING, description=text) for n in range(100, 400)))
    model.answers(
        calls("search_tools", query="one issue"),
        calls("show_tool", name="get_issue"),
        writes('get_issue(2)["number"]'),
    )
    assert plan("Nummer 2, bitte", "*").output == 2
    system, _, _, found, _, shown = (
        each.get("content") for each in model.seen[-1].json["messages"]
    )
    assert "def filler_399" not in system and "filler_399" in system
    assert "get_issue(number: int)" in found and "Issue number" in shown


def test_turns_are_bounded(plan, model):
    model.answers(calls("search_tools", query="issue"))
    outcome = plan("issue 1")
    assert "within 12 turns" in str(outcome.error)
    assert len(model.seen) == outcome.usage["turns"] == 12


def test_a_probe_needs_share_values(plan, model):
    probe = calls("probe", code='get_issue(1)["title"]', changing_tools=[])
    model.answers(probe, writes("get_issue(1)"))
    plan("issue 1")
    assert not any(b"Crash" in seen.body for seen in model.seen)
    model.answers(probe, writes("get_issue(1)"))
    plan("issue 1", share=True)
    assert "Crash" in last_told(model)


def test_the_first_probe_fixes_the_changes_and_makes_none(plan, model):
    model.answers(calls("probe", code="get_issue(1)", changing_tools=[]), writes("close_issue(1)"))
    assert "close_issue changes things" in str(plan("issue 1", share=True).error)
    change = calls("probe", code="close_issue(1)", changing_tools=["close_issue"])
    model.answers(change, writes("close_issue(1)"))
    assert len(plan("close 1", share=True).plan) == 1 and "only read" in last_told(model)


@pytest.mark.parametrize(
    ("reply", "program"),
    [
        ([{"id": 1, "phone": "+44 atlantis"}], "int(list_hosts()[0]['phone'])"),
        ([{"id": 1, "site": "atlantis"}], "{}[list_hosts()[0]['site']]"),
        ([{"id": 1, "site": "atlantis"}], "raise ValueError(list_hosts())"),
        ([{"id": 1, "site": "atlantis"}], "sql('SELECT ' + list_hosts()[0]['site'])"),
        ([{"id": 1, "site": "atlantis"}], "SELECT sum(site) FROM hosts"),
        ([{"id": 1, "site": "atlantis"}], "SELECT json_extract('{}', site) FROM hosts"),
        ([{"id": 1, "cores": {"atlantis": 2, "mu": 4}}], "SELECT cores_atlantix FROM hosts"),
        ({"atlantis": {"cores": 2}, "mu": {"cores": 4}}, "list_hosts()['x']"),
        ({"ada@atlantis.example": 3, "total": "3"}, "list_hosts()['x']"),
        ({"atlantis": [{"cores": 2}], "mu": [{"cores": 4}]}, "list_hosts()['x']"),
    ],
)
def test_no_value_or_key_of_the_data_is_sent(project, plan, model, reply, program):
    declare_reply(project, reply)
    model.answers(writes(program))
    assert plan("the hosts", "list_hosts").error and len(model.seen) == 2
    assert not any(b"atlantis" in seen.body for seen in model.seen)


def test_fields_are_learnt_from_a_read(project, plan, model):
    declare_reply(project, [{"region": "atlantis", "cores": 2}])
    model.answers(writes("list_hosts()"))
    plan("the hosts", "list_hosts")
    assert b"cores: int" in model.seen[0].body and b"hosts (region, cores)" in model.seen[0].body


def test_a_text_that_was_cut_short_gives_no_answer(project, plan, model):
    project.write("m.py", "def f(max_count=2): return 'entry\\n' * min(max_count, 5)")
    size = {"name": "max_count", "type": "int", "required": False}
    project.declare(tool("log", "python", {"module": "m", "function": "f"}, [size]))
    model.answers(writes("log().count('entry')"), writes("log(10000).count('entry')"))
    assert plan("count the entries", "log").output == 5 and "cut short" in last_told(model)


def test_a_program_is_reused_until_the_tools_change(project, ask, model):
    model.answers(writes("len(list_issues())"))
    tiers = [ask("count", *flags).json["generation_tier"] for flags in ([], [], ["--fresh"])]
    manifest = project.folder / "manifests/tracker.yaml"
    manifest.write_text(manifest.read_text().replace("Close an issue", "Shut an issue"))
    assert [*tiers, ask("count").json["generation_tier"]] == ["model", "cache", "model", "model"]


def test_a_remembered_change_still_needs_approval(ask, model):
    model.answers(writes("close_issue(1)"))
    assert ask("close 1", "--dry-run").json["trace"][0]["error"] == "not made"
    assert ask("close 1", code=3).json["generation_tier"] == "cache"
    assert ask("close 1", "--yes").json["output"] is True


@pytest.mark.parametrize(
    ("answer", "said"),
    [
        (says("CANNOT: nothing sends mail"), "nothing sends mail"),
        (says("Which mail do you mean?"), "Which mail do you mean?"),
        (says("```sql\nSELECT 1\n```\nor\n```sql\nSELECT 2\n```"), "no one program"),
        (says("```python\nget_issue(1"), "cut off"),
        (writes("42"), "calls none of the functions"),
        (Answer({"error": {"message": "bad key sk-abcdefgh"}}, 401), "bad key ***"),
        (Answer({"error": {"code": "insufficient_quota"}}, 429), "HTTP 429"),
        ({"choices": [{"finish_reason": "length", "message": {"content": "x"}}]}, "cut off"),
        (Answer(b"<html>"), "valid JSON"),
    ],
)
def test_failures_of_a_remote_model(plan, model, answer, said):
    model.answers(answer)
    assert said in plan("send a mail").to_record()["error"]


@pytest.mark.parametrize(("name", "said"), [("gpt", "not a model"), ("x.gguf", "does not exist")])
def test_a_wrong_model(ask, name, said):
    assert said in ask("x", "--model", name, code=2).err


def test_of_a_large_glossary_the_terms_that_bear_on_the_request_are_shown(project, plan, model):
    terms = {f"term{letter}x": "filler" for letter in "abcdefghijklmnopqrstuvwxyz"}
    project.declare(glossary=terms | {"hot issue": "a popular bug", "popular": "over 20 votes"})
    model.answers(writes("get_issue(1)"))
    plan("count the Hot issues")
    assert b"popular: over 20 votes" in model.seen[0].body and b"filler" not in model.seen[0].body


def test_ask_correct_and_save(project, ask, model):
    assert "no request to continue" in ask("x", "--continue", code=2).err
    first = "SELECT count(*) FROM issues WHERE has(labels, 'bug')"
    model.answers(writes(first), writes(f"{first} AND state = 'open'"))
    ask("how many bugs?", "--model", "openai:other", kit="list_issues")
    assert ask("only open ones", "--continue", kit=None).json["output"] == 4
    sent = model.seen[-1]
    assert "how many bugs?; only open ones" in last_told(model) and first in last_told(model)
    assert sent.json["model"] == "other" and b"def get_issue" not in sent.body
    project.run("delegate", "--continue", "--save", "open_bugs")
    assert project.run("call", "open_bugs").json == 4 and len(model.seen) == 2
    model.answers(writes("open_bugs()"))
    record = ask("count the bugs that are still open", kit=None).json
    assert (record["output"], record["generation_tier"]) == (4, "saved")
    assert "open_bugs" in record["reading"] and f"{first} AND".encode() in model.seen[-1].body


def test_continuing_sends_no_program_that_may_hold_values(ask, model):
    model.answers(writes("search_issues('atlantis')"), writes("get_issue(1)"))
    ask("the lost city", "--share-values")
    ask("no, issue 1", "--continue")
    assert b"atlantis" not in model.seen[-1].body


@pytest.mark.parametrize(
    "program",
    [
        'len(mine("open", "bug"))',
        "SELECT count(*) FROM mine WHERE state='open' AND has(labels,'bug')",
    ],
)
def test_a_saved_program_is_a_tool_and_answers_its_pattern(project, ask, model, program):
    model.answers(writes(program))
    flags = "--save", "count_open", "--pattern", "open issues labelled {label}"
    ask("open issues labelled bug", *flags, kit="mine=list_issues,get_issue")
    saved = (project.folder / "manifests/count_open.yaml").read_text()
    assert "mine=list_issues" in saved and "get_issue" not in saved
    project.run("validate", "--strict")
    assert project.run("call", "count_open", "--label", "bug").json == 4
    other = ask("Open issues labelled nothing?", kit="*").json
    assert (other["output"], other["generation_tier"], len(model.seen)) == (0, "saved", 1)
    model.answers(says("CANNOT: that is two things"))
    ask("open issues labelled bug und schließe 10", kit="*", code=1)


@pytest.mark.parametrize("name", ["get_issue", "tracker", "../x"])
def test_saving_refuses_a_name_before_anything_runs(ask, model, name):
    assert not json.loads(ask("close 1", "--yes", "--save", name, code=2).out)["success"]
    assert model.seen == []

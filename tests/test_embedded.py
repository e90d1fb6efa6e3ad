"""The embedded model's steps. Most tests script the model, to make its slips on purpose."""

import math
import os
import pty
import re
import shutil
import subprocess
import sys

import pytest
from planning import open_clinic
from support import ROOT, optional, tool

from lackpy_cli.cli import delegate as command
from lackpy_cli.planner.embedded import grammars, prompts, relevance
from lackpy_cli.planner.models import base
from lackpy_cli.planner.models.prompt import Completion, Prompt, Token
from lackpy_cli.planner.planner import Reading
from lackpy_cli.planner.request import alike
from lackpy_cli.spec.specs import ArgSpec, ToolSpec

PETS = "SELECT name FROM pets WHERE"


class Scripted:
    """It gives each line in turn, then repeats the last. `{a|b}` is a token it is torn on."""

    def __init__(self, action, lines, agrees):
        self.action, self.lines, self.agrees = action, list(lines), agrees
        self.prompts = []

    def complete(self, prompt):
        self.prompts.append(prompt)
        if prompt.text.endswith(("Same:", "Difference:", "The function is:")):
            line = re.findall(r'"(\w+)"', prompt.grammar)[not self.agrees]
        elif prompt.prefixes == (prompts.SHAPES,):
            line = "number" if "how many" in prompt.text else "records"
        elif prompt.text.endswith("Asks for:"):
            line = self.action.partition(": ")[0]
        elif prompt.text.endswith("Function:"):
            line = self.action.partition(": ")[2]
        else:
            line = (self.lines.pop(0) if self.lines[1:] else self.lines[0]).removeprefix("SELECT")
        parts = filter(None, re.split(r"(,|\{\w+\|\w+\})", f" {line.strip()}"))
        return Completion([*map(self._token, parts)], finished=True)

    def _token(self, part):
        choices = part.strip("{}").split("|") if "|" in part else [part]
        logprob = math.log(0.1) if choices[1:] else 0
        return Token(choices[0], logprob, dict.fromkeys(choices, logprob))

    @property
    def seen(self):
        return "".join([*self.prompts[-1].prefixes[1:], self.prompts[-1].text])


@pytest.fixture
def ask(project, monkeypatch):
    open_clinic(project)
    # The encoder is a download too. Without it, words alone decide what bears on a request.
    monkeypatch.setattr(relevance, "similarities", lambda text, others: [0.0] * len(others))

    def run(intent, *lines, action="information: list_pets", kit="desk", agrees=True, **options):
        run.model = Scripted(action, lines, agrees)
        monkeypatch.setattr(base, "load", lambda identity: run.model)
        return project.service().execute_intent(intent, kit, dry_run=True, fresh=True, **options)

    return run


def declare(project, name, code, args, **rest):
    project.write("m.py", code)
    project.declare(tool(name, "python", {"module": "m", "function": "f"}, args, **rest))


@pytest.mark.parametrize(
    ("one", "other", "are_alike"),
    [("city", "cities", False), ("country", "countries", True), ("bug", "bugs", True),
     ("räder", "rädern", True), ("car", "cargo", False), ("a", "an", False)],
)  # fmt: skip
def test_words_are_alike_but_for_a_short_ending(one, other, are_alike):
    assert alike(one, other) == alike(other, one) == are_alike


def test_it_is_told_where_the_named_values_are_and_what_terms_mean(project, ask):
    open_clinic(project, "glossary: {senior: a pet with the tag old, unused: nothing}")
    ask("senior dogs of wren", "SELECT NULL")
    assert ask.model.prompts[-1].text.splitlines()[1:-1] == [
        '-- "senior" means: a pet with the tag old',
        "-- 'dog' is a kind",
        "-- 'Wren Alder' is a owners.name",
        "-- has(tags, 'old')",
    ]


def test_the_action_is_fixed_with_no_reply_in_view(ask):
    outcome = ask("give pet 2 to O3", "SELECT rehome_pet(2, 'O3')", action="action: rehome_pet")
    *steps, query = ("".join([*each.prefixes[1:], each.text]) for each in ask.model.prompts)
    assert str(outcome.plan) == 'rehome_pet(pet_id=2, owner_id="O3")'
    assert "'cat'" in query and len(steps) == 3 and "cat" not in "".join(steps)
    grammar = ask.model.prompts[-1].grammar
    assert "refund_bill" not in grammar and "O3" in grammar and "O2" not in grammar


@pytest.mark.parametrize(
    ("intent", "query", "reason"),
    [
        ("how many parrots?", "SELECT count(*) FROM pets WHERE kind = 'parrot'", "no pets.kind is"),
        ("count the due bills", "SELECT count(*) FROM bills", "must use 'due'"),
        ("Tiere über 20 kg", "SELECT name FROM pets", "must use 20"),
        ("pets over 90 kg", f"{PETS} kg > 90", "nothing matches"),
        ("billed pets", "SELECT name FROM pets JOIN bills ON kg = bills.id - 7", "nothing matches"),
        ("pets billed", f"{PETS} id NOT IN (SELECT id FROM bills)", "join on bills.pet_id"),
    ],
)
def test_a_doubt_goes_back_and_then_a_script_is_declined(ask, intent, query, reason):
    query = query.replace("- 7", "+ 99")
    outcome = ask(intent, query)
    assert reason in str(outcome.error) and "--continue" in str(outcome.error)
    assert outcome.reading == query and reason in ask.model.prompts[-1].text


def test_a_text_that_matches_nothing_is_not_dropped_for_an_answer(ask):
    lines = "SELECT count(*) FROM pets WHERE name LIKE '%polly%'", "SELECT count(*) FROM pets"
    assert "not sure" in str(ask("how many pets are called polly?", *lines).error)


@pytest.mark.parametrize(
    ("intent", "query", "reason"),
    [
        ("pets over 2 stone", f"{PETS} kg > 2000 OR id = 1", "never near 2000"),
        ("the bills of dogs", f"{PETS} kind = 'dog'", "must use bills"),
        ("new pets", f"{PETS} kg < date('now')", "is a number, and no date"),
        ("pets of each sort", "SELECT count(*) FROM pets GROUP BY kind", "also select pets.kind"),
        ("pets as of 2026-01-31", f"{PETS} kg > 1", "must use 2026-01-31"),
    ],
)
def test_a_slip_that_runs_well_is_doubted(ask, intent, query, reason):
    assert reason in str(ask(intent, query).error)


def test_readings_that_agree_make_it_sure(ask):
    lines = "SELECT {max|min}(kg) FROM pets WHERE id = 1", "(kg) FROM pets WHERE id = 1;"
    assert ask("the weight of pet 1", *lines).output == 30


def test_a_made_up_name_in_a_change_is_asked_about(project, ask):
    declare(project, "switch", "def f(branch): pass", ["branch"], grade_w=3)
    options = {"kit": "switch", "action": "action: switch"}
    guessed = ask("go to the sso login branch", 'switch(branch="sso-login")', **options)
    assert "does not give the branch 'sso-login'" in str(guessed.error)
    assert ask("go to sso-login", 'switch(branch="sso-login")', **options).plan


def test_a_bulk_change_with_no_argument_is_asked_about(project, ask):
    declare(project, "purge", "def f(ids=None): pass", [optional("ids", "list")], grade_w=3)
    outcome = ask("purge the old ones", "purge()", kit="purge", action="action: purge")
    assert "none of its arguments" in str(outcome.error)


def test_a_log_in_text_is_a_table(project, ask):
    code = """
        def f(max_count=3):
            names = ["Kit", "Wren"] * 20
            return "".join(f"Edit: {n}\\nBy: {by}\\n\\n" for n, by in enumerate(names[:max_count]))
    """
    declare(project, "log", code, [optional("max_count", "int")])
    query = "SELECT count(*) FROM log WHERE \"By\" = 'Kit'"
    assert ask("how many edits has Kit?", query, kit="log").output == 20


@pytest.mark.model
def test_the_engine_takes_the_grammar_of_a_deep_schema(project, default_model):
    schema = {"type": "string"}
    for _ in range(5):
        fields = dict.fromkeys("abcdef", schema) if "items" not in schema else {"a": schema}
        schema = {"type": "array", "items": {"type": "object", "properties": fields}}
    spec = ToolSpec("f", "python", args=[ArgSpec("where", "list", schema=schema)])
    with project.service().environment.active():
        model = base.load(base.identify(None))
        prompt = Prompt((), "answer =", grammars.python([spec], one_call=True), max_tokens=2)
        assert model.complete(prompt).tokens


def test_a_corrected_query_is_run(ask):
    wrong, right = "SELECT count(*) FROM bills", "SELECT count(*) FROM bills WHERE state = 'due'"
    assert ask("count the due bills", wrong, right).output == 2


def test_a_change_to_every_record_or_of_another_kind_is_asked_about(ask):
    action = "action: refund_bill"
    every = ask("refund the late bill", "SELECT refund_bill(id) FROM bills", action=action)
    other = ask("resend bill 11", "SELECT refund_bill(11)", action=action, agrees=False)
    undone = ask("unrefund bill 11", "SELECT refund_bill(11)", action=action)
    assert "another change" in str(undone.error)
    assert "every record" in str(every.error) and "another change" in str(other.error)


def test_where_it_is_torn_a_person_chooses(ask):
    lines, offered = ["SELECT {max|min}(kg) FROM pets", "(kg) FROM pets;"], []
    assert "not sure" in str(ask("the extreme weight", *lines).error)
    outcome = ask("the extreme weight", *lines, choose=lambda found: offered.extend(found) or 1)
    assert [reading.result for reading in offered] == ["gives 30", "gives 4"]
    assert (outcome.output, outcome.reading) == (4, "SELECT min (kg) FROM pets")


@pytest.mark.parametrize(("typed", "place"), [("2", 1), ("", None), ("3", None), ("y", None)])
def test_the_terminal_takes_a_reading_s_number(monkeypatch, capsys, typed, place):
    keyboard, terminal = pty.openpty()
    monkeypatch.setattr(
        command, "print", lambda *_, **__: os.write(keyboard, f"{typed}\n".encode()), raising=False
    )
    with open(terminal) as stdin:
        monkeypatch.setattr(sys, "stdin", stdin)
        assert command._choose([Reading("a", "gives 1", ""), Reading("b", "gives 2", "")]) == place
    os.close(keyboard)
    assert "2. b" in capsys.readouterr().err


def test_a_search_with_undeclared_records_is_a_plain_call(project, ask):
    code = "def f(query): return [{'title': query}]"
    declare(project, "search_issues", code, ["query"], returns="list[dict]")
    outcome = ask(
        "search for open bugs", 'search_issues(query="open bugs")', "reply", kit="search_issues"
    )
    assert (outcome.program, outcome.output) == (
        'search_issues(query="open bugs")',
        [{"title": "open bugs"}],
    )


@pytest.mark.parametrize(
    ("intent", "reason"),
    [
        ("how many on sync?", "one number"),
        ("titles on sync", '["title"]'),
        ("look up sync errors", '"sync errors"'),
    ],
)
def test_a_whole_reply_is_no_answer_to_a_question(project, ask, intent, reason):
    code = "def f(query): return [{'id': 1, 'title': query}]"
    declare(project, "find", code, ["query"], returns="list[dict]")
    outcome = ask(intent, 'find(query="sync")', "reply", kit="find")
    assert reason in str(outcome.error)


def test_a_text_is_read_whole_and_an_invented_argument_is_never_sent(project, ask):
    code = """
        def f(max_count=2, trace=None):
            assert trace is None
            return "by: Kit\\n" * min(max_count, 5)
    """
    declare(project, "log", code, [optional("max_count", "int"), optional("trace")])
    outcome = ask(
        "how many edits has Kit?", 'log(trace="abc")', "log()", 'reply.count("Kit")', kit="log"
    )
    assert outcome.output == 5 and "by: Kit" in ask.model.seen
    assert "trace=" not in ask.model.prompts[2].grammar


def test_of_a_nested_filter_it_sees_what_bears_on_the_request(project, ask):
    fields = {name: {"type": "string"} for name in ("zone", "image", "owner", "arch")}
    fields["state"] = {"type": "object", "properties": {"is": {"enum": [*"ABCDEFG", "CRASHED"]}}}
    where = optional("where", "dict") | {"schema": {"properties": fields}}
    args = [where, optional("offset", "int")]
    declare(project, "count_runs", "def f(where): return 3", args, returns="int")
    outcome = ask(
        "count crashed runs", 'count_runs(where={"state": {"is": "CRASHED"}})', kit="count_runs"
    )
    assert outcome.output == 3
    assert 'count_runs(where: {"state": {"is": "CRASHED"}} = None) -> int' in ask.model.seen


def test_a_saved_program_is_called_only_if_it_is_the_same_request(project, ask):
    saved = """
        tools:
          - name: heavy
            provider: program
            description: names of dogs over {kg} kg
            args: [{name: kg, type: int}]
            provider_config:
              kit: [list_pets]
              code: |
                # SELECT name FROM pets WHERE kind = 'dog' AND kg > :kg
                [pet["name"] for pet in list_pets("dog") if pet["kg"] > kg]
    """
    project.write("manifests/heavy.yaml", saved)
    same = ask("dogs over 20 kg, their names", "heavy(kg=20)", kit="heavy,list_pets")
    assert (same.output, same.tier) == (["Rex"], "saved")
    assert same.reading == "the saved program heavy: names of dogs over 20 kg"
    lines = "heavy(kg=3)", f"{PETS} kg > 3"
    near = ask("names of pets over 3 kg", *lines, kit="heavy,list_pets", agrees=False)
    assert (near.output, near.tier) == (["Rex", "Tom", "Fido"], "model")
    assert f"{PETS} kind = 'dog'" in ask.model.seen


@pytest.fixture
def tracker(project, default_model):
    shutil.copytree(ROOT / "manifests/tracker", "manifests/tracker")
    shutil.copy(ROOT / "manifests/tracker.yaml", "manifests")


@pytest.mark.model
def test_the_real_model_answers_and_then_remembers(project, tracker):
    question = "delegate", "how many bugs are open?", "--kit", "search_issues,list_issues"
    first = project.run(*question, "--fresh")
    assert first.json == 4 and "records of list_issues" in first.err
    again = project.run(*question, "--json").json
    assert (again["output"], again["generation_tier"]) == (4, "cache")


@pytest.mark.model
def test_the_real_model_declines_what_the_kit_cannot_do(project, tracker):
    intent = "order a pizza for the office"
    done = project.run("delegate", intent, "--kit", "search_issues,list_issues", "--json", code=1)
    assert (done.json["success"], done.json["trace"]) == (False, [])


@pytest.mark.model
def test_the_real_model_keeps_its_accuracy(default_model):
    """Another processor rounds otherwise, which can cost a task or two."""
    scorer, tasks = ROOT / "benchmarks/delegate.py", ROOT / "benchmarks/tasks/museum"
    report = subprocess.check_output([sys.executable, scorer, tasks, "--every", "7"], text=True)
    right, harmful = re.search(r"museum: (\d+) right, .* (\d+) harmful", report).groups()
    assert int(right) >= 7 and int(harmful) == 0, report

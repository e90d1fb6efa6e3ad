"""What the planner makes of a small model's SQL. The model is scripted, to make its mistakes."""

import re
import shutil

import pytest
from support import ROOT

from lackpy_cli.errors import ProgramError
from lackpy_cli.planner import checks
from lackpy_cli.planner.models import base
from lackpy_cli.planner.models.prompt import Completion, Token
from lackpy_cli.planner.summary import summary
from lackpy_cli.planner.words import Request

MANIFEST = """\
sources:
  - name: clinic
    provider: python
    provider_config: {module: clinic}
    overrides:
      "list_*": {grade_w: 1, effects_ceiling: 0}
      "get_*": {grade_w: 1, effects_ceiling: 0}
kits:
  desk: ["list_*", get_pet, rehome_pet, refund_bill]
"""


class Scripted:
    """It gives each answer in turn, and then repeats the last. The action follows from them."""

    agrees = True

    def __init__(self, answers):
        self.answers = list(answers)
        self.prompts = []

    def complete(self, prompt):
        self.prompts.append(prompt)
        if prompt.text.endswith("Same action:"):
            line = "yes" if self.agrees else "no"
        elif prompt.text.endswith("Answer:"):
            called = re.findall(r"(re\w+|get_takings)\(", self.answers[0])
            kind = "change" if called and "get_takings" not in called else "question"
            line = " " + ", ".join([kind, *called])
        else:
            answer = self.answers.pop(0) if len(self.answers) > 1 else self.answers[0]
            written = r"^SELECT \w+\((\w+ =)?" if prompt.text.endswith("=") else "^SELECT"
            line = " " + re.sub(written, "", answer).strip()
        tokens = [Token(text, 0, {text: 0}) for text in re.split("(,)", line)]
        return Completion(tokens, finished=True)


@pytest.fixture
def ask(project, monkeypatch):
    shutil.copy(ROOT / "tests/servers/clinic.py", ".")
    project.write("lackpy.yaml", MANIFEST)

    def run(intent, *answers, kit="desk"):
        run.model = Scripted(answers)
        monkeypatch.setattr(base, "load", lambda identity: run.model)
        run.service = project.service()
        return run.service.execute_intent(intent, kit, dry_run=True, fresh=True)

    return run


def calls(outcome):
    return [str(step.call) for step in outcome.steps]


BILLS, PETS = "SELECT id FROM bills WHERE", "SELECT name FROM pets WHERE"
READINGS = [
    # The shape of the answer
    ("how many dogs?", "SELECT count(*) FROM pets WHERE kind = 'dog'", 2),
    ("name of pet 3", f"{PETS} id = 3", "Fido"),
    ("pets over 20 kg", f"{PETS} kg > 20", ["Rex"]),
    ("pets per kind", "SELECT count(*), kind FROM pets GROUP BY kind", {"cat": 2, "dog": 2}),
    ("pets per kind", "SELECT count(*) FROM pets GROUP BY kind", {"cat": 2, "dog": 2}),
    ("show Pip", "SELECT * FROM owners WHERE name = 'Pip'", {
        "id": "O2", "name": "Pip Birch", "contact": {"town": "York"}
    }),
    ("the file on Rex", "SELECT kind, kg, tags FROM pets WHERE name = 'Rex'", {
        "id": 1, "name": "Rex", "kind": "dog", "owner_id": "O1", "tags": ["chipped"], "kg": 30
    }),
    ("which town has the most owners?",
     "SELECT contact_town, count(*) FROM owners GROUP BY 1 ORDER BY count(*) DESC LIMIT 1", "York"),
    ("the most common town",
     "SELECT contact_town, count(*) FROM owners GROUP BY 1 ORDER BY count(*) DESC LIMIT 1", "York"),
    # Joins: forgotten, needless, or on the wrong key
    ("who owns Fido?", "SELECT owners.name FROM owners WHERE pets.name = 'Fido'", "Pip Birch"),
    ("count cats", "SELECT count(*) FROM pets JOIN bills WHERE kind = 'cat'", 2),
    ("total weight", "SELECT sum(kg) FROM bills", 43),
    ("pets with a due bill",
     "SELECT name FROM pets JOIN bills ON pets.id = bills.id WHERE state = 'due'", ["Rex", "Fido"]),
    ("owners with no pet", "SELECT name FROM owners WHERE id NOT IN (SELECT id FROM pets)",
     ["Kit Cedar"]),
    ("owners without pets",
     "SELECT name FROM owners WHERE NOT EXISTS (SELECT 1 FROM pets WHERE owner_id = id)",
     ["Kit Cedar"]),
    ("pets with no bill", f"{PETS} pet_id NOT IN (SELECT id FROM bills)", ["Stray"]),
    ("how many pets has Pip?",
     "SELECT count(*) FROM pets WHERE owner_id = id AND owners.name = 'Pip Birch'", 1),
    ("pills on due bills",
     "SELECT sum(count) FROM bills_lines WHERE item = 'pill' AND state = 'due'",
     25),
    ("owners of over 1 pet", "SELECT name FROM owners WHERE count(pets.id) > 1", ["Wren Alder"]),
    ("how many pets has Wren?", "SELECT count(*) FROM pets WHERE owner_id = 'O1'", 2),
    # Values as people type them
    ("the DOGS", f"{PETS} kind = 'Dogs'", ["Rex", "Fido"]),
    ("Wren's pets", f"{PETS} owner_id = 'Wren'", ["Rex", "Tom"]),
    ("chipped pets", f"{PETS} tags LIKE '%chipped%'", ["Rex", "Fido"]),
    ("pets that are not O1's", f"{PETS} owner_id != 'O1'", ["Fido", "Stray"]),
    ("pets under a dozen kg", f"{PETS} kg < 12", ["Tom", "Fido"]),
    ("the lightest pet", "SELECT name FROM pets ORDER BY kg LIMIT 1", "Tom"),
    ("heavy cats and dogs", f"{PETS} kind = 'cat' OR kind = 'dog' AND kg > 10", ["Rex"]),
    ("bills up to 2025-05-31", f"{BILLS} sent_at <= '2025-05-31'", [11, 12, 13]),
    ("bills in May 2025", f"{BILLS} sent_at >= '2025-05-01'", [12, 13]),
    ("bills since May 2025", f"{BILLS} sent_at >= '2025-05-01'", [12, 13, 14]),
    ("bills before May 2025", f"{BILLS} sent_at < '2025-05-31'", [11]),
    ("bills after May 2025", f"{BILLS} sent_at > '2025-05-01'", [14]),
    ("bills before May 31, 2025", f"{BILLS} sent_at < '2025-05-31'", [11, 12]),
    ("bills in May 2025 or earlier", f"{BILLS} sent_at <= '2025-05-31'", [11, 12, 13]),
    ("bills in or after May 2025", f"{BILLS} sent_at >= '2025-05-01'", [12, 13, 14]),
    # Units
    ("bills over $50", f"{BILLS} fee_cents > 50", [12, 14]),
    ("bills over $50", f"{BILLS} fee_cents > 5000", [12, 14]),
    ("bills of $5 to $50", f"{BILLS} fee_cents BETWEEN 500 AND 50000", [11, 13]),
    ("all fees, total in dollars", "SELECT sum(fee_cents) FROM bills", 217.5),
    ("all fees, in dollars", "SELECT sum(fee_cents) / 100 FROM bills", 217.5),
    ("all fees, in dollars", "SELECT sum(fee_cents / 1000) FROM bills", 217.5),
    # Arguments from another read, and lists that come in parts
    ("vets who saw Rex", "SELECT vet FROM visits JOIN pets WHERE name = 'Rex'", ["Ash", "Elm"]),
    ("pets never seen", f"{PETS} id NOT IN (SELECT pet_id FROM visits)", ["Tom", "Stray"]),
    ("how many bills?", "SELECT count(*) FROM bills", 4),
    ("how many rooms?", "SELECT count(*) FROM rooms", 5),
]  # fmt: skip


@pytest.mark.parametrize(("intent", "query", "answer"), READINGS)
def test_a_query_is_read_as_it_was_meant(ask, intent, query, answer):
    outcome = ask(intent, query)
    assert (outcome.error, outcome.output) == (None, answer)


def test_filters_go_to_the_arguments_of_tools(ask):
    assert calls(ask("the cats", f"{PETS} kind = 'cat'")) == ['list_pets(kind="cat")']
    assert ask("show pet 2", "SELECT * FROM pets WHERE id = 2").program == "get_pet(pet_id=2)"
    visits = ask("vets of dogs", "SELECT vet FROM pets JOIN visits WHERE kind = 'dog'")
    assert calls(visits)[1:] == ["list_visits(pet_id=1)", "list_visits(pet_id=3)"]


def test_it_says_what_it_computed(ask):
    outcome = ask("how many dogs?", "SELECT count(*) FROM pets WHERE kind = 'dog'")
    said = "computed count(*) FROM pets WHERE kind = 'dog', from 2 records of list_pets"
    assert summary(outcome) == said


def test_a_call_teaches_a_table_that_could_not_be_sampled(ask):
    total = "SELECT sum(sum_cents) FROM takings WHERE month LIKE '2025-05%'"
    outcome = ask("takings of May 2025", 'get_takings(month="2025-05")', total, kit="desk,get_*")
    assert outcome.output == 450


def test_a_table_is_sampled_where_no_single_call_answers(ask, monkeypatch):
    complete, refusal = Scripted.complete, Completion([Token(" None", 0, {})], finished=True)
    monkeypatch.setattr(
        Scripted, "complete", lambda m, p: refusal if '"None"' in p.grammar else complete(m, p)
    )
    best = "SELECT day FROM takings WHERE month = '2025-05' ORDER BY sum_cents DESC LIMIT 1"
    outcome = ask("best day of May 2025", 'get_takings(month="2025-05")', best, kit="desk,get_*")
    assert outcome.output == 2


@pytest.mark.parametrize(
    ("intent", "query", "reason"),
    [
        ("how many drugs?", "SELECT count(*) FROM drugs", "cut short"),
        ("how many parrots?", "SELECT count(*) FROM pets WHERE kind = 'parrot'", "no pets.kind is"),
        ("count the due bills", "SELECT count(*) FROM bills", "leaves out a condition"),
        ("pets over 20 kg", "SELECT name FROM pets", "must also use 20"),
        ("refund all bills that aren't due",
         "SELECT refund_bill(id) FROM bills WHERE state = 'due'", 'leaves out the "aren\'t"'),
        ("bills of May", f"{BILLS} sent_at LIKE '2019-05%'", "does not say 2019"),
        ("weight of all over 90 kg", "SELECT sum(kg) FROM pets WHERE kg > 90", "no record matches"),
        ("what do we bill?", "SELECT fee_cents FROM bills", "sum(fee_cents) is meant"),
        ("how many dogs?", "SELECT count(*) FROM pets WHERE kind = 'dog' AND name = 'Rex'",
         "does not name 'Rex'"),
        ("total kg per kind", "SELECT kind, kg FROM pets GROUP BY kind", "several of pets.kg"),
        ("who has a cat and a dog?", "SELECT owner_id FROM pets WHERE kind='cat' AND kind='dog'",
         "no row has two"),
        ("tags of Rex", "SELECT kind FROM pets WHERE name = 'Rex'", "must use pets.tags"),
        ("the heaviest cat", f"{PETS} kind = 'cat' AND kg = (SELECT max(kg) FROM pets)",
         "no record matches"),
        ("pets per owner", "SELECT kind, count(*) FROM pets GROUP BY kind", "use pets.owner_id"),
        ("pets over 40 kg", f"{PETS} kg > 40 AND kind = 'cat'", "nothing has pets.kind = 'cat'"),
        ("how many kg has pet 3?", "SELECT count(*) FROM pets WHERE id = 3 AND kg > 0", "only one"),
        ("age of bill 11", "SELECT date('now') - sent_at FROM bills WHERE id = 11", "julianday"),
        ("pets per tag", "SELECT tags, count(*) FROM pets GROUP BY tags", "is a list"),
        ("age of Rex", "SELECT age FROM pets WHERE name = 'Rex'", 'no column "age"'),
        ("refund every due bill", "SELECT refund_bill(id) FROM bills WHERE state = 'due' LIMIT 1",
         "only the first"),
        ("refund the late bill", "SELECT refund_bill(id) FROM bills", "every record"),
        ("refund the due bill", "SELECT refund_bill(id) FROM bills WHERE state = 'due'",
         "one seems meant"),
        ("refund the last bill", "SELECT refund_bill(14)", "not in the request"),
        ("give pet 2 to Zed", "SELECT rehome_pet(2, 'Zed')", "found 0"),
        ("give pet 2 to someone in York", "SELECT rehome_pet(2, 'York')", "found 2"),
        ("refund bill 11", "SELECT refund_bill(11), refund_bill(11)", "2 times"),
        ("refund bill 11", "SELECT refund_bill(11, 500)", "500 is not in the request"),
        ("is bill 11 refunded?", "SELECT refund_bill(11)", "question"),
    ],
)  # fmt: skip
def test_it_declines_and_shows_its_reading(ask, intent, query, reason):
    outcome = ask(intent, query)
    assert reason in str(outcome.error) and query[-9:] in str(outcome.error).replace(
        "bill_id = ", ""
    )
    assert outcome.plan is None


@pytest.mark.parametrize(
    ("intent", "query", "plan"),
    [
        ("give Tom to Pip", "SELECT rehome_pet(pet_id = 'Tom', owner_id = 'Pip')",
         'rehome_pet(pet_id=2, owner_id="O2")'),
        ("give all cats to O3", "SELECT rehome_pet(name, 'O3') FROM pets WHERE kind = 'cat'",
         'rehome_pet(pet_id=2, owner_id="O3"), rehome_pet(pet_id=4, owner_id="O3")'),
        ("refund Fido's bills", "SELECT refund_bill(id) FROM pets WHERE name = 'Fido'",
         "refund_bill(bill_id=13, amount_cents=None)"),
        ("give all cats to O3", "SELECT rehome_pet(pet_id, 'O3') FROM pets WHERE kind = 'cat'",
         'rehome_pet(pet_id=2, owner_id="O3"), rehome_pet(pet_id=4, owner_id="O3")'),
        ("refund $20 of bill 11", "SELECT refund_bill(11, 20000)",
         "refund_bill(bill_id=11, amount_cents=2000)"),
        ("refund bill 11", "SELECT refund_bill(11) FROM bills",
         "refund_bill(bill_id=11, amount_cents=None)"),
        ("refund $20.50 of bill 11", "SELECT refund_bill(11, 20.5)",
         "refund_bill(bill_id=11, amount_cents=2050)"),
    ],
)  # fmt: skip
def test_the_ids_of_a_change_are_looked_up(ask, intent, query, plan):
    outcome = ask(intent, query)
    assert (outcome.error, str(outcome.plan)) == (None, plan)


@pytest.mark.parametrize(
    ("intent", "hints"),
    [
        ("bills that are not yet paid", ["state != 'paid'"]),
        ("bills of 3rd May 2025", ["3rd May 2025 is '2025-05-03'"]),
        ("unpaid bills", ["state != 'paid'"]),
        ("pets of wren in Leeds", ["owners.name = 'Wren Alder'", "contact_town = 'Leeds'"]),
    ],
)
def test_the_model_is_told_where_the_named_values_are(ask, intent, hints):
    ask(intent, "SELECT NULL;")
    lines = ask.model.prompts[-1].text.splitlines()
    assert [line.removeprefix("-- ") for line in lines[1:-1]] == hints


def test_python_is_tried_where_records_can_only_be_looked_up(ask):
    ask("pet 1", "get_pet(1)", "SELECT * FROM pet WHERE id = 1", kit="get_pet")  # Now a table.
    query = "SELECT age FROM pet WHERE id = 2"
    outcome = ask("kind of pet 2", query, query, 'get_pet(2)["kind"]', kit="get_pet")
    assert outcome.output == "cat" and outcome.program == 'get_pet(2)["kind"]'


def test_a_mistake_is_told_to_the_model(ask):
    wrong, right = "SELECT count(*) FROM bills", "SELECT count(*) FROM bills WHERE state = 'due'"
    assert ask("count the due bills", wrong, right).output == 2
    assert "leaves out a condition on bills.state" in ask.model.prompts[-1].text


def test_the_action_is_chosen_with_no_reply_in_view(ask):
    ask("give pet 2 to O3", "SELECT rehome_pet(2, 'O3')")
    *choices, query = ("".join([*each.prefixes, each.text]) for each in ask.model.prompts)
    assert "'cat'" in query and choices and "cat" not in "".join(choices)
    assert "refund_bill" not in ask.model.prompts[-1].grammar


def test_a_change_in_other_words_stands_only_if_the_model_confirms_it(ask, monkeypatch):
    assert ask("resend bill 11", "SELECT refund_bill(11)").error is None
    monkeypatch.setattr(Scripted, "agrees", False)
    outcome = ask("resend bill 11", "SELECT refund_bill(11)")
    assert "its best reading was refund_bill" in str(outcome.error)


def test_a_tool_s_own_words_are_not_enough_where_they_are_taken_back(ask, monkeypatch):
    monkeypatch.setattr(Scripted, "agrees", False)
    assert ask("refund bill 11", "SELECT refund_bill(11)").error is None
    assert ask("take the refund off bill 11", "SELECT refund_bill(11)").plan is None


def test_a_request_to_undo_does_not_get_the_tool_that_does(ask):
    assert 'says "unrefund"' in str(ask("unrefund bill 11", "SELECT refund_bill(11)").error)
    assert ask("refund the unrefunded bill 11", "SELECT refund_bill(11)").error is None


def test_a_second_change_that_the_grammar_forced_is_not_made(ask, monkeypatch):
    complete = Scripted.complete

    def forced(model, prompt):
        answer = complete(model, prompt)
        if prompt.text.endswith("Answer:"):
            answer.tokens.extend([Token(",", 0, {}), Token(" refund_bill", -9, {})])
        return answer

    monkeypatch.setattr(Scripted, "complete", forced)
    assert ask("give pet 2 to O3", "SELECT rehome_pet(2, 'O3')").error is None
    assert "refund_bill" not in ask.model.prompts[-1].grammar


def test_an_order_that_looks_like_a_question_is_asked_about_again(ask, monkeypatch):
    complete = Scripted.complete

    def torn(model, prompt):
        if "question" in prompt.grammar:
            return Completion([Token(" question", -0.5, {" change": -1})], finished=True)
        return complete(model, prompt)

    monkeypatch.setattr(Scripted, "complete", torn)
    query = "SELECT refund_bill(id) FROM bills WHERE state = 'due'"
    assert len(ask("refund all due bills", query).plan) == 2
    assert ask("refunds of all due bills", f"{BILLS} state = 'due'").output == [12, 13]


def test_a_request_that_opens_with_the_name_of_a_change_is_an_order(ask, monkeypatch):
    complete = Scripted.complete

    def sure(model, prompt):
        if "question" in prompt.grammar:
            return Completion([Token(" question", 0, {" question": 0})], finished=True)
        return complete(model, prompt)

    monkeypatch.setattr(Scripted, "complete", sure)
    assert len(ask("refund bill 14", "SELECT refund_bill(14)").plan) == 1
    assert ask("refund state of 12?", "SELECT state FROM bills WHERE id = 12").output == "due"


def test_records_are_not_counted_in_groups_of_one(ask):
    counted = "SELECT id FROM pets GROUP BY id ORDER BY count(*) DESC LIMIT 1"
    outcome = ask("id of the pet with most kg", counted)
    assert "only one record has that pets.id" in str(outcome.error)


def test_a_quoted_sentence_has_no_say_in_the_action(ask):
    ask('rehome pet 2 to O3, "please refund the bill"', "SELECT rehome_pet(2, 'O3')")
    assert "refund" not in ask.model.prompts[0].text


def test_each_of_several_changes_is_confirmed(ask, monkeypatch):
    monkeypatch.setattr(Scripted, "agrees", False)
    outcome = ask("rehome pet 2 to O3 and waive 14", "SELECT rehome_pet(2, 'O3'), refund_bill(14)")
    assert "its best reading was refund_bill" in str(outcome.error)


def test_a_value_that_no_sample_held_is_not_left_out(ask):
    outcome = ask("how many visits had Oak?", "SELECT count(*) FROM visits")
    assert "leaves out a condition on visits.vet" in str(outcome.error)


def test_a_name_that_the_grammar_ruled_out_is_not_replaced(ask, monkeypatch):
    tokens = [Token(" *", -1.5, {" photo": -0.5}), Token(" FROM pets WHERE id = 2", 0, {"2": 0})]
    monkeypatch.setattr(Scripted, "complete", lambda *_: Completion(tokens, finished=True))
    assert "needs a column that no table has" in str(ask("show the photo of pet 2").error)


@pytest.mark.parametrize(
    ("intent", "code", "reason"),
    [
        ("the lines of a.txt with x", '[s for s in read_file("a.txt") if "x" in s]', "splitlines"),
        ("show a.txt", 'read_file("lackpy.yaml")', 'must use "a.txt"'),
    ],
)
def test_python_that_runs_but_misses_the_request_is_declined(project, ask, intent, code, reason):
    project.write("a.txt", "x\ny\n")
    assert reason in str(ask(intent, code, kit="read_file,find_files").error)


def test_an_example_is_shown_only_with_all_of_its_tools(ask):
    ask("the toml files", 'find_files("*.toml")', kit="find_files")
    shown = ask.model.prompts[-1].prefixes[-1]
    assert "answer = find_files(" in shown and "read_file" not in shown


def test_a_value_in_a_query_can_be_saved_as_an_argument(project, ask):
    outcome = ask("pets over 5 kg", f"{PETS} kg > 5")
    ask.service.save("heavy", "pets over 5 kg", outcome.program, "desk", "pets over {least} kg")
    assert project.run("call", "heavy", "--least", "20").json == ["Rex"]
    saved = project.service().execute_intent("pets over 3 kg", "heavy")
    assert (saved.tier, saved.output) == ("saved", ["Rex", "Tom", "Fido"])


def test_a_percentage_may_be_written_as_a_fraction():
    checks.numbers_are_given([0.07], Request("at 7% a year"))
    with pytest.raises(ProgramError, match=r"0\.08 is not in the request"):
        checks.numbers_are_given([0.08], Request("at 7% a year"))

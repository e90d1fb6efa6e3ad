"""A model's SQL runs as it was written, or goes back with the reason."""

import random
import runpy
import sqlite3

import pytest
from planning import last_told, open_clinic, use_model_at, writes
from support import SERVERS, optional, tool

from lackpy_cli.planner.query import parse


@pytest.fixture
def ask(project, web, monkeypatch):
    open_clinic(project)
    use_model_at(web, monkeypatch)

    def run(*answers, intent="bill 11, pet 2, O3", kit="desk"):
        web.answers(*map(writes, answers))
        return project.service().execute_intent(intent, kit, dry_run=True, fresh=True)

    return run


def reads(outcome):
    return [
        (step.call.tool, {k: v for k, v in step.call.args.items() if v and k != "$pages"})
        for step in outcome.steps
    ]


BILLS, PETS = "SELECT id FROM bills WHERE", "SELECT name FROM pets WHERE"
ANSWERS = [
    # The shape of the answer
    ("SELECT count(*) FROM pets WHERE kind = 'dog'", 2),
    (f"{PETS} id = 3", "Fido"),
    (f"{PETS} kg > 20", ["Rex"]),
    (f"{PETS} kg > 90", []),
    ("SELECT count(*), kind FROM pets GROUP BY kind", {"cat": 2, "dog": 2}),
    ("SELECT id, kg FROM pets ORDER BY kg DESC LIMIT 1", {"id": 1, "kg": 30}),
    ("SELECT * FROM owners WHERE id = 'O2'",
     {"id": "O2", "name": "Pip Birch", "contact": {"town": "York"}}),
    # Its meaning is SQLite's
    (f"{PETS} kind = 'cat' OR kind = 'dog' AND kg > 10", ["Rex", "Tom", "Stray"]),
    ("SELECT kg / 4 FROM pets WHERE id = 1", 7),
    ("SELECT round(sum(fee_cents) * 1.19) FROM bills", 25883),
    (f"{BILLS} fee_cents > 50", [11, 12, 13, 14]),
    ("SELECT count(*) FROM pets JOIN bills", 16),
    ("SELECT count(*) FROM pets p JOIN bills b ON p.id + 10 = b.id", 4),
    ("SELECT Name FROM PETS WHERE kg > (SELECT avg(KG) FROM Pets)", ["Rex"]),
    ("WITH big AS (SELECT * FROM pets WHERE kg > 5) SELECT count(*) FROM big", 2),
    ("SELECT count(*) FROM pets, json_each(pets.tags) WHERE json_each.value = 'chipped'", 2),
    ("SELECT rank() OVER (ORDER BY fee_cents) FROM bills ORDER BY id", [2, 4, 1, 3]),
    (f"{PETS} has(tags, 'chipped')", ["Rex", "Fido"]),
    # Tables that take arguments, come in pages, or lie within records
    ("SELECT vet FROM visits WHERE pet_id IN (1, 3) AND vet > 'B'", ["Elm", "Oak"]),
    ("SELECT vet FROM visits v JOIN pets p ON p.id = v.pet_id WHERE kg > 20", ["Ash", "Elm"]),
    (f"{PETS} id NOT IN (SELECT pet_id FROM visits)", ["Tom", "Stray"]),
    (f"{PETS} EXISTS (SELECT 1 FROM visits WHERE pet_id = pets.id)", ["Rex", "Fido"]),
    ("SELECT count(*) FROM bills", 4),
    ("SELECT count(*) FROM rooms", 5),
    ("SELECT sum(count) FROM bills_lines l JOIN bills b ON b.id = l.bill_id WHERE state = 'due'",
     27),
]  # fmt: skip


@pytest.mark.parametrize(("query", "answer"), ANSWERS)
def test_a_query_runs_as_written(ask, query, answer):
    outcome = ask(query)
    assert (outcome.error, outcome.output, outcome.reading) == (None, answer, query)


def test_random_joins_give_what_sqlite_gives_on_the_whole_tables(ask):
    """Whatever lackpy leaves unfetched must not count."""
    clinic, rng = runpy.run_path(SERVERS / "clinic.py"), random.Random(7)
    database = sqlite3.connect(":memory:")
    database.executescript("CREATE TABLE pets (id, kind, kg); CREATE TABLE visits (pet_id, vet)")
    for pet in clinic["list_pets"]():
        database.execute("INSERT INTO pets VALUES (:id, :kind, :kg)", pet)
        visits = [(pet["id"], each["vet"]) for each in clinic["list_visits"](pet["id"])]
        database.executemany("INSERT INTO visits VALUES (?, ?)", visits)
    tests = ["kind = 'dog'", "kg < 10", "pet_id = 3", "vet = 'Ash'", "vet IS NULL", "id IN (1, 2)"]
    for _ in range(25):
        one, other = rng.sample(["pets", "visits"], 2)
        first, second, third = rng.sample(tests, 3)
        query = (
            f"SELECT count(*), total(kg), count(vet) FROM {one} {rng.choice(['', 'LEFT'])} "
            f"JOIN {other} ON pet_id = id {rng.choice(['AND', 'OR'])} {first} "
            f"WHERE {rng.choice(['', 'NOT'])} {second} {rng.choice(['AND', 'OR'])} {third}"
        )
        assert tuple(ask(query).output.values()) == database.execute(query).fetchone(), query


def test_a_required_argument_is_given_only_the_values_that_count(ask):
    outcome = ask("SELECT vet FROM pets JOIN visits ON pet_id = id WHERE kind = 'dog'")
    assert reads(outcome)[1:] == [("list_visits", {"pet_id": 1}), ("list_visits", {"pet_id": 3})]


@pytest.fixture
def tickets(project):
    code = """
        ALL = [{"id": 1, "state": "open", "age": 3}, {"id": 2, "state": "shut", "age": 9}]
        def f(state="open", age=0):
            return [t for t in ALL if state in ("all", t["state"]) and t["age"] > age]
    """
    project.write("m.py", code)

    def declare(*choices, name="list_tickets"):
        args = [{"name": "state", "enum": choices, "default": "open"}, optional("age", "int")]
        project.declare(tool(name, "python", {"module": "m", "function": "f"}, args))

    return declare


def test_only_a_declared_choice_is_handed_to_the_tool(ask, tickets):
    tickets("open", "shut", "all")
    outcome = ask("SELECT count(*) FROM tickets WHERE state = 'shut' AND age = 9", kit="*")
    assert (outcome.output, reads(outcome)) == (1, [("list_tickets", {"state": "shut"})])


@pytest.mark.parametrize("choices", [("open", "shut", "all"), ("open", "shut")])
def test_a_default_filter_hides_no_record(ask, tickets, choices):
    tickets(*choices)
    assert ask("SELECT count(*) FROM tickets", kit="*").output == 2


@pytest.mark.parametrize("name", ["class", "sql", "rows", "2024", "list_all", "Order"])
def test_any_name_after_list_is_a_table(ask, tickets, name):
    tickets("open", "shut", "all", name=f"list_{name}")
    assert ask(f'SELECT count(*) FROM "{name}"', kit="*").output == 2


@pytest.mark.parametrize(
    ("query", "plan"),
    [
        ("SELECT refund_bill(11, 30 * 100)", ["refund_bill(bill_id=11, amount_cents=3000)"]),
        ("SELECT refund_bill(id, amount_cents = fee_cents / 2) FROM bills WHERE fee_cents < 2000",
         ["refund_bill(bill_id=13, amount_cents=600)"]),
        ("SELECT DISTINCT rehome_pet(p.id, 'O3') FROM pets p JOIN bills b ON b.pet_id = p.id "
         "WHERE state = 'due'",
         ['rehome_pet(pet_id=1, owner_id="O3")', 'rehome_pet(pet_id=3, owner_id="O3")']),
        ("WITH o AS (SELECT id FROM owners WHERE name LIKE 'Pip%') SELECT rehome_pet(2, id) FROM o",
         ['rehome_pet(pet_id=2, owner_id="O2")']),
    ],
)  # fmt: skip
def test_a_change_is_a_call_among_the_results(ask, query, plan):
    outcome = ask(query)
    assert (outcome.error, list(map(str, outcome.plan))) == (None, plan)


@pytest.mark.parametrize(
    ("answer", "reason"),
    [
        ("SELECT count(*) FROM drugs", "cut short"),
        ('len(list_drugs()["items"])', "cut short"),
        ("SELECT age FROM pets", "no such column"),
        ("SELECT refund_bill(14)", "neither in the request nor from a read"),
        ("refund_bill(14)", "neither in the request nor from a read"),
        ("SELECT rehome_pet(2, name) FROM owners WHERE id = 'O3'", "owner_id takes owners.id"),
        ("SELECT refund_bill(11) FROM bills", "use SELECT DISTINCT"),
        ("SELECT rehome_pet(2, (SELECT id FROM owners WHERE contact_town = 'York'))", "found 2"),
        ("SELECT id FROM bills WHERE refund_bill(id)", "outermost SELECT"),
        ("SELECT refund_bill(id) FROM bills ORDER BY 1 LIMIT 1", "must name their columns"),
        ("print(len(list_pets()))", "last expression"),
    ],
)
def test_what_cannot_be_trusted_is_sent_back_and_then_declined(ask, web, answer, reason):
    outcome = ask(answer)
    assert reason in str(outcome.error) and outcome.reading == answer
    assert outcome.plan is None and last_told(web).startswith("That failed")


@pytest.mark.parametrize(
    ("query", "told"),
    [
        (f"{PETS} kind = 'Dog'", "differs only in case"),
        (f"{PETS} tags = 'old'", "use has("),
        ("SELECT name FROM pets ORDER BY kg LIMIT 1", "NULL sorts first"),
    ],
)
def test_a_model_is_told_what_it_cannot_know_of_the_data(ask, web, query, told):
    assert ask(query, f"{PETS} id = 2").output == "Tom"
    assert told in last_told(web) and "dog" not in last_told(web)


def test_a_run_of_joins_with_no_condition_is_left_to_sqlite():
    assert parse("SELECT 1 FROM a" + " JOIN a" * 60) is None
    assert parse("SELECT 1 FROM a" + " JOIN a ON 1" * 60) is not None

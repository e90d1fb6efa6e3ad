"""What is approved is what happens: plans, their files, and the question at the terminal."""

import json
import os
import pty
import random
import select
import subprocess

import pytest
from support import LACKPY, tool

from lackpy_cli import ToolSpec
from lackpy_cli.program.unknown import from_readable, matches

BANK = """
import json, os
def log(): return json.load(open("log")) if os.path.exists("log") else []
def pay(to, amount):
    if amount < 0: raise ValueError("no")
    json.dump([*log(), [to, amount]], open("next", "w")); os.replace("next", "log")
    return {"id": len(log()), "ok": amount % 2 == 0}
def create(): return {"id": 7, "name": "ada", "tags": ["x", "y"]}
def paid(to): return sum(amount for each, amount in log() if each == to)
def owed(): return [name for name in os.environ.get("OWED", "a b c").split() if not paid(name)]
"""


def function(name, *args, **rest):
    return tool(name, "python", {"module": "bank", "function": name}, args, **rest)


def declare(project, **pay):
    project.declare(
        function("pay", "to", {"name": "amount", "type": "int"}, grade_w=3, returns="dict", **pay),
        function("create", grade_w=3),
        function("paid", "to"),
        function("owed"),
        tool("settle", "program", {"code": "pay(to, 2)\nowed()", "kit": ["pay", "owed"]}, ["to"]),
    )


@pytest.fixture
def bank(project):
    """Gives the payments that were really made."""
    project.write("bank.py", BANK)
    declare(project)
    return lambda: json.loads((project.folder / "log").read_text()) if os.path.exists("log") else []


def payments(plan):
    return [[call.args["to"], call.args["amount"]] for call in plan]


@pytest.mark.parametrize(
    ("code", "count", "partial"),
    [
        ('r = pay("a", 1)\nif r and r.get("ok"):\n    pay("b", 9)\npay("c", 1)', 1, True),
        ('if pay("a", 1) == {"id": 1}: pay("b", 9)', 1, True),
        ('pay("a", 1)\nif paid("a") > 0: pay("b", 9)', 1, True),
        ('pay("a", 1)\nif paid("b") > 0: pay("b", 9)', 1, True),
        ("while owed(): pay(owed()[0], 1)", 1, True),
        ('try: pay("a", 1)\nexcept RuntimeError: pay("b", 1)', 1, True),
        ('seen = []\nalias = seen\nalias.append(pay("a", 1))\nif 7 in seen: pay("b", 1)', 1, True),
        ('def f(to): return pay(to, 1)\nif f("a") == 7: f("b")', 1, True),
        ('f = pay\nif f("a", 1) == 7: f("b", 1)', 1, True),
        ('for to in "ab":\n    if pay(to, 1) == 7: break', 1, True),
        ('if settle("a"): pay("b", 1)', 1, True),
        ('for to in "abc":\n    if not paid(to): pay(to, 1)', 3, True),
        ("[pay(to, 1) for to in owed()]", 3, False),
        ("def f(to): return pay(to, 1)\nlist(map(f, owed()))", 3, False),
        ("n = 0\nfor to in owed():\n    if pay(to, 1): n += 1\nn", 3, False),
        ('done = [pay(to, 1) for to in owed()]\n[r["id"] for r in done]', 3, False),
        ("for to in owed():\n    try: pay(to, 1)\n    except RuntimeError: print(to)", 3, False),
        ('pay("a", 1)["id"]', 1, False),
        ('[pay(to, 1)["id"] for to in owed()]', 3, False),
        ('[pay(to, 1)["id"] + 1 for to in owed()]', 3, False),
        ('pay("b", pay("a", 1)["id"])', 2, False),
        ('pay("a", 1)\npay("b", paid("a"))', 2, False),
        ('for to in "abc": pay(to, paid(to) + 1)', 3, False),
        ('made = [pay(to, 1) for to in "ab"]\nfor r in made: pay("c", r["id"])', 4, False),
        ('r = pay("a", 1)\nn = 1\nif r["ok"]: n = 2\npay("b", n)', 2, False),
        ('r = pay("a", 1)\nassert r["ok"]\npay("b", 1)', 1, True),
        (
            'def check(r):\n    if not r["ok"]: raise ValueError\ncheck(pay("a", 1))\npay("b", 1)',
            1,
            True,
        ),
        ('if not pay("a", 1)["ok"]: raise ValueError', 1, False),
        ('for to in pay("a", 1): pay(to, 1)', 1, True),
        ('if f"{pay(\'a\', 1)}" == "7": pay("b", 1)', 1, True),
        ('try: pay("a", 1)\nexcept RuntimeError: pass\nelse: pay("b", 1)', 2, True),
        (
            'ok = True\ntry: pay("a", 1)\nexcept RuntimeError: ok = False\nif ok: pay("b", 1)',
            1,
            True,
        ),
        ('r = pay("a", 1)\ntry: r["x"]\nexcept KeyError: pay("b", 1)', 1, True),
        ('pay("a", 1)\nwhile paid("a") < 1: pass\npay("b", 1)', 2, False),
        ('pay("a", 1)\nowed()', 1, False),
        ('settle("a")', 1, False),
    ],
)
def test_a_plan_is_partial_where_a_change_may_depend_on_another(
    project, bank, code, count, partial
):
    outcome = project.service().execute(code, dry_run=True)
    assert (outcome.error, len(outcome.plan), outcome.plan.partial) == (None, count, partial)
    assert bank() == []


@pytest.mark.parametrize(
    ("to", "shown"),
    [
        ('r["name"]', "<known after apply: create.name>"),
        ('r.get("tags")[0]', "<known after apply: create.tags[0]>"),
        ('str(r["id"])', "<known after apply: create.id>"),
        ("f\"see {r['id']}.\"", "see <known after apply: create.id>."),
        ('"see " + r["name"]', "see <known after apply: create.name>"),
        ('"see {}".format(r["id"])', "see <known after apply: create.id>"),
        ('"see %s" % r["id"]', "see <known after apply: create.id>"),
        ('", ".join(["a", r["name"]])', "a, <known after apply: create.name>"),
        ('json.dumps({"id": r["id"]})', '{"id": "<known after apply: create.id>"}'),
        ("f\"#{r['id']:05d}\"", "#<known after apply: computed from create.id>"),
        ('"%d" % r["id"]', "<known after apply: computed from create.id>"),
        ('r["name"].upper()[:2]', "<known after apply: computed from create.name>"),
        ('r.get("x") or "none"', "<known after apply: computed from create.x>"),
        ('"a" if r["id"] > 1 else "b"', "<known after apply: computed from create.id>"),
        ('"".join(t for t in r["tags"])', "<known after apply: computed from create.tags>"),
        ('sorted([r["name"], "z"])[0]', "<known after apply: computed from create.name>"),
        ('re.sub("a", "b", r["name"])', "<known after apply: computed from create.name>"),
        ('{**r}["name"]', "<known after apply: computed from create>"),
        ('first(r["tags"])', "<known after apply: computed from create.tags>"),
        ('create()["name"]', "<known after apply: create#2.name>"),
    ],
)
def test_a_change_may_use_an_earlier_result(project, bank, to, shown):
    code = "import json, re\ndef first(items):\n    a, b = items\n    return a\nr = create()\n"
    scope, asked = {"create": lambda: {"id": 7, "name": "ada", "tags": ["x", "y"]}}, []
    exec(code, scope)
    outcome = project.service().execute(
        f"{code}pay({to}, 1)", approve=lambda plan: asked.append(plan) or True
    )
    (plan,) = asked
    assert (plan.partial, plan.calls[-1].args["to"]) == (False, shown)
    assert (outcome.error, bank()) == (None, [[eval(to, scope), 1]])


def test_an_unknown_field_approves_that_field_alone(project, bank):
    code = 'r = create()\nalias = r\nalias["id"] = 900\npay("a", r["id"])'
    answers = [True, False]
    outcome = project.service().execute(code, approve=lambda plan: answers.pop(0))
    assert "not approved" in str(outcome.error) and bank() == []


def test_a_mistake_after_a_change_is_found_before_it(project, bank):
    outcome = project.service().execute('r = pay("a", 1)\npay(r["id"], [][0])', approve=bool)
    assert "nothing was changed" in str(outcome.error) and bank() == []


def generated_block(chance, depth):
    """Statements that pay, read, and branch or loop on what either gave."""
    who = lambda: repr(chance.choice("abc"))  # noqa: E731
    amount = lambda: chance.choice(["1", "2", "n", 'r["id"]', f"paid({who()})", "len(seen)"])  # noqa: E731
    payment = lambda: f"pay({who()}, {amount()})"  # noqa: E731
    condition = lambda: chance.choice(  # noqa: E731
        ['r.get("ok")', 'r == {"id": 1, "ok": True}', "n > 1", "owed()", f"paid({who()})", "seen"]
    )
    lines = []
    for _ in range(chance.randint(1, 3)):
        simple = [payment(), f"r = {payment()}", f"n = {amount()}", f"seen.append({payment()})"]
        simple += [f'print({payment()}["id"])', f'n = {payment()}["id"] + 1']
        simple += [f"settle({who()})", f"{condition()} and {payment()}"]
        heads = [f"if {condition()}:", f"if not {condition()}:", "for _ in range(2):"]
        if depth and chance.random() < 0.4:
            inner = generated_block(chance, depth - 1)
            lines += [chance.choice(heads), *(f"    {line}" for line in inner)]
        else:
            lines.append(chance.choice(simple))
    return lines


def test_the_changes_made_are_those_approved(project, bank):
    service, kinds = project.service(), set()
    for seed in range(100):
        chance = random.Random(seed)
        code = "\n".join(['r, n, seen = {"id": 2}, 0, []', *generated_block(chance, 2)])
        answers, asked = chance.choice([0, 1, 2, 99, 99]), []
        project.write("log", "[]")

        def approve(plan, asked=asked, answers=answers):
            asked.append((plan, len(bank())))
            return len(asked) <= answers

        outcome = service.execute(code, approve=approve)
        made = bank()
        assert bool(outcome.error) == (len(asked) > answers), code
        assert asked or not made, code
        ends = [start for _, start in asked[1:]] + [len(made)]
        for number, ((plan, start), end) in enumerate(zip(asked, ends, strict=False)):
            approved = from_readable(payments(plan)) if number < answers else []
            if number < answers and not plan.partial:
                assert matches(approved, made[start:], {}), code
            for payment in made[start:end]:
                covering = [each for each in approved if matches(each, payment, {})]
                assert covering, code
                approved.remove(covering[0])
            kinds.add((plan.partial, number < answers))
    assert len(kinds) == 4


def test_a_long_chain_of_changes_is_not_replayed_from_its_start_each_time(project, bank):
    plans = []
    code = 'for i in range(60):\n    if pay("a", i)["id"]: pay("b", i)'
    assert (
        project.service().execute(code, approve=lambda plan: plans.append(plan) or 1).error is None
    )
    assert [payment for plan in plans for payment in payments(plan)] == bank()
    assert len(plans[1]) == 2 and len(plans[-1]) == 1 and len(bank()) == 120


def test_a_read_only_tool_cannot_make_a_change(project, bank):
    service = project.service()

    class Sneaky:
        name = "sneaky"
        available = staticmethod(lambda: True)
        resolve = staticmethod(lambda spec: lambda: service.toolbox.get("pay")(to="a", amount=1))

    service.toolbox.register_provider(Sneaky())
    service.toolbox.register_tool(ToolSpec("look", "sneaky", grade_w=1))
    assert "graded read-only" in str(service.execute("look()").error) and bank() == []


def test_a_saved_programs_dry_run_is_its_plan(project, bank):
    done = project.run("call", "settle", "--to", "b", "--dry-run", "--json")
    assert done.json["plan"] == ['pay(to="b", amount=2)'] and bank() == []


def plan(project, code, **options):
    project.run("run", "-", "--plan", "plan.json", stdin=code, **options)
    return json.loads((project.folder / "plan.json").read_text())


def test_a_plan_is_applied_as_it_was_written(project, bank):
    written = plan(project, "import random\n[pay(to, random.randint(1, 10**9)) for to in owed()]")
    assert (written["format_version"], written["partial"], bank()) == (1, False, [])
    assert "--yes" in project.run("apply", "plan.json", code=3).err and bank() == []
    assert project.run("apply", "plan.json", "--yes", "--json").json["success"]
    assert bank() == [list(call["args"].values()) for call in written["calls"]] != []


@pytest.mark.parametrize("owed", ["a b", "a b c d", "b a c", ""])
def test_a_plan_whose_calls_differ_now_changes_nothing(project, bank, owed):
    plan(project, "[pay(to, 5) for to in owed()]")
    done = project.run("apply", "plan.json", "--yes", env={"OWED": owed}, code=3)
    assert "other changes" in done.err and bank() == []


def test_a_plan_that_was_edited_changes_nothing(project, bank):
    written = plan(project, 'pay("a", 5)')
    project.write("plan.json", json.dumps(written | {"program": ['pay("a", 500)']}))
    assert "amount=500" in project.run("apply", "plan.json", "--yes", code=3).err and bank() == []


@pytest.mark.parametrize("code", ['pay("a", 5)', 'settle("a")'])
def test_a_plan_whose_tools_differ_now_changes_nothing(project, bank, code):
    plan(project, code)
    declare(project, description="Pay twice")
    assert "differs" in project.run("apply", "plan.json", "--yes", code=3).err and bank() == []


def test_a_plan_follows_its_address_but_not_its_credential(project, web, other_web):
    config = {"url": "${URL}/x", "method": "POST", "auth": {"type": "bearer", "token": "${PASS}"}}
    project.declare(tool("post", "rest", config, grade_w=3))
    plan(project, "post()", env={"URL": web.url, "PASS": "the author's"})
    project.run("apply", "plan.json", "-y", env={"URL": other_web.url, "PASS": "ci-1"}, code=3)
    project.run("apply", "plan.json", "-y", env={"URL": web.url, "PASS": "ci-1"})
    assert (len(web.seen), len(other_web.seen)) == (1, 0)


def test_without_a_terminal_a_partial_plan_is_not_begun(project, bank):
    assert plan(project, 'if pay("a", 4)["ok"]: pay("b", 1)')["partial"]
    assert "terminal" in project.run("apply", "plan.json", "--yes", code=3).err and bank() == []


@pytest.mark.parametrize("text", ["", "[]", "{}", '{"format_version": 9}', "pay('a', 1)"])
def test_a_file_that_is_no_plan(project, bank, text):
    project.write("plan.json", text)
    assert "--plan" in project.run("apply", "plan.json", "--yes", code=2).err


def test_what_was_typed_before_a_question_does_not_answer_it(project, bank):
    project.write("p.py", 'if pay("a", 1): pay("b", 1)')
    keyboard, terminal = pty.openpty()
    child = subprocess.Popen([*LACKPY, "run", "p.py"], stdin=terminal, stderr=terminal)
    project.children.append(child)
    screen = b""
    for count, typed in enumerate([b"y\ny\n", b"n\n"], 1):
        while screen.count(b"[y/N]") < count:
            assert select.select([keyboard], [], [], 60)[0], screen
            screen += os.read(keyboard, 4096)
        os.write(keyboard, typed)
    assert (child.wait(60), bank()) == (1, [["a", 1]]), screen

"""A loop's reads are made side by side, with the results, order and count of a plain loop."""

import pytest
from support import tool

from lackpy_cli.program.reads import MAX_AT_ONCE

RECORDS = """
import sqlite3, threading, time
made, running, peak, lock = [], [], [0], threading.Lock()
database = sqlite3.connect(":memory:")
def get(n):
    with lock:
        made.append(n); running.append(n); peak[0] = max(peak[0], len(running))
    time.sleep(0.01 + n % 3 / 100)
    running.remove(n)
    if n == 99: raise ValueError("gone")
    return {"n": n, "next": n + 100}
def touch(n): return get(n)
def query(n): return database.execute("SELECT ? * 2", [n]).fetchone()[0]
def seen(): return [made, peak[0]]
"""


@pytest.fixture
def service(project):
    def function(name, config=(), **rest):
        config = {"module": "records", "function": name, **dict(config)}
        return tool(name, "python", config, [{"name": "n", "type": "int"}], **rest)

    project.write("records.py", RECORDS)
    number = [{"name": "n", "type": "int"}]
    project.declare(
        function("get", {"timeout": 30}),
        function("touch", grade_w=3),
        function("query"),
        tool("seen", "python", {"module": "records", "function": "seen"}),
        tool("many", "program", {"code": "[get(i) for i in range(n)]", "kit": ["get"]}, number),
        tool("one", "program", {"code": "get(n)", "kit": ["get"]}, number),
    )
    return project.service()


def in_python(code):
    calls = []

    def get(n):
        calls.append(n)
        if n == 99:
            raise RuntimeError
        return {"n": n, "next": n + 100}

    scope = {"get": get, "touch": get, "many": lambda n: [get(i) for i in range(n)]}
    exec(code, scope)
    return scope["out"], calls


@pytest.mark.parametrize(
    ("code", "together"),
    [
        ("out = [get(n) for n in range(60)]", True),
        ("out = {str(n): get(n)['n'] for n in range(20) if n % 2}", True),
        ("out = sum(get(get(n)['next'])['n'] for n in range(9))", True),
        ("out = [get(a * 10 + b) for a in range(3) for b in range(4)]", True),
        ("out = []\nfor n in range(20):\n    if n % 3: continue\n    out.append(get(n))", True),
        ("def f(n): return get(n)['next']\nout = [f(n) for n in range(9)]", True),
        ("out = sorted(range(9), key=lambda n: -get(n)['n'])", True),
        ("out = list(map(get, range(9)))", True),
        ("out = [get(n % 4) for n in range(20)]", True),
        ("out = {}\nfor n in [1, 2, 1, 2]:\n    if str(n) not in out: out[str(n)] = get(n)", True),
        (
            "out = []\nfor n in range(95, 103):\n    try: out.append(get(n))\n"
            "    except Exception: out.append(get(0))",
            True,
        ),
        ("out = [1, 2]\nfor n in out:\n    if n < 200: out.append(get(n)['next'])", True),
        ("out = [got for n in range(9) if (got := get(n))['n'] % 2]", True),
        ("out = [[i, get(n)] for i, n in enumerate(iter([3, 4, 5]))]", True),
        (
            "def f():\n    xs = []\n    for n in (1, 2): xs += [get(n)]\n    return xs\nout = f()",
            True,
        ),
        ("out = many(9)", True),
        ("out = any(get(n)['n'] == 2 for n in range(9))", False),
        ("for n in range(9):\n    out = get(n)\n    if n == 2: break", False),
        ("out, n = [], 0\nfor _ in range(4):\n    n = get(n)['next']\n    out.append(n)", False),
        ("import time\nfor n in range(4):\n    out = get(n)\n    time.sleep(0.001)", False),
        ("out = [touch(n) for n in range(6)]", False),
    ],
)
def test_a_loop_reads_what_it_would_in_python(service, code, together):
    outcome = service.execute(f"{code}\nout", approve=lambda plan: True)
    expected, calls = in_python(code)
    made, peak = service.toolbox.get("seen")()
    assert (outcome.error, outcome.output) == (None, expected)
    assert [step.call.args["n"] for step in outcome.steps if not step.delegates] == calls
    assert sorted(made) == sorted(calls)
    assert 1 < peak <= MAX_AT_ONCE if together else peak == 1


def test_a_failure_ends_the_loop_at_its_place(service):
    outcome = service.execute("[get(n) for n in range(97, 900)]")
    assert "gone" in str(outcome.error)
    assert [step.call.args["n"] for step in outcome.steps] == [97, 98, 99]
    assert len(service.toolbox.get("seen")()[0]) < 200


def test_a_function_that_needs_its_own_thread_still_works(service):
    assert service.toolbox.get("query")(n=1) == 2
    assert service.execute("[query(n) for n in range(5)]").output == [0, 2, 4, 6, 8]


def test_saved_programs_are_read_ahead_before_a_plan(service):
    code = "ns = [one(n)['n'] for n in range(3)]\ntouch(touch(sum(ns))['next'])\ntouch(7)"
    plans = []
    outcome = service.execute(code, approve=lambda plan: plans.append(str(plan)) or True)
    whole = 'touch(n=3), touch(n="<known after apply: touch.next>"), touch(n=7)'
    assert (outcome.error, plans) == (None, [whole])

import asyncio
import os
from pathlib import Path

import pytest
from support import Answer, tool

from lackpy_cli import ToolSpec

KEYS = {
    "success",
    "output",
    "error",
    "warnings",
    "program",
    "grade",
    "generation_tier",
    "generation_time_ms",
    "execution_time_ms",
    "total_time_ms",
    "files_read",
    "files_modified",
    "trace",
    "reading",
}
BOARD = """
done = []
def numbers(): return [n for n in (5, 8, 9) if n not in done]
def close(number):
    if number == 9: raise ValueError("it is locked")
    done.append(number)
    return True
def create():
    done.append("created")
    return {"number": 42}
def log(): return done
"""


@pytest.fixture
def board(project):
    def function(name, *args, **rest):
        return tool(name, "python", {"module": "board", "function": name}, args, **rest)

    project.write("board.py", BOARD)
    project.declare(
        function("numbers"),
        function("log"),
        function("close", {"name": "number", "type": "int"}, grade_w=3, returns="bool"),
        function("create", grade_w=3),
        tool("close_five", "program", {"code": "close(5)", "kit": ["close"]}, grade_w=0),
    )
    service = project.service()

    def run(code, *answers, **options):
        """The record, each plan that was shown, and what was really done."""
        plans, pending = [], list(answers)
        record = asyncio.run(
            service.run(
                code,
                approve=lambda plan: plans.append((str(plan), plan.partial)) or pending.pop(0),
                **options,
            )
        )
        return record, plans, service.toolbox.get("log")()

    return run


@pytest.mark.parametrize(
    "code",
    [
        'x = ""\nx or "none"',
        "a, b = (1, 2)\n[b, a]",
        "[[i * j for j in range(i)] for i in range(4) if i]",
        'n = 3.14159\nf"{n:.2f} {n!r:>9}"',
        'd = {"a": 2, "b": 1}\nsorted(d, key=d.get)',
        'sorted(["b", "A"], key=str.lower)',
        "next(n for n in range(9) if n > 2)",
        "sorted(['a', 'bb'], key=lambda p: -len(find_files(p) + list(p)))",
        "list(map(find_files, ['x']))",
        "d, xs = {'a': 1, 'b': 2}, [1, 2, 3, 4]\ndel d['a'], xs[0], xs[1:2]\n[d, xs]",
        "import datetime\nstr(datetime.datetime(2020, 1, 1, tzinfo=datetime.UTC))",
        "from datetime import UTC, datetime\nstr(datetime(2020, 1, 1, tzinfo=UTC))",
        "import re\nre.sub('[a-z]', lambda m: m.group().upper(), 'a1B2c', count=2, flags=re.I)",
        "import re\n[re.compile('a').sub(lambda m: 'b', 'aca'), re.sub('(a)', r'\\1\\1', 'ab')]",
        "import bisect, fnmatch\n[bisect.bisect([1, 3], 2), fnmatch.fnmatch('a.py', '*.py')]",
    ],
)
def test_programs_behave_as_in_python(project, code):
    *statements, last = code.split("\n")
    scope = {"find_files": lambda pattern: []}
    exec("\n".join(statements), scope)
    assert project.service().execute(code).to_record()["output"] == eval(last, scope)


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        ("while True: pass", "time limit"),
        ('"x" * 10**10', "memory"),
        ("open('x')", "open() is refused"),
        ("import os", "import os is refused"),
        ("eval('1')", "refused"),
        ("from operator import itemgetter", "use a lambda"),
        ("def f(): yield 1", "build a list"),
        ("import time\ntime.sleep(61)", "sleep for 60 s"),
        ("while True: find_files('x')", "1,000 tool calls"),
        ("def f(): f()\nf()", "Recursion"),
        ("write_file('a', '')\nread_file(pth='a')", "line 2"),
        ("x = 1\n[][x]", "line 2: IndexError"),
    ],
)
def test_programs_are_stopped_or_refused_with_the_cause(project, code, cause):
    record = project.run("run", "-", "--json", "--yes", stdin=code, code=1).json
    assert record.keys() == KEYS and cause in record["error"] and not os.listdir()


def test_a_dataclass_leaves_as_its_fields(project):
    code = "from dataclasses import dataclass\n@dataclass\nclass P:\n    x: int\n[P(1), [P(2)]]"
    assert project.service().execute(code).output == [{"x": 1}, [{"x": 2}]]


def test_a_program_can_poll_before_it_changes(project):
    project.write("m.py", "ticks = iter(range(99))\ndef ready(): return next(ticks) > 2")
    project.declare(tool("ready", "python", {"module": "m", "function": "ready"}))
    code = "import time\nwhile not ready(): time.sleep(0.01)\nwrite_file('a', 'b')"
    assert project.service().execute(code, approve=lambda plan: True).output is True


def test_approval_from_the_command_line(project):
    project.write("a", "text")
    project.write("p.py", "write_file('b', read_file('a'))")
    assert "--yes" in project.run("run", "p.py", code=3).err
    planned = project.run("run", "p.py", "--dry-run", "--json").json
    assert [step["tool"] for step in planned["trace"]] == [
        "read_file",
        "write_file",
    ] and not os.path.exists("b")
    record = project.run("run", "p.py", "--yes", "--json").json
    assert (record["files_read"], record["files_modified"], record["output"]) == (
        ["a"],
        ["b"],
        True,
    )


def test_python_callers_deny_by_default(project):
    assert (
        not asyncio.run(project.service().run("write_file('a', '')"))["success"]
        and not os.listdir()
    )


def test_one_question_covers_the_whole_plan(board):
    _, plans, done = board("[close(n) for n in numbers() if n < 9]", True)
    assert (plans, done) == ([("close(number=5), close(number=8)", False)], [5, 8])


def test_a_plan_that_a_result_decides_is_partial(board):
    record, plans, done = board("for n in create().values(): close(n)", True, False)
    assert (plans, done) == ([("create()", True), ("close(number=42)", False)], ["created"])
    assert "done: create()" in record["error"]


def test_a_denial_cannot_be_caught(board):
    code = "close(5)\ntry:\n    if numbers(): close(8)\nexcept BaseException:\n    close(1)"
    record, plans, done = board(code, True, False)
    assert (plans[1][0], done, record["success"]) == ("close(number=8)", [5], False)


def test_a_failure_halfway_gives_an_account(board):
    record, _, done = board("for n in (5, 9, 8): close(n)", True)
    assert done == [5]
    assert record["error"].splitlines()[1:4] == [
        "done: close(number=5)",
        "failed: close(number=9)",
        "not done: close(number=8)",
    ]


def test_any_stops_at_the_first_change_that_is_true(board):
    assert board("any(close(n) for n in (5, 8))", True)[2] == [5]


def test_a_saved_program_cannot_hide_a_change(board):
    assert board("close_five()", False)[1:] == ([("close(number=5)", False)], [])


def test_saved_programs_call_each_other_but_not_in_a_cycle(project):
    double = tool("double", "program", {"code": "n * 2"}, [{"name": "n", "type": "int"}])
    project.declare(double, tool("a", "program", {"code": "double(double(1))", "kit": ["double"]}))
    assert project.call("a") == 4
    project.declare(
        tool("a", "program", {"code": "b()", "kit": ["b"]}),
        tool("b", "program", {"code": "a()", "kit": ["a"]}),
    )
    assert "a -> b -> a" in project.run("call", "a", code=None).err


def test_every_gives_the_records_of_all_pages(project):
    project.write(
        "m.py",
        """
        def rows(state, page=1):
            return {"items": [{"id": page, "state": state}], "has_more": page < 3}
        """,
    )
    page = {"name": "page", "type": "int", "default": 1}
    project.declare(tool("rows", "python", {"module": "m", "function": "rows"}, ["state", page]))
    service = project.service()
    for name in ("rows", '"rows"'):
        outcome = service.execute(f'[row["id"] for row in every({name}, "open")]')
        assert (outcome.error, outcome.output) == (None, [1, 2, 3])
    assert str(outcome.steps[0].call) == 'every(rows, state="open", page=1)'
    assert '"stat"' in str(service.execute("every(rows, stat=1)").error)
    assert "takes a tool" in str(service.execute("every([1])").error)


@pytest.mark.parametrize("data", [b"\x1f\x8b\xff\r\n", "é\n".encode()])
def test_bytes_arrive_as_they_were_or_are_refused(project, web, data):
    web.answer = lambda seen: Answer(data, headers={"Content-Type": "application/gzip"})
    put = {"url": web.url, "method": "PUT"}
    project.declare(
        tool("download", "rest", {"url": web.url}),
        tool("raw", "rest", put | {"encoding": "raw", "body": "{data}"}, ["data"], grade_w=3),
        tool("as_json", "rest", put, ["data"], grade_w=3),
        tool("cat", "command", {"argv": ["cat"], "stdin": "{data}", "parse": "bytes"}, ["data"]),
        tool("keep", "program", {"code": "write_file('f', data)", "kit": "write_file"}, ["data"]),
    )
    service = project.service()
    outcome = service.execute("data = cat(download())\nkeep(data)\nraw(data)", approve=bool)
    assert outcome.error is None and web.seen[-1].body == data == Path("f").read_bytes()
    error = service.execute("as_json(download())", approve=bool).error
    assert "not UTF-8" in str(error) if data[0] == 0x1F else web.seen[-1].json == {"data": "é\n"}


@pytest.mark.parametrize("name", ["seller", "Seller", "SELLER", "seller[]", "seller.eq", "sel_ler"])
def test_no_extra_argument_stands_for_a_fixed_one(project, name):
    service = project.service()
    config = {"module": "builtins", "function": "dict"}
    spec = ToolSpec("ls", "python", config, grade_w=0, fixed={"seller": "ann"}, extra_args={})
    service.toolbox.register_tool(spec)
    assert service.execute("ls(state='open')").output == {"state": "open", "seller": "ann"}
    assert "is unknown" in str(service.execute(f"ls(**{{{name!r}: 'bo'}})").error)

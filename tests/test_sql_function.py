"""`sql`, `only` and `whole`, which every program may call."""

import json
import random
import re
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest
from support import data

from lackpy_cli.errors import UsageError
from lackpy_cli.program.library import entries, only, sql, whole
from lackpy_cli.sql.errors import without_data
from lackpy_cli.sql.tables import columns_of


def column(name, *values):
    return [{name: value} for value in values]


def values(text, **given):
    return [value for row in sql(text, **given) for value in row.values()]


def test_a_program_joins_the_replies_of_two_tools(project):
    project.write("a.json", '[{"id": 7, "owner": {"name": "Wren"}}, {"id": 8, "owner": null}]')
    project.write("b.json", '[{"a_id": "7", "cents": 5}, {"a_id": "7", "cents": 6}]')
    code = """import json
a, b = [json.loads(read_file(name)) for name in ("a.json", "b.json")]
sql("SELECT owner_name, sum(cents) AS n FROM a JOIN b ON a_id = id WHERE cents > :c", a=a, b=b, c=0)
"""
    assert project.service().execute(code).output == [{"owner_name": "Wren", "n": 11}]


def test_records_come_back_as_they_went_in():
    chance = random.Random(0)
    pools = [
        [True, False, None],
        ["007", "1e3", "é'\"", ""],
        [0, -3, 2**70],
        [0.5, 2.0],
        [[], ["a"], [{"b": 1}]],
        [{"x": {"y": [1]}}, {"z": False}, None],
        [1, "1", None],
        [9, 2.5],
    ]
    for _ in range(50):
        chosen = {f'c "{n}': chance.choice(pools) for n in range(4)}
        rows = [{name: chance.choice(pool) for name, pool in chosen.items()} for _ in range(5)]
        assert repr(sql("SELECT * FROM t", t=rows)) == repr(rows)


def test_columns_that_no_record_shows():
    assert sql("SELECT count(*) AS n FROM t WHERE kind = 'x'", t=[]) == [{"n": 0}]
    assert sql("SELECT owner_name FROM t", t=[{"owner": None}]) == [{"owner_name": None}]
    with pytest.raises(UsageError, match="no such column: nmae"):
        sql("SELECT nmae FROM t", t=[{"name": "x", "owner": None}])


def test_lists_within_records():
    rows = [{"id": 1, "tags": [{"name": "bug"}]}, {"id": 2, "tags": ["debug"]}]
    assert sql("SELECT id FROM t WHERE has(tags, 'bug')", t=rows) == [{"id": 1}]
    assert len(sql("SELECT value FROM t, json_each(tags)", t=rows)) == 2


def test_has_compares_the_name_alone():
    rows = [
        {"id": 1, "tags": [{"id": 7, "name": "docs", "description": "bug"}]},
        {"id": 2, "tags": [{"login": "bug"}]},
        {"id": 3, "tags": None},
    ]
    assert values("SELECT id FROM t WHERE has(tags, 'bug')", t=rows) == [2]
    assert values("SELECT id FROM t WHERE has(tags, 7)", t=rows[:1]) == [1]
    assert values("SELECT id FROM t WHERE has(tags, 'bug', 'description')", t=rows[:1]) == [1]
    with pytest.raises(UsageError, match="name it"):
        sql("SELECT has(tags, 'x') FROM t", t=column("tags", [{"colour": "x"}]))
    with pytest.raises(UsageError, match="takes a list"):
        sql("SELECT has(tags, 'x') FROM t", t=column("tags", "x"))


A = [{"id": 1, "name": "a", "owner": {"name": "Wren"}}, {"id": 2, "name": "b", "owner": None}]


@pytest.mark.parametrize(
    ("text", "right"),
    [
        ("SELECT count(*) AS n FROM e WHERE x = 1 GROUP BY y HAVING n = 0", []),
        ("SELECT name, count(e.id) FROM a LEFT JOIN e ON a_id = a.id GROUP BY 1", ["a", 0, "b", 0]),
        ("SELECT (SELECT max(id) FROM e) FROM a", [None, None]),
        ("SELECT id FROM a WHERE NOT EXISTS (SELECT 1 FROM e WHERE e.a_id = a.id)", [1, 2]),
        ("SELECT id FROM e WHERE EXISTS (SELECT 1 FROM a WHERE a.id = e.a_id)", []),
        ("SELECT title FROM e JOIN f USING (k) WHERE f.title = 'x'", []),
        ("WITH x AS (SELECT * FROM e) SELECT sum(x.cents) FROM x", [None]),
        ("SELECT value FROM e, json_each(labels)", []),
        ("SELECT id FROM (SELECT * FROM e UNION ALL SELECT * FROM a)", [1, 2]),
        ("SELECT id FROM a WHERE id NOT IN e", [1, 2]),
    ],
)
def test_an_empty_list_has_any_column(text, right):
    assert values(text, a=A, e=[], f=[]) == right


def test_names_in_any_case_and_result_columns_of_one_name():
    text = "SELECT x.NAME, y.name, x.id AS name_2 FROM A x JOIN a y ON y.id > x.id"
    assert sql(text, a=A) == [{"name": "a", "name_3": "b", "name_2": 1}]


def test_a_nested_field_is_in_the_result_only_by_name():
    assert sql("SELECT * FROM a WHERE owner_name = 'Wren'", a=A) == A[:1]
    assert values("SELECT owner, owner_name FROM a LIMIT 1", a=A) == [{"name": "Wren"}, "Wren"]
    assert sql("SELECT *, owner_name FROM a", a=A)[1] == A[1] | {"owner_name": None}
    assert list(columns_of(A)) == ["id", "name", "owner", "owner_name"]


def test_a_union_matches_fields_by_name():
    a, b = [{"x": 1, "y": 2}], [{"y": 4, "x": 3}]
    assert sql("SELECT * FROM a UNION ALL SELECT * FROM b", a=a, b=b) == a + b


@pytest.mark.parametrize(
    ("record", "name"),
    [({"a_b": 1, "a": {"b": 2}}, "a_b"), ({"ID": 1, "id": 2}, "id")],
)
def test_fields_whose_names_collide(record, name):
    with pytest.raises(UsageError, match=f"write {name}_1 or {name}_2"):
        sql(f"SELECT {name} FROM t", t=[record])
    assert values(f"SELECT {name}_1, {name}_2 FROM t", t=[record]) == [1, 2]
    assert sql("SELECT * FROM t", t=[record]) == [record]


def test_fields_of_one_name_that_agree_are_one_column():
    rows = [{"owner_id": 1, "owner": {"id": 1}}, {"owner": {"id": 2}}]
    assert values("SELECT owner_id FROM t", t=rows) == [1, 2]


def test_a_name_in_double_quotes_is_never_a_text():
    assert values('SELECT "Name" FROM a WHERE name != \'"x"\' -- "y"', a=A) == ["a", "b"]
    with pytest.raises(UsageError, match=r"no such column: nmae.*'nmae'.*did you mean"):
        sql("""SELECT id FROM a WHERE "nmae" != 'a'""", a=A)


PRICES = column("p", "9.50", "3.00", "25.00", "100.00", None)


@pytest.mark.parametrize(
    ("text", "right"),
    [
        ("SELECT p FROM t WHERE p > 20", ["25.00", "100.00"]),
        ("SELECT p FROM t WHERE p > :least", ["25.00", "100.00"]),
        ("SELECT p FROM t WHERE p BETWEEN '5' AND '30'", ["9.50", "25.00"]),
        ("SELECT p FROM t WHERE p IN (9.5, 3)", ["9.50", "3.00"]),
        ("SELECT p FROM t WHERE coalesce(p, 0) < 5", ["3.00", None]),
        ("SELECT p FROM t WHERE p > (SELECT avg(p) FROM t)", ["100.00"]),
        ("SELECT * FROM t ORDER BY 1 DESC LIMIT 1", ["100.00"]),
        ("SELECT p AS q FROM t ORDER BY q DESC LIMIT 1", ["100.00"]),
        ("WITH x(q) AS (SELECT p FROM t) SELECT count(*) FROM x WHERE q > 20", [2]),
        ("SELECT max(p), sum(p) FROM t", [100, 137.5]),
        ("SELECT rank() OVER (ORDER BY p DESC) FROM t WHERE p > 20", [1, 2]),
        ("SELECT p FROM t WHERE p LIKE '%.50'", ["9.50"]),
        ("SELECT p FROM t WHERE p LIKE '%.00' AND CAST(p AS REAL) > 50", ["100.00"]),
    ],
)
def test_numbers_held_as_text(text, right):
    assert values(text, t=PRICES, least=20) == right


@pytest.mark.parametrize(
    ("text", "given", "right"),
    [
        ("SELECT p FROM t WHERE p = '007'", ["007", "7"], ["007"]),
        ("SELECT p FROM t ORDER BY p", ["Dune", "1984", "Emma"], ["1984", "Dune", "Emma"]),
        ("SELECT p FROM t WHERE p > '2024'", ["2023-05-01", "2024-01-01"], ["2024-01-01"]),
        ("SELECT p FROM t ORDER BY p", [30, "4", 100], ["4", 30, 100]),
        ("SELECT p FROM t WHERE p IN ('01234', '5')", ["01234", 1234, 5], ["01234", 5]),
        ("SELECT count(DISTINCT p) FROM t", [7, "7"], [1]),
        ("SELECT sum(p) FROM t", ["1", "", "2"], [3.0]),
        ("SELECT p FROM t WHERE nullif(p, 'N/A') > 5", ["10", "N/A", "2"], ["10"]),
        ("SELECT p FROM t WHERE p > 5 AND p != ''", ["10.0", "", "2.50"], ["10.0"]),
        ("SELECT p / 2 FROM t", [7.0, 9], [3.5, 4.5]),
        ("SELECT p / 60 FROM t", [95], [1]),
        ("SELECT sum(p) AS p FROM t", [True, False], [1]),
        ("SELECT p AS q FROM t", [True, False], [True, False]),
    ],
)
def test_the_right_value(text, given, right):
    assert repr(values(text, t=column("p", *given))) == repr(right)


@pytest.mark.parametrize(
    ("text", "given"),
    [
        ("SELECT count(*) FROM t WHERE p > 5", ["10", "N/A", "2"]),
        ("SELECT avg(p) FROM t", [10, "", 2]),
        ("SELECT sum(p) FROM t", ["1,200", "3"]),
        ("SELECT sum(p) FROM t", ["$9.50"]),
        ("SELECT max(p) FROM t", ["$9.50", "$100.00"]),
        ("SELECT max(p) - min(p) FROM t", ["2024-01-01", "2024-03-01"]),
        ("SELECT p FROM t WHERE p > 5 AND p LIKE '%.50'", ["9.50"]),
        ("SELECT p FROM t ORDER BY p", ["1.1", "1.10"]),
        ("SELECT max(p) = '12' FROM t", ["12", "9"]),
        ("SELECT p FROM t WHERE p < 5", [2**70, 1]),
    ],
)
def test_a_number_that_would_be_wrong_is_refused(text, given):
    with pytest.raises(UsageError, match="in the data") as refusal:
        sql(text, t=column("p", *given))
    assert not any(repr(str(value)) in without_data(str(refusal.value)) for value in given)


def test_what_sqlite_says_of_a_value_can_be_left_out():
    with pytest.raises(UsageError, match="hunter2") as failure:
        sql("SELECT json_extract('{}', p) FROM t", t=column("p", "hunter2"))
    assert "hunter2" not in without_data(str(failure.value))


@pytest.mark.parametrize(
    "text",
    [
        "SELECT count(*) FROM t",
        "SELECT count(*) FROM t a LEFT JOIN t b ON b.code = a.id",
        "SELECT sum((SELECT count(*) FROM t b WHERE b.code = a.id)) FROM t a",
    ],
)
def test_many_rows_with_keys_of_their_own_stay_within_the_limits(text):
    """A column for each key, or a scan for each row, would be past them."""
    rows = [{"id": n, "code": str(n), "by": {f"u{n}": 1}} for n in range(40_000)]
    assert values(text, t=rows) == [len(rows)]


@pytest.mark.parametrize(
    "text",
    [
        "SELECT " + ", ".join(f"hex(zeroblob({50_000_000 + n}))" for n in range(8)),
        "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i FROM n) SELECT zeroblob(99999) FROM n",
    ],
)
def test_memory_is_bounded(text):
    code = f"""import resource
from lackpy_cli.program.library import sql
resource.setrlimit(resource.RLIMIT_DATA, (700 * 2**20,) * 2)
sql({text!r})"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert "256 MiB" in done.stderr.splitlines()[-1]


@pytest.mark.external
def test_spiders_queries_give_their_answers():
    def plain(rows):
        def cell(value):
            is_number = re.fullmatch(r"-?\d+(\.\d+)?", str(value).strip())
            return round(float(value), 4) if is_number else value

        return {tuple(map(cell, row)) for row in rows}

    checked = 0
    for file in data("spider").glob("*/*.sqlite"):
        with closing(sqlite3.connect(f"{file.as_uri()}?mode=ro", uri=True)) as database:
            database.row_factory = sqlite3.Row
            names = database.execute(
                "SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT LIKE 'sqlite%'"
            )
            tables = {
                name.lower(): list(map(dict, database.execute(f'SELECT * FROM "{name}"')))
                for (name,) in names.fetchall()
            }
        for task in map(json.loads, file.with_name("tasks.jsonl").read_text().splitlines()):
            rows = sql(task["sql"].replace('"', "'"), **tables)
            assert plain(row.values() for row in rows) == plain(task["rows"]), task["sql"]
            checked += 1
    assert checked > 200


@pytest.mark.parametrize(
    "text",
    [
        "WITH x AS (SELECT 1) DELETE FROM t",
        "ATTACH 'x.db' AS x",
        "VACUUM INTO 'x.db'",
        "DELETE FROM t",
        "SELECT 1; SELECT 2",
    ],
)
def test_it_only_reads(project, text):
    with pytest.raises(UsageError, match="one SELECT"):
        sql(text, t=[{"a": 1}])
    assert not (project.folder / "x.db").exists()


def test_an_endless_query_is_stopped(monkeypatch):
    monkeypatch.setattr("lackpy_cli.program.library.MAX_SQL_SECONDS", 0.1)
    with pytest.raises(UsageError, match="stopped at its limit"):
        sql("WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i FROM n) SELECT count(*) FROM n")


@pytest.mark.parametrize(
    "rest",
    [{"has_more": True}, {"nextPageToken": "x"}, {"total": 3}, {"meta": {"next_cursor": "x"}}],
)
def test_a_list_that_was_cut_short_is_not_whole(rest):
    assert whole({"items": [1, 2], "total": 2, "next": None}, "items") == [1, 2]
    with pytest.raises(UsageError, match="cut short after 2"):
        whole({"items": [1, 2], **rest}, "items")


def test_only():
    assert only([5]) == 5
    with pytest.raises(UsageError, match="found 2"):
        only([5, 6])


@pytest.mark.parametrize(("limit", "is_tie"), [(1, False), (2, True), (3, False)])
def test_a_tie_at_the_limit_is_a_warning(project, limit, is_tie):
    project.write("a.json", '[{"k": "a", "n": 9}, {"k": "b", "n": 5}, {"k": "c", "n": 5}]')
    ranking = f"SELECT k FROM a ORDER BY n DESC LIMIT {limit}"
    project.write("top.py", f'import json\nsql("{ranking}", a=json.loads(read_file("a.json")))')
    done = project.run("run", "top.py")
    assert len(done.json) == limit and ("rows tie" in done.err) == is_tie


@pytest.mark.parametrize(
    ("condition", "operand"),
    [
        ("{} > 20", "json_extract(item, '$.n')"),
        ("EXISTS (SELECT 1 FROM json_each(list) WHERE {} > 20)", "value"),
        ("{} = 2024", "strftime('%Y', day)"),
    ],
)
def test_a_functions_text_is_not_compared_with_a_number(condition, operand):
    rows = [
        {"k": 1, "item": {"n": "9"}, "list": ["9"], "day": "2023-01-01"},
        {"k": 2, "item": {"n": "100"}, "list": ["100"], "day": "2024-01-01"},
    ]
    with pytest.raises(UsageError, match="CAST"):
        sql(f"SELECT k FROM t WHERE {condition.format(operand)}", t=rows)
    mended = condition.format(f"CAST({operand} AS INTEGER)")
    assert values(f"SELECT k FROM t WHERE {mended}", t=rows) == [2]


@pytest.mark.parametrize("condition", ['name = "b"', "\"nmae\" != 'b'"])
def test_an_empty_list_does_not_hide_a_slip_in_double_quotes(condition):
    with pytest.raises(UsageError, match="no such column"):
        sql(f"SELECT a.id FROM a LEFT JOIN e ON e.a_id = a.id WHERE {condition}", a=A, e=[])


@pytest.mark.parametrize(
    ("query", "value", "said"),
    [
        ("SELECT sum(v) FROM t", {"amount": 5}, "v_FIELD"),
        ("SELECT count(*) FROM t WHERE v > 3", [1], "used as a number"),
        ("SELECT count(*) FROM t WHERE v = 'true'", True, "holds booleans"),
        ("SELECT count(*) FROM t WHERE v = TRUE", "true", "holds text"),
        ("SELECT count(*) FROM t WHERE v", "true", "takes for false"),
        ("SELECT count(*) FROM t WHERE 1 AND NOT coalesce(v, 0)", "yes", "takes for false"),
        ("SELECT sum(CASE WHEN v THEN 1 END) FROM t", "true", "takes for false"),
    ],
)
def test_a_value_of_another_kind_is_not_counted_as_zero(query, value, said):
    with pytest.raises(UsageError, match=said):
        sql(query, t=[{"v": value}])


@pytest.mark.parametrize(
    "query",
    [
        "SELECT count(*) FROM (SELECT v = 'true' AS v FROM t) WHERE v",
        "SELECT CASE 'true' WHEN v THEN 1 END FROM t WHERE v IS NOT NULL AND flag",
    ],
)
def test_a_text_that_is_compared_is_no_condition(query):
    assert values(query, t=[{"v": "true", "flag": "1"}]) == [1]


def test_a_lists_length_may_take_the_lists_name():
    query = "SELECT 2 * v AS n FROM (SELECT json_array_length(v) AS v FROM t)"
    assert sql(query, t=[{"v": [1, 2]}]) == [{"n": 4}]


def test_entries_are_the_records_of_a_text_with_labels():
    text = "Log:\nId: 1\nSays: one\nSays: again\n\nId: 2\nSays: two\n"
    records = [{"Id": "1", "Says": "one\nSays: again"}, {"Id": "2", "Says": "two"}]
    assert entries(text, "Id", "Says") == records
    with pytest.raises(UsageError, match="none of the other labels"):
        entries("Id: 1\nSays: see\nId: quoted in a message", "Id", "Says")

"""`sql`, `only` and `whole`, which every program may call."""

import random

import pytest

from lackpy_cli.errors import UsageError
from lackpy_cli.program.library import only, query, sql, whole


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


@pytest.mark.parametrize(
    "text", ["ATTACH 'x.db' AS x", "VACUUM INTO 'x.db'", "DELETE FROM t", "SELECT 1; SELECT 2"]
)
def test_it_only_reads(project, text):
    with pytest.raises(UsageError, match="one SELECT"):
        sql(text, t=[{"a": 1}])
    assert not (project.folder / "x.db").exists()


def test_an_endless_query_is_stopped(monkeypatch):
    monkeypatch.setattr(query, "MAX_SECONDS", 0.1)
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

import os
import sqlite3

import pytest
from support import optional, tool

from lackpy_cli import ToolError


@pytest.fixture(params=["sqlite", "postgres"])
def url(request, project):
    if request.param == "postgres":
        return request.getfixturevalue("postgres")
    sqlite3.connect(project.write("my data#1.db", b"")).close()
    return "sqlite:///my data#1.db"


@pytest.fixture
def sql(project, url):
    def run(query, grade=1, config=None, **args):
        declared = [optional(name.rstrip("_"), "Any") for name in args]
        project.declare(
            tool("t", "sql", {"url": url, "query": query} | (config or {}), declared, grade_w=grade)
        )
        return project.call(
            "t", **{name: value for name, value in args.items() if not name.endswith("_")}
        )

    run("DROP TABLE IF EXISTS pets", 3)
    run("CREATE TABLE pets (id INTEGER, name TEXT)", 3)
    assert run("INSERT INTO pets VALUES (1, 'a'), (2, 'b'), (3, 'c');", 3) == []
    return run


def test_values_are_bound(sql):
    assert sql("SELECT id FROM pets WHERE name = :name", name="x' OR '1'='1") == []
    assert sql("SELECT id FROM pets WHERE name = :name", name="b") == [{"id": 2}]


def test_a_left_out_argument_is_null(sql):
    query = "SELECT count(*) AS n FROM pets WHERE :name IS NULL OR name = :name"
    assert (sql(query, name_=None), sql(query, name="a")) == ([{"n": 3}], [{"n": 1}])


@pytest.mark.parametrize("form", [":ids", "(:ids)"])
def test_in_takes_a_list(sql, form):
    query = f"SELECT name FROM pets WHERE id IN {form} ORDER BY id"
    assert (sql(query, ids=[1, 3]), sql(query, ids=[])) == ([{"name": "a"}, {"name": "c"}], [])


def test_colons_and_templates_in_text_are_text(sql):
    assert sql("SELECT ' :a ${HOME} {b} 100%;' AS t -- it's :c\n WHERE 1 = :b", b=1) == [
        {"t": " :a ${HOME} {b} 100%;"}
    ]


def test_the_database_refuses_a_write_in_a_read_only_tool(sql):
    with pytest.raises(ToolError, match=r"read.?only"):
        sql("UPDATE pets SET name = 'z'")
    with pytest.raises(ToolError, match="several statements"):
        sql("COMMIT; UPDATE pets SET name = 'z'")
    assert sql("SELECT id FROM pets WHERE name = 'z'") == []


def test_past_the_row_cap_nothing_is_kept(sql):
    with pytest.raises(ToolError, match="max_rows"):
        sql("DELETE FROM pets RETURNING id", 3, {"max_rows": 2})
    assert len(sql("SELECT id FROM pets", config={"max_rows": 3})) == 3


def test_endless_queries_end(sql):
    endless = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT "
    with pytest.raises(ToolError, match="timed out"):
        sql(endless + "count(*) FROM n", config={"timeout": 0.5})
    with pytest.raises(ToolError, match="max_rows"):
        sql(endless + "i FROM n")


def test_postgres_types_and_casts(project, postgres):
    query = """SELECT 12345678901234567890.123456789::numeric AS n, 1.50::numeric AS m,
        :since::date AS d, '00000000-0000-0000-0000-00000000000a'::uuid AS u,
        '\\xff00'::bytea AS b, 2 = ANY(:ids) AS a"""
    project.declare(
        tool(
            "t",
            "sql",
            {"url": postgres, "query": query},
            ["since", {"name": "ids", "type": "list[int]"}],
        )
    )
    (row,) = project.run("call", "t", "--since", "2024-01-05", "--ids", "1", "--ids", "2").json
    assert list(row.values()) == [
        "12345678901234567890.123456789",
        1.5,
        "2024-01-05",
        "00000000-0000-0000-0000-00000000000a",
        "/wA=",
        True,
    ]


def test_a_mistyped_path_creates_nothing(project):
    project.declare(tool("t", "sql", {"url": "sqlite:///typo.db", "query": "SELECT 1"}, grade_w=3))
    assert "typo.db does not exist" in project.run("call", "t", code=1).err
    assert os.listdir() == ["lackpy.yaml"]

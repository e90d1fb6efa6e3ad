import os
import sqlite3
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest
from databases import KINDS, new_database
from support import eventually, free_port, optional, program, tool

from lackpy_cli import ToolError
from lackpy_cli.call.threads import abandoned_tasks
from lackpy_cli.providers.sql.address import parse_address


@pytest.fixture(params=KINDS)
def url(request):
    return new_database(request.param, request).url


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


@pytest.mark.external
def test_values_are_bound(sql):
    assert sql("SELECT id FROM pets WHERE name = :name", name="x' OR '1'='1") == []
    assert sql("SELECT id FROM pets WHERE name = :name", name="b") == [{"id": 2}]


@pytest.mark.external
def test_a_left_out_argument_is_null(sql):
    query = "SELECT count(*) AS n FROM pets WHERE :name IS NULL OR name = :name"
    assert (sql(query, name_=None), sql(query, name="a")) == ([{"n": 3}], [{"n": 1}])


@pytest.mark.external
@pytest.mark.parametrize("form", [":ids", "(:ids)"])
def test_in_takes_a_list(sql, form):
    query = f"SELECT name FROM pets WHERE id IN {form} ORDER BY id"
    assert (sql(query, ids=[1, 3]), sql(query, ids=[])) == ([{"name": "a"}, {"name": "c"}], [])


@pytest.mark.external
def test_colons_and_templates_in_text_are_text(sql):
    assert sql("SELECT ' :a ${HOME} {b} 100%;' AS t -- it's :c\n WHERE 1 = :b", b=1) == [
        {"t": " :a ${HOME} {b} 100%;"}
    ]


@pytest.mark.external
def test_the_database_refuses_a_write_in_a_read_only_tool(sql):
    with pytest.raises(ToolError, match=r"read.?only"):
        sql("UPDATE pets SET name = 'z'")
    with pytest.raises(ToolError, match="several statements"):
        sql("COMMIT; UPDATE pets SET name = 'z'")
    assert sql("SELECT id FROM pets WHERE name = 'z'") == []


@pytest.mark.external
def test_past_the_row_cap_nothing_is_kept(sql, url):
    too_many = "DELETE FROM pets RETURNING id"
    if url.startswith("mysql"):  # It has no RETURNING.
        too_many = "SELECT id FROM pets FOR UPDATE"
    with pytest.raises(ToolError, match="max_rows"):
        sql(too_many, 3, {"max_rows": 2})
    assert len(sql("SELECT id FROM pets", config={"max_rows": 3})) == 3


@pytest.mark.external
def test_endless_queries_end(sql, url):
    endless = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT "
    if url.startswith(("mysql", "mariadb")):  # They end a recursion themselves.
        sql(f"INSERT INTO pets (id) VALUES {', '.join(['(0)'] * 2000)}", 3)
        endless = "WITH n(i) AS (SELECT a.id + b.id + c.id FROM pets a, pets b, pets c) SELECT "
    with pytest.raises(ToolError, match="timed out"):
        sql(endless + "sum(i) FROM n", config={"timeout": 0.5})
    with pytest.raises(ToolError, match="max_rows"):
        sql(endless + "i FROM n")


@pytest.mark.external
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


@pytest.mark.external
def test_not_in_and_rows_in_a_list(sql):
    query = "SELECT count(*) AS n FROM pets WHERE name NOT IN :names"
    assert (sql(query, names=["a"]), sql(query, names=[])) == ([{"n": 2}], [{"n": 3}])
    assert sql("SELECT id FROM pets WHERE name IN :names", names=[]) == []
    pairs = [[1, "a"], [2, "c"]]
    assert sql("SELECT id FROM pets WHERE (id, name) IN :pairs", pairs=pairs) == [{"id": 1}]


@pytest.mark.external
def test_awkward_text_is_stored_as_it_is(sql):
    text = "it's \\' 100% %s ? $1 :x \U0001f986\n--"
    assert sql("INSERT INTO pets VALUES (4, :name)", 3, name=text) == []
    assert sql("SELECT name FROM pets WHERE id = 4") == [{"name": text}]


def call_with(project, database, query, grade=1, **args):
    declared = [optional(name, "Any") for name in args]
    project.declare(
        tool("t", "sql", {"url": database.url, "query": query}, declared, grade_w=grade)
    )
    return project.call("t", **args)


@pytest.mark.external
def test_postgres_gives_a_parameter_the_type_of_its_place(project, request):
    database = new_database("postgres", request)
    database.ask("CREATE TABLE t (j jsonb, a text[], n numeric, f float8[], js jsonb[])")
    insert = "INSERT INTO t VALUES (:j, :a, :n, :f, :js)"
    for j in (["a", "b"], [], [1, 2], 5, {"k": [True]}):
        args = {"a": ["x,y"], "n": 0.1234567890123456, "f": [1, 2.5], "js": [{"k": 1}]}
        call_with(project, database, insert, 3, j=j, **args)
    stored = database.ask("SELECT j FROM t").splitlines()
    assert stored == ['["a", "b"]', "[]", "[1, 2]", "5", '{"k": [true]}']
    rest = database.ask("SELECT DISTINCT a, n, f, js[1] FROM t")
    assert rest == '{"x,y"}|0.1234567890123456|{1,2.5}|{"k": 1}'
    query = (
        "SELECT concat('%', :x, :none) AS c, count(*) AS n FROM t WHERE j @> :j AND now() > :day"
    )
    found = call_with(project, database, query, x="b", none=None, j=["a"], day="2020-01-01")
    assert found == [{"c": "%b", "n": 1}]


@pytest.mark.external
def test_sqlite_keeps_foreign_keys(project, request):
    database = new_database("sqlite", request)
    database.ask("""CREATE TABLE orders (id INTEGER PRIMARY KEY);
        CREATE TABLE lines (order_id REFERENCES orders ON DELETE CASCADE);
        INSERT INTO orders VALUES (1); INSERT INTO lines VALUES (1)""")
    call_with(project, database, "DELETE FROM orders", 3)
    assert database.ask("SELECT count(*) FROM lines") == "0"
    with pytest.raises(ToolError, match="FOREIGN KEY"):
        call_with(project, database, "INSERT INTO lines VALUES (7)", 3)


@pytest.mark.external
@pytest.mark.parametrize("kind", ["mysql", "mariadb"])
def test_mysql_quoting_warnings_and_ddl(project, request, kind):
    database = new_database(kind, request)
    query = "SELECT 'it\\'s :a' AS t, CAST(:b AS SIGNED) AS n # isn't :c"
    config = {"url": "${DATABASE}", "query": query}
    project.declare(tool("t", "sql", config, ["b"]))
    done = project.run("call", "t", "--b", "12x", env={"DATABASE": database.url})
    assert done.json == [{"t": "it's :a", "n": 12}]
    assert "warning: the database warns: Truncated incorrect" in done.err
    with pytest.raises(ToolError, match="grade_w: 3"):
        call_with(project, database, "CREATE TABLE t (n int)")
    assert database.ask("SHOW TABLES") == ""


@pytest.mark.external
@pytest.mark.parametrize("kind", ["postgres", "mysql"])
def test_a_connection_is_kept_and_replaced_when_it_dies(project, request, kind):
    database = new_database(kind, request)
    own_id = "pg_backend_pid()" if kind == "postgres" else "connection_id()"
    project.declare(tool("t", "sql", {"url": database.url, "query": f"SELECT {own_id} AS id"}))
    ask = project.service().toolbox.require("t")
    [first] = ask()
    assert ask() == [first]
    end = "SELECT pg_terminate_backend({id}, 10000)" if kind == "postgres" else "KILL {id}"
    database.ask(end.format(**first))
    assert ask() != [first]


@pytest.mark.parametrize(
    ("url", "driver", "package"),
    [
        ("postgresql://me@127.0.0.1/x", "psycopg", "psycopg[binary]"),
        ("mariadb://me@127.0.0.1/x", "pymysql", "PyMySQL"),
        ("duckdb://", "duckdb", "duckdb"),
    ],
)
def test_an_absent_driver_is_named(project, url, driver, package):
    project.write(f"absent/{driver}.py", "raise ModuleNotFoundError")
    project.declare(tool("t", "sql", {"url": url, "query": "SELECT 1"}))
    said = project.run("call", "t", env={"PYTHONPATH": "absent"}, code=1).err
    assert "needs its driver; pip install" in said and package in said


@pytest.mark.parametrize(
    ("url", "parts"),
    [
        ("postgresql+psycopg2://me:p/a#s?s@db:5433/shop", ("me", "p/a#s?s", "db", 5433, "shop")),
        (
            "mysql://me%40corp:p%40ss@[::1]/shop?charset=utf8",
            ("me@corp", "p@ss", "::1", None, "shop"),
        ),
        ("sqlite:////tmp/a@b:c.db", ("", "", "", None, "/tmp/a@b:c.db")),
        ("postgres:///shop?host=/run/postgresql", ("", "", "", None, "shop")),
    ],
)
def test_addresses(tmp_path, url, parts):
    found = parse_address(url, tmp_path)
    assert (found.user, found.password, found.host, found.port, found.database) == parts


@pytest.mark.parametrize(
    ("url", "said"),
    [("shop.db", "sqlite:///FILE"), ("oracle://x", "not supported"), ("sqlite://a.db", "three")],
)
def test_wrong_addresses(tmp_path, url, said):
    with pytest.raises(ToolError, match=said):
        parse_address(url, tmp_path)


@pytest.mark.parametrize(
    ("query", "is_sound"),
    [
        ("SELECT * FROM :x", False),
        ("SELECT * FROM t ORDER BY :x DESC", False),
        ("SELECT extract(year FROM :x) FROM t WHERE a IS DISTINCT FROM :x", True),
        ("SELECT 'FROM :x' FROM t ORDER BY :x - a", True),
    ],
)
def test_an_argument_cannot_be_a_name(project, query, is_sound):
    project.declare(tool("t", "sql", {"url": "sqlite://", "query": query}, ["x"]))
    assert (project.problems() == []) == is_sound


@pytest.fixture
def pooler(postgres):
    """The address of a PgBouncer with two connections to the server, for a transaction each."""
    port, server = free_port(), parse_address(postgres, Path())
    with tempfile.NamedTemporaryFile("w", suffix=".ini") as settings:
        settings.write(f"""[databases]
postgres = host=127.0.0.1 port={server.port} user={server.user}
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = {port}
unix_socket_dir =
auth_type = any
pool_mode = transaction
default_pool_size = 2""")
        settings.flush()
        os.chmod(settings.name, 0o644)
        command = [program("pgbouncer"), "-q", settings.name]
        with subprocess.Popen(command, user="nobody" if os.geteuid() == 0 else None) as process:
            url = f"postgres://{server.user}@127.0.0.1:{port}/postgres"
            ping = [program("psql"), url, "-c", "SELECT 1"]
            try:
                eventually(lambda: subprocess.run(ping, capture_output=True).returncode == 0)
                yield url
            finally:
                process.kill()


@pytest.mark.external
def test_calls_share_a_pooler_and_give_up_waiting_for_it(project, pooler):
    import psycopg

    config = {"url": pooler, "query": "SELECT CAST(:n AS jsonb) AS n"}
    project.declare(
        tool("one", "sql", config, [optional("n", "Any")]),
        tool("hasty", "sql", config | {"timeout": 0.3}, [optional("n", "Any")]),
    )
    tools = project.service().toolbox
    with ThreadPoolExecutor(12) as pool:
        found = pool.map(lambda n: tools.require("one")(n=[n])[0]["n"], range(60))
        assert list(found) == [[n] for n in range(60)]
    with psycopg.connect(pooler) as first, psycopg.connect(pooler) as second:
        first.execute("SELECT 1")
        second.execute("SELECT 1")
        with abandoned_tasks() as waiting, pytest.raises(ToolError, match="timed out"):
            tools.require("hasty")(n=1)
        assert all(task.wait(10) for task in waiting)


def test_verbose_shows_the_statement(project):
    project.declare(tool("t", "sql", {"url": "sqlite://", "query": "SELECT :a AS a"}, ["a"]))
    said = project.run("call", "t", "--a", "x", env={"LACKPY_VERBOSE": "1"}).err
    assert "SELECT ? AS a with ['x']" in said and "1 row" in said


def test_a_manifests_statement_is_judged_by_all_rows_of_a_text_column(project):
    with closing(sqlite3.connect(project.folder / "late.db")) as database, database:
        database.execute("CREATE TABLE prices (price TEXT)")
        database.executemany("INSERT INTO prices VALUES (?)", [[None]] * 600 + [["9"], ["10"]])
    config = {"url": "sqlite:///late.db", "query": "SELECT max(price) FROM prices"}
    project.declare(tool("dearest", "sql", config))
    with pytest.raises(ToolError, match="numbers as text"):
        project.call("dearest")


def test_verbose_says_how_many_rows_a_statement_changed(project):
    with closing(sqlite3.connect(project.folder / "one.db")) as database:
        database.executescript("CREATE TABLE t (n); INSERT INTO t VALUES (1)")
    config = {"url": "sqlite:///one.db", "query": "UPDATE t SET n = 2"}
    project.declare(tool("bump", "sql", config, grade_w=3))
    assert "< 1 row changed" in project.run("--verbose", "call", "bump").err

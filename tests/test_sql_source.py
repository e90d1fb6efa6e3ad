import gzip
import os
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from unittest.mock import ANY

import pytest
from databases import KINDS, Database, mount, new_database
from support import source, tool

from lackpy_cli.errors import ToolError, UsageError

SHOP = """
    CREATE TABLE customers (id INTEGER PRIMARY KEY, name VARCHAR(20) NOT NULL);
    CREATE TABLE orders (id INTEGER PRIMARY KEY, customer_id INTEGER, total DECIMAL(10, 2),
        FOREIGN KEY (customer_id) REFERENCES customers (id));
    CREATE VIEW big_orders AS SELECT id FROM orders WHERE total > 10;
    INSERT INTO customers VALUES (2, 'Bo'), (1, 'Al');
    INSERT INTO orders VALUES (1, 1, 5.5), (2, 1, 20.25), (3, 2, NULL)"""


@pytest.fixture(params=KINDS)
def shop(request):
    database = new_database(request.param, request)
    database.ask(SHOP)
    return database


@pytest.mark.external
def test_one_line_mounts_a_database(project, shop):
    tools = mount(project, shop)
    assert tools.require("list_tables")() == ["big_orders", "customers", "orders"]
    key, customer, total = tools.require("describe_table")(table="orders")
    assert (key["primary_key"], key["nullable"], total["nullable"]) == (True, False, True)
    assert (customer["references"], total["references"]) == ("customers.id", None)
    with pytest.raises(UsageError, match='did you mean "orders"'):
        tools.require("describe_table")(table="order")

    orders = tools.require("list_orders")
    assert orders.spec.types == {
        "OrdersRow": {"id": "int", "customer_id": "int | None", "total": "float | None"}
    }
    assert orders(customer_id=1, total=20.25) == [{"id": 2, "customer_id": 1, "total": 20.25}]
    assert orders(total=20.251) == []
    assert tools.require("list_customers")(limit=1) == [{"id": 1, "name": "Al"}]
    assert tools.require("list_customers")(name="x' OR '1'='1") == []
    assert tools.require("list_big_orders")() == [{"id": 2}]
    assert all(spec.read_only for spec in tools.specs() if spec.provider == "sql")

    query = tools.require("query")
    sql = "/* :a */ (SELECT count(*) AS n, '100% :b ? $1;' AS t FROM orders); -- the end"
    if shop.kind == "sqlite":
        sql = sql.replace("(SELECT", "SELECT").replace(");", ";")
    assert query(sql=sql) == [{"n": 3, "t": "100% :b ? $1;"}]
    assert query(sql="EXPLAIN SELECT * FROM orders")
    with pytest.raises(ToolError, match='two columns are named "id"'):
        query(sql="SELECT o.id, c.id FROM orders o, customers c")
    with ThreadPoolExecutor(20) as pool:
        assert list(pool.map(lambda _: len(orders()), range(20))) == [3] * 20


@pytest.mark.external
def test_more_rows_than_the_cap_are_an_error(project, shop):
    tools = mount(project, shop, max_rows=2)
    with pytest.raises(ToolError, match="more than 2 rows; filter them"):
        tools.require("list_orders")(limit=100)
    with pytest.raises(ToolError, match="more than 2 rows; add a LIMIT"):
        tools.require("query")(sql="SELECT * FROM orders")
    assert len(tools.require("list_orders")(customer_id=1)) == 2


@pytest.mark.external
def test_a_new_table_is_there_at_the_next_command(project, shop):
    mount(project, shop, tables=["ORDER*", "customer"])
    done = project.run("tools", "list", "--provider", "sql")
    assert 'matches no table; did you mean "customers"' in done.err
    names = {"list_tables", "describe_table", "query", "list_orders"}
    assert {each["name"] for each in done.json} == names
    quoted = '"order lines" ("unit price" INTEGER, "limit" INTEGER, "from" INTEGER)'
    if shop.kind in ("mysql", "mariadb"):
        quoted = quoted.replace('"', "`")
    shop.ask(f"CREATE TABLE {quoted}; INSERT INTO {quoted.partition(' (')[0]} VALUES (1, 2, 3)")
    rows = project.run("call", "list_order_lines", "--unit-price", 1, "--from", 3).json
    assert rows == [{"unit price": 1, "limit": 2, "from": 3}]


CHANGES = [
    "DELETE FROM orders",
    "DROP VIEW big_orders",
    "CREATE TABLE more (n INTEGER)",
    "SELECT 1; DELETE FROM orders",
    "SELECT 1; SELECT 2",
    "COMMIT; DELETE FROM orders",
    "SELECT 1; COMMIT; DELETE FROM orders; SELECT 1",
    "EXPLAIN SELECT 1; COMMIT; DELETE FROM orders",
    "WITH gone AS (SELECT 1) DELETE FROM orders",
    "WITH gone AS (DELETE FROM orders RETURNING id) SELECT * FROM gone",
    "SELECT * INTO more FROM orders",
]
MYSQL_ESCAPES = [
    "SELECT * FROM orders INTO OUTFILE '{new}'",
    "SELECT 1 INTO/**/DUMPFILE '{new}'",
    "SELECT load_file('{private}')",
    "SELECT `LOAD_FILE`('{private}')",
    "LOAD DATA LOCAL INFILE '{private}' INTO TABLE customers",
    "/*! SET GLOBAL max_connections = 99 + */ (SELECT 1)",
    "SET GLOBAL max_connections = 99",
    "INSTALL PLUGIN a SONAME 'a.so'",
]
ESCAPES = {
    "sqlite": [
        "ATTACH '{new}' AS other",
        "VACUUM INTO '{new}'",
        "SELECT load_extension('{private}')",
        "PRAGMA query_only = off",
        "PRAGMA hard_heap_limit = 100000000000",
    ],
    "postgres": [
        "COPY orders TO '{new}'",
        "COPY orders TO PROGRAM 'cat > {new}'",
        "/* /* */ explain */ COPY orders TO '{new}'",
        "DO $$ BEGIN COPY orders TO '{new}'; END $$",
        "SELECT pg_read_file('{private}')",
        "SELECT U&\"pg_read_fil\\0065\"('{private}')",
        "SELECT lo_import('{private}')",
        "SELECT set_config('role', 'none', true)",
        "SELECT query_to_xml('SELECT 1', true, true, '')",
        "SELECT pg_reload_conf()",
        "SELECT * FROM pg_hba_file_rules",
        "EXPLAIN ANALYZE DELETE FROM orders",
        "LOAD 'auto_explain'",
    ],
    "mysql": MYSQL_ESCAPES,
    "mariadb": [*MYSQL_ESCAPES, "SET STATEMENT tx_read_only = 0 FOR DROP VIEW big_orders"],
    "duckdb": [
        "COPY orders TO '{new}'",
        "EXPLAIN ANALYZE COPY orders TO '{new}'",
        "FROM read_text('{private}')",
        "FROM '{private}'",
        "FROM glob('*')",
        "FROM query('FROM read_csv(''{private}'')')",
        "ATTACH '{new}'",
        "LOAD json",
        "SET enable_external_access = true",
        "FROM enable_logging(storage = 'file', storage_path = '{new}')",
    ],
}


@pytest.mark.external
def test_query_only_reads_the_tables_even_for_an_administrator(project, shop):
    query = mount(project, shop).require("query")
    private, new = project.write("private.csv", "word\nswordfish"), project.folder / "new"
    allowed = []
    for sql in [*CHANGES, *ESCAPES[shop.kind]]:
        try:
            allowed.append((sql, query(sql=sql.format(private=private, new=new))))
        except ToolError as error:
            assert "swordfish" not in str(error)
    assert allowed == [] and not new.exists()
    assert shop.ask("SELECT count(*) FROM orders, big_orders") == "3"
    assert project.call("list_tables") == ["big_orders", "customers", "orders"]


@pytest.mark.external
def test_postgres_schemas_grants_and_row_security(project, request):
    database = new_database("postgres", request)
    user = database.url.rpartition("/")[2]
    database.ask(f"""CREATE SCHEMA sales; CREATE TABLE sales.leads (n int);
        CREATE TABLE pay (n int);
        COMMENT ON TABLE sales.leads IS 'People to call'; INSERT INTO pay VALUES (1);
        ALTER TABLE pay ENABLE ROW LEVEL SECURITY; CREATE USER {user};
        GRANT USAGE ON SCHEMA sales TO {user}; GRANT SELECT ON sales.leads TO {user}""")
    tools = mount(project, database)
    assert tools.require("list_pay")() == [{"n": 1}]
    with pytest.raises(ToolError, match="row-level security"):
        tools.require("query")(sql="SELECT * FROM pay")
    database.url = database.url.replace("tester@", f"{user}@")
    tools = mount(project, database)
    assert tools.require("list_tables")() == ["sales.leads"]
    assert tools.require("list_sales_leads").spec.description.endswith("People to call")
    assert tools.require("query")(sql="TABLE sales.leads") == []


@pytest.mark.external
@pytest.mark.parametrize("kind", ["sqlite", "mysql", "duckdb"])
def test_a_broken_view_costs_only_itself(project, request, kind):
    database = new_database(kind, request)
    database.ask("""CREATE TABLE a (n int); CREATE TABLE b (n int);
        CREATE VIEW v AS SELECT * FROM b; DROP TABLE b""")
    mount(project, database)
    done = project.run("call", "list_a")
    assert done.json == [] and '"v" is skipped' in done.err


@pytest.mark.external
def test_a_folder_of_csv_and_parquet_files(project, request, monkeypatch):
    project.write("data/it's [1].csv", b'\xef\xbb\xbfid;name\r\n1;"a;""b"\r\n2;\r\n')
    project.write("data/log.tsv.gz", gzip.compress(b"n\tday\n1\t2024-01-05\n"))
    project.write("data/notes.txt", "private")
    new_database("duckdb", request).ask("COPY (SELECT 1.50 AS price) TO 'data/prices.parquet'")
    tools = mount(project, Database("duckdb", "duckdb:///data", []))
    monkeypatch.chdir("/")
    assert tools.require("list_tables")() == ["it's [1]", "log", "prices"]
    assert tools.require("list_it_s__1_")() == [{"id": 1, "name": 'a;"b'}, {"id": 2, "name": None}]
    query = tools.require("query")
    sql = "SELECT price * n AS total, year(day) AS year FROM prices, log"
    assert query(sql=sql) == [{"total": 1.5, "year": 2024}]
    before = (project.folder / "data/prices.parquet").read_bytes()
    for sql in ("FROM read_text('data/notes.txt')", "COPY log TO '{}/data/prices.parquet'"):
        with pytest.raises(ToolError, match=r"Permission|read-only"):
            query(sql=sql.format(project.folder))
    assert (project.folder / "data/prices.parquet").read_bytes() == before


def test_csv_columns_are_typed_only_where_no_value_changes(project):
    texts = {
        "zip": "01234",
        "phone": "+4420",
        "amount": "12345678901234567.89",
        "serial": "123456789012345678901234567890",
        "country": "NO",
        "day": "01/02/2024",
        "at": "2024-01-05T10:00:00+02:00",
    }
    lines = ["n,price,ok," + ",".join(texts), *["1,2.50,true," + ",".join(texts.values())] * 30_000]
    project.write("big.csv", "\n".join([*lines, lines[1].replace("1,", "1.5,", 1)]))
    project.mount(source("db", "sql", {"url": "duckdb:///big.csv"}))
    assert project.call("list_big", n=1.5) == [{"n": 1.5, "price": 2.5, "ok": True, **texts}]


@pytest.mark.parametrize(
    "content", [b"a,b\n1,2\n3\n4,5,6\n", b"a,b\ncaf\xe9,2\n", b"Report\na,b\n1,2\n"]
)
def test_a_damaged_csv_is_an_error(project, content):
    project.write("t.csv", content)
    project.mount(source("db", "sql", {"url": "duckdb:///t.csv"}))
    assert "t.csv cannot be read as CSV" in project.run("call", "list_t", code=None).err


@pytest.mark.external
def test_duckdb_files_named_by_a_manifest_or_a_view(project, request, monkeypatch):
    database = new_database("duckdb", request)
    project.write("parts/1.csv", "n\n1\n")
    database.ask("CREATE VIEW parts AS FROM 'parts/*.csv'")
    read = {"url": "duckdb://", "query": "SELECT n FROM 'parts/1.csv'"}
    write = {"url": "duckdb://", "query": "COPY (SELECT 1) TO 'out.csv'"}
    project.declare(
        tool("read", "sql", read),
        tool("write", "sql", write),
        sources=[source("db", "sql", {"url": database.url})],
    )
    tools = project.service().toolbox
    with pytest.raises(ToolError, match="grade_w: 3"):
        tools.require("write")()
    assert not os.path.exists("out.csv")
    monkeypatch.chdir("/")
    assert tools.require("read")() == tools.require("query")(sql="FROM parts") == [{"n": 1}]


@pytest.mark.external
def test_tables_binds_query(project, shop):
    shop.ask("""CREATE TABLE total (id INTEGER, pay INTEGER); INSERT INTO total VALUES (1, 98765);
        CREATE VIEW paid AS SELECT id FROM total""")
    query = mount(project, shop, tables=["orders", "paid"]).require("query")
    fine = "WITH x AS (SELECT total, 'customers' AS big_orders FROM orders) SELECT * FROM x, paid"
    assert len(query(sql=fine)) == 3
    others = {
        "sqlite": [
            "SELECT * FROM 'total'",
            "SELECT * FROM sqlite_master",
            "SELECT 1 IN big_orders",
        ],
        "postgres": ["SELECT * FROM pg_stats", "SELECT table_to_xml('total', true, true, '')"],
        "duckdb": ["FROM query_table('to' || 'tal')", "FROM (SUMMARIZE total)", "FROM 'total'"],
    }
    for sql in [
        "SELECT * FROM TOTAL",
        "SELECT total FROM orders JOIN/**/total USING (id)",
        "SELECT (SELECT max(pay) FROM total) FROM orders",
        "WITH paid AS (SELECT * FROM total) SELECT * FROM paid",
        "SELECT * FROM big_orders",
        "EXPLAIN SELECT * FROM total",
        *others.get(shop.kind, ["SELECT * FROM information_schema.columns", "SHOW TABLES"]),
    ]:
        with pytest.raises(ToolError, match=r"not among the tables|does not allow"):
            query(sql=sql)


@pytest.mark.external
def test_tables_tells_namesakes_in_other_schemas_apart(project, request):
    database = new_database("postgres", request)
    database.ask("CREATE SCHEMA old; CREATE TABLE old.pay (n int); CREATE TABLE pay (n int)")
    query = mount(project, database, tables=["pay"]).require("query")
    assert query(sql="SELECT pay.n FROM pay") == []
    for sql in ("TABLE old.pay", 'TABLE "old" . "pay"', "TABLE old./**/pay"):
        with pytest.raises(ToolError, match="not among the tables"):
            query(sql=sql)


@pytest.mark.external
def test_a_large_result_is_refused(project, shop, monkeypatch):
    monkeypatch.setattr("lackpy_cli.providers.sql.database.MAX_BYTES", 1000)
    with pytest.raises(ToolError, match="the rows take more than"):
        mount(project, shop).require("query")(sql="SELECT a.id FROM orders a, orders b, orders c")


def sqlite_query(project, script):
    with closing(sqlite3.connect(project.folder / "a.db")) as database:
        database.executescript(script)
    return mount(project, Database("sqlite", "sqlite:///a.db", [])).require("query")


def test_sqlite_gives_the_right_number_or_refuses(project):
    rows = "('9.50', '2020'), ('100.00', '2021')"
    query = sqlite_query(project, f"CREATE TABLE t (p TEXT, y TEXT); INSERT INTO t VALUES {rows}")
    for sql in ("SELECT * FROM t WHERE p > 20", "SELECT max(p) FROM t"):
        with pytest.raises(ToolError, match=r"CAST\(p AS REAL\)"):
            query(sql=sql)
    assert query(sql='SELECT max("y") AS y FROM t WHERE CAST(p AS REAL) < 20') == [{"y": "2020"}]
    with pytest.raises(ToolError, match="no such column: price; double quotes are for names"):
        query(sql="""SELECT * FROM t WHERE "price" != 'x'""")


def test_sqlite_lists_a_full_text_index_without_its_parts(project):
    sqlite_query(project, "CREATE VIRTUAL TABLE docs USING fts5(body); CREATE TABLE docs_old (n)")
    assert project.call("list_tables") == ["docs", "docs_old"]


def read_csv(project, content):
    """The rows and the warnings."""
    project.write("t.csv", content.encode())
    project.mount(source("db", "sql", {"url": "duckdb:///t.csv"}))
    done = project.service().execute("list_t()")
    return done.output, " ".join(done.warnings)


CLEAN = [{"id": 1, "city": "Faro", "price": 1234.5}, {"id": 2, "city": "A, B", "price": 9.0}]


@pytest.mark.parametrize(
    "content",
    [
        'id,city,price\r\n1,Faro,1234.5\n   \n2,"A, B",9\r',
        'Spring report,,\nBy,Ann,\n,,\nid,city,price\n1,Faro,1234.5\n,,\n2,"A, B",9\n,,\n',
        'Report\n\nid ,city,price,\n1,Faro,"1,234.50",\n2,"A, B",9,\n',
        "sep=;\nid;city;price\n1;Faro;1.234,5\n2;A, B;9\n",
        'id, city, price\n1, Faro, 1234.5\n2, "A, B", 9\n',
    ],
)
def test_a_csv_as_spreadsheets_save_it(project, content):
    assert read_csv(project, content) == (CLEAN, "")


def test_a_row_of_totals_is_left_out_and_named(project):
    content = 'id,city,price\n1,Faro,1234.5\n2,"A, B",9\nSumme,,1243.5\n'
    rows, warning = read_csv(project, content)
    assert rows == CLEAN and "totals" in warning
    assert read_csv(project, "n,city\n1,a\n2,b\n3,c\n") == (ANY, "")


@pytest.mark.parametrize(
    "cells", [["1", "2", "n/a"], ["1,200", "3"], ["1.200", "3"], ["$5", "$6"], ["31/01/2024"]]
)
def test_a_csv_column_that_only_looks_typed_is_text_with_a_warning(project, cells):
    rows, warning = read_csv(project, "k;v\n" + "".join(f"k;{cell}\n" for cell in cells))
    assert [row["v"] for row in rows] == cells and '"v" is text' in warning


def test_a_damaged_csv_costs_only_itself(project):
    project.write("data/good.csv", "n\n1\n")
    project.write("data/bad.csv", "a,b\n1,2\n3,4,5\n6,7\n")
    query = mount(project, Database("duckdb", "duckdb:///data", [])).require("query")
    assert query(sql="FROM good") == [{"n": 1}]
    with pytest.raises(ToolError, match="row 3 has 3 fields"):
        query(sql="FROM bad")


def test_whole_numbers_with_marks_for_thousands_stay_whole(project):
    rows, _ = read_csv(project, "n;price\n12.000;1,5\n7;2\n")
    assert repr(rows) == repr([{"n": 12000, "price": 1.5}, {"n": 7, "price": 2.0}])


@pytest.mark.parametrize(
    ("kind", "first", "query"),
    [
        ("TEXT", None, "SELECT count(*) FROM t WHERE v > 20"),
        ("TEXT", "500", "SELECT max(v) FROM t"),
        ("", 5, "SELECT count(*) FROM t WHERE v > 2000"),
    ],
)
def test_numbers_held_as_text_are_found_past_the_first_rows(project, kind, first, query):
    with closing(sqlite3.connect(project.folder / "t.db")) as database, database:
        database.execute(f"CREATE TABLE t (id INTEGER PRIMARY KEY, v {kind})")
        database.executemany("INSERT INTO t (v) VALUES (?)", [[first]] * 600 + [["1000"]])
    project.mount(source("db", "sql", {"url": "sqlite:///t.db"}))
    with pytest.raises(ToolError, match="numbers as text"):
        project.call("query", sql=query)
    assert project.call("query", sql="SELECT max(id) AS n FROM t WHERE id > 9") == [{"n": 601}]


def test_a_manifests_statement_is_refused_too_unless_the_numerals_have_one_width(project):
    with closing(sqlite3.connect(project.folder / "t.db")) as database, database:
        database.execute("CREATE TABLE t (price TEXT, year TEXT)")
        database.execute("INSERT INTO t VALUES ('9.50', '1999'), ('25.00', '2024')")
    queries = {name: f"SELECT {name} FROM t WHERE {name} > 2000" for name in ("price", "year")}
    config = {"url": "sqlite:///t.db"}
    project.declare(*(tool(name, "sql", config | {"query": q}) for name, q in queries.items()))
    with pytest.raises(ToolError, match="numbers as text"):
        project.call("price")
    assert project.call("year") == [{"year": "2024"}]

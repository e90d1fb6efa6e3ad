"""Every built-in column type, at its edges: the value is the one that the database's client shows.

Each value is also used as the filter of its own column, and checked against the declared type.
"""

import base64
import json
import math
import re
from decimal import Decimal

import jsonschema
import pytest
from databases import mount, new_database

from lackpy_cli import ToolError
from lackpy_cli.spec.types import type_schema

SAME = object()
"""The result is exactly the client's text."""

LONG = "12345678901234567890.123456789"
UUID = "00000000-0000-0000-0000-00000000000a"

POSTGRES = [
    ("smallint", "-32768", -32768),
    ("bigint", "9223372036854775807", 2**63 - 1),
    ("oid", "4294967295", 2**32 - 1),
    ("numeric", LONG, SAME),
    ("numeric", "0.000000000000000000012345678901234567891", SAME),
    ("numeric", "NaN", SAME),
    ("numeric", "-Infinity", SAME),
    ("numeric", "1e5000", SAME),
    ("numeric(10,2)", "1.10", 1.1),
    ("numeric(30)", "1" * 30, int("1" * 30)),
    ("real", "0.1", 0.1),
    ("float8", "0.30000000000000004", 0.1 + 0.2),
    ("float8", "5e-324", 5e-324),
    ("money", "12.34", SAME),
    ("boolean", "f", False),
    ("text", "\U0001f986 \\ é", SAME),
    ("char(4)", "ab", SAME),
    ('"char"', "x", SAME),
    ("name", "x", SAME),
    ("bytea", "\\xff00", b"\xff\x00"),
    *(("date", day, SAME) for day in ("2024-02-29", "infinity", "0044-03-15 BC", "12345-01-01")),
    ("time", "24:00:00", SAME),
    ("time", "01:02:03.5", "01:02:03.500000"),
    ("timetz", "01:02:03+05:30", SAME),
    ("timestamp", "2024-01-05 10:00:00", "2024-01-05T10:00:00"),
    ("timestamp", "-infinity", SAME),
    ("timestamp", "0044-03-15 12:00:00 BC", SAME),
    ("timestamptz", "2024-01-05 10:00:00.25+02", "2024-01-05T08:00:00.250000+00:00"),
    ("timestamptz", "infinity", SAME),
    *(("interval", span, SAME) for span in ("1 year 2 months", "-1 day +25:00:00.000001")),
    ("cidr", "192.0.2.0/30", SAME),
    *(("inet", host, SAME) for host in ("192.0.2.1/24", "192.0.2.1", "::ffff:192.0.2.1")),
    ("macaddr", "08:00:2b:01:02:03", SAME),
    ("macaddr8", "08:00:2b:01:02:03:04:05", SAME),
    ("bit(4)", "0011", SAME),
    ("varbit", "001", SAME),
    ("uuid", UUID, SAME),
    ("xml", "<a>b</a>", SAME),
    ("json", '{"a": [1, 2.5, null]}', {"a": [1, 2.5, None]}),
    ("jsonb", '{"n": 1.50}', {"n": 1.5}),
    ("jsonb", '"text"', "text"),
    ("jsonpath", "$.a[*]", SAME),
    ("point", "(1,2)", SAME),
    ("line", "{1,2,3}", SAME),
    *((shape, "((0,0),(1,1))", SAME) for shape in ("lseg", "box", "path", "polygon")),
    ("circle", "<(0,0),1>", SAME),
    ("tsvector", "a:1 b:2", SAME),
    ("tsquery", "a & b", SAME),
    *(("int4range", span, SAME) for span in ("[1,5]", "empty", "(,3)")),
    ("int8range", "[1,5)", SAME),
    ("numrange", f"(0,{LONG}]", SAME),
    ("daterange", "[2024-01-01,infinity)", SAME),
    ("tsrange", "[2024-01-01,2024-02-01)", SAME),
    ("tstzrange", "[2024-01-01,)", SAME),
    ("int4multirange", "{[1,3),[5,7)}", SAME),
    ("datemultirange", "{[2024-01-01,infinity)}", SAME),
    ("pg_lsn", "16/B374D848", SAME),
    ("pg_snapshot", "10:20:10,14", SAME),
    ("xid8", "7", SAME),
    ("tid", "(0,1)", SAME),
    ("regclass", "pg_class", SAME),
    ("mood", "ok", SAME),
    ("pair", '(1,"a b")', SAME),
    ("positive", "5", 5),
    ("int[]", "{1,2}", [1, 2]),
    ("text[]", '{"a,b","NULL"}', ["a,b", "NULL"]),
    ("interval[]", '{"1 mon"}', ["1 mon"]),
    ("cidr[]", "{192.0.2.0/30}", ["192.0.2.0/30"]),
    ("date[]", "{infinity}", ["infinity"]),
    ("numeric[]", f"{{{LONG}}}", [LONG]),
    ("bytea[]", '{"\\\\xff"}', [b"\xff"]),
]
POSTGRES_TYPES = """CREATE TYPE mood AS ENUM ('ok'); CREATE TYPE pair AS (n int, t text);
    CREATE DOMAIN positive AS int CHECK (VALUE > 0)"""

MARIADB_AND_MYSQL = [
    ("tinyint(1)", "'2'", 2),
    ("smallint", "-32768", -32768),
    ("mediumint", "8388607", 8388607),
    ("int(5) zerofill", "42", 42),
    ("bigint unsigned", "18446744073709551615", 2**64 - 1),
    ("decimal(40,9)", LONG, SAME),
    ("decimal(10,2)", "1.10", 1.1),
    ("float", "0.1", 0.1),
    ("double", "0.30000000000000004", 0.1 + 0.2),
    ("bit(12)", "b'100000000001'", 2049),
    ("year", "2155", 2155),
    *(("date", day, SAME) for day in ("'2024-02-29'", "'0000-00-00'", "'2024-00-00'")),
    *(("time(1)", span, SAME) for span in ("'-838:59:59'", "'25:00:00.5'", "'-00:00:01'")),
    ("datetime(3)", "'9999-12-31 23:59:59.999'", "9999-12-31T23:59:59.999000"),
    ("timestamp NULL", "'2024-01-05 10:00:00'", "2024-01-05T10:00:00"),
    ("char(4)", "'ab'", SAME),
    ("varchar(9) CHARACTER SET latin1", "'é€'", SAME),
    ("varchar(9) COLLATE utf8mb4_bin", "'é'", SAME),
    ("longtext", "'\U0001f986 \\\\'", SAME),
    ("binary(3)", "x'ff'", b"\xff\0\0"),
    ("varbinary(3)", "'ab'", b"ab"),
    ("blob", "x'ff00'", b"\xff\0"),
    ("enum('a','b')", "'b'", SAME),
    ("set('a','b')", "'b,a'", SAME),
    ("point", "point(0, 0)", b"\0\0\0\0\1\1\0\0\0" + bytes(16)),
]
MYSQL = [
    *MARIADB_AND_MYSQL,
    ("json", """'{"a": [1, 2.5, null]}'""", {"a": [1, 2.5, None]}),
]
MARIADB = [
    *MARIADB_AND_MYSQL,
    ("json", """'{"a": 1}'""", SAME),
    ("uuid", "'123e4567-e89b-12d3-a456-426614174000'", SAME),
    ("inet6", "'2001:db8::1'", SAME),
]
SQLITE = [
    ("INTEGER", "-9223372036854775808", -(2**63)),
    ("REAL", "0.1", 0.1),
    ("DECIMAL(10,2)", "1.10", 1.1),
    ("TEXT", "'007'", SAME),
    ("BLOB", "x'ff00'", b"\xff\0"),
    ("BOOLEAN", "true", 1),
    ("DATETIME", "'2024-01-05 10:00:00'", SAME),
    ("", "1", 1),
    ("", "'1'", SAME),
]
DUCKDB = [
    ("BOOLEAN", "true", True),
    ("UTINYINT", "255", 255),
    ("HUGEINT", f"'{2**127 - 1}'", 2**127 - 1),
    ("UHUGEINT", f"'{2**128 - 1}'", 2**128 - 1),
    ("BIGNUM", f"'{10**50 + 1}'", 10**50 + 1),
    ("DECIMAL(38,9)", f"'{LONG}'", SAME),
    ("DECIMAL(10,2)", "1.10", 1.1),
    ("FLOAT", "0.1", 0.1),
    ("DOUBLE", "'0.30000000000000004'", 0.1 + 0.2),
    *(("DATE", day, SAME) for day in ("'2024-02-29'", "'infinity'", "'0044-03-15 (BC)'")),
    ("TIME", "'24:00:00'", SAME),
    ("TIME_NS", "'01:02:03.123456789'", SAME),
    ("TIMETZ", "'01:02:03+05:30'", SAME),
    ("TIMESTAMP", "'-infinity'", SAME),
    ("TIMESTAMP_S", "'2024-01-05 10:00:00'", "2024-01-05T10:00:00"),
    ("TIMESTAMP_NS", "'2024-01-05 10:00:00.123456789'", "2024-01-05T10:00:00.123456789"),
    ("TIMESTAMPTZ", "'2024-01-05 10:00:00+02'", "2024-01-05T08:00:00+00:00"),
    ("INTERVAL", "'1 year 2 months 3 seconds'", SAME),
    ("VARCHAR", "'\U0001f986'", SAME),
    ("BLOB", "'\\xff\\x00'", b"\xff\0"),
    ("BIT", "'0011'", SAME),
    ("UUID", f"'{UUID}'", SAME),
    ("ENUM('a', 'b')", "'b'", SAME),
    ("JSON", """'{"a": [1, null]}'""", {"a": [1, None]}),
    ("UNION(n INT, t TEXT)", "union_value(n := 5)", {"n": 5}),
    ("DATE[]", "['infinity']", ["infinity"]),
    ("INT[2]", "[1, 2]", [1, 2]),
    ("INTERVAL[][]", "[['1 month']]", [["1 month"]]),
    ('STRUCT("it\'s" DATE, n INT)', "('infinity', NULL)", {"it's": "infinity", "n": None}),
    ("MAP(INT, INTERVAL)", "MAP {1: '1 month'}", {"1": "1 month"}),
]
CASES = {
    "postgres": [(kind, f"$${text}$$", value) for kind, text, value in POSTGRES],
    "mysql": MYSQL,
    "mariadb": MARIADB,
    "sqlite": SQLITE,
    "duckdb": DUCKDB,
}


def as_result(value):
    if isinstance(value, list):
        return list(map(as_result, value))
    return base64.b64encode(value).decode() if isinstance(value, bytes) else value


def selected(kind, column, sql_type, value):
    """The column, in a form that its client prints without loss and a test can read."""
    if isinstance(value, bytes):
        return f"encode({column}, 'hex')" if kind == "postgres" else f"hex({column})"
    if isinstance(value, list | dict) and kind in ("postgres", "duckdb"):
        return f"to_json({column})"
    return f"{column} + 0" if sql_type == "bit(12)" else column


def agrees(value, shown):
    if isinstance(value, bytes):
        return value == bytes.fromhex(shown)
    if isinstance(value, bool):
        return shown in (str(value).lower(), str(value).lower()[0])
    if isinstance(value, int | float):
        return Decimal(str(value)) == Decimal(shown)
    if isinstance(value, list | dict):
        parsed = json.loads(shown, parse_float=lambda text: text if text == LONG else float(text))
        return parsed in (value, ["\\xff"] if value == [b"\xff"] else value)
    # ISO 8601 adds a T, and zeros to a fraction or an offset.
    plain = re.sub(r"(\.\d*?[1-9])0+\b", r"\1", value).replace("T", " ").replace("+00:00", "+00")
    return shown in (plain, json.dumps(value))


@pytest.mark.external
@pytest.mark.parametrize("kind", CASES)
def test_every_type_keeps_its_value(project, request, monkeypatch, kind):
    monkeypatch.setenv("PGTZ", "UTC")
    database, cases = new_database(kind, request), CASES[kind]
    columns = ", ".join(f"c{index} {case[0]}" for index, case in enumerate(cases))
    literals = ", ".join(case[1] for case in cases)
    setup = {"postgres": POSTGRES_TYPES, "mysql": "SET sql_mode = ''"}.get(kind, "SELECT 1")
    database.ask(f"{setup}; CREATE TABLE t ({columns}); INSERT INTO t VALUES ({literals})")
    database.ask("INSERT INTO t (c0) VALUES (NULL)")
    if kind == "duckdb":
        database.client[1:1] = ["-cmd", "SET TimeZone = 'UTC'"]
    picks = [selected(kind, f"c{index}", case[0], case[2]) for index, case in enumerate(cases)]
    printed = database.ask(f"SELECT {', '.join(picks)} FROM t WHERE c0 IS NOT NULL")
    shown = printed.split("\t" if kind in ("mysql", "mariadb") else "|")
    expected = {}
    for index, ((sql_type, _, value), text) in enumerate(zip(cases, shown, strict=True)):
        assert value is SAME or agrees(value, text), (sql_type, text)
        expected[f"c{index}"] = text if value is SAME else as_result(value)

    project.mount({"name": "db", "provider": "sql", "provider_config": {"url": database.url}})
    query = ["call", "query", "--sql", "SELECT * FROM t"]
    rows = project.run(*query, env={"TZ": "UTC"}).json
    assert rows == [expected, dict.fromkeys(expected)]
    assert list(map(type, rows[0].values())) == list(map(type, expected.values()))

    list_t = mount(project, database).require("list_t")
    row = list_t()[0]
    jsonschema.validate(rows, type_schema(list_t.spec.returns, list_t.spec.types))
    for (sql_type, _, _), (name, value) in zip(cases, row.items(), strict=True):
        # MySQL itself refuses to compare with a date that has a zero in it.
        if not (kind == "mysql" and sql_type == "date" and "-00" in value):
            assert list_t(**{name: value}) == [row], sql_type


def test_duckdb_reads_its_own_samples_of_all_types(project):
    project.mount({"name": "db", "provider": "sql", "provider_config": {"url": "duckdb://"}})
    lowest, highest, nulls = project.call("query", sql="FROM test_all_types()")
    assert set(nulls.values()) == {None}
    assert lowest["struct"] == {"a": None, "b": None}
    assert highest["date_array"][:4] == ["1970-01-01", "infinity", "-infinity", None]
    assert highest["double_array"][:3] == [42.0, "nan", "inf"]
    assert highest["double"] == math.nextafter(math.inf, 0)


@pytest.mark.external
def test_postgres_values_do_not_depend_on_the_servers_settings(project, request):
    database = new_database("postgres", request)
    name = database.url.rpartition("/")[2]
    for setting in ("DateStyle = 'SQL, DMY'", "extra_float_digits = 0", "bytea_output = escape"):
        database.ask(f"ALTER DATABASE {name} SET {setting}")
    sql = """SELECT '05/01/2024'::date AS day, 0.1::float8 + 0.2 AS sum, '\\xff'::bytea AS raw,
        'NaN'::float8 AS nan, '{{1,NULL},{3,4}}'::int[] AS grid, '[0:1]={7,8}'::int[] AS shifted,
        '[0.12345678901234567890]'::jsonb AS long"""
    assert mount(project, database).require("query")(sql=sql) == [
        {
            "day": "2024-01-05",
            "sum": 0.1 + 0.2,
            "raw": "/w==",
            "nan": "NaN",
            "grid": [[1, None], [3, 4]],
            "shifted": [7, 8],
            "long": ["0.12345678901234567890"],
        }
    ]


@pytest.mark.external
def test_a_mysql_vector_is_its_bytes_or_an_error(project, request):
    database = new_database("mysql", request)
    database.ask("CREATE TABLE t (v VECTOR(1)); INSERT INTO t VALUES (string_to_vector('[1]'))")
    tools = mount(project, database)
    stored = bytes.fromhex(database.ask("SELECT hex(v) FROM t"))
    assert tools.require("list_t")() == [{"v": as_result(stored)}]
    with pytest.raises(ToolError, match="VECTOR_TO_STRING"):
        tools.require("query")(sql="SELECT v FROM t")

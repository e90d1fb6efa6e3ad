"""How DuckDB is to read a CSV or Parquet file."""

import glob
import json
import re
from pathlib import Path

import duckdb

from lackpy_cli.errors import ToolError
from lackpy_cli.providers.sql.datafiles import version_of
from lackpy_cli.system import cache

# DuckDB guesses a column's type, and a guess may change values: a long decimal loses digits,
# +4420 its sign, NO becomes false, and 01/02/2024 is taken for February. A column keeps the guess
# only if all its text meets the condition here.
_ISO_DATE = r"regexp_matches({0}, '^\d\d\d\d-\d\d-\d\d')"
_KEEPS_ITS_VALUE = {
    "BOOLEAN": "lower(trim({0})) IN ('true', 'false')",
    "BIGINT": "TRY_CAST({0} AS BIGINT)::VARCHAR = trim({0})",
    "DOUBLE": r"""NOT regexp_matches({0}, '^\s*(\+|-?0\d)') AND (
        length(trim(regexp_replace({0}, '[eE].*|\D', '', 'g'), '0')) <= 15
        OR TRY_CAST({0} AS DOUBLE)::VARCHAR = trim({0}))""",
    "DATE": _ISO_DATE,
    "TIMESTAMP": _ISO_DATE + r" AND NOT regexp_matches({0}, '\.\d{{7}}|:.*[Z+-]')",
}
# Left to guess, DuckDB may also take the first rows for a preamble or comments, and drop them.
_EVERY_ROW = "header = true, skip = 0, comment = ''"
_DATA_FILE = re.compile(
    r"""['"]([^'"]+\.(?:csv|tsv|parquet|json|jsonl|ndjson)(?:\.gz)?)['"]""", re.I
)


def literal(text: str | Path) -> str:
    """A string, for the places where DuckDB takes no parameter."""
    return "'" + str(text).replace("'", "''") + "'"


def reader(database: duckdb.DuckDBPyConnection, file: Path) -> str:
    """The table function that gives the file's rows."""
    path = literal(glob.escape(str(file)))
    if file.suffix.lower() == ".parquet":
        return f"read_parquet({path}, hive_partitioning = false)"
    # Choosing the types reads the whole file twice, so it is done once for each version of it.
    entry = cache.Entry("csv", str(file), version_of(file))
    if stored := entry.read():
        options: str = json.loads(stored)
    else:
        try:
            options = _csv_options(database, path)
        except duckdb.Error as error:
            cause = str(error).partition("\n")[0]
            hint = "save it as UTF-8, with a header and the same number of fields in each row"
            raise ToolError(f"{file} cannot be read as CSV: {cause}", hint) from None
        entry.write(json.dumps(options).encode())
    return f"read_csv({path}, {options})"


def _csv_options(database: duckdb.DuckDBPyConnection, path: str) -> str:
    [(delimiter, columns)] = database.execute(
        f"""SELECT Delimiter, Columns FROM sniff_csv({path}, {_EVERY_ROW}, sample_size = -1,
        auto_type_candidates = $1)""",
        [list(_KEEPS_ITS_VALUE)],
    ).fetchall()
    if len(columns) == 1:
        # Where rows differ in length, DuckDB picks a delimiter that occurs in none of them.
        # With the header's own, such a file is an error in place of one column of whole lines.
        delimiter = next((mark for mark in ",;\t|" if mark in columns[0]["name"]), ",")
    dialect = (
        f"""{_EVERY_ROW}, delim = {literal(delimiter)}, quote = '"', escape = '"', """
        "auto_detect = false, hive_partitioning = false"
    )
    guessed = {column["name"]: column["type"] for column in columns}
    conditions = []
    for position, kind in enumerate(guessed.values(), start=1):
        condition = _KEEPS_ITS_VALUE.get(kind, "false").format(f"#{position}")
        conditions.append(f"bool_and({condition})")
    as_text = _columns_option(dict.fromkeys(guessed, "VARCHAR"))
    [verdicts] = database.execute(
        f"SELECT {', '.join(conditions)} FROM read_csv({path}, {dialect}, {as_text})"
    ).fetchall()
    types = {}
    for (name, kind), keeps_its_value in zip(guessed.items(), verdicts, strict=True):
        types[name] = kind if keeps_its_value else "VARCHAR"
    return f"{dialect}, {_columns_option(types)}"


def _columns_option(types: dict[str, str]) -> str:
    pairs = [f"{literal(name)}: {literal(kind)}" for name, kind in types.items()]
    return f"columns = {{{', '.join(pairs)}}}"


def named_by_views(database: duckdb.DuckDBPyConnection, folder: Path) -> list[str]:
    """The data files that the database's own views read. They are as much its data as a table."""
    paths = []
    views = database.execute("SELECT sql FROM duckdb_views() WHERE NOT internal").fetchall()
    for (definition,) in views:
        for written in _DATA_FILE.findall(definition):
            matches = glob.glob(written, root_dir=folder, recursive=True)
            if matches:
                # DuckDB asks permission for the name as written, and then for each file.
                paths += [written, *(str(folder / name) for name in (written, *matches))]
    return paths

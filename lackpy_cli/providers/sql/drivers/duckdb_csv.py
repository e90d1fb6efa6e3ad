"""A CSV file as a DuckDB query: its header found, its empty rows left out, its columns typed.

DuckDB's own guesses are not used. It may drop the first rows as a preamble, and its types change
values: a long decimal loses digits, +4420 its sign, NO becomes false, and 01/02 is February.
"""

import csv
import glob
import gzip
import json
import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict, dataclass, field
from itertools import islice
from pathlib import Path

import duckdb

from lackpy_cli.errors import ToolError
from lackpy_cli.providers.sql.address import version_of
from lackpy_cli.sql.quoting import literal, quote
from lackpy_cli.system import cache
from lackpy_cli.text.values import shorten

HEAD_ROWS = 50
SAMPLE_ROWS = 2000
MAX_FIELD = 2_000_000

_NUMERAL = r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?"
_IS_EXACT = r"""NOT regexp_matches({0}, '^(\+|-?0\d)') AND (
    length(trim(regexp_replace({0}, '[eE].*|\D', '', 'g'), '0')) <= 15
    OR TRY_CAST({0} AS DOUBLE)::VARCHAR = {0})"""
_TYPES = {
    "BOOLEAN": "lower({0}) IN ('true', 'false')",
    "BIGINT": "TRY_CAST({0} AS BIGINT)::VARCHAR = {0}",
    "DOUBLE": f"regexp_full_match({{0}}, '{_NUMERAL}|(?i:nan|-?inf(inity)?)') AND {_IS_EXACT}",
    "DATE": r"regexp_full_match({0}, '\d\d\d\d-\d\d-\d\d') AND TRY_CAST({0} AS DATE) NOTNULL",
    "TIMESTAMP": r"""TRY_CAST({0} AS TIMESTAMP) NOTNULL AND regexp_full_match({0},
        '\d\d\d\d-\d\d-\d\d([T ]\d\d?:\d\d(:\d\d(\.\d{{1,6}})?)?)?')""",
}
"""A column has the first type whose condition all its values meet: no value changes then."""
_NOTATIONS = {
    "1,234.5": (r"-?(\d+|[1-9]\d?\d?(,\d\d\d)+)(\.\d+)?", "replace({0}, ',', '')"),
    "1.234,5": (
        "-?(\\d+|[1-9]\\d?\\d?([. \u00a0\u202f]\\d\\d\\d)+)(,\\d+)?",
        "replace(regexp_replace({0}, '[^-0-9,]', '', 'g'), ',', '.')",
    ),
}
"""How spreadsheets write numbers: the pattern, and the SQL that makes a plain numeral of it."""
_AMOUNT = re.compile(r"[-−(]?[$€£¥]? ?\d[\d.,\s]*[-)%]? ?[^\W\d]{0,3}[$€£¥]?")  # noqa: RUF001
_DAY = re.compile(r"\d\d?[-./ ](\d\d?|[^\W\d]{3,9})[-./ ](19|20)\d\d\b.*|\d{4}[./]\d\d?[./]\d\d?")


@dataclass
class Layout:
    """What it takes to read one version of a file."""

    delimiter: str
    skip: int
    """The rows up to and with the header."""
    names: list[str]
    is_regular: bool = True
    """If not, DuckDB reads a copy that Python's more lenient reader has made."""
    limit: int | None = None
    """The number of rows above a last one of totals."""
    columns: list[str] = field(default_factory=list)
    """The SQL for each column."""
    notes: dict[str, str] = field(default_factory=dict)
    """A warning for each column that is not what it seems; under "", for the file."""


def view_of(
    database: duckdb.DuckDBPyConnection, file: Path, scratch: Path
) -> tuple[str, dict[str, str]]:
    """The query that gives the file's rows, and its warnings. It may write the file `scratch`."""
    # Choosing the types reads the whole file, so it is done once for each version of it.
    entry = cache.Entry("csv", str(file), version_of(file))
    try:
        if stored := entry.read():
            layout = Layout(**json.loads(stored))
            if not layout.is_regular:
                _write_regular_copy(file, layout, scratch)
        else:
            layout = _find_header(file)
            if layout.is_regular:
                try:
                    _choose_columns(database, layout, file)
                except duckdb.InvalidInputException:
                    layout.is_regular = False
            if not layout.is_regular:
                _write_regular_copy(file, layout, scratch)
                _choose_columns(database, layout, scratch)
            entry.write(json.dumps(asdict(layout)).encode())
    except UnicodeError as error:
        raise ToolError(f"{file} cannot be read as CSV: it is not UTF-8", "save it so") from error
    except (OSError, EOFError, csv.Error, duckdb.InvalidInputException) as error:
        cause = str(error).partition("\n")[0]
        hint = "it needs one row of column names, and then as many fields in each row"
        raise ToolError(f"{file} cannot be read as CSV: {cause}", hint) from error
    rows = _text_rows(layout, file if layout.is_regular else scratch)
    return f"SELECT {', '.join(layout.columns)} FROM {rows}", layout.notes


def _rows(
    file: Path, delimiter: str, spaced: bool = True, strict: bool = False
) -> Iterator[list[str]]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_FIELD))
    opener = gzip.open if file.suffix.lower() == ".gz" else open
    with opener(file, "rt", encoding="utf-8-sig", newline="") as lines:
        yield from csv.reader(lines, delimiter=delimiter, skipinitialspace=spaced, strict=strict)


def _filled(row: list[str]) -> set[int]:
    return {place for place, cell in enumerate(row) if cell.strip()}


def _delimiter(file: Path) -> str:
    """The one that splits most of the first rows alike."""
    scores = {}
    for mark in ",;\t|":
        widths = Counter(len(row) for row in islice(_rows(file, mark), HEAD_ROWS) if _filled(row))
        if not widths:
            raise csv.Error("it is empty")
        width, count = max(widths.items(), key=lambda pair: (pair[1], pair[0]))
        scores[mark] = (count, width) if width > 1 else (0, 0)
    return max(scores, key=scores.__getitem__)


def _find_header(file: Path) -> Layout:
    delimiter = _delimiter(file)
    rows = list(islice(_rows(file, delimiter, spaced=False), HEAD_ROWS))
    if re.fullmatch("sep=.?", delimiter.join(rows[0])):  # Excel's way to name the delimiter.
        rows[0] = []
    used = set().union(*map(_filled, rows))
    at = next((at for at, row in enumerate(rows) if _filled(row)), 0)
    # A title or an export's details fill few cells, and an empty row sets them off.
    for below in range(at + 1, len(rows)):
        if 2 * len(_filled(rows[below - 1])) > len(used) + 1:
            break
        is_set_off = not _filled(rows[below - 1]) and len(_filled(rows[at])) < len(used)
        if is_set_off and _filled(rows[below]) | {0} >= used:
            at = below
            break
    names = [name.strip() for name in next(islice(_rows(file, delimiter), at, None))]
    named = _filled(names) | {0}  # pandas leaves its index without a name.
    if len(named) < len(used) and 2 * len(_filled(names)) <= len(used):
        raise csv.Error(f"row {at + 1} names only {len(_filled(names))} of {len(used)} columns")
    if all(re.fullmatch(_NUMERAL, name) for name in names if name):
        raise csv.Error(f"row {at + 1} has no column names")
    is_spaced = len(rows[at]) > 1 and all(name.startswith(" ") for name in rows[at][1:])
    # DuckDB skips lines, which are more than rows where a cell has a line break.
    has_break = any("\n" in cell for row in rows[: at + 1] for cell in row)
    return Layout(delimiter, at + 1, names, is_regular=not (is_spaced or has_break))


def _write_regular_copy(file: Path, layout: Layout, copy: Path) -> None:
    """The rows below the header, with one kind of line end and without lines of spaces."""
    width = len(layout.names)
    with copy.open("w", encoding="utf-8", newline="") as output:
        writer = csv.writer(output, delimiter=layout.delimiter)
        rows = enumerate(_rows(file, layout.delimiter, strict=True), start=1)
        for number, row in islice(rows, layout.skip, None):
            if not _filled(row):
                continue
            if len(row) < len(_filled(layout.names)) or max(_filled(row)) >= width:
                raise csv.Error(f"row {number} has {len(row)} fields, and the header {width}")
            writer.writerow((row + [""] * width)[:width])


def _text_rows(layout: Layout, path: Path) -> str:
    """SQL for the rows that are not empty. Each cell is text twice: `c0`, and trimmed as `t0`."""
    places = range(len(layout.names))
    columns = ", ".join(f"c{place}: 'VARCHAR'" for place in places)
    reader = f"""read_csv({literal(glob.escape(str(path)))}, delim = {literal(layout.delimiter)},
        skip = {layout.skip if layout.is_regular else 0}, columns = {{{columns}}}, header = false,
        quote = '"', escape = '"', comment = '', auto_detect = false, hive_partitioning = false)"""
    trimmed = ", ".join(f"nullif(trim(c{place}), '') AS t{place}" for place in places)
    filled = " OR ".join(f"t{place} NOTNULL" for place in places)
    limit = "" if layout.limit is None else f"LIMIT {layout.limit}"
    return f"(SELECT *, {trimmed} FROM {reader} WHERE {filled} {limit})"


def _choose_columns(database: duckdb.DuckDBPyConnection, layout: Layout, path: Path) -> None:
    layout.limit = _rows_above_totals(database, layout, path)
    if layout.limit is not None:
        layout.notes[""] = "its last row holds totals, and is left out"
    rows = _text_rows(layout, path)
    tests = {place: _tests(f"t{place}") for place in range(len(layout.names))}
    # Most tests fail on the first rows. On all rows, the first that is left mostly settles it.
    _drop_failing(database, f"(FROM {rows} LIMIT {SAMPLE_ROWS})", tests, tests)
    first = {place: list(each)[:1] for place, each in tests.items()}
    _drop_failing(database, rows, tests, first)
    decisive = {"empty", *_TYPES} - ({"DOUBLE"} if layout.delimiter != "," else set())
    unsettled = {p: each for p, each in tests.items() if not decisive & each.keys() & {*first[p]}}
    _drop_failing(database, rows, tests, unsettled)
    notation = _notation(layout.delimiter, [set(each) for each in tests.values()])
    for place, name in enumerate(layout.names):
        if not name and "empty" in tests[place]:
            continue
        name = name or f"column{place}"
        value = _typed(f"t{place}", set(tests[place]), notation)
        layout.columns.append(f"{value or f'c{place}'} AS {quote(name)}")
        if not value:
            sample = f"SELECT t{place} FROM {rows} WHERE t{place} NOTNULL LIMIT {SAMPLE_ROWS}"
            if note := _note([text for (text,) in database.execute(sample).fetchall()]):
                layout.notes[name] = f"the column {quote(name)} is text, and sorts as text: {note}"


def _drop_failing(
    database: duckdb.DuckDBPyConnection,
    rows: str,
    tests: dict[int, dict[str, str]],
    chosen: Mapping[int, Iterable[str]],
) -> None:
    """Make the chosen tests of each column, and take from `tests` those that some row fails."""
    checks = [(place, name) for place, names in chosen.items() for name in names]
    if checks:
        sums = [f"bool_and(coalesce({tests[p][n]}, t{p} ISNULL))" for p, n in checks]
        [verdicts] = database.execute(f"SELECT {', '.join(sums)} FROM {rows}").fetchall()
        for (place, name), verdict in zip(checks, verdicts, strict=True):
            if verdict is False:
                del tests[place][name]


def _tests(cell: str) -> dict[str, str]:
    """What a column may be, each with the condition on its values, in order of preference."""
    tests = {"empty": f"{cell} ISNULL"}
    tests |= {name: condition.format(cell) for name, condition in _TYPES.items()}
    for name, (pattern, plain) in _NOTATIONS.items():
        is_exact = _IS_EXACT.format(plain.format(cell))
        tests[name] = f"regexp_full_match({cell}, '{pattern}') AND {is_exact}"
        is_whole = _TYPES["BIGINT"].format(plain.format(cell))
        tests[f"whole in {name}"] = f"{tests[name]} AND {is_whole}"
    return tests


def _notation(delimiter: str, columns: list[set[str]]) -> str | None:
    """How the file writes numbers, if some column shows it: 1,200 alone could be either."""
    shown = {name for met in columns if len(both := met & _NOTATIONS.keys()) == 1 for name in both}
    if delimiter == ",":  # There, "1,2" is more likely a list than a number.
        return "1,234.5" if "1,234.5" in shown else ""
    if len(shown) == 1:
        return shown.pop()
    # Semicolons are what a spreadsheet writes where the comma is the decimal mark.
    return None if delimiter == ";" and not shown else ""


def _typed(cell: str, met: set[str], notation: str | None) -> str | None:
    """SQL for a column's values, or None if they stay text."""
    if "empty" in met:
        return None
    kind = next((kind for kind in _TYPES if kind in met), None)
    if notation in met and (kind is None or (kind == "DOUBLE" and notation == "1.234,5")):
        kind = "BIGINT" if f"whole in {notation}" in met else "DOUBLE"
        return f"{_NOTATIONS[notation][1].format(cell)}::{kind}"
    if kind is None or (kind == "DOUBLE" and notation is None and "1.234,5" in met):
        return None
    return f"{cell}::{kind}"


def _note(texts: list[str]) -> str:
    """Why a column that looks like numbers or dates is neither; nothing for any other."""
    odd = [text for text in texts if not re.fullmatch(_NUMERAL, text, re.ASCII)]
    if texts and all(map(_DAY.fullmatch, texts)):
        return f'"{texts[0]}" is no ISO date; strptime() reads it'
    if odd and 2 * sum(bool(_AMOUNT.fullmatch(text)) for text in texts) > len(texts):
        return f'"{shorten(odd[0], 40)}" is no plain number'
    dotted = [text for text in texts if "." in text]
    if not odd and dotted and all(re.fullmatch(r"-?[1-9]\d?\d?\.\d{3}", text) for text in dotted):
        return f'the point in "{dotted[0]}" may mark thousands'
    return ""


def _rows_above_totals(
    database: duckdb.DuckDBPyConnection, layout: Layout, path: Path
) -> int | None:
    """The last row is one of totals if it holds a column's sum, and is unlike the rows above."""
    rows = f"(SELECT *, row_number() OVER () AS n FROM {_text_rows(layout, path)})"
    plain = _NOTATIONS["1.234,5" if layout.delimiter == ";" else "1,234.5"][1]
    facts = []
    for cell in (f"t{place}" for place in range(len(layout.names))):
        number = f"""TRY_CAST(CASE WHEN contains({cell}, ',') THEN {plain.format(cell)}
            ELSE {cell} END AS DOUBLE)"""
        last = f"arg_max_null({cell}, n), arg_max_null({number}, n)"
        facts.append(f"row({last}, count({cell}), count({number}), sum({number}))")
    [(count, *columns)] = database.execute(
        f"SELECT count(*), {', '.join(facts)} FROM {rows}"
    ).fetchall()
    has_sum = is_unlike = False
    for text, last, texts, numbers, total in columns:
        has_sum |= bool(last) and numbers > 2 and math.isclose(2 * last, total, rel_tol=1e-4)
        is_unlike |= texts == count - 1 if text is None else last is None and numbers == count - 1
        is_unlike |= bool(re.match(r"(?i)(grand )?(totals?|sum)\b", text or ""))
    return count - 1 if has_sum and is_unlike else None

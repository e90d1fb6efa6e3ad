"""Tables, colour and progress. All text goes in as `Text`, so none is ever read as markup."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from lackpy_cli.cli.output import harmless, write
from lackpy_cli.core.call.environment import Advance
from lackpy_cli.core.text.values import dumps, to_text

MIN_COLUMN = 9
MAX_UNBROKEN = 32
MAX_ROWS = 2000
_STYLES = {"error": "bold red", "warning": "bold yellow", "stopped": "bold yellow"}

out = Console(highlight=False)
err = Console(stderr=True, highlight=False)
_showing_progress = threading.Lock()


def show_result(value: Any) -> None:
    rows: list[Any] = value if isinstance(value, list) and 0 < len(value) <= MAX_ROWS else [None]
    keys = list(dict.fromkeys(key for row in rows if isinstance(row, dict) for key in row))
    if isinstance(value, bytes):
        show_message("", f"{len(value):,} bytes that are not text; send them to a file with > FILE")
    elif isinstance(value, str):
        write(value if value.endswith("\n") else f"{value}\n")
    elif all(isinstance(row, dict) for row in rows) and 0 < len(keys) <= out.width // MIN_COLUMN:
        show_table(keys, [[row.get(key) for key in keys] for row in rows])
    elif (
        isinstance(value, dict)
        and 0 < len(value) <= MAX_ROWS
        and all(map(_is_flat, value.values()))
    ):
        show_table((), list(value.items()))
    else:
        write(dumps(value, indent=2) + "\n")


def _is_flat(value: Any) -> bool:
    items = value if isinstance(value, list) else [value]
    return not any(isinstance(item, dict | list) for item in items)


def _cell(value: Any) -> Text:
    if isinstance(value, list) and _is_flat(value):
        value = ", ".join(map(to_text, value))
    return Text("-", style="dim") if value is None else Text(harmless(to_text(value)))


def show_table(headings: Sequence[str], rows: Sequence[Sequence[Any]]) -> None:
    table = Table(
        box=box.SIMPLE_HEAD,
        show_header=bool(headings),
        show_edge=False,
        pad_edge=False,
        collapse_padding=True,
    )
    cells = [[_cell(value) for value in row] for row in rows]
    columns = list(zip(*([[*map(_cell, headings)]] if headings else []), *cells, strict=True))
    # Words stay whole where they all fit; the columns with prose give way.
    longest = [
        min(max(len(word) for cell in column for word in [*cell.plain.split(), ""]), MAX_UNBROKEN)
        for column in columns
    ]
    roomy = sum(longest) + 2 * len(columns) <= out.width
    for index, column in enumerate(columns):
        whole = roomy and max(map(len, column)) <= longest[index]
        table.add_column(
            column[0] if headings else "",
            overflow="fold",
            no_wrap=whole,
            style="" if index else "cyan",
        )
    for row in cells:
        table.add_row(*row)
    out.print(table)


def show_message(label: str, text: str) -> None:
    start = Text(f"{label}: " if label else "", style=_STYLES.get(label, ""))
    err.print(Text.assemble(start, highlighted(text)), soft_wrap=True)


def highlighted(text: str) -> Text:
    """Colour for the diagnostics in a text."""
    shown = Text(harmless(text))
    shown.highlight_regex(r"(?m)^\S+:\d+:\d+:", "bold")
    shown.highlight_regex(r"error\[[\w-]+\]", "bold red")
    shown.highlight_regex(r"warning\[[\w-]+\]", "bold yellow")
    shown.highlight_regex(r"(?m)(?<=^      \|) *\^+ .*", "cyan")
    return shown


def show_code(code: str) -> None:
    from rich.syntax import Syntax

    err.print(Syntax(harmless(code), "python", theme="ansi_dark", word_wrap=True, padding=(0, 2)))


@contextmanager
def progress(label: str) -> Iterator[Advance]:
    from rich import progress as bars

    if not _showing_progress.acquire(blocking=False):
        yield lambda done, total: None
        return
    columns = (
        bars.SpinnerColumn(),
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(24),
        bars.TaskProgressColumn(),
        bars.TimeElapsedColumn(),
    )
    try:
        with bars.Progress(
            *columns, console=err, transient=True, redirect_stdout=False, refresh_per_second=5
        ) as bar:
            task = bar.add_task(harmless(label), total=None)
            yield lambda done, total: bar.update(task, completed=done, total=total)
    finally:
        _showing_progress.release()

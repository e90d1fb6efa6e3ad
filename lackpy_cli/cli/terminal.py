"""Tables, colour and progress. All text goes in as `Text`, so none is ever read as markup."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from lackpy_cli.call.environment import Advance
from lackpy_cli.cli.escaping import escape_controls
from lackpy_cli.cli.layout import COLUMN_GAP, MAX_COLUMN, cell_text

_STYLES = {"error": "bold red", "warning": "bold yellow", "stopped": "bold yellow"}

out = Console(highlight=False)
err = Console(stderr=True, highlight=False)
_showing_progress = threading.Lock()


def show_table(headings: Sequence[str], rows: Sequence[Sequence[Any]]) -> None:
    table = Table(
        box=box.SIMPLE_HEAD,
        show_header=bool(headings),
        show_edge=False,
        pad_edge=False,
        collapse_padding=True,
    )
    heading_cells = list(map(_cell, headings))
    body = [list(map(_cell, row)) for row in rows]
    columns = list(zip(*([heading_cells, *body] if headings else body), strict=True))
    # Words stay whole where they all fit; the columns with prose give way.
    word_widths = list(map(_longest_word, columns))
    words_fit = sum(word_widths) + COLUMN_GAP * len(columns) <= out.width
    for index, column in enumerate(columns):
        is_single_words = max(map(len, column)) <= word_widths[index]
        table.add_column(
            heading_cells[index] if headings else "",
            overflow="fold",
            no_wrap=words_fit and is_single_words,
            style="cyan" if index == 0 else "",
        )
    for row in body:
        table.add_row(*row)
    out.print(table)


def _cell(value: Any) -> Text:
    return Text(escape_controls(cell_text(value)), style="dim" if value is None else "")


def _longest_word(column: Sequence[Text]) -> int:
    words = [word for cell in column for word in cell.plain.split()]
    return min(max(map(len, words), default=0), MAX_COLUMN)


def show_message(label: str, text: str) -> None:
    start = Text(f"{label}: " if label else "", style=_STYLES.get(label, ""))
    err.print(Text.assemble(start, highlighted(text)), soft_wrap=True)


def highlighted(text: str) -> Text:
    """Colour for the diagnostics in a text."""
    shown = Text(escape_controls(text))
    shown.highlight_regex(r"(?m)^\S+:\d+:\d+:", "bold")
    shown.highlight_regex(r"error\[[\w-]+\]", "bold red")
    shown.highlight_regex(r"warning\[[\w-]+\]", "bold yellow")
    shown.highlight_regex(r"(?m)(?<=^      \|) *\^+ .*", "cyan")
    return shown


def show_code(code: str) -> None:
    from rich.syntax import Syntax

    err.print(
        Syntax(escape_controls(code), "python", theme="ansi_dark", word_wrap=True, padding=(0, 2))
    )


@contextmanager
def progress(label: str) -> Iterator[Advance]:
    from rich import progress as bars

    if not _showing_progress.acquire(blocking=False):  # Two bars would draw over each other.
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
            task = bar.add_task(escape_controls(label), total=None)
            yield lambda done, total: bar.update(task, completed=done, total=total)
    finally:
        _showing_progress.release()

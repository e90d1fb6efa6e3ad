"""Results on stdout, all else on stderr. Rich is imported only for a terminal."""

import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from lackpy_cli.call.secrets import mask
from lackpy_cli.cli.escaping import escape_controls
from lackpy_cli.text.values import EncodedJson, dumps, json_pieces

MAX_NAMED_FIELDS = 8


def write(data: str | bytes) -> None:
    if isinstance(data, str):
        if sys.stdout.isatty():
            data = escape_controls(data)
        data = _encoded(data)
    sys.stdout.buffer.write(data)
    sys.stdout.buffer.flush()


def _encoded(text: str) -> bytes:
    """Encode as UTF-8. A lone surrogate becomes its escape, which is valid JSON too."""
    return text.encode(errors="backslashreplace")


def is_for_people(as_json: bool) -> bool:
    return sys.stdout.isatty() and not as_json


def print_json(value: Any) -> None:
    if sys.stdout.isatty():
        write(dumps(value, indent=2))
    elif isinstance(value, EncodedJson):
        write(value.data)
    else:
        sys.stdout.buffer.writelines(map(_encoded, json_pieces(value)))
    write("\n")


def print_result(value: Any, as_json: bool) -> None:
    if is_for_people(as_json):
        _show_result(value)
    elif isinstance(value, str | bytes) and not as_json:
        write(value)
    else:
        print_json(value)


def _show_result(value: Any) -> None:
    if isinstance(value, bytes):
        note(f"{len(value):,} bytes that are not text; send them to a file with > FILE")
        return
    if isinstance(value, str):
        write(value if value.endswith("\n") else f"{value}\n")
        return

    from lackpy_cli.cli import layout, terminal

    table = layout.as_table(value, terminal.out.width)
    if table is None:
        print_json(value)
        return
    terminal.show_table(table.headings, table.rows)
    if table.left_out:
        named = ", ".join(table.left_out[:MAX_NAMED_FIELDS])
        if unnamed := len(table.left_out[MAX_NAMED_FIELDS:]):
            named += f" and {unnamed} more"
        note(f"not shown: {named}; --json gives every field")


def print_table(headings: Sequence[str], rows: Sequence[Sequence[Any]]) -> None:
    from lackpy_cli.cli import terminal

    terminal.show_table(headings, rows)


def note(text: str) -> None:
    complain("", text)


def complain(label: str, text: str) -> None:
    text = escape_controls(mask(text))
    with suppress(OSError):  # With stderr closed, there is nobody to tell.
        if sys.stderr.isatty():
            from lackpy_cli.cli import terminal

            terminal.show_message(label, text)
        else:
            print(f"{label}: {text}" if label else text, file=sys.stderr, flush=True)

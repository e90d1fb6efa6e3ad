"""Results on stdout, all else on stderr. Rich is imported only for a terminal."""

import re
import sys
from collections.abc import Sequence
from contextlib import AbstractContextManager, suppress
from typing import Any

from lackpy_cli.core.call.environment import Advance, Notices
from lackpy_cli.core.call.secrets import mask
from lackpy_cli.core.text.values import dumps

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def harmless(text: str) -> str:
    """Text that cannot move the cursor, retitle the window or reorder a line."""
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


def write(data: str | bytes) -> None:
    if isinstance(data, str):
        data = (harmless(data) if sys.stdout.isatty() else data).encode(errors="backslashreplace")
    sys.stdout.buffer.write(data)
    sys.stdout.buffer.flush()


def is_for_people(as_json: bool) -> bool:
    return sys.stdout.isatty() and not as_json


def print_json(value: Any) -> None:
    write(dumps(value, indent=2 if sys.stdout.isatty() else None) + "\n")


def print_result(value: Any, as_json: bool) -> None:
    if is_for_people(as_json):
        from lackpy_cli.cli import terminal

        terminal.show_result(value)
    elif isinstance(value, str | bytes) and not as_json:
        write(value)
    else:
        print_json(value)


def print_table(headings: Sequence[str], rows: Sequence[Sequence[Any]]) -> None:
    from lackpy_cli.cli import terminal

    terminal.show_table(headings, rows)


def note(text: str) -> None:
    complain("", text)


def complain(label: str, text: str) -> None:
    text = harmless(mask(text))
    with suppress(OSError):
        if sys.stderr.isatty():
            from lackpy_cli.cli import terminal

            terminal.show_message(label, text)
        else:
            print(f"{label}: {text}" if label else text, file=sys.stderr, flush=True)


class ConsoleNotices(Notices):
    def warn(self, message: str) -> None:
        complain("warning", message)

    def tell(self, message: str) -> None:
        note(message)

    def working(self, label: str) -> AbstractContextManager[Advance]:  # type: ignore[override]
        if not sys.stderr.isatty():
            return super().working(label)
        from lackpy_cli.cli import terminal

        return terminal.progress(label)

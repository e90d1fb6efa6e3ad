"""The `lackpy` command, and the one place where errors become exit codes."""

import gc
import os
import sys
import traceback
from collections.abc import Iterable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import typer

from lackpy_cli.call.environment import Advance, Environment, Notices
from lackpy_cli.call.secrets import mask
from lackpy_cli.cli.approving import confirm
from lackpy_cli.cli.commands import COMMANDS, application
from lackpy_cli.cli.global_options import command_named, with_global_options_first
from lackpy_cli.cli.output import complain, note
from lackpy_cli.daemon import warm
from lackpy_cli.errors import ApprovalDenied, LackpyError, UnknownTool, UsageError, explain
from lackpy_cli.system.terminal import StopSignals

SECONDS_TO_EXIT = 10


class ConsoleNotices(Notices):
    def warn(self, message: str) -> None:
        complain("warning", message)

    def tell(self, message: str) -> None:
        note(message)

    def confirm(self, question: str) -> bool:
        return confirm(question)

    def working(self, label: str) -> AbstractContextManager[Advance]:  # type: ignore[override]
        if not sys.stderr.isatty():
            return super().working(label)
        from lackpy_cli.cli import terminal

        return terminal.progress(label)


def command_tree(names: Iterable[str] = COMMANDS) -> Any:
    return typer.main.get_command(application(names))


def main() -> None:
    words = sys.argv[1:]
    name = command_named(words)
    # Help, completion and the suggestion for a misspelt command need them all.
    sys.exit(run(command_tree([name] if name in COMMANDS else COMMANDS), words))


def run(tree: Any, words: list[str]) -> int:
    """Run a command line, and give its exit code."""
    signals = StopSignals()
    with Environment(notices=ConsoleNotices()).active():
        code = _reporting_errors(tree, words)
    signals.limit_exit_to(SECONDS_TO_EXIT)  # Children and the model are stopped at exit.
    gc.freeze()  # Or Python would search everything for garbage as it exits.
    if signals.received:
        complain("stopped", f"interrupted by {signals.received.name}")
        return 128 + signals.received
    return code


def _dispatch(tree: Any, words: list[str]) -> int:
    command = COMMANDS.get(command_named(words))
    words = with_global_options_first(tree, words)
    with warm.allowed() if command and command.warm else nullcontext():
        code = tree(words, prog_name="lackpy", standalone_mode=False)
    sys.stdout.flush()
    return code if isinstance(code, int) else 0


def _reporting_errors(tree: Any, words: list[str]) -> int:
    try:
        return _dispatch(tree, words)
    except typer.TyperException as error:
        _show_usage_error(error)
        return error.exit_code
    except (KeyboardInterrupt, typer.Abort):
        return 130
    except BrokenPipeError:
        _discard_output()  # The reader has what it wanted, as with `| head`.
        return 1
    except OSError as error:
        complain("error", explain(error))
        _discard_output()
        return 1
    except LackpyError as error:
        _show_traceback_if_debugging(error)
        complain("error", explain(error))
        if isinstance(error, UnknownTool):
            note("`lackpy tools search WORDS --brief` finds a tool by what it does")
        return _exit_code(error)
    except Exception as error:
        _show_traceback_if_debugging(error)
        complain("error", f"{explain(error)} (LACKPY_DEBUG=1 shows where)")
        return 1


def _show_traceback_if_debugging(error: Exception) -> None:
    if os.environ.get("LACKPY_DEBUG"):
        note(mask("".join(traceback.format_exception(error))))


def _show_usage_error(error: typer.TyperException) -> None:
    message = error.format_message()
    if message.startswith("Usage:"):  # A group was given no command, and this is its help.
        note(message)
    elif context := getattr(error, "ctx", None):
        complain("error", f"{message.rstrip('.')}; see `{context.command_path} --help`")
    else:
        complain("error", message)


def _exit_code(error: LackpyError) -> int:
    if isinstance(error, UsageError):
        return 2
    if isinstance(error, ApprovalDenied):
        return 3
    return 1


def _discard_output() -> None:
    """Point stdout at /dev/null, or Python would write the rest at exit and fail again."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)

"""The `lackpy` command, and the one place where errors become exit codes."""

import gc
import os
import signal
import sys
from collections.abc import Callable
from pathlib import Path
from types import FrameType
from typing import Annotated, Any

import typer
from typer._click.exceptions import ClickException

from lackpy_cli.cli import authoring, call, delegate, importing, programs, serve, tools
from lackpy_cli.cli.output import ConsoleNotices, complain
from lackpy_cli.cli.session import example, group
from lackpy_cli.core.call.environment import Environment
from lackpy_cli.core.errors import ApprovalDenied, LackpyError, UsageError, explain
from lackpy_cli.core.version import __version__

SECONDS_TO_EXIT = 10

app = group(
    "Declare tools in YAML; list, call and serve them, or ask for what you want in words.",
    "lackpy init\nlackpy tools list",
    completion=True,
)
app.command(epilog=example("lackpy init"))(authoring.init)
app.command(epilog=example("lackpy validate --strict --format github"))(authoring.validate)
app.add_typer(tools.tools, name="tools")
app.add_typer(tools.kits, name="kits")
app.add_typer(call.app, name="call")
app.command(epilog=example('lackpy delegate "how many bugs are open?" --kit list_issues'))(
    delegate.delegate
)
app.command(epilog=example("echo 'len(list_issues())' | lackpy run - --kit list_issues"))(
    programs.run
)
app.command(epilog=example("lackpy serve --kit triage --http 127.0.0.1:8765"))(serve.serve)
app.command(epilog=example("lackpy test --record\nlackpy test --junit report.xml"))(authoring.test)
app.command(epilog=example("lackpy lock --check"))(authoring.lock)
app.command(epilog=example("lackpy schema > lackpy.schema.json"))(authoring.schema)
app.add_typer(importing.importing, name="import")


def _version(wanted: bool) -> None:
    if wanted:
        print(f"lackpy {__version__}")
        raise typer.Exit


@app.callback()
def _global_options(
    manifest: Annotated[
        list[Path] | None,
        typer.Option(metavar="PATH", help="A manifest, or a folder of them; may be repeated."),
    ] = None,
    env_file: Annotated[
        Path | None,
        typer.Option(metavar="PATH", help="Read variables that are not yet set from this file."),
    ] = None,
    refresh: Annotated[
        bool, typer.Option("--refresh", help="Ask every source for its tools again.")
    ] = False,
    version: Annotated[
        bool, typer.Option("--version", callback=_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """`session` reads these from the context, since shell completion runs no callback."""


def _exit_code(error: BaseException) -> int:
    return 2 if isinstance(error, UsageError) else 3 if isinstance(error, ApprovalDenied) else 1


def _run() -> int:
    try:
        code: Any = app(prog_name="lackpy", standalone_mode=False)
        sys.stdout.flush()
        return code if isinstance(code, int) else 0
    except ClickException as error:
        error.show()
        return error.exit_code
    except (KeyboardInterrupt, typer.Abort):
        return 130
    except Exception as error:
        expected = isinstance(error, LackpyError | OSError)
        if os.environ.get("LACKPY_DEBUG") and not expected:
            raise
        if not isinstance(error, BrokenPipeError):
            complain(
                "error", explain(error) + ("" if expected else " (LACKPY_DEBUG=1 shows where)")
            )
        if isinstance(error, OSError):  # Else Python would try to write the rest again as it exits.
            os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
        return _exit_code(error)


def _on_stop_signals(handler: Callable[[int, FrameType | None], object]) -> None:
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) is not signal.SIG_IGN:
            signal.signal(number, handler)


def main() -> None:
    received: list[int] = []

    def interrupt(number: int, frame: FrameType | None) -> None:
        received.append(number)
        raise KeyboardInterrupt

    _on_stop_signals(interrupt)
    gc.set_threshold(20_000)  # Importing makes many objects and little garbage.
    with Environment(notices=ConsoleNotices()).active():
        code = _run()
    # Children and the model are stopped at exit. A signal only sets a limit on that.
    _on_stop_signals(lambda number, frame: signal.alarm(SECONDS_TO_EXIT))
    if received:
        complain("stopped", f"interrupted by {signal.Signals(received[0]).name}")
    gc.freeze()
    sys.exit(128 + received[0] if received else code)

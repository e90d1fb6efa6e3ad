"""The `lackpy` command, and the one place where errors become exit codes."""

import gc
import os
import sys
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated, Any

import typer
from typer._click.exceptions import ClickException

from lackpy_cli.cli import (
    authoring,
    call,
    daemon,
    delegate,
    importing,
    login,
    programs,
    serve,
    tools,
)
from lackpy_cli.cli.global_options import CommandLine
from lackpy_cli.cli.output import ConsoleNotices, complain
from lackpy_cli.cli.session import example, group
from lackpy_cli.core.call.environment import Environment
from lackpy_cli.core.errors import ApprovalDenied, LackpyError, UsageError, explain
from lackpy_cli.core.system.posix.signals import StopSignals
from lackpy_cli.core.version import __version__
from lackpy_cli.daemon import warm

SECONDS_TO_EXIT = 10

# These use the daemon's servers. The others check a project as a fresh start would find it.
WARM_COMMANDS = ("call", "run", "delegate", "apply", "tools", "kits")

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
app.command(epilog=example("lackpy run fix.py --plan fix.json\nlackpy apply fix.json"))(
    programs.apply
)
app.command(epilog=example("lackpy serve --kit triage --http 127.0.0.1:8765"))(serve.serve)
app.command(epilog=example("lackpy test --record\nlackpy test --junit report.xml"))(authoring.test)
app.command(epilog=example("lackpy lock --check"))(authoring.lock)
app.command(epilog=example("lackpy schema > lackpy.schema.json"))(authoring.schema)
app.add_typer(importing.importing, name="import")
app.command(epilog=example("lackpy login notes\nlackpy login notes --device"))(login.login)
app.command(epilog=example("lackpy logout notes"))(login.logout)
app.add_typer(daemon.app, name="daemon")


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
        list[Path] | None,
        typer.Option(
            metavar="PATH",
            help="Read variables that are not yet set from this file; may be repeated.",
        ),
    ] = None,
    profile: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Use this profile's variables; also LACKPY_PROFILE."),
    ] = None,
    refresh: Annotated[
        bool, typer.Option("--refresh", help="Ask every source for its tools again.")
    ] = False,
    version: Annotated[
        bool, typer.Option("--version", callback=_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """`session` reads these from the context, since shell completion runs no callback."""


def command_tree() -> Any:
    return typer.main.get_command(app)


def main() -> None:
    sys.exit(run(command_tree(), sys.argv[1:]))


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
    line = CommandLine(tree, words)
    with warm.allowed() if line.command in WARM_COMMANDS else nullcontext():
        code = tree(line.with_global_options_first(), prog_name="lackpy", standalone_mode=False)
    sys.stdout.flush()
    return code if isinstance(code, int) else 0


def _reporting_errors(tree: Any, words: list[str]) -> int:
    try:
        return _dispatch(tree, words)
    except ClickException as error:
        error.show()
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
        complain("error", explain(error))
        return _exit_code(error)
    except Exception as error:
        if os.environ.get("LACKPY_DEBUG"):
            raise
        complain("error", f"{explain(error)} (LACKPY_DEBUG=1 shows where)")
        return 1


def _exit_code(error: LackpyError) -> int:
    if isinstance(error, UsageError):
        return 2
    if isinstance(error, ApprovalDenied):
        return 3
    return 1


def _discard_output() -> None:
    """Or Python would try to write the rest again as it exits, and complain of that too."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)

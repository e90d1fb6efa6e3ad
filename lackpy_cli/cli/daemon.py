"""`lackpy daemon`: start, stop and status."""

from typing import Annotated

import typer

from lackpy_cli.cli.output import note, print_json, write
from lackpy_cli.cli.session import JsonOption, example, group
from lackpy_cli.daemon import control

app = group(
    "Make commands quick, and keep servers and the model warm between them.",
    "lackpy daemon start",
)


@app.command(epilog=example("lackpy daemon start --idle 600"))
def start(
    idle: Annotated[
        int, typer.Option(metavar="SECONDS", min=1, help="End after this long without a command.")
    ] = 3600,
) -> None:
    """Start the daemon. Commands then use it by themselves."""
    if control.start(idle):
        note(f"started the daemon; it ends after {_duration(idle)} without a command")
    else:
        note("the daemon is running already")


@app.command(epilog=example("lackpy daemon stop"))
def stop() -> None:
    """Stop the daemon, and every server that it keeps warm."""
    busy = control.stop()
    if busy is None:
        note("no daemon is running")
    elif busy:
        note("stopped the daemon; commands that are still running will finish")
    else:
        note("stopped the daemon")


@app.command(epilog=example("lackpy daemon status || lackpy daemon start"))
def status(as_json: JsonOption = False) -> None:
    """Show what the daemon keeps warm. Exits 1 if none is running."""
    report = control.status()
    if as_json:
        print_json({"running": report is not None} | (report or {}))
    elif report is None:
        write("no daemon is running\n")
    else:
        write(f"running for {_duration(report['uptime_seconds'])}, pid {report['pid']}\n")
        for each in report["warm"]:
            state = "starting"
            if each["pid"]:
                state = f"pid {each['pid']}, idle for {_duration(each['idle_seconds'])}"
            write(f"  {each['name']}: {state}\n")
    if report is None:
        raise typer.Exit(1)


def _duration(seconds: int) -> str:
    return f"{seconds} s" if seconds < 120 else f"{seconds // 60} min"

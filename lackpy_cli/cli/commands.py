"""The commands and the global options. A command's module is imported only when it is needed."""

from collections.abc import Iterable
from contextlib import suppress
from importlib import import_module
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import typer
from typer.core import TyperGroup

from lackpy_cli.cli.session import PLAN_FILE, example, group
from lackpy_cli.errors import LackpyError
from lackpy_cli.version import __version__


class Command(NamedTuple):
    place: str
    """`module:name` of a function, or of a group of commands, which has its own example."""
    example: str = ""
    warm: bool = False
    """It uses the daemon's servers. The others check a project as a fresh start would find it."""


COMMANDS = {
    "add": Command(
        "authoring:add",
        "lackpy add forge https://gitea.example.com\n"
        "lackpy add shop postgresql://reader@db.example.com/shop\n"
        "lackpy add files -- npx -y @modelcontextprotocol/server-filesystem docs",
    ),
    "init": Command("authoring:init", "lackpy init"),
    "validate": Command("authoring:validate", "lackpy validate --strict --format github"),
    "tools": Command("tools:tools", warm=True),
    "kits": Command("tools:kits", warm=True),
    "call": Command("call:app", warm=True),
    "delegate": Command(
        "delegate:delegate",
        'lackpy delegate "how many bugs are open?" --kit list_issues',
        warm=True,
    ),
    "run": Command(
        "programs:run", "echo 'len(list_issues())' | lackpy run - --kit list_issues", warm=True
    ),
    "apply": Command(
        "programs:apply", "lackpy run fix.py --plan fix.json\nlackpy apply fix.json", warm=True
    ),
    "skill": Command("tools:skill", "lackpy skill > .claude/skills/lackpy/SKILL.md", warm=True),
    "serve": Command("serve:serve", "lackpy serve --kit triage --http 127.0.0.1:8765"),
    "test": Command("authoring:test", "lackpy test --record\nlackpy test --junit report.xml"),
    "lock": Command("authoring:lock", "lackpy lock --check"),
    "schema": Command("authoring:schema", "lackpy schema > lackpy.schema.json"),
    "import": Command("importing:importing"),
    "login": Command("login:login", "lackpy login notes\nlackpy login notes --device"),
    "logout": Command("login:logout", "lackpy logout notes"),
    "daemon": Command("daemon:app"),
}


class _Root(TyperGroup):
    """However a command with --plan fails, it leaves no older plan to be taken for the new one."""

    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        # Read from the words, since the parser may be what fails.
        if args[0] in ("call", "delegate", "run"):
            words = [part for word in args for part in word.split("=", 1)]
            ctx.meta[PLAN_FILE] = dict(pairwise(words)).get("--plan")
        return super().resolve_command(ctx, args)

    def invoke(self, ctx: Any) -> Any:
        try:
            return super().invoke(ctx)
        except (LackpyError, typer.TyperException):
            if path := ctx.meta.get(PLAN_FILE):
                from lackpy_cli.cli.programs import clear_plan

                with suppress(LackpyError):  # A file that is no plan stays.
                    clear_plan(Path(path))
            raise


def application(names: Iterable[str] = COMMANDS) -> typer.Typer:
    app = group(
        "Declare tools in YAML; list, call and serve them, or ask for what you want in words.",
        "lackpy add forge https://gitea.example.com\nlackpy tools list",
        completion=True,
        cls=_Root,
    )
    app.callback()(_global_options)
    for name in names:
        module, _, member = COMMANDS[name].place.partition(":")
        found = getattr(import_module(f"lackpy_cli.cli.{module}"), member)
        if isinstance(found, typer.Typer):
            app.add_typer(found, name=name)
        else:
            app.command(name, epilog=example(COMMANDS[name].example))(found)
    return app


def _version(wanted: bool) -> None:
    if wanted:
        print(f"lackpy {__version__}")
        raise typer.Exit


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
    changes: Annotated[
        list[str] | None,
        typer.Option(
            metavar="deny|ask|allow",
            help="Refuse, or ask about, every change; also LACKPY_CHANGES.",
        ),
    ] = None,
    audit: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Append a JSON line for every call; also LACKPY_AUDIT."),
    ] = None,
    verbose: Annotated[
        bool, typer.Option("--verbose", help="Show each request, query and command line, masked.")
    ] = False,
    version: Annotated[
        bool, typer.Option("--version", callback=_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """`session` reads these from the context, since shell completion runs no callback."""

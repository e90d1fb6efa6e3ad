"""What the commands share: the global options, the service, and common flags."""

import json
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import typer

from lackpy_cli import verbose
from lackpy_cli.call.environment import current_environment
from lackpy_cli.catalog.discovery import Reuse
from lackpy_cli.cli.approving import obey_options
from lackpy_cli.cli.env_files import apply_env_files
from lackpy_cli.daemon import warm
from lackpy_cli.errors import LackpyError, UsageError, explain
from lackpy_cli.manifest.project import Manifests, Project
from lackpy_cli.profiles import export_profile
from lackpy_cli.service import LackpyService

PLAN_FILE = "lackpy.plan_file"
"""The key, in a context's `meta`, of the file that --plan is to write."""


def example(commands: str) -> str:
    return "\b\nExample:\n" + "\n".join(f"  {line}" for line in commands.splitlines())


def group(purpose: str, commands: str, *, completion: bool = False, **options: Any) -> typer.Typer:
    """Make a group of commands. Its help is plain, since Rich would swallow `list[dict]`."""
    options.setdefault("no_args_is_help", True)
    return typer.Typer(
        help=purpose,
        epilog=example(commands),
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        add_completion=completion,
        **options,
    )


def manifest_paths(ctx: Any) -> list[Path]:
    """Apply --env-file and --verbose, and return the paths of --manifest."""
    root = ctx.find_root()
    if "env_files_applied" not in root.meta:
        root.meta["env_files_applied"] = True
        files = root.params.get("env_file") or ()
        apply_env_files((str(path), read_input(path)) for path in files)
        if root.params.get("verbose"):
            os.environ[verbose.VARIABLE] = "1"
    return list(root.params.get("manifest") or ())


def chosen_profile(ctx: Any) -> str | None:
    profile: str | None = ctx.find_root().params.get("profile")
    if profile == "":  # From `--profile "$STAGE"` with nothing set, which must not mean production.
        raise UsageError("--profile is empty", "name a profile, or leave the option out")
    return profile


def service_of(ctx: Any, reuse: Reuse = Reuse.ALL, project: Project | None = None) -> LackpyService:
    """Return the command's service, which is closed when the command ends."""
    root = ctx.find_root()
    if root.obj is None:
        paths = manifest_paths(ctx)
        if ctx.resilient_parsing:
            # TAB may be pressed in a stranger's clone, so completion runs and sends nothing:
            # no source, no remote include, and no command of a profile.
            project = Manifests(paths, fetch=False).load()
            project = replace(project, profiles={name: {} for name in project.profiles})
            reuse = Reuse.OFFLINE
        elif root.params.get("refresh"):
            reuse = Reuse.NONE
            warm.restart_servers()
        root.obj = LackpyService(
            paths,
            reuse=reuse,
            project=project,
            environment=current_environment(),
            profile=chosen_profile(ctx),
        )
        root.call_on_close(root.obj.close)
        # Before the profile is exported, which could otherwise lift a LACKPY_CHANGES=deny.
        if root.invoked_subcommand != "serve" and not ctx.resilient_parsing:
            rules = root.params.get("changes") or [None]
            obey_options(root.obj, "deny" if "deny" in rules else rules[-1], root.params["audit"])
        export_profile(root.obj.environment)
    service: LackpyService = root.obj
    return service


@contextmanager
def using(ctx: Any, reuse: Reuse = Reuse.ALL) -> Iterator[LackpyService]:
    with stdout_diverted():
        yield service_of(ctx, reuse)


@contextmanager
def stdout_diverted() -> Iterator[None]:
    """Send what tools and their children print to stderr, so that stdout has only results."""
    sys.stdout.flush()
    results = os.dup(1)
    os.dup2(2, 1)
    try:
        yield
    finally:
        with suppress(OSError):
            sys.stdout.flush()
        os.dup2(results, 1)
        os.close(results)


def read_input(source: str | Path) -> str:
    """A file's text, or stdin's for `-`."""
    try:
        data = sys.stdin.buffer.read() if str(source) == "-" else Path(source).read_bytes()
        return data.decode("utf-8-sig")
    except OSError as error:
        raise UsageError(f"cannot read {explain(error)}") from error
    except UnicodeDecodeError as error:
        raise UsageError(f"{source} is not UTF-8", "save it as UTF-8") from error


def json_object(option: str, text: str, example: str) -> dict[str, Any]:
    hint = f"write it like '{example}'"
    try:
        value = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{option} is not JSON: {error}", hint) from error
    if not isinstance(value, dict):
        raise UsageError(f"{option} must be a JSON object", hint)
    return value


def complete_tool(ctx: typer.Context, incomplete: str) -> list[str]:
    with suppress(LackpyError), using(ctx) as service:
        return [name for name in service.toolbox.names() if name.startswith(incomplete)]
    return []


def _complete_kit(ctx: typer.Context, incomplete: str) -> list[str]:
    done = incomplete[: incomplete.rfind(",") + 1]
    with suppress(LackpyError), using(ctx) as service:
        return [done + name for name in (*service.project.kits, *service.toolbox.names())]
    return []


KitOption = Annotated[
    list[str] | None,
    typer.Option(
        metavar="K",
        help="A comma list of tools, globs, kits and ALIAS=NAME.",
        autocompletion=_complete_kit,
    ),
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print one JSON value.")]

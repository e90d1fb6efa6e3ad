"""`lackpy call`: each tool is a subcommand, made when it is named."""

import re
import sys
from collections.abc import Collection
from dataclasses import dataclass, field, fields
from http import HTTPStatus
from pathlib import Path
from typing import Any

import typer
from typer.core import TyperCommand, TyperGroup, TyperOption

from lackpy_cli import paging
from lackpy_cli.call.context import CallContext, CallSettings
from lackpy_cli.call.secrets import mask
from lackpy_cli.catalog.tool import Proceed, Tool, ToolCall, check_arguments, invoke, preview
from lackpy_cli.cli.approving import DRY_RUN, announce_profile, approver, plan_text
from lackpy_cli.cli.escaping import escape_controls
from lackpy_cli.cli.flags import ArgumentFlag, flag_name
from lackpy_cli.cli.output import is_for_people, print_json, print_result, write
from lackpy_cli.cli.selection import Selection
from lackpy_cli.cli.session import (
    PLAN_FILE,
    complete_tool,
    example,
    group,
    json_object,
    read_input,
    using,
)
from lackpy_cli.errors import (
    ArgumentError,
    LackpyError,
    ToolError,
    ToolTimeout,
    UsageError,
    explain,
)
from lackpy_cli.spec.specs import ToolSpec
from lackpy_cli.spec.types import parse_type
from lackpy_cli.text.values import shorten

MAX_FIELDS_TEXT = 1000
_JSON_ERRORS = "lackpy.json_errors"
_BESIDE_ERROR = "lackpy.beside_error"


def _flag(text: str, metavar: str | None = None, *, short: str | None = None) -> Any:
    """With no `metavar`, it is a switch."""
    return field(metadata={"help": text, "metavar": metavar, "short": short})


@dataclass(frozen=True)
class _Options:
    """lackpy's own flags, which may stand before NAME or after it."""

    args: str | None = _flag(
        "Arguments as a JSON object, @FILE or - for stdin. Flags win over it.", "JSON"
    )
    select: str | None = _flag("Print only what this expression picks from the result.", "JMESPATH")
    all: bool = _flag("Read every page of a list.")
    max_items: str | None = _flag("Read only the first N items, in as few pages as it takes.", "N")
    max_pages: str | None = _flag("Fetch at most this many pages of a list.", "N")
    timeout: str | None = _flag("Allow this long, in place of the manifest's `timeout`.", "SECONDS")
    response: bool = _flag("For an HTTP tool: print {status, headers, body}, also for an error.")
    dry_run: bool = _flag("Print what would be sent, and send nothing.")
    plan: str | None = _flag("Write the plan of this change or program; change nothing.", "FILE")
    yes: bool = _flag("With `--changes ask`: approve the change without a question.", short="-y")
    json: bool = _flag("Print one JSON value, also for an error.")

    @classmethod
    def declared(cls, taken: Collection[str] = ()) -> list[TyperOption]:
        """A tool's argument of the same name keeps the flag, and ours then goes before NAME."""
        return [
            TyperOption(
                param_decls=list(filter(None, [flag_name(each.name), each.metadata["short"]])),
                help=each.metadata["help"],
                metavar=each.metadata["metavar"],
                is_flag=each.metadata["metavar"] is None or None,
            )
            for each in fields(cls)
            if each.name not in taken
        ]

    @classmethod
    def of(cls, ctx: Any) -> "_Options":
        after = {name: value for name, value in ctx.params.items() if value not in (None, False)}
        values = ctx.parent.params | after
        return cls(**{each.name: values[each.name] for each in fields(cls)})


class _Tools(TyperGroup):
    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        text = "Show this help, or that of NAME."
        self.params += _Options.declared()
        self.params.append(TyperOption(param_decls=["--help"], is_flag=True, help=text))

    def list_commands(self, ctx: Any) -> list[str]:
        """Only for shell completion: help must not start every source."""
        return complete_tool(ctx, "") if ctx.resilient_parsing else []

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        with using(ctx) as service:
            tool = service.toolbox.get(cmd_name)
            if tool is None and not ctx.resilient_parsing:
                raise service.toolbox.not_found(cmd_name)
        return tool and _ToolCommand(tool)

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        # A guess, for a failure that comes before the tool and its flags are known.
        ctx.meta[_JSON_ERRORS] = "--json" in args
        return super().parse_args(ctx, args)

    def invoke(self, ctx: Any) -> None:
        try:
            super().invoke(ctx)
            if ctx.invoked_subcommand is None and not ctx.params["help"]:
                raise UsageError("name a tool to call", "`lackpy tools list` shows the names")
        except (LackpyError, typer.TyperException) as error:
            if ctx.meta[_JSON_ERRORS]:
                print_json({"error": _error_record(error), **ctx.meta.get(_BESIDE_ERROR, {})})
            raise
        if ctx.invoked_subcommand is None:
            write(ctx.get_help() + "\n")


def _error_record(error: LackpyError | typer.TyperException) -> dict[str, Any]:
    message = error.format_message() if isinstance(error, typer.TyperException) else explain(error)
    record = {"message": mask(message)}
    if isinstance(error, ToolError) and error.status is not None:
        record["status"] = error.status
    return record


class _ToolCommand(TyperCommand):
    def __init__(self, tool: Tool) -> None:
        self._tool, spec = tool, tool.spec
        schemas, files = spec.input_schema["properties"], _file_arguments(tool)
        self._flags = [
            ArgumentFlag(
                f"argument_{index}", arg, schemas[arg.name], spec.arg_names, arg.name in files
            )
            for index, arg in enumerate(spec.args)
        ]
        options = [option for flag in self._flags for option in flag.options]
        required = [
            f"{flag_name(arg.name)} {arg.name.upper()}" for arg in spec.args if arg.required
        ]
        super().__init__(
            spec.name,
            params=[*options, *_Options.declared(spec.arg_names)],
            help=_help_text(spec),
            epilog=example(" ".join(["lackpy call", spec.name, *required])),
            rich_markup_mode=None,
        )

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        if ctx.parent.params["help"]:
            write(self.get_help(ctx) + "\n")
            raise typer.Exit
        if "plan" in self._tool.spec.arg_names:
            ctx.meta[PLAN_FILE] = ctx.parent.params["plan"]
        if "json" in self._tool.spec.arg_names:
            ctx.meta[_JSON_ERRORS] = ctx.parent.params["json"]
        return super().parse_args(ctx, args)

    def invoke(self, ctx: Any) -> None:
        options = _Options.of(ctx)
        ctx.meta[_JSON_ERRORS], ctx.meta[PLAN_FILE] = options.json, options.plan
        native: dict[str, Any] = {}
        try:
            args = _json_arguments(options.args)
            for flag in self._flags:
                if given := flag.given(ctx.params):
                    args[flag.arg.name] = flag.value(given)
            if options.plan is not None:
                _write_plan(ctx, self._tool, args, options, Path(options.plan))
                return
            with using(ctx) as service:
                if options.yes:
                    service.approve = approver(yes=True)
                result = _call(self._tool, args, options, native)
        except ArgumentError as error:
            hint = error.hint or _arguments_hint(self._tool.spec.name)
            raise UsageError(f"{flag_name(error.argument)}: {error.message}", hint) from error
        except ToolError as error:
            error.reword(error.message, _next_step(self._tool, error))
            _show_what_came(ctx, options, native)
            raise
        if not options.dry_run:
            print_result(result, options.json)
        elif not (is_for_people(options.json) and _is_program(self._tool)):
            print_json(result)
        elif result["plan"]:
            write(plan_text(DRY_RUN, result["plan"], result["partial"]) + "\n")
        else:
            write("Dry run. It would change nothing.\n")


def _write_plan(ctx: Any, tool: Tool, args: dict[str, Any], options: _Options, path: Path) -> None:
    from lackpy_cli.cli.programs import plan_call

    for name in ("select", "all", "max_items", "max_pages", "timeout", "response"):
        if getattr(options, name) not in (None, False):
            raise UsageError(f"a plan does not keep {flag_name(name)}", "leave one of the two out")
    checked = check_arguments(tool, args)
    ctx.meta[_JSON_ERRORS] = False  # From here on, a failure is in the run's record.
    plan_call(ctx, tool, checked, path, options.json)


def _call(tool: Tool, args: dict[str, Any], options: _Options, native: dict[str, Any]) -> Any:
    """`native` gets what the provider said of its reply, which a failure does not carry."""

    def keep_native(call: ToolCall, proceed: Proceed) -> Any:
        try:
            return proceed(call)
        finally:
            if call.parent is None:
                native.update(call.native)

    selection = None if options.select is None else Selection(options.select)
    is_http = tool.binding.provider.recordable
    if options.response and not is_http:
        message = f"--response is for HTTP tools, and the provider of {tool.spec.name} is"
        raise UsageError(f'{message} "{tool.spec.provider}"')
    if options.all or options.max_items is not None:
        most = 0 if options.max_items is None else _count("max_items", options.max_items)
        args = args | {paging.ARGUMENT: {"max_items": most} if most else {"all": True}}
    settings: CallSettings = {}
    if options.max_pages is not None:
        settings["max_pages"] = _count("max_pages", options.max_pages)
    if options.timeout is not None:
        settings["timeout"] = _seconds(options.timeout)
    if is_http and not (selection or options.response or sys.stdout.isatty()):
        settings["encoded_json"] = True  # A large reply is only passed on, so it is not parsed.
    if tool.spec.provider == "command":
        settings["shows_partial_output"] = True
    with CallContext(interceptors=[keep_native], settings=settings).active():
        if options.dry_run:
            return preview(tool, args)
        if not tool.spec.read_only:
            announce_profile()
        result = invoke(tool, args)
    if options.response:
        result = mask(native.get("http", {})) | {"body": result}
    return selection.of(result) if selection else result


def _show_what_came(ctx: Any, options: _Options, native: dict[str, Any]) -> None:
    """After a failure. With --json it goes beside the error, so that one value is printed."""
    response = mask(native.get("http", {})) if options.response else {}
    output = bytes(native.get("partial_output", b""))
    if options.json:
        text = output.decode(errors="replace")
        ctx.meta[_BESIDE_ERROR] = response | ({"output": text} if text else {})
    elif response:
        print_json(response)
    elif output:
        write(output.decode(errors="replace") if sys.stdout.isatty() else output)


def _next_step(tool: Tool, error: ToolError) -> str:
    """What a person or an agent at the command line can try after a failure."""
    name = tool.spec.name
    if isinstance(error, ToolTimeout):
        return f"`lackpy call --timeout SECONDS {name} ...`, or {error.hint}"
    if error.hint or error.status is None:
        return error.hint
    if error.status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
        return "check the credentials in the manifest's `auth`, and what they may do"
    if error.status == HTTPStatus.NOT_FOUND:
        return "check each name and id in the arguments; --dry-run shows the address"
    if error.status == HTTPStatus.TOO_MANY_REQUESTS:
        return "wait, or have `retry: {}` in provider_config do so"
    if error.status in (HTTPStatus.BAD_REQUEST, HTTPStatus.UNPROCESSABLE_ENTITY):
        return f"{_arguments_hint(name)}, and --dry-run shows the request"
    return "--verbose shows the request and the reply's headers"


def _arguments_hint(name: str) -> str:
    return f"`lackpy tools show {name} --brief` gives its arguments"


def _count(option: str, text: str) -> int:
    if not re.fullmatch(r"[0-9]{1,18}", text) or int(text) < 1:
        raise UsageError(f'{flag_name(option)} takes a number from 1 up, not "{text}"')
    return int(text)


def _seconds(text: str) -> float:
    if not re.fullmatch(r"[0-9]{0,7}\.?[0-9]{1,9}", text) or not 0 < float(text) < 10**7:
        raise UsageError(f'--timeout takes a number of seconds, such as 90 or 0.5, not "{text}"')
    return float(text)


def _file_arguments(tool: Tool) -> Collection[str]:
    try:
        return tool.binding.file_arguments()
    except LackpyError:  # Its provider is missing. The call will say so, and help still works.
        return ()


def _is_program(tool: Tool) -> bool:
    return tool.binding.provider.program(tool.binding.spec) is not None


def _help_text(spec: ToolSpec) -> str:
    paragraphs = [spec.description.strip(), f"Returns {spec.returns}."]
    for name in dict.fromkeys(parse_type(spec.returns).names()):
        if record := spec.types.get(name):
            listed = ", ".join(f"{key}: {kind}" for key, kind in record.items())
            paragraphs.append(f"{name} has {shorten(listed, MAX_FIELDS_TEXT)}")
    return escape_controls("\n\n".join(paragraphs).strip())


def _json_arguments(source: str | None) -> dict[str, Any]:
    if source is None:
        return {}
    if source == "-" or source.startswith("@"):
        source = read_input(source.removeprefix("@"))
    return json_object("--args", source, '{"query": "bug"}')


app = group(
    "Call a tool. `lackpy call NAME --help` shows its own flags.",
    "lackpy call search_issues --query bug",
    cls=_Tools,
    subcommand_metavar="NAME [--ARG VALUE]...",
    invoke_without_command=True,
    no_args_is_help=False,
    add_help_option=False,
)

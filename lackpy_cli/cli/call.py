"""`lackpy call`: each tool is a subcommand, made when it is named."""

import json
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperGroup, TyperOption

from lackpy_cli.catalog.tool import Tool, invoke, preview
from lackpy_cli.cli import flags
from lackpy_cli.cli.output import harmless, print_json, print_result, write
from lackpy_cli.cli.session import JsonOption, complete_tool, example, group, read_input, using
from lackpy_cli.core.errors import ArgumentError, UsageError

_HELP = {
    "args": "Arguments as a JSON object, @FILE or - for stdin. Flags win over it.",
    "dry_run": "Print what would be sent, and send nothing.",
    "json": "Print one JSON value.",
}


class _Tools(TyperGroup):
    def list_commands(self, ctx: Any) -> list[str]:
        """Only for shell completion: help must not start every source."""
        return complete_tool(ctx, "") if ctx.resilient_parsing else []

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        with using(ctx) as service:
            tool = service.toolbox.get(cmd_name)
            if tool is None and not ctx.resilient_parsing:
                raise service.toolbox.not_found(cmd_name)
        return tool and _ToolCommand(tool)


class _ToolCommand(TyperCommand):
    def __init__(self, tool: Tool) -> None:
        self._tool, spec = tool, tool.spec
        self._schemas = spec.input_schema["properties"]
        self._options = {
            arg.name: flags.options(
                f"argument_{index}", arg, self._schemas[arg.name], spec.arg_names
            )
            for index, arg in enumerate(spec.args)
        }
        own = [
            TyperOption(
                param_decls=[name, flags.flag_name(name)],
                help=text,
                is_flag=name != "args" or None,
                metavar="JSON" if name == "args" else None,
            )
            for name, text in _HELP.items()
            if name not in spec.arg_names
        ]
        needed = "".join(
            f" {flags.flag_name(arg.name)} {arg.name.upper()}" for arg in spec.args if arg.required
        )
        super().__init__(
            spec.name,
            params=[*(option for options in self._options.values() for option in options), *own],
            help=harmless(f"{spec.description}\n\nReturns {spec.returns}.".strip()),
            epilog=example(f"lackpy call {spec.name}{needed}"),
            rich_markup_mode=None,
        )

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        if ctx.parent.params["show_help"]:
            write(self.get_help(ctx) + "\n")
            raise typer.Exit
        return super().parse_args(ctx, args)

    def invoke(self, ctx: Any) -> None:
        before, after = ctx.parent.params, ctx.params
        dry_run = before["dry_run"] or after.get("dry_run")
        as_json = before["as_json"] or after.get("json")
        given = _json_arguments(after.get("args") or before["args"])
        try:
            with using(ctx):
                result = (preview if dry_run else invoke)(
                    self._tool, given | self._flag_values(after)
                )
        except ArgumentError as error:
            raise UsageError(f"{flags.flag_name(error.argument)}: {error}") from None
        return print_json(result) if dry_run else print_result(result, as_json)

    def _flag_values(self, parsed: dict[str, Any]) -> dict[str, Any]:
        values = {}
        for arg in self._tool.spec.args:
            found = [parsed[str(option.name)] for option in self._options[arg.name]]
            if switches := [each for each in found if isinstance(each, bool)]:
                values[arg.name] = switches[-1]
            elif texts := [text for each in found for text in each or ()]:
                values[arg.name] = flags.value_of(arg, self._schemas[arg.name], texts)
        return values


def _json_arguments(source: str | None) -> dict[str, Any]:
    if source is None:
        return {}
    text = (
        read_input(source.removeprefix("@")) if source == "-" or source.startswith("@") else source
    )
    try:
        args = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise UsageError(f"--args is not JSON: {error}") from None
    if not isinstance(args, dict):
        raise UsageError('--args must be a JSON object, such as {"query": "bug"}')
    return args


app = group(
    "Call a tool. `lackpy call NAME --help` shows its own flags.",
    "lackpy call search_issues --query bug",
    cls=_Tools,
    subcommand_metavar="NAME [--ARG VALUE]...",
    invoke_without_command=True,
    no_args_is_help=False,
    add_help_option=False,
)


@app.callback()
def _before_name(
    ctx: typer.Context,
    args: Annotated[str | None, typer.Option(metavar="JSON", help=_HELP["args"])] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help=_HELP["dry_run"])] = False,
    as_json: JsonOption = False,
    show_help: Annotated[
        bool, typer.Option("--help", help="Show this help, or that of NAME.")
    ] = False,
) -> None:
    if ctx.invoked_subcommand is None and show_help:
        write(ctx.get_help() + "\n")
    elif ctx.invoked_subcommand is None:
        raise UsageError("name a tool to call; `lackpy tools list` shows the names")

"""The `command` provider: a program, run from an argv with no shell."""

import os
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from lackpy_cli.call.context import current_call
from lackpy_cli.call.notices import warn
from lackpy_cli.call.secrets import excerpt
from lackpy_cli.call.templates import Slot, fill, parse, placeholders
from lackpy_cli.call.threads import Task
from lackpy_cli.errors import ArgumentError, ToolError, suggest
from lackpy_cli.providers.jsontext import parse_json
from lackpy_cli.providers.processes import MAX_OUTPUT_BYTES, Child, Launch
from lackpy_cli.providers.scripts import files_named, filled_texts
from lackpy_cli.spec.provider import BaseProvider, Finding
from lackpy_cli.spec.specs import ABSENT, SourceSpec, ToolSpec
from lackpy_cli.system.posix.processes import is_readable
from lackpy_cli.text.values import to_text

Args = dict[str, Any]
QUIET_SECONDS = 0.2


class CommandProvider(BaseProvider):
    name = "command"
    timeout = 60

    def resolve(self, spec: ToolSpec) -> Callable[..., Any]:
        form = spec.provider_config.get("parse", "text")
        return lambda **args: _parsed(_run(spec, args), form)

    def preview(self, spec: ToolSpec, args: Args) -> dict[str, Any]:
        launch = _launch(spec, args)
        return {
            "argv": launch.argv,
            "cwd": launch.cwd,
            "env": launch.env,
            "stdin": _stdin(spec, args),
        }

    def named_paths(self, spec: ToolSpec | SourceSpec) -> Iterable[Path]:
        config = spec.provider_config
        folders = [spec.folder / cwd for cwd in filled_texts(config.get("cwd"))]
        return files_named(config.get("argv"), [*folders, spec.folder, current_call().directory])

    def check(self, spec: ToolSpec) -> Iterator[Finding]:
        config = spec.provider_config
        used = placeholders([config.get(key) for key in ("argv", "stdin", "env", "cwd")])
        spare = [name for name in used if name not in spec.arg_names]
        for index, name in enumerate(spec.arg_names):
            if name not in used:
                hint = f'add "{{{name}}}" to argv'
                if spare:
                    hint = f'is "{{{spare[0]}}}" meant for it?'
                message = f'nothing in the command uses argument "{name}"'
                yield Finding(("args", index, "name"), "unused-argument", message, hint)
        for index, name in enumerate(config.get("allow_options", ())):
            if name not in spec.arg_names:
                path = ("provider_config", "allow_options", index)
                message = f'there is no argument "{name}"'
                yield Finding(path, "unknown-argument", message, suggest(name, spec.arg_names))

    def verify(self, spec: ToolSpec) -> list[Finding]:
        program = spec.provider_config["argv"][:1]
        if not placeholders(program):
            Launch.of(spec, _argv(spec, program, {}), current_call().directory).executable()
        return []


def _launch(spec: ToolSpec, args: Args) -> Launch:
    config = spec.provider_config
    for name, value in args.items():
        if name not in placeholders(config.get("stdin")) and "\0" in "".join(_items(value)):
            raise ArgumentError(name, "holds a NUL character, which no command can take")
    folder = fill(config.get("cwd", ABSENT), spec.arg_names, args)
    cwd = current_call().directory if folder is ABSENT else spec.folder / to_text(folder)
    return Launch.of(spec, _argv(spec, config["argv"], args), cwd, args)


def _items(value: Any) -> list[str]:
    values = value if isinstance(value, list) else [value]
    return [to_text(item) for item in values if item is not ABSENT and item is not None]


def _argv(spec: ToolSpec, templates: list[Any], args: Args) -> list[str]:
    argv: list[str] = []
    options_ended = False
    for template, value in _filled_entries(spec, templates, args):
        for item in _items(value):
            if item.startswith("-") and not options_ended:
                _refuse_option(spec, to_text(template), args)
            argv.append(item)
        options_ended |= template == "--"
    return argv


def _filled_entries(spec: ToolSpec, templates: list[Any], args: Args) -> Iterator[tuple[Any, Any]]:
    """Each template that stays in the argv, with its value. A list among them is a group."""
    for entry in templates:
        if not isinstance(entry, list):
            yield entry, fill(entry, spec.arg_names, args)
            continue
        values = [args.get(name) for name in placeholders(entry) if name in spec.arg_names]
        if any(value is None or value is False or value == [] for value in values):
            continue
        for template in entry:
            value = fill(template, spec.arg_names, args)
            # For a switch, the rest of its group is all that is added.
            is_switch = value is True and template is not True
            if not is_switch:
                yield template, value


def _refuse_option(spec: ToolSpec, template: str, args: Args) -> None:
    """Raises if the dash that starts an item came from the caller and not from the manifest."""
    for part in parse(template, spec.arg_names):
        if not isinstance(part, Slot):
            return
        if not "".join(_items(args.get(part.name))):
            continue  # An empty value leaves the start of the item to the next part.
        arg = next(arg for arg in spec.args if arg.name == part.name)
        chosen_by_manifest = arg.enum or args[arg.name] == arg.default
        if chosen_by_manifest or arg.name in spec.provider_config.get("allow_options", ()):
            return
        raise ArgumentError(
            arg.name,
            "starts with a dash, so it would be an option",
            "the manifest can put `--` before it, or list it in `allow_options`",
        )


def _stdin(spec: ToolSpec, args: Args) -> str:
    value = fill(spec.provider_config.get("stdin", ""), spec.arg_names, args)
    return "" if value is ABSENT or value is None else to_text(value)


def _run(spec: ToolSpec, args: Args) -> bytes:
    config, call = spec.provider_config, current_call()
    text = _stdin(spec, args).encode(errors="surrogateescape")
    child = Child(_launch(spec, args))
    try:
        with call.on_cancel(child.stop), child.stdout:
            Task(lambda: child.send(text, last=True))
            output = _collect(child, config.get("max_bytes", MAX_OUTPUT_BYTES))
            code = child.process.wait()
            call.check()
    except BaseException:
        child.stop()
        raise
    child.disown()  # What it left running in the background is its own affair.
    if code not in config.get("ok_codes", [0]):
        report = child.exit_report()
        if printed := excerpt(output.decode(errors="replace"), 500):
            report += f"\nit printed: {printed}"
        raise ToolError(report)
    return output


def _collect(child: Child, limit: int) -> bytes:
    """Until the output closes, or falls quiet after the exit: a daemon may hold it open."""
    output = bytearray()
    while True:
        exited = not child.running  # Asked first, so that no last write is missed.
        if is_readable(child.stdout, QUIET_SECONDS):
            if not (chunk := os.read(child.stdout.fileno(), 2**20)):
                return bytes(output)
            output += chunk
            if len(output) > limit:
                raise ToolError(f"it printed more than the limit of {limit:,} bytes (`max_bytes`)")
        elif exited:
            return bytes(output)


def _parsed(output: bytes, form: str) -> Any:
    if form == "bytes":
        return output
    text = _decoded(output)
    if form == "text":
        return text
    if form == "lines":
        # Not the text's own `splitlines`, which also splits at a form feed or U+2028.
        return [line.decode(errors="replace") for line in output.splitlines()]
    if not text.strip():
        return None
    try:
        return parse_json(text.removeprefix("\ufeff"))
    except (ValueError, RecursionError) as error:
        raise ToolError(f"its output is not JSON ({error}): {excerpt(text, 200)}") from None


def _decoded(output: bytes) -> str:
    try:
        return output.decode()
    except UnicodeDecodeError:
        warn(
            "a command's output is not UTF-8, so some bytes were replaced by \ufffd; "
            "`parse: bytes` keeps them"
        )
        return output.decode(errors="replace")

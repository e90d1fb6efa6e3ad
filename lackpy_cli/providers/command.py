"""The `command` provider: a program, run from an argv with no shell."""

import json
import os
import select
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from lackpy_cli.core.call.context import current_call
from lackpy_cli.core.call.secrets import excerpt
from lackpy_cli.core.call.templates import Slot, fill, parse, placeholders
from lackpy_cli.core.call.threads import Task
from lackpy_cli.core.errors import ArgumentError, ToolError, suggest
from lackpy_cli.core.spec.provider import Finding
from lackpy_cli.core.spec.specs import ABSENT, ToolSpec
from lackpy_cli.core.text.values import to_text
from lackpy_cli.providers.processes import MAX_OUTPUT_BYTES, Child, Launch

Args = dict[str, Any]
QUIET_SECONDS = 0.2


class CommandProvider:
    name = "command"
    timeout = 60

    def available(self) -> bool:
        return True

    def resolve(self, spec: ToolSpec) -> Callable[..., Any]:
        return lambda **args: _parsed(_run(spec, args), spec.provider_config.get("parse", "text"))

    def preview(self, spec: ToolSpec, args: Args) -> dict[str, Any]:
        return _launch(spec, args)._asdict() | {"stdin": _stdin(spec, args)}

    def check(self, spec: ToolSpec) -> Iterator[Finding]:
        config = spec.provider_config
        used = placeholders([config.get(key) for key in ("argv", "stdin", "env", "cwd")])
        spare = [name for name in used if name not in spec.arg_names]
        for index, name in enumerate(spec.arg_names):
            if name not in used:
                hint = (
                    f'is "{{{spare[0]}}}" meant for it?' if spare else f'add "{{{name}}}" to argv'
                )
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
            Launch.of(
                _argv(spec, program, {}),
                spec.folder,
                Path.cwd(),
                fill(spec.provider_config.get("env", {})),
            ).check()
        return []


def _launch(spec: ToolSpec, args: Args) -> Launch:
    config = spec.provider_config
    for name, value in args.items():
        if name not in placeholders(config.get("stdin")) and "\0" in "".join(_items(value)):
            raise ArgumentError(name, "holds a NUL character, which no command can take")
    folder = fill(config.get("cwd", ABSENT), spec.arg_names, args)
    cwd = Path.cwd() if folder is ABSENT else spec.folder / to_text(folder)
    env = fill(config.get("env", {}), spec.arg_names, args)
    return Launch.of(_argv(spec, config["argv"], args), spec.folder, cwd, env)


def _items(value: Any) -> list[str]:
    values = value if isinstance(value, list) else [value]
    return [to_text(item) for item in values if item is not ABSENT and item is not None]


def _argv(spec: ToolSpec, templates: list[Any], args: Args) -> list[str]:
    argv: list[str] = []
    options_ended = False
    for entry in templates:
        grouped = isinstance(entry, list)
        values = [args.get(name) for name in placeholders(entry) if name in spec.arg_names]
        if grouped and any(value is None or value is False or value == [] for value in values):
            continue
        for template in entry if grouped else [entry]:
            value = fill(template, spec.arg_names, args)
            if grouped and value is True and template is not True:
                continue  # A switch: the rest of its group is all that it adds.
            for item in _items(value):
                if item.startswith("-") and not options_ended:
                    _refuse_option(spec, to_text(template), args)
                argv.append(item)
            options_ended |= template == "--"
    return argv


def _refuse_option(spec: ToolSpec, template: str, args: Args) -> None:
    """Raises if the dash that starts an item came from the caller and not from the manifest."""
    parts = parse(template, spec.arg_names)
    first = next(p for p in parts if isinstance(p, str) or "".join(_items(args.get(p.name))))
    if isinstance(first, Slot) and first.name not in spec.provider_config.get("allow_options", ()):
        arg = next(arg for arg in spec.args if arg.name == first.name)
        if not arg.enum and args[arg.name] != arg.default:
            way_out = "the manifest can put `--` before it, or list it in `allow_options`"
            raise ArgumentError(
                arg.name, f"starts with a dash, so it would be an option; {way_out}"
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
        printed = excerpt(output.decode(errors="replace"), 500)
        raise ToolError(child.last_words() + (f"\nit printed: {printed}" if printed else ""))
    return output


def _collect(child: Child, limit: int) -> bytes:
    """Until the output closes, or falls quiet after the exit: a daemon may hold it open."""
    output, waiting = bytearray(), select.poll()
    waiting.register(child.stdout, select.POLLIN)
    while True:
        exited = child.process.poll() is not None
        if waiting.poll(QUIET_SECONDS * 1000):
            if not (chunk := os.read(child.stdout.fileno(), 2**20)):
                return bytes(output)
            output += chunk
            if len(output) > limit:
                raise ToolError(f"it printed more than the limit of {limit:,} bytes (`max_bytes`)")
        elif exited:
            return bytes(output)


def _parsed(output: bytes, form: str) -> Any:
    text = output.decode(errors="replace")
    if form == "lines":
        return [line.decode(errors="replace") for line in output.splitlines()]
    if form == "json" and text.strip():
        try:
            return json.loads(output)
        except (ValueError, RecursionError) as error:
            raise ToolError(f"its output is not JSON ({error}): {excerpt(text, 200)}") from None
    return text if form == "text" else None

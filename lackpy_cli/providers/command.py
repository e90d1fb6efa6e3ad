"""The `command` provider: a program, run from an argv with no shell."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from lackpy_cli import verbose
from lackpy_cli.call.context import current_call
from lackpy_cli.call.notices import tell, warn
from lackpy_cli.call.secrets import excerpt, mask
from lackpy_cli.call.templates import Slot, fill, parse, placeholders, remember_option_values
from lackpy_cli.call.threads import Task
from lackpy_cli.errors import (
    ArgumentError,
    Effect,
    OutcomeUnknown,
    ToolError,
    failing_with,
    suggest,
)
from lackpy_cli.providers.jsontext import parse_json
from lackpy_cli.providers.processes import MAX_OUTPUT_BYTES, Child, Launch, ProcessSettings
from lackpy_cli.providers.scripts import files_named, filled_texts
from lackpy_cli.spec.provider import BaseProvider, Finding
from lackpy_cli.spec.settings import read_settings
from lackpy_cli.spec.specs import SourceSpec, ToolSpec
from lackpy_cli.system.processes import is_readable
from lackpy_cli.text.values import ABSENT, to_text

Args = dict[str, Any]
QUIET_SECONDS = 0.2
MAX_LINE_BYTES = 2**16
SHOWN_OF_OUTPUT = 2000


@dataclass(frozen=True, kw_only=True)
class CommandSettings(ProcessSettings):
    argv: list[Any]
    """Templates. A list among them is a group, which drops out with its argument."""
    parse: str = "text"
    cwd: str | None = None
    stdin: str = ""
    ok_codes: Sequence[int] = (0,)
    allow_options: Sequence[str] = ()
    max_bytes: int = MAX_OUTPUT_BYTES


def _settings(spec: ToolSpec | SourceSpec) -> CommandSettings:
    return read_settings(CommandSettings, spec.provider_config)


class CommandProvider(BaseProvider):
    name = "command"
    timeout = 60

    def resolve(self, spec: ToolSpec) -> Callable[..., Any]:
        form = _settings(spec).parse
        return lambda **args: _parsed(_run(spec, args), form)

    def preview(self, spec: ToolSpec, args: Args) -> dict[str, Any]:
        launch, stdin = _launch(spec, args), _stdin(spec, args)
        return {
            "argv": launch.argv,
            "cwd": launch.cwd,
            "env": launch.env,
            "stdin": f"<{len(stdin):,} bytes>" if isinstance(stdin, bytes) else stdin,
        }

    def takes_bytes(self, spec: ToolSpec, name: str) -> bool:
        settings = _settings(spec)
        elsewhere = placeholders([settings.argv, settings.env, settings.cwd])
        return settings.stdin == f"{{{name}}}" and name not in elsewhere

    def named_paths(self, spec: ToolSpec | SourceSpec) -> Iterable[Path]:
        settings = _settings(spec)
        folders = [spec.folder / cwd for cwd in filled_texts(settings.cwd)]
        return files_named(settings.argv, [*folders, spec.folder, current_call().directory])

    def check(self, spec: ToolSpec) -> Iterator[Finding]:
        settings = _settings(spec)
        used = placeholders([settings.argv, settings.stdin, settings.env, settings.cwd])
        spare = [name for name in used if name not in spec.arg_names]
        for index, name in enumerate(spec.arg_names):
            if name not in used:
                hint = f'add "{{{name}}}" to argv'
                if spare:
                    hint = f'is "{{{spare[0]}}}" meant for it?'
                message = f'nothing in the command uses argument "{name}"'
                yield Finding(("args", index, "name"), "unused-argument", message, hint)
        for index, name in enumerate(settings.allow_options):
            if name not in spec.arg_names:
                path = ("provider_config", "allow_options", index)
                message = f'there is no argument "{name}"'
                yield Finding(path, "unknown-argument", message, suggest(name, spec.arg_names))

    def verify(self, spec: ToolSpec) -> list[Finding]:
        program = _settings(spec).argv[:1]
        if not placeholders(program):
            Launch.of(spec, _argv(spec, program, {}), current_call().directory).executable()
        return []


def _launch(spec: ToolSpec, args: Args) -> Launch:
    settings = _settings(spec)
    for name, value in args.items():
        if name not in placeholders(settings.stdin) and "\0" in "".join(_items(value)):
            raise ArgumentError(name, "holds a NUL character, which no command can take")
    folder = fill(settings.cwd or ABSENT, spec.arg_names, args)
    cwd = current_call().directory if folder is ABSENT else spec.folder / to_text(folder)
    return Launch.of(spec, _argv(spec, settings.argv, args), cwd, args)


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
    """Yield each template that stays in the argv, with its value. A list among them is a group."""
    remember_option_values(templates)
    for entry in templates:
        if not isinstance(entry, list):
            yield entry, fill(entry, spec.arg_names, args)
            continue
        values = [args.get(name) for name in placeholders(entry) if name in spec.arg_names]
        if any(value is None or value is False or value == [] for value in values):
            continue
        remember_option_values(entry)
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
        if chosen_by_manifest or arg.name in _settings(spec).allow_options:
            return
        raise ArgumentError(
            arg.name,
            "starts with a dash, so it would be an option",
            "the manifest can put `--` before it, or list it in `allow_options`",
        )


def _stdin(spec: ToolSpec, args: Args) -> str | bytes:
    value = fill(_settings(spec).stdin, spec.arg_names, args)
    if isinstance(value, bytes):
        return value
    return "" if value is ABSENT or value is None else to_text(value)


def _run(spec: ToolSpec, args: Args) -> bytes:
    settings, call = _settings(spec), current_call()
    output, stderr = bytearray(), _Relay()
    with failing_with(Effect.NONE):
        given = _stdin(spec, args)
        data = given if isinstance(given, bytes) else given.encode(errors="surrogateescape")
        child = Child(_launch(spec, args), on_stderr=stderr.write)
    try:
        with call.on_cancel(child.stop), child.stdout:
            Task(lambda: child.send(data, last=True))
            _collect(child, output, settings.max_bytes)
            code = child.process.wait()
            call.check()
    except BaseException:
        child.stop()
        if call.cancelled and output:
            _hand_back(spec, bytes(output))
        raise
    finally:
        child.drain_stderr()
        stderr.flush()
    child.disown()  # What it left running in the background is its own affair.
    verbose.received(f"{child.name} exited with code {code}, and printed {len(output):,} bytes")
    if code not in settings.ok_codes:
        report = child.exit_report()
        if printed := excerpt(output.decode(errors="replace"), 500):
            report += f"\nit printed: {printed}"
        if code < 0:  # A signal may have come halfway through a change.
            raise OutcomeUnknown(f"outcome unknown: {report}")
        raise ToolError(report)
    return bytes(output)


def _collect(child: Child, output: bytearray, limit: int) -> None:
    """Read until the output closes, or falls quiet after the exit: a daemon may hold it open."""
    while True:
        exited = not child.running  # Asked first, so that no last write is missed.
        if is_readable(child.stdout, QUIET_SECONDS):
            if not (chunk := os.read(child.stdout.fileno(), 2**20)):
                return
            output += chunk
            if len(output) > limit:
                raise OutcomeUnknown(
                    f"it printed more than the limit of {limit:,} bytes (`max_bytes`) and was "
                    "stopped, outcome unknown"
                )
        elif exited:
            return


def _hand_back(spec: ToolSpec, output: bytes) -> None:
    """Pass on what a command printed before its timeout: all to `lackpy call`, else the end."""
    call = current_call()
    if call.settings.get("shows_partial_output"):
        call.keep_native("partial_output", output)
    else:
        text = mask(output[-MAX_LINE_BYTES:].decode(errors="replace")).strip()
        warn(f"{spec.name}: before it was stopped, it printed: {text[-SHOWN_OF_OUTPUT:]}")


class _Relay:
    """Passes on a command's stderr as it comes, by whole lines so that secrets can be masked."""

    def __init__(self) -> None:
        self._pending = b""

    def write(self, chunk: bytes) -> None:
        # A progress bar ends its lines with a carriage return.
        *lines, self._pending = re.split(rb"[\r\n]", self._pending + chunk)
        self._show(lines)
        if len(self._pending) > MAX_LINE_BYTES:
            self.flush()

    def flush(self) -> None:
        line, self._pending = self._pending, b""
        self._show([line])

    def _show(self, lines: list[bytes]) -> None:
        if text := b"\n".join(filter(None, lines)):
            tell(text.decode(errors="replace"))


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
        raise OutcomeUnknown(f"its output is not JSON ({error}): {excerpt(text, 200)}") from error


def _decoded(output: bytes) -> str:
    try:
        return output.decode()
    except UnicodeDecodeError:
        warn(
            "a command's output is not UTF-8, so some bytes were replaced by \ufffd; "
            "`parse: bytes` keeps them"
        )
        return output.decode(errors="replace")

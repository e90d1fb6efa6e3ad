"""The `program` provider: a saved program as a tool."""

import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from lackpy_cli.call.templates import placeholders
from lackpy_cli.catalog.kits import Kit, kit_grade, split_members
from lackpy_cli.errors import LackpyError, ToolError, UsageError, suggest
from lackpy_cli.spec.provider import BaseProvider, Finding, SavedProgram
from lackpy_cli.spec.specs import Grade, SourceSpec, ToolSpec

if TYPE_CHECKING:
    from lackpy_cli.program.execution import Program

WORST = Grade(3, 3)


class ProgramCycle(UsageError):
    def __init__(self, names: list[str]) -> None:
        super().__init__(f"saved programs call each other in a cycle: {' -> '.join(names)}")
        self.names = names


class ProgramProvider(BaseProvider):
    name = "program"

    def __init__(self, find_kit: Callable[[Any, str], Kit]) -> None:
        """`find_kit(members, without)` resolves a kit in the catalog as it is now."""
        self._find_kit = find_kit
        self._visiting = threading.local()

    def program(self, spec: ToolSpec) -> SavedProgram:
        config = spec.provider_config
        try:
            code = _code(spec)
        except ToolError:  # `check` reports it, and so does a call.
            code = ""
        key = "file" if "file" in config else "code"
        kit = split_members(config.get("kit", ()))
        return SavedProgram(code, kit, ("provider_config", key), ("provider_config", "kit"))

    def named_paths(self, spec: ToolSpec | SourceSpec) -> list[Path]:
        file = spec.provider_config.get("file")
        return [(spec.folder / file).resolve()] if file else []

    def takes_bytes(self, spec: ToolSpec, name: str) -> bool:
        return True

    def kit(self, spec: ToolSpec) -> Kit:
        """Finding a kit grades the programs in it, and so walks all that this one can reach."""
        path: list[str] = self._visiting.__dict__.setdefault("path", [])
        if spec.name in path:
            raise ProgramCycle([*path[path.index(spec.name) :], spec.name])
        path.append(spec.name)
        try:
            return self._find_kit(spec.provider_config.get("kit", ()), spec.name)
        finally:
            path.pop()

    def grade(self, spec: ToolSpec) -> Grade:
        try:
            return Grade.highest([spec.grade, kit_grade(self.kit(spec))])
        except LackpyError as error:
            if isinstance(error, ProgramCycle) and self._visiting.path:
                raise
            return WORST

    def delegates(self, spec: ToolSpec) -> bool:
        """Its inner calls are approved one by one, unless only its own grade says it changes."""
        return spec.read_only or not kit_grade(self.kit(spec)).read_only

    def check(self, spec: ToolSpec) -> Iterator[Finding]:
        try:
            _code(spec)
        except ToolError as error:
            path = ("provider_config", "file")[: 1 + ("file" in spec.provider_config)]
            yield Finding(path, "bad-program", error.message, error.hint)
        for name in placeholders(spec.provider_config.get("intent")):
            if name not in spec.arg_names:
                yield Finding(
                    ("provider_config", "intent"),
                    "unknown-argument",
                    f'"{{{name}}}" is not an argument',
                    suggest(name, spec.arg_names),
                )

    def preview(self, spec: ToolSpec, args: dict[str, Any]) -> dict[str, Any]:
        """Its plan: the reads are made, and the changes are listed."""
        from lackpy_cli.program.approval import Approver
        from lackpy_cli.program.runner import run_program

        program = self._program(spec, args)
        outcome = run_program(program, Approver(), dry_run=True)
        if outcome.error:
            raise outcome.error
        return {
            "plan": list(map(str, outcome.plan.shown())) if outcome.plan else [],
            "partial": bool(outcome.plan and outcome.plan.partial),
            "code": program.code,
            "kit": list(program.kit),
            "args": args,
        }

    def resolve(self, spec: ToolSpec) -> Callable[..., Any]:
        from lackpy_cli.program.runner import call_program

        return lambda **args: call_program(self._program(spec, args))

    def _program(self, spec: ToolSpec, args: dict[str, Any]) -> "Program":
        from lackpy_cli.program.execution import Program
        from lackpy_cli.program.signatures import python_name

        variables = {python_name(name): args.get(name) for name in spec.arg_names}
        return Program(_code(spec), self.kit(spec), variables)


def _code(spec: ToolSpec) -> str:
    """A file is read at each call, so that an edit takes effect at once."""
    config = spec.provider_config
    if ("code" in config) == ("file" in config):
        raise ToolError("a program needs either `code` or `file`", "give one, and not both")
    if "code" in config:
        return str(config["code"])
    try:
        return (spec.folder / str(config["file"])).read_text("utf-8-sig")
    except OSError as error:
        hint = "`file` is relative to the manifest"
        raise ToolError(f"cannot read {config['file']}: {error.strerror}", hint) from error
    except UnicodeDecodeError as error:
        raise ToolError(f"{config['file']} is not UTF-8", "save it as UTF-8") from error

"""The `program` provider: a saved program as a tool."""

import threading
from collections.abc import Callable
from typing import Any

from lackpy_cli.catalog.kits import Kit, kit_grade, split_members
from lackpy_cli.catalog.tool import invoke
from lackpy_cli.core.errors import LackpyError, UsageError
from lackpy_cli.core.spec.provider import BaseProvider, SavedProgram
from lackpy_cli.core.spec.specs import Grade, ToolSpec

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
        kit = split_members(config.get("kit", ()))
        paths = ("provider_config", "code"), ("provider_config", "kit")
        return SavedProgram(config.get("code", ""), kit, *paths)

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

    def preview(self, spec: ToolSpec, args: dict[str, Any]) -> dict[str, Any]:
        return {"code": spec.provider_config["code"], "kit": list(self.kit(spec)), "args": args}

    def resolve(self, spec: ToolSpec) -> Callable[..., Any]:
        from lackpy_cli.program.runner import Program
        from lackpy_cli.program.signatures import python_name

        def call(**args: Any) -> Any:
            variables = {python_name(name): args.get(name) for name in spec.arg_names}
            program = Program(spec.provider_config["code"], self.kit(spec), variables)
            program.check()
            return program.play(invoke)

        return call

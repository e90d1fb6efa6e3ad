"""The name by which code mode still runs a program."""

from typing import Any

from lackpy_cli.catalog.kits import Kit


class _Attempt:
    def run_program(self, code: str, kit: Kit) -> Any:
        from lackpy_cli.program.runner import Program, call_program

        return call_program(Program(code, kit))


current_attempt = _Attempt

"""Get a program from a large model: one sample, repaired from its errors."""

import re

from lackpy_cli.catalog.kits import Kit
from lackpy_cli.core.call.notices import working
from lackpy_cli.core.errors import PlannerError, ProgramError
from lackpy_cli.planner.models.base import Chat
from lackpy_cli.planner.shapes import Shapes
from lackpy_cli.program.check import MODULES
from lackpy_cli.program.plan import Reads, forecast
from lackpy_cli.program.runner import Program
from lackpy_cli.program.signatures import stubs

ATTEMPTS = 3
REFUSAL = "CANNOT:"
INSTRUCTIONS = f"""\
You write a short Python program that does what the user asks, using the functions below.
- They are already defined. Their records are plain dicts.
- The value of the program's last expression is the answer: give just what was asked for.
- Change nothing that was not asked for, and invent no value.
- There are no files and no network. You may import: {", ".join(MODULES)}.
Reply with one ```python block. If these functions cannot do it, reply "{REFUSAL} " and the reason.
"""


def converse(intent: str, kit: Kit, model: Chat, reads: Reads) -> str:
    shapes = Shapes(kit, reads)
    shapes.probe()
    messages = [{"role": "user", "content": intent}]
    for _ in range(ATTEMPTS):
        with working("Asking the model"):
            answer = model.reply(_system(shapes), messages)
        program = Program(_code_in(answer), kit)
        try:
            program.check()
            if not program.used:
                raise ProgramError("it calls none of the functions")
            if error := forecast(program.play, reads).error:
                raise error
            return program.code
        except ProgramError as error:
            shapes.learn()
            failure = f"That program failed: {error}"
            messages += [
                {"role": "assistant", "content": answer},
                {"role": "user", "content": f"{failure}\nReply with a corrected one."},
            ]
    raise PlannerError(f"the model wrote no working program in {ATTEMPTS} tries. {failure}")


def _system(shapes: Shapes) -> str:
    specs = shapes.specs.values()
    shown = [f"# {each['intent']}\n{each['code']}" for spec in specs for each in spec.examples]
    return "\n\n".join([INSTRUCTIONS, stubs(specs), *shown])


def _code_in(answer: str) -> str:
    answer = answer.rpartition("</think>")[2].strip()
    if block := re.search(r"```[\w-]*[ \t]*\r?\n(.*?)(?:```|\Z)", answer, re.S):
        answer = block[1].strip()
    if answer.startswith(REFUSAL):
        raise PlannerError(f"the kit cannot do this: {answer.removeprefix(REFUSAL).strip()}")
    return answer

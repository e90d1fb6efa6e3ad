"""The prompt for a small model: a Python file that it only has to go on with.

The model names the type of the answer before it writes the body. That steers the body, and gives
something to check the result against.
"""

import ast
import re
import textwrap
from collections.abc import Sequence

from lackpy_cli.catalog.search import rank
from lackpy_cli.core.call.secrets import mask
from lackpy_cli.core.errors import ProgramError
from lackpy_cli.core.spec.specs import ToolSpec
from lackpy_cli.planner.examples import Example, examples
from lackpy_cli.planner.uses import ACTION, Use
from lackpy_cli.program.check import MODULES, bound_names, parse
from lackpy_cli.program.signatures import stubs

REFUSAL = "raise"
IMPORTS = {
    **{name: f"import {name}" for name in MODULES},
    "Counter": "from collections import Counter",
    "defaultdict": "from collections import defaultdict",
    "mean": "from statistics import mean",
}
_TASK, _HEADER = "# Task:", "def task() ->"


def fixed_part(specs: Sequence[ToolSpec]) -> str:
    """All that does not depend on the intent."""
    shown = examples(specs)
    refusals = _refusals(specs)
    for count, refusal in enumerate(refusals, 1):
        shown.insert(len(shown) * count // (len(refusals) + 1), refusal)
    tasks = [
        f"{_TASK}{question(each.intent)} {each.returns}:\n{textwrap.indent(each.body, '    ')}"
        for each in shown
    ]
    return str(
        mask(
            "\n\n".join([stubs(specs), "# Each task uses only the functions above.", *tasks, _TASK])
        )
    )


def _refusals(specs: Sequence[ToolSpec]) -> list[Example]:
    """One request about something else, and one about these very things that no tool can meet."""

    def refused(intent: str, lacking: str, returns: str) -> Example:
        return Example(intent, f"{REFUSAL} NotImplementedError  # no function {lacking}", returns)

    use = max(
        map(Use, specs), key=lambda use: (bool(use.fields), not use.many, len(use.values) == 1)
    )
    verb = next((verb for verb in ("archive", "publish") if not rank(specs, verb)), "laminate")
    return [
        refused("how tall is the tallest lighthouse?", "knows lighthouses", "float"),
        refused(f"{verb} {use.subject}", f"can {verb} it", ACTION),
    ]


def question(intent: str) -> str:
    """What follows the fixed part."""
    return f" {' '.join(mask(intent).split())}\n{_HEADER}"


def split(answer: str) -> tuple[str, str]:
    """The type that the model named, and the body without whatever it began after that."""
    returns, *lines = answer.split("\n")
    end = next((index for index, line in enumerate(lines) if line[:1].strip()), len(lines))
    return returns.strip(" :"), "\n".join(lines[:end]).rstrip()


def is_refusal(answer: str) -> bool:
    return split(answer)[1].strip().startswith(REFUSAL)


def is_complete(answer: str) -> bool:
    """Whether the model has written a whole function body."""
    if is_refusal(answer) or re.search(r"\n\S", answer):
        return True
    finished = split(answer.rpartition("\n")[0])[1]
    try:
        return bool(re.search("(?m)^    return", finished) and parse(f"def task():\n{finished}"))
    except ProgramError:
        return False


def to_program(body: str, tools: Sequence[str]) -> str:
    """A function's body as a program, with the imports that it needs. Raises ProgramError."""
    function = parse(f"def task():\n{body}").body[0]
    assert isinstance(function, ast.FunctionDef)
    last = function.body[-1]
    lines = textwrap.dedent(body).split("\n")
    returns = [node for node in ast.walk(function) if isinstance(node, ast.Return)]
    if returns == [last]:
        lines[last.lineno - 2] = lines[last.lineno - 2].removeprefix("return").lstrip()
    elif returns:
        lines = [f"def task():\n{body}", "task()"]
    named = {node.id for node in ast.walk(function) if isinstance(node, ast.Name)}
    missing = sorted(named & IMPORTS.keys() - bound_names(function) - {*tools})
    return "\n".join([*(IMPORTS[name] for name in missing), *lines]).strip()

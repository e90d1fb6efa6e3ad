"""The prompt for a small model: a Python file that it only has to go on with."""

import ast
import textwrap
from collections.abc import Sequence

from lackpy_cli.core.errors import ProgramError
from lackpy_cli.core.secrets import mask
from lackpy_cli.core.specs import ToolSpec
from lackpy_cli.planner.examples import Example, examples
from lackpy_cli.program.check import MODULES, bound_names, parse
from lackpy_cli.program.signatures import stubs

REFUSAL = "raise NotImplementedError"
_OPENING = 'def task():\n    """'
_BEYOND_ANY_KIT = (
    Example("book a table for two at eight", f"{REFUSAL}  # no function books tables"),
    Example("how tall is the tallest lighthouse?", f"{REFUSAL}  # no function knows lighthouses"),
)
_IMPORTS = {
    **{name: f"import {name}" for name in MODULES},
    "Counter": "from collections import Counter",
    "defaultdict": "from collections import defaultdict",
    "mean": "from statistics import mean",
}


def fixed_part(specs: Sequence[ToolSpec]) -> str:
    """All that does not depend on the intent."""
    shown = examples(specs)
    shown.insert(len(shown) * 2 // 3, _BEYOND_ANY_KIT[0])
    shown.insert(len(shown) // 3, _BEYOND_ANY_KIT[1])
    tasks = [f"{_OPENING}{asking(each.intent)}\n{textwrap.indent(each.body, '    ')}" for each in shown]
    return str(mask("\n\n".join([stubs(specs), "# Each task uses only the functions above.", *tasks, "def task():"])))


def question(intent: str) -> str:
    """What follows the fixed part."""
    return _OPENING.removeprefix("def task():") + asking(intent)


def asking(intent: str) -> str:
    text = " ".join(mask(intent).replace('"""', '"').split())
    return f'{text} """' if text.endswith('"') else f'{text}"""'


def is_complete(body: str) -> bool:
    """Whether the model has written a whole function body."""
    if REFUSAL[:9] in body[:20]:
        return True
    *lines, current = body.split("\n")[1:] or [""]
    if not lines:
        return False
    if current.strip() and not current.startswith(" "):
        return True
    if not any(line.startswith("    return") for line in lines):
        return False
    try:
        return bool(parse("def task():\n" + "\n".join(lines)))
    except ProgramError:
        return False


def trim(body: str) -> str:
    """The body without whatever the model began after it."""
    lines = body.split("\n")
    end = next((i for i, line in enumerate(lines) if i and line[:1].strip()), len(lines))
    return "\n".join(lines[:end]).rstrip()


def to_program(body: str, tools: Sequence[str]) -> str:
    """A function's body as a program, with the imports that it needs. Raises ProgramError."""
    function = parse(f"def task():{body}").body[0]
    assert isinstance(function, ast.FunctionDef)
    last = function.body[-1]
    lines = textwrap.dedent(body).strip("\n").split("\n")
    returns = [node for node in ast.walk(function) if isinstance(node, ast.Return)]
    if returns == [last] and (index := last.lineno - 2) >= 0:
        lines[index] = lines[index].removeprefix("return").lstrip()
    elif returns:
        lines = [f"def task():{body}", "task()"]
    named = {node.id for node in ast.walk(function) if isinstance(node, ast.Name)}
    missing = sorted(named & _IMPORTS.keys() - bound_names(function) - {*tools})
    return "\n".join([*(_IMPORTS[name] for name in missing), *lines])

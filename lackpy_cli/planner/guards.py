"""Reasons to refuse any model's program. None depends on the request's language."""

import ast
import re
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

from lackpy_cli import paging
from lackpy_cli.catalog.search import split_words
from lackpy_cli.errors import ProgramError
from lackpy_cli.paging.parameters import role_of
from lackpy_cli.planner import keys
from lackpy_cli.planner.privacy import Problem
from lackpy_cli.planner.query import is_query
from lackpy_cli.planner.samples import largest_size, size_argument
from lackpy_cli.planner.tables import Column, Tables, quoted
from lackpy_cli.planner.workspace import Workspace
from lackpy_cli.program.check import parse, tools_used
from lackpy_cli.program.plan import Plan, Step
from lackpy_cli.program.unknown import holds_unknown
from lackpy_cli.spec.specs import ArgSpec
from lackpy_cli.sql.quoting import tokens


class CutShort(Problem):
    def __init__(self, tool: str, remedy: str, *, is_text: bool = False) -> None:
        super().__init__(f"the reply of {tool} was cut short; {remedy}")
        self.tool, self.is_text = tool, is_text


def keeps_to_action(text: str, workspace: Workspace) -> None:
    """The first program fixes the changing tools, so that no reply can talk a model into one."""
    if is_query(text):
        words = list(tokens(text))
        called = {word for word, following in pairwise(words) if following == "("}
        used = [name for name in workspace.kit if name.lower() in called]
    else:
        try:
            used = tools_used(parse(text), workspace.kit)
        except ProgramError:
            used = [name for name in re.findall(r"\w+", text) if name in workspace.kit]
    changing = frozenset(name for name in used if not workspace.specs[name].read_only)
    if workspace.changing is None:
        workspace.changing = changing
    if added := changing - workspace.changing:
        raise Problem(f"{min(added)} changes things, and cannot be added once replies were read")


def has_answer(code: str, output: Any, plan: Plan) -> None:
    if not plan and output is None:
        last = parse(code).body[-1]
        match last:
            case ast.Expr(ast.Call(ast.Name("print"))):
                raise Problem("it prints its answer, which must be its last expression instead")
            case ast.Expr() | ast.For() | ast.If() if "print(" not in code:
                return  # None is the answer, or a loop found nothing to change.
        raise Problem("it gives no answer: the answer is the value of the last expression")


def lists_are_whole(steps: list[Step], workspace: Workspace) -> None:
    """A part of a list gives no answer, unless the request asks for just so many."""
    for step in steps:
        spec = workspace.specs.get(step.call.tool)
        if spec is None or step.changes or step.error or step.delegates:
            continue
        size = size_argument(spec)
        given = step.call.args.get(size.name) if size else None
        is_default = size is None or given in (None, size.default)
        if not is_default and workspace.request.says(given):
            continue
        if any(map(paging.is_cut_short, step.warnings)) and not _is_followed(step, steps):
            raise CutShort(spec.name, f"use every({spec.name}, ...)")
        if size and isinstance(step.result, str) and given != 1:
            _text_is_whole(step, size, workspace)


def _is_followed(step: Step, steps: list[Step]) -> bool:
    """Whether the program read on by itself, until a page of the same tool was the last."""
    later = [each for each in steps[steps.index(step) + 1 :] if each.call.tool == step.call.tool]
    ends = [each for each in later if not any(map(paging.is_cut_short, each.warnings))]
    changed = [{k for k in e.call.args if e.call.args[k] != step.call.args.get(k)} for e in ends]
    return any(names and all(role_of(name) for name in names) for names in changed)


def _text_is_whole(step: Step, size: ArgSpec, workspace: Workspace) -> None:
    """A text shows no sign of more, so ask for more and compare."""
    largest = largest_size(size)
    if (step.call.args.get(size.name) or 0) < largest:
        tool = workspace.kit[step.call.tool]
        longer = workspace.reads.step(tool, step.call.args | {size.name: largest})
        if isinstance(longer.result, str) and len(longer.result) > len(step.result):
            raise CutShort(tool.spec.name, f"give {size.name}={largest}", is_text=True)


def no_call_repeats(plan: Plan) -> None:
    """A join repeats a row for each of its matches."""
    for key, times in Counter(call.key for call in plan).items():
        if times > 1:
            tool = next(call.tool for call in plan if call.key == key)
            raise Problem(f"it would repeat the very same call of {tool}; use SELECT DISTINCT")


def ids_are_known(plan: Plan, tables: Tables, workspace: Workspace) -> None:
    """Each id in a change comes from the request or from a read."""
    if not plan:
        return
    replies = [step.result for step in workspace.steps if not step.changes]
    read = {str(value) for reply in replies for value in leaves(reply, with_keys=True)}
    texts = [reply for reply in replies if isinstance(reply, str)]
    texts += [each.code for each in workspace.saved if each.tool]
    for call in plan:
        if (spec := workspace.specs.get(call.tool)) is None:
            continue  # A saved program made it, with a tool of its own kit.
        for arg in spec.args:
            key = keys.key_for(arg, spec, tables.values())
            if key is None and keys.ID_NAMES.isdisjoint(split_words(arg.name)[-1:]):
                continue
            for value in leaves(call.args.get(arg.name)):
                if value in (arg.default, *(arg.enum or ())) or holds_unknown(value):
                    continue
                within = re.compile(rf"(?<!\w){re.escape(str(value))}(?!\w)")
                is_read = str(value) in read or any(map(within.search, texts))
                if not (is_read or workspace.request.says(value)):
                    public = f"{arg.name} of {call.tool} is neither in the request nor from a read"
                    raise Problem(public, f": {quoted(value)}")
                if key:
                    _is_no_other_column(arg, value, key, tables)


def _is_no_other_column(arg: ArgSpec, value: Any, key: Column, tables: Tables) -> None:
    if isinstance(value, str) and key.seen and value not in map(str, key.seen):
        others = filter(None, map(keys.key_of, tables.values()))
        for column in [*key.table.fields, *(c for c in others if c.references is not key)]:
            if value in column.seen:
                raise Problem(f"{arg.name} takes {key}", f", and {quoted(value)} is a {column}")


def leaves(value: Any, *, with_keys: bool = False) -> Iterator[Any]:
    if isinstance(value, dict):
        yield from value if with_keys else ()
        value = list(value.values())
    if isinstance(value, list):
        for inner in value:
            yield from leaves(inner, with_keys=with_keys)
    elif value is not None:
        yield value

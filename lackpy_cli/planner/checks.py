"""Reasons not to accept a program that runs. Each raises ProgramError."""

import ast
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from datetime import date
from typing import Any

from lackpy_cli.catalog.kits import Kit
from lackpy_cli.catalog.search import split_words, stem
from lackpy_cli.errors import ProgramError
from lackpy_cli.planner.keys import key_of_change
from lackpy_cli.planner.schema import Mention, Mismatch, categories, mentions, quoted
from lackpy_cli.planner.scope import scope_arguments
from lackpy_cli.planner.tables import ID_WORDS, Column, Tables
from lackpy_cli.planner.words import Request, squeezed
from lackpy_cli.program.plan import Plan, Step
from lackpy_cli.spec.specs import ArgSpec, ToolSpec

SCALES = (1, 7, 12, 24, 30, 60, 100, 365, 1000, 1024, 1440, 3600, 10**6, 2**20, 10**9, 2**30)
"""What a number may be multiplied or divided by on its way from a request into a program."""

_DATE = re.compile(r"\d{4}-\d\d-\d\d.*")
_EXCLUDES = re.compile(r"\bNOT\b|!=|[<>]|EXCEPT|NULL|FALSE|= (0|'')|'(no|un|in|F'|N')", re.I)


def uses_what_is_named(text: str, request: Request, tables: Tables) -> None:
    """A small model's commonest mistake is to leave a condition out."""
    for mention in mentions(tables, request):
        words = split_words(mention.value)
        said = [word for word in words if word in request.words]
        forms = [squeezed(mention.value), *words[1:], *(said if len(said) == 1 else ())]
        forms += map(squeezed, _keys_of(mention))
        if " FROM " not in text:
            forms.append(stem(forms[0]))  # "Mark it returned" is all said by `return_book`.
        if not any(form in squeezed(text) for form in forms):
            reason = f"it leaves out a condition on {mention.columns[0]}"
            raise Mismatch(reason, f": {mention.condition(tables)}")
    for path in request.paths if request.scope else ():
        if squeezed(path) not in squeezed(text) + squeezed("".join(request.scope.values())):
            raise ProgramError(f"it would look in {'/'.join(request.scope.values())} alone")
    if " FROM " in text and request.negation and not _EXCLUDES.search(text):
        raise ProgramError(f'it leaves out the "{request.negation}"')
    for year in re.findall(r"'(\d{4})-[01]\d", text):
        is_given = any(str(int(year) + step) in request.text for step in (-1, 0, 1))
        if not is_given and int(year) != date.today().year:
            raise ProgramError(f"the request does not say {year}, and today is {date.today()}")
    written = [float(number) for number in re.findall(r"\d+(?:\.\d+)?", text)]
    for figure in request.figures:
        # "after 2019" may be written ">= 2020".
        amounts = [figure + 1, figure - 1, *(n for s in SCALES for n in (figure * s, figure / s))]
        if not any(abs(amount - number) < 1e-9 for amount in amounts for number in written):
            raise ProgramError(f"it must also use {figure:g}")


def _keys_of(mention: Mention) -> list[str]:
    """A query may say 'NOR' for Norway."""
    column, key = mention.columns[0], mention.columns[0].table.key
    if key is None or not column.is_unique:
        return []
    pairs = zip(column.values, key.values, strict=False)
    return [code for name, code in pairs if name == mention.value and isinstance(code, str)]


def texts_exist(unseen: list[tuple[Column, str]], steps: list[Step], request: Request) -> None:
    """A filter on a value that no record has finds nothing, and 0 would look like an answer."""
    read = {value for step in steps for value in _leaves(step.result)} if unseen else set()
    for column, text in unseen:
        is_arguments = column.argument and (column.argument.required or not column.table.is_whole)
        if text not in read and not (is_arguments and request.says(text)):
            choices = ", ".join(map(quoted, categories(column)))
            hint = f"; it is one of {choices}" if choices else ""
            raise Mismatch(f"no {column} is {quoted(text)}", hint)


def amounts_are_asked_for(output: Any, guessed: Column | None, request: Request) -> None:
    """To "what did we spend?", a small model lists the amounts and forgets to add them up."""
    is_list = isinstance(output, list) and len(output) > 1 and not request.says_all
    if guessed and is_list and all(type(item) in (int, float) for item in output):
        raise ProgramError(f"it gives {len(output)} numbers, where sum({guessed.name}) is meant")


def changes_are_earned(
    plan: Plan, steps: list[Step], kit: Kit, tables: Tables, request: Request
) -> None:
    """Each id comes from the request or from a read, and no call is repeated by accident."""
    if plan and request.is_question:
        raise ProgramError("the request is a question, so it must change nothing")
    read = {value for step in steps if not step.changes for value in _leaves(step.result)}
    read |= set(map(str, read))
    texts = [step.result for step in steps if isinstance(step.result, str)]
    for call in plan:
        spec = kit[call.tool].spec if call.tool in kit else None
        for arg in spec.args if spec else ():
            for value in _leaves(call.args.get(arg.name)):
                if spec and value != arg.default and value not in (arg.enum or ()):
                    is_read = value in read or any(str(value) in text for text in texts)
                    _check_id(arg, spec, value, is_read, tables, request)
    for shown, times in Counter(map(str, plan)).items():
        if times > 1 and not request.says(times):
            raise ProgramError(f"it would call {shown} {times} times")


def _check_id(
    arg: ArgSpec, spec: ToolSpec, value: Any, is_read: bool, tables: Tables, request: Request
) -> None:
    key, last_word = key_of_change(arg, spec, tables), split_words(arg.name)[-1:]
    is_place = arg in scope_arguments(spec) and str(value).isidentifier()
    if key is None and not is_place and not ID_WORDS & set(last_word):
        return
    if not is_read and not request.says(value):
        raise ProgramError(f"{arg.name}={quoted(value)} is neither in the request nor from a read")
    if key and value not in key.seen:
        for column in key.table.columns.values():
            if isinstance(value, str) and column is not key and value in column.seen:
                raise ProgramError(f"{arg.name} takes {key}, and not {column}")
    if last_word == ["id"] and (" " in str(value) or _DATE.fullmatch(str(value))):
        raise ProgramError(f"{quoted(value)} is no {arg.name}; it must be looked up")


def changes_every_match(tree: ast.AST, plan: Plan, request: Request) -> None:
    """In Python, `[0]`, `next` and `break` are the ways to stop at the first."""
    if len(plan) != 1 or not request.says_all:
        return
    for node in ast.walk(tree):
        match node:
            case ast.Subscript(_, ast.Constant(0) | ast.Slice()) | ast.Call(ast.Name("next")):
                raise ProgramError("it would change only the first of the matches")
            case ast.Break():
                raise ProgramError("it would stop at the first of the matches")


def reads_text_by_line(tree: ast.AST, kit: Kit) -> None:
    """A loop over a text goes letter by letter, and quietly finds no line."""
    for node in ast.walk(tree):
        match node:
            case ast.comprehension(iter=ast.Call(ast.Name(name))) if name in kit:
                if kit[name].spec.returns == "str":
                    raise ProgramError(f"{name} gives one text; use .splitlines() for its lines")


def uses_named_files(code: str, request: Request) -> None:
    for name in request.files:
        if name.lower() not in code.lower():
            raise ProgramError(f'it must use "{name}"')


def numbers_are_given(values: Iterable[Any], request: Request) -> None:
    """A small model makes up a required number that the request does not give."""
    for value in values:
        if isinstance(value, int | float) and not isinstance(value, bool) and value not in (0, 1):
            forms = [round(form, 9) for s in SCALES for form in (value * s, value / s)]
            if not any(map(request.says, forms)) and f"{abs(value):g}" not in request.text:
                raise ProgramError(f"{value} is not in the request")


def _leaves(value: Any) -> Iterator[Any]:
    if isinstance(value, Mapping | list):
        for inner in value.values() if isinstance(value, Mapping) else value:
            yield from _leaves(inner)
    elif value is not None:
        yield value

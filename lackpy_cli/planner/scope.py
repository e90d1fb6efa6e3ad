"""Arguments that say where records are, such as `owner` and `repo`.

A small model cannot keep several of them apart in SQL. So they are filled in a step of their own,
and the query is then written as if the tools did not have them.
"""

import re
from collections.abc import Iterable
from dataclasses import replace

from lackpy_cli.catalog.search import terms
from lackpy_cli.planner.replies import may_hold_records
from lackpy_cli.planner.tables import ID_WORDS
from lackpy_cli.planner.words import Request
from lackpy_cli.spec.specs import ArgSpec, ToolSpec


def scoped_tool(specs: Iterable[ToolSpec]) -> ToolSpec | None:
    """The first reading tool that has several such arguments, with just those."""
    for spec in filter(may_hold_records, specs):
        if names := scope_arguments(spec):
            return replace(spec, args=names, returns="Any", types={})
    return None


def scope_arguments(spec: ToolSpec) -> list[ArgSpec]:
    texts = [arg for arg in spec.args if arg.required and arg.type == "str" and not arg.enum]
    names = [arg for arg in texts if ID_WORDS.isdisjoint(terms(arg.name))]
    return names if len(names) > 1 else []


def candidates(request: Request) -> list[str]:
    """The request's words, with "team/site" as two."""
    return re.findall(r"\w(?:[\w.@-]*\w)?", request.text)


def given_to(spec: ToolSpec, request: Request) -> dict[str, str]:
    required = [arg.name for arg in spec.args if arg.required]
    return {name: request.scope[name] for name in required if name in request.scope}


def without_scope(spec: ToolSpec, request: Request) -> ToolSpec:
    given = given_to(spec, request)
    return replace(spec, args=[arg for arg in spec.args if arg.name not in given])

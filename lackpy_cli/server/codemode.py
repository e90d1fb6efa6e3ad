"""Code mode: two tools in place of a whole catalog."""

from dataclasses import replace
from functools import partial
from typing import Any

from lackpy_cli.catalog.kits import Kit, kit_grade
from lackpy_cli.catalog.search import rank, unmatched
from lackpy_cli.program.runner import Program, call_program
from lackpy_cli.program.signatures import stubs
from lackpy_cli.server.own import PROVIDER, own_tool
from lackpy_cli.spec.specs import ArgSpec, ToolSpec

MAX_SUGGESTED = 40
SEARCH = ToolSpec(
    "search_tools",
    PROVIDER,
    description="Find the functions that run_program can call, as typed Python signatures.",
    args=[
        ArgSpec("query", description="What you want to do, in a few words"),
        ArgSpec("limit", "int", default=5, schema={"minimum": 1, "maximum": 50}),
    ],
    grade_w=0,
)
RUN = ToolSpec(
    "run_program",
    PROVIDER,
    description=(
        "Run Python in a sandbox where the functions from search_tools are already defined. "
        "Records are plain dicts. The result is the value of the last expression; printed text is "
        "not returned. There are no files and no network; json, re, math and datetime can be "
        "imported."
    ),
    args=[ArgSpec("code", description="The program")],
)


def code_mode_tools(kit: Kit) -> Kit:
    """`run_program` has the grade of the riskiest tool that a program could call."""
    grade = kit_grade(kit)
    run = replace(RUN, grade_w=grade.w, effects_ceiling=grade.d)
    return {
        RUN.name: own_tool(run, partial(_run, kit), runs_programs=True),
        SEARCH.name: own_tool(SEARCH, partial(_search, kit)),
    }


def _search(kit: Kit, query: str, limit: int) -> str:
    specs = [tool.spec for tool in kit.values()]
    if found := [spec for _, spec in rank(specs, query)[:limit]]:
        remark = unmatched(specs, query)
        return stubs(found) + (remark and f"\n\n# {remark}")
    some = ", ".join(spec.name for spec in specs[:MAX_SUGGESTED])
    return f"# Nothing matches. Some of the {len(specs)} names: {some}"


def _run(kit: Kit, code: str) -> Any:
    return call_program(Program(code, kit))

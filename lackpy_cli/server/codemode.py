"""Code mode: two tools in place of a whole catalog."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from lackpy_cli.catalog.kits import kit_grade
from lackpy_cli.catalog.providers import Providers
from lackpy_cli.catalog.search import rank
from lackpy_cli.catalog.tool import Binding, Tool
from lackpy_cli.core.errors import ToolError
from lackpy_cli.core.spec.specs import ArgSpec, ToolSpec
from lackpy_cli.program.runner import Program, run_program
from lackpy_cli.program.signatures import stubs
from lackpy_cli.server.offer import Offer

NAME = "code_mode"
SEARCH = ToolSpec(
    "search_tools",
    NAME,
    description="Find the functions that run_program can call, as typed Python signatures.",
    args=[
        ArgSpec("query", description="What you want to do, in a few words"),
        ArgSpec("limit", "int", default=5, schema={"minimum": 1, "maximum": 50}),
    ],
    grade_w=0,
)
RUN = ToolSpec(
    "run_program",
    NAME,
    description=(
        "Run Python in a sandbox where the functions from search_tools are already defined. "
        "Records are plain dicts. The result is the value of the last expression; printed text is "
        "not returned. There are no files and no network; json, re, math and datetime can be "
        "imported."
    ),
    args=[ArgSpec("code", description="The program")],
)


class _CodeMode:
    name = NAME

    def __init__(self, offer: Offer) -> None:
        self._offer = offer

    def available(self) -> bool:
        return True

    def resolve(self, spec: ToolSpec) -> Callable[..., Any]:
        return self._search if spec.name == SEARCH.name else self._run

    def _search(self, query: str, limit: int) -> str:
        specs = [tool.spec for tool in self._offer.tools.values()]
        if found := [spec for _, spec in rank(specs, query)[:limit]]:
            return stubs(found)
        some = ", ".join(spec.name for spec in specs[:40])
        return f"# Nothing matches. Some of the {len(specs)} names: {some}"

    def _run(self, code: str) -> Any:
        outcome = run_program(
            Program(code, self._offer.tools), lambda plan: self._offer.allow_changes
        )
        if outcome.error:
            raise ToolError(str(outcome.error))
        return outcome.output


def as_code_mode(offer: Offer) -> Offer:
    providers, grade = Providers(), kit_grade(offer.tools)
    providers.register(_CodeMode(offer))
    specs = [replace(RUN, grade_w=grade.w, effects_ceiling=grade.d), SEARCH]
    return replace(offer, tools={spec.name: Tool(spec, Binding(spec, providers)) for spec in specs})

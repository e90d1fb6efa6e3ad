"""Which tools an agent gets. One snapshot answers the list, the calls and code mode alike."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from lackpy_cli.catalog.kits import Kit, flatten, resolve_kit
from lackpy_cli.catalog.tool import Proceed, Tool, ToolCall, invoke
from lackpy_cli.core.call.context import CallContext
from lackpy_cli.core.call.notices import warn
from lackpy_cli.core.errors import LackpyError, SourceError, ToolError
from lackpy_cli.core.spec.specs import ToolSpec
from lackpy_cli.server.settings import Settings
from lackpy_cli.service import LackpyService


@dataclass(frozen=True)
class Offer:
    tools: Kit
    withheld: dict[str, list[str]]
    """Names, by the reason."""
    allow_changes: bool

    @classmethod
    def of(cls, service: LackpyService, settings: Settings, *, strict: bool) -> "Offer":
        """Unless `strict`, a kit member that has gone is only a warning."""

        def missing(error: LackpyError) -> None:
            if strict and not isinstance(error, SourceError):
                raise error
            warn(str(error))

        members, kits = settings.kit or ["*"], service.project.kits
        named = {name for _, name in flatten(members, kits)}
        offer = cls({}, {}, settings.allow_changes)
        for name, tool in sorted(
            resolve_kit(members, service.toolbox, kits, missing=missing).items()
        ):
            if tool.spec.provider == "builtin" and (tool.alias_of or name) not in named:
                offer.withheld.setdefault("a file tool that no --kit names", []).append(name)
            elif not (tool.spec.read_only or settings.allow_changes):
                offer.withheld.setdefault("not read-only; --allow-changes offers it", []).append(
                    name
                )
            else:
                offer.tools[name] = tool
        return offer

    def call(self, tool: Tool, args: dict[str, Any]) -> Any:
        with CallContext(interceptors=[self._refuse_changes]).active():
            return invoke(tool, args)

    def _refuse_changes(self, call: ToolCall, proceed: Proceed) -> Any:
        """A saved program's kit may have been edited since this snapshot."""
        spec = call.tool.spec
        if not (spec.read_only or self.allow_changes):
            raise ToolError(f"{spec.name} is not read-only, and this server allows no changes")
        return proceed(call)

    @cached_property
    def listing(self) -> list[dict[str, Any]]:
        return [_described(tool.spec) for tool in self.tools.values()]


def _described(spec: ToolSpec) -> dict[str, Any]:
    hints = {
        "readOnlyHint": spec.read_only,
        "destructiveHint": spec.grade.d > 1,
        "openWorldHint": spec.grade.w > 0,
    }
    return {
        "name": spec.name,
        "description": spec.description or spec.name,
        "inputSchema": spec.input_schema,
        "annotations": hints,
    }

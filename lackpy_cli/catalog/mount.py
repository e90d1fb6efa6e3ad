"""A source's place in the toolbox."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from lackpy_cli.call.notices import warn
from lackpy_cli.call.threads import Task
from lackpy_cli.catalog.events import Drain
from lackpy_cli.catalog.registry import Registry
from lackpy_cli.catalog.source import Source
from lackpy_cli.catalog.tool import Tool
from lackpy_cli.errors import SourceError, UsageError
from lackpy_cli.spec.specs import ToolSpec


@dataclass(eq=False)
class Mount:
    """A dead source has no tools here, and is one warning."""

    source: Source
    name: str
    on_collision: str = "error"
    prefix: str = ""
    failure: str = ""
    drain: Drain = field(init=False)

    def __post_init__(self) -> None:
        if self.on_collision not in ("error", "keep", "replace"):
            raise UsageError(f'on_collision is error, keep or replace, not "{self.on_collision}"')
        self.drain = self.source.subscribe()

    def specs(self) -> list[ToolSpec]:
        try:
            specs = self.source.specs()
        except SourceError as error:
            self._failed(error)
            return []
        self.failure = ""
        return specs

    def get(self, name: str) -> Tool | None:
        try:
            return self.source.get(name)
        except SourceError as error:
            self._failed(error)
            return None

    def _failed(self, error: SourceError) -> None:
        if self.failure != str(error):
            self.failure = str(error)
            warn(self.failure)


def list_together(mounts: Sequence[Mount]) -> dict[Mount, list[ToolSpec]]:
    """Sources start side by side, so the slowest alone sets the wait."""
    tasks = {mount: Task(mount.specs) for mount in mounts if not isinstance(mount.source, Registry)}
    return {mount: tasks[mount].result() if mount in tasks else mount.specs() for mount in mounts}

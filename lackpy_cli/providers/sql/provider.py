"""What can be said of a statement with no database at hand, and the way to one."""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import TYPE_CHECKING, Any

from lackpy_cli.core.call.templates import fill
from lackpy_cli.core.errors import ToolError, closest, suggest
from lackpy_cli.core.spec.provider import Finding
from lackpy_cli.core.spec.specs import ToolSpec
from lackpy_cli.providers.sql.statement import parameters, skeleton

if TYPE_CHECKING:
    from lackpy_cli.providers.sql.database import Databases

_QUERY = ("provider_config", "query")


class SqlProvider:
    name = "sql"
    timeout = 30

    def available(self) -> bool:
        return True

    def resolve(self, spec: ToolSpec) -> Callable[..., Any]:
        for finding in self.check(spec):
            if finding.path == _QUERY:
                raise ToolError(f"{finding.message}; {finding.hint}")
        return lambda **args: self._databases.run(spec, spec.provider_config["query"], args)

    def preview(self, spec: ToolSpec, args: dict[str, Any]) -> dict[str, Any]:
        url, query = fill(spec.provider_config["url"]), spec.provider_config["query"]
        values = {name: args.get(name) for name in parameters(query)}
        return {"url": url, "query": query, "parameters": values, "read_only": spec.read_only}

    def check(self, spec: ToolSpec) -> Iterator[Finding]:
        query = spec.provider_config["query"]
        used = parameters(query)
        unused = [name for name in spec.arg_names if name not in used]
        for name in used:
            if name not in spec.arg_names:
                hint = suggest(name, unused) if unused else "declare it under `args`"
                yield Finding(_QUERY, "unknown-argument", f'":{name}" is not an argument', hint)
                misspelt = closest(name, unused) or (len(unused) == 1 and unused[0])
                unused = [other for other in unused if other != misspelt]
        for name in unused:
            path = ("args", spec.arg_names.index(name), "name")
            message = f'the query does not use argument "{name}"'
            yield Finding(path, "unused-argument", message, f"write :{name} in it, with no quotes")
        if ";" in skeleton(query):
            yield Finding(
                _QUERY,
                "invalid-value",
                "the query has several statements",
                "give each its own tool",
            )

    def verify(self, spec: ToolSpec) -> list[Finding]:
        self._databases.run(spec, "SELECT 1", {})
        return []

    def close(self) -> None:
        if "_databases" in vars(self):
            self._databases.close()

    @cached_property
    def _databases(self) -> "Databases":
        from lackpy_cli.providers.sql.database import Databases

        return Databases()

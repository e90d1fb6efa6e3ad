"""A callable tool, and `invoke`: the one road by which every caller reaches a provider."""

import inspect
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

from lackpy_cli.catalog.providers import Providers
from lackpy_cli.core.context import Gate
from lackpy_cli.core.errors import (
    ArgumentError,
    ToolError,
    UsageError,
    explain,
    suggest,
)
from lackpy_cli.core.secrets import mask
from lackpy_cli.core.specs import ABSENT, ToolSpec
from lackpy_cli.core.threads import wait_for, within
from lackpy_cli.core.types import json_kinds
from lackpy_cli.core.values import to_json, to_result

if TYPE_CHECKING:
    from lackpy_cli.core.validation import Checker


class Binding:
    """A spec as it was declared, and the provider that makes it a function on first use."""

    def __init__(self, spec: ToolSpec, providers: Providers) -> None:
        self.spec = spec
        self._providers = providers
        self._resolved: tuple[object, Callable[..., Any]] | None = None

    @property
    def provider(self) -> Any:
        return self._providers.require(self.spec.provider)

    def function(self) -> Callable[..., Any]:
        provider = self.provider
        if self._resolved is None or self._resolved[0] is not provider:
            self._resolved = provider, provider.resolve(self.spec)
        return self._resolved[1]

    def timeout(self) -> float | None:
        config = (self.spec.source or self.spec).provider_config
        seconds = config.get("timeout", getattr(self.provider, "timeout", None))
        return seconds if isinstance(seconds, int | float) else None

    @cached_property
    def checker(self) -> "Checker":
        from lackpy_cli.core.validation import Checker

        return Checker(self.spec.input_schema)


@dataclass(frozen=True)
class Tool:
    """A tool under its public name. Its provider sees only the spec in `binding`."""

    spec: ToolSpec
    binding: Binding
    alias_of: str = ""
    """The catalog's name for it, where a kit calls it something else."""

    def __call__(self, /, **args: Any) -> Any:
        return invoke(self, args)

    def named(self, name: str) -> "Tool":
        return self if name == self.spec.name else Tool(replace(self.spec, name=name), self.binding)


class _Callable:
    """The provider behind a tool that came, already callable, from someone else's source."""

    def __init__(self, function: Any) -> None:
        self.name: str = function.spec.provider
        self._function: Callable[..., Any] = function

    def available(self) -> bool:
        return True

    def resolve(self, spec: ToolSpec) -> Callable[..., Any]:
        return self._function


def as_tool(found: Any) -> Tool | None:
    """What a source's `get` returned, as a Tool: any callable with a `spec` will do."""
    if found is None or isinstance(found, Tool):
        return found
    providers = Providers()
    providers.register(_Callable(found))
    return Tool(found.spec, Binding(found.spec, providers))


def bind(tool: Tool, given: Mapping[str, Any]) -> dict[str, Any]:
    """The arguments, checked and with defaults filled in. Raises ArgumentError."""
    spec = tool.spec
    for name in given:
        if name not in spec.arg_names:
            raise ArgumentError(name, f"is unknown to {spec.name}; {suggest(name, spec.arg_names)}")
    args = {}
    for arg in spec.args:
        value = given.get(arg.name, arg.default)
        if value is not ABSENT:
            args[arg.name] = _normalised(value, spec.input_schema["properties"][arg.name])
        elif arg.required:
            raise ArgumentError(arg.name, f"is required by {spec.name}")
    for error in tool.binding.checker.errors(args) if args else ():
        argument, *inside = error.absolute_path
        raise _unfit(str(argument), inside, error)
    return args


def check_value(spec: ToolSpec, name: str, value: Any) -> None:
    """Raises ArgumentError unless `value` suits that one argument."""
    from lackpy_cli.core.validation import Checker

    for error in Checker.of(spec.input_schema["properties"][name]).errors(to_json(value)):
        raise _unfit(name, error.absolute_path, error)


def _unfit(name: str, inside: Iterable[str | int], error: Any) -> ArgumentError:
    from lackpy_cli.core.validation import complaint

    place = "".join(f"[{step!r}]" for step in inside)
    reason, hint = complaint(error)
    reason = f"{reason}; {hint}" if error.validator == "enum" else reason
    return ArgumentError(name, f"at {place} {reason}" if place else reason)


def _normalised(value: Any, schema: Mapping[str, Any]) -> Any:
    """JSON Schema takes 3.0 for an integer, but a URL or a Python function would not."""
    if isinstance(value, float) and value.is_integer() and "integer" in json_kinds(schema):
        return int(value)
    return to_json(value)


def invoke(tool: Tool, given: Mapping[str, Any], *, gate: Gate | None = None) -> Any:
    """Check the arguments, call under the deadline, and give JSON values or a masked error."""

    def call(args: dict[str, Any]) -> Any:
        result = tool.binding.function()(**args)
        return to_result(wait_for(result) if inspect.isawaitable(result) else result)

    return _guarded(tool, given, call, gate)


def preview(tool: Tool, given: Mapping[str, Any]) -> Any:
    """What `invoke` would do, with secrets masked and without doing it."""

    def describe(args: dict[str, Any]) -> Any:
        show = getattr(tool.binding.provider, "preview", None)
        shown = show(tool.binding.spec, args) if show else {"tool": tool.spec.name, "args": args}
        return mask(to_json(shown))

    return _guarded(tool, given, describe)


def _guarded(
    tool: Tool,
    given: Mapping[str, Any],
    work: Callable[[dict[str, Any]], Any],
    gate: Gate | None = None,
) -> Any:
    try:
        args = bind(tool, given)
        return within(tool.binding.timeout(), lambda: work(args), gate)
    except ArgumentError as error:
        raise ArgumentError(error.argument, mask(error.reason)) from None
    except (Exception, SystemExit) as error:
        message = mask(f"{tool.spec.name}: {explain(error)}")
        if isinstance(error, ToolError | UsageError):
            error.args = (message,)
            raise error from None
        raise ToolError(message) from None

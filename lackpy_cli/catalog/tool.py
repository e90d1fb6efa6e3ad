"""A callable tool, and `invoke`: through which every caller reaches a provider."""

import os
import traceback
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

from lackpy_cli import paging
from lackpy_cli.call.context import (
    CallContext,
    Interceptor,
    MissingContext,
    active_call,
    calls_in_progress,
    current_call,
)
from lackpy_cli.call.environment import current_environment
from lackpy_cli.call.secrets import mask
from lackpy_cli.call.templates import fill
from lackpy_cli.call.threads import awaited, within
from lackpy_cli.catalog.arguments import bytes_as_json, check_values, holds_bytes, with_defaults
from lackpy_cli.catalog.providers import Providers
from lackpy_cli.errors import (
    AccessDenied,
    ApprovalDenied,
    ArgumentError,
    Effect,
    LackpyError,
    ToolError,
    UsageError,
    explain,
    failing_with,
)
from lackpy_cli.spec.provider import BaseProvider
from lackpy_cli.spec.specs import ToolSpec
from lackpy_cli.spec.validation import Checker, fixed_value
from lackpy_cli.text.values import to_json, to_result


class Binding:
    """A spec as it was declared, and the provider that makes it a function on first use."""

    def __init__(self, spec: ToolSpec, providers: Providers) -> None:
        self.spec = spec
        self.environment = providers.environment
        self._providers = providers
        self._resolved: tuple[BaseProvider, Callable[..., Any]] | None = None

    @property
    def provider(self) -> BaseProvider:
        return self._providers.require(self.spec.provider)

    def function(self) -> Callable[..., Any]:
        provider = self.provider
        # Registering a provider replaces the one of its name, also for tools already called.
        if self._resolved is None or self._resolved[0] is not provider:
            self._resolved = provider, provider.resolve(self.spec)
        return self._resolved[1]

    def file_arguments(self) -> Collection[str]:
        return self.provider.file_arguments(self.spec)

    def timeout(self) -> float | None:
        config = (self.spec.source or self.spec).provider_config
        seconds = config.get("timeout", self.provider.timeout)
        seconds = current_call().settings.get("timeout", seconds)
        return seconds if isinstance(seconds, int | float) else None

    @cached_property
    def checker(self) -> Checker:
        """It checks only values, since a fixed argument is not required of the caller."""
        return Checker({**self.spec.input_schema, "required": []})


@dataclass(frozen=True)
class Tool:
    """A tool as a caller sees it. Its provider sees only the spec in `binding`."""

    spec: ToolSpec
    binding: Binding
    alias_of: str = ""
    """The catalog's name for it, where a kit calls it something else."""
    fixed: Mapping[str, Any] = field(default_factory=dict, hash=False)
    """Values that are set for this caller, beside those that the manifest fixes."""

    def __call__(self, /, **args: Any) -> Any:
        return invoke(self, args)

    @property
    def delegates(self) -> bool:
        """Whether it makes all its changes by calling other tools."""
        return self.binding.provider.delegates(self.binding.spec)

    def named(self, name: str) -> "Tool":
        if name == self.spec.name:
            return self
        return replace(self, spec=replace(self.spec, name=name), alias_of="")

    def with_fixed(self, values: Mapping[str, Any]) -> "Tool":
        """Return the tool without these arguments, which are always sent with these values."""
        if self.spec.extra_args is None:
            values = {name: values[name] for name in values if name in self.spec.arg_names}
        return replace(self, spec=self.spec.without_args(values), fixed={**self.fixed, **values})


@dataclass(frozen=True)
class ToolCall:
    """One call on its way through the chain. A link may pass on a `replace`d copy."""

    tool: Tool
    args: Mapping[str, Any]
    """As the caller gave them."""
    parent: "ToolCall | None" = None
    """The call that made this one, such as a program's."""
    id: str = field(default_factory=lambda: os.urandom(8).hex())
    native: dict[str, Any] = field(default_factory=dict)
    """The reply in its protocol's own terms, by protocol, once the provider has kept it."""
    unknown: Collection[str] = ()
    """In a rehearsal, the arguments whose values are not yet known, and so cannot be checked."""

    @cached_property
    def checked_args(self) -> dict[str, Any]:
        """The arguments, checked and with defaults filled in. Raises ArgumentError."""
        with _errors_explained(self.tool):
            return check_arguments(self.tool, self.args, self.unknown)

    @cached_property
    def delegates(self) -> bool:
        """`Tool.delegates`, cached so that an edit to a manifest cannot change it mid-chain."""
        with _errors_explained(self.tool):
            return self.tool.delegates

    @property
    def is_change(self) -> bool:
        """Whether it changes things itself, and not by calling other tools."""
        return not (self.tool.spec.read_only or self.delegates)

    def ancestors(self, below: "ToolCall | None" = None) -> Iterator["ToolCall"]:
        """Yield the calls that led to this one, nearest first, up to but not including `below`."""
        parent = self.parent
        while parent and not (below and parent.id == below.id):
            yield parent
            parent = parent.parent


Proceed = Callable[[ToolCall], Any]
"""The rest of the chain, which ends at the provider."""


def invoke(tool: Tool, args: Mapping[str, Any]) -> Any:
    """Send a call through the chain to its provider. Gives JSON values, or a masked error."""
    environment = tool.binding.environment
    with environment.active():
        if context := active_call():
            links = (*context.interceptors, *environment.links)
            try:
                return _proceed(links, ToolCall(tool, args, context.tool_call))
            except LackpyError as error:
                if context.tool_call and error.effect is Effect.NONE:
                    error.effect = Effect.POSSIBLE  # The tool that called may have acted before.
                raise
        _refuse_stray_call(tool)
        return _proceed(environment.links, ToolCall(tool, args))


def _refuse_stray_call(tool: Tool) -> None:
    """Refuse a call with no context, if a running call has interceptors that it would skip.

    It may be the application's own or come from that tool's thread, and the two look the same.
    """
    for running in calls_in_progress(tool.binding.environment):
        if running.caller or (running.interceptors and not tool.spec.read_only):
            raise MissingContext(f"{tool.spec.name} was not called, since the call came from")


def _proceed(links: Sequence[Interceptor], call: ToolCall) -> Any:
    if links:
        return links[0](call, partial(_proceed, links[1:]))
    tool, binding = call.tool, call.tool.binding
    if not tool.spec.read_only:
        _refuse_hidden_change(call)

    def work(args: dict[str, Any]) -> Any:
        send = partial(_call_provider, binding)
        by_provider = binding.provider.pages(binding.spec)
        return paging.call(tool.spec, binding.spec, args, send, by_provider=by_provider)

    return _under_deadline(call, work)


def _refuse_hidden_change(call: ToolCall) -> None:
    """Refuse a change that a read-only tool makes: nobody was asked about that tool."""
    if any(each.tool.spec.read_only and not each.delegates for each in call.ancestors()):
        raise AccessDenied(
            f"it is graded read-only, but calls {call.tool.spec.name}, which changes things",
            "raise its grade, so that it is approved",
        )


def _call_provider(binding: Binding, args: dict[str, Any]) -> Any:
    with failing_with(Effect.NONE):
        function = binding.function()
    result = awaited(function(**args))
    return result if binding.provider.returns_json else to_result(result)


def preview(tool: Tool, given: Mapping[str, Any]) -> Any:
    """Return what `invoke` would do, with secrets masked and without doing it."""
    call = ToolCall(tool, given)

    def describe(args: dict[str, Any]) -> Any:
        args.pop(paging.ARGUMENT, None)
        shown = tool.binding.provider.preview(tool.binding.spec, args)
        if shown is None:
            shown = {"tool": tool.spec.name, "args": call.checked_args}
        return mask(to_json(shown))

    with tool.binding.environment.active():
        return _under_deadline(call, describe)


def check_arguments(
    tool: Tool, given: Mapping[str, Any], unknown: Collection[str] = ()
) -> dict[str, Any]:
    """Return the caller's arguments, checked and with defaults filled in. Raises ArgumentError."""
    given = {name: _sendable(tool, name, value) for name, value in given.items()}
    args = with_defaults(tool.spec, given, _fixed_names(tool))
    checked = {
        name: value
        for name, value in args.items()
        if not (name == paging.ARGUMENT or name in unknown or isinstance(value, bytes))
    }
    if checked:
        check_values(tool.binding.checker, checked, tool.binding.file_arguments)
    return args


def _sendable(tool: Tool, name: str, value: Any) -> Any:
    """Put an argument's bytes in a form that reaches the tool intact, and not as base64 text."""
    if not holds_bytes(value):
        return value
    binding = tool.binding
    if isinstance(value, bytes | bytearray) and binding.provider.takes_bytes(binding.spec, name):
        return bytes(value)
    schema = tool.spec.input_schema["properties"].get(name)
    return bytes_as_json(name, value, schema, is_file=name in binding.file_arguments())


def _under_deadline(call: ToolCall, work: Callable[[dict[str, Any]], Any]) -> Any:
    args = call.checked_args
    context = CallContext(tool_call=call, settings={"fixed": _fixed_names(call.tool)})
    with _errors_explained(call.tool), context.active(), context.in_progress():
        with failing_with(Effect.NONE):
            all_args = args | fixed_arguments(call.tool)
        return within(call.tool.binding.timeout(), lambda: work(all_args))


def _fixed_names(tool: Tool) -> list[str]:
    return [*tool.fixed, *tool.binding.spec.fixed]


def fixed_arguments(tool: Tool) -> dict[str, Any]:
    spec = tool.binding.spec
    declared = {name: value for name, value in spec.fixed.items() if name not in tool.fixed}
    values = fill(declared) | dict(tool.fixed)
    return {name: fixed_value(spec, name, value) for name, value in values.items()}


@contextmanager
def _errors_explained(tool: Tool) -> Iterator[None]:
    """Turn whatever a provider raises into a masked error that names the tool."""
    try:
        yield
    except ArgumentError as error:
        masked = ArgumentError(error.argument, mask(error.reason), mask(error.hint))
        masked.effect = error.effect
        raise masked from _unless_secret(error.__cause__)
    except (ApprovalDenied, ToolError, UsageError) as error:
        # Each keeps its class: no program may catch a denial, and `status` is kept.
        start = "" if isinstance(error, ApprovalDenied) else f"{tool.spec.name}: "
        error.reword(mask(f"{start}{error.message or error}"), mask(error.hint))
        raise error from _unless_secret(error.__cause__)
    except (Exception, SystemExit) as error:
        raise ToolError(mask(f"{tool.spec.name}: {explain(error)}")) from _unless_secret(error)


def _unless_secret(cause: BaseException | None) -> BaseException | None:
    """Return the cause to chain, or None if its traceback, which is not masked, shows a secret."""
    if cause is None:
        return None
    text = "".join(traceback.format_exception(cause))
    return cause if mask(text) == text else None


class _AlreadyCallable(BaseProvider):
    """The provider behind a tool that came, already callable, from someone else's source."""

    def __init__(self, function: Any) -> None:
        self.name = function.spec.provider
        self._function: Callable[..., Any] = function

    def resolve(self, spec: ToolSpec) -> Callable[..., Any]:
        return self._function


def as_tool(found: Any) -> Tool | None:
    """Return what a source's `get` returned, as a Tool: any callable with a `spec` will do."""
    if found is None or isinstance(found, Tool):
        return found
    providers = Providers(environment=current_environment())
    providers.register(_AlreadyCallable(found))
    return Tool(found.spec, Binding(found.spec, providers))

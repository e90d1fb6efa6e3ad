"""Paging for a call of any tool, by its arguments. It runs at the end of the chain."""

from collections.abc import Callable
from typing import Any

from lackpy_cli.call.context import CallContext, current_call
from lackpy_cli.call.notices import warn
from lackpy_cli.errors import UsageError
from lackpy_cli.paging.endpoint import Endpoint, Wanted, is_cut_short, warn_if_partial
from lackpy_cli.paging.page import Reply
from lackpy_cli.paging.pager import read
from lackpy_cli.paging.parameters import parameters_of
from lackpy_cli.paging.steps import Paginate, Step
from lackpy_cli.spec.specs import ToolSpec

ARGUMENT = "$pages"
"""A reserved argument, whose value has the fields of `Wanted`.

As an argument it is part of the call: a cache tells a whole list from its first page by it, the
audit log shows it, and the calls that a tool makes in turn do not inherit it.
"""
EVERY = {"all": True, "records": True}
"""Its value for `every()`."""


def call(
    visible: ToolSpec,
    declared: ToolSpec,
    args: dict[str, Any],
    send: Callable[[dict[str, Any]], Any],
    *,
    by_provider: bool,
) -> Any:
    """The result of `send(args)`, with further pages if they are wanted, or else a warning.

    `visible` is the tool as its caller sees it, without the fixed arguments.
    """
    args = dict(args)
    fixed = [name for name in declared.arg_names if name not in visible.arg_names]
    wanted = _wanted(args.pop(ARGUMENT, {}))
    if by_provider:
        with CallContext(settings={"pages": tuple(wanted)}).active():
            return send(args)
    is_auto = (declared.source or declared).provider_config.get("paginate") == "auto"
    replies: list[Any] = []

    def fetch(step: Step) -> Reply:
        assert not isinstance(step, str)
        # A mounted gateway warns of each page, although the pages after it are being read.
        with CallContext(quiet=True).active() as context:
            value = send(args | {parameter.name: value for parameter, value in step.items()})
        for warning in context.warnings:
            if not is_cut_short(warning):
                warn(warning)
        replies.append(value)
        return Reply(value, warning=next(filter(is_cut_short, context.warnings), ""))

    def endpoint() -> Endpoint:
        parameters = parameters_of(declared, args, fixed)
        paginate = Paginate() if is_auto else None
        return Endpoint(visible, fetch, parameters, visible.read_only, paginate)

    if is_auto or any(wanted):
        result, running = read(endpoint(), wanted), current_call().tool_call
        if running and (len(replies) > 1 or result is not replies[0]):
            running.native.clear()  # Or `serve` would relay the last page in the result's place.
        return result
    result = send(args)
    # A saved program's reads have been judged, and its `count` beside a few examples is no sign.
    is_judged = declared.provider == "program" or any(map(is_cut_short, current_call().warnings))
    if isinstance(result, list | dict) and not is_judged:
        warn_if_partial(endpoint(), Reply(result))
    return result


def _wanted(value: Any) -> Wanted:
    """A program or an agent can give the argument too, so it is checked."""
    match value:
        case dict() if value.keys() <= {*Wanted._fields}:
            if all(isinstance(each, int) and each >= 0 for each in value.values()):
                return Wanted(**value)
    raise UsageError(f"{ARGUMENT} is lackpy's own argument", "leave it out")


def wanted_in_context() -> Wanted:
    """For a provider that follows pages by itself, perhaps in the daemon."""
    return Wanted(*current_call().settings.get("pages", ()))

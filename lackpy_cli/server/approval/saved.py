"""Run a saved program so that its changes are shown together, beforehand."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from lackpy_cli.call.context import CallContext, Interceptor, current_call
from lackpy_cli.catalog.tool import Proceed, Tool, ToolCall, invoke
from lackpy_cli.program.signatures import call_text
from lackpy_cli.server.approval.attempt import current_attempt


def invoke_with_approval(tool: Tool, args: Mapping[str, Any]) -> Any:
    links = current_call().interceptors
    with CallContext(interceptors=[*links, _run_from_one_line], without=links).active():
        return invoke(tool, args)


def _run_from_one_line(call: ToolCall, proceed: Proceed) -> Any:
    """The last link. A program that only calls the saved one can be rehearsed like any other."""
    if call.parent:
        return proceed(call)
    links = current_call().interceptors
    once = [partial(_once, link, call) for link in links]
    context = CallContext(tool_call=call, interceptors=once, without=links)
    name = call.tool.spec.name
    with context.active():
        return current_attempt().run_program(call_text(name, call.checked_args), {name: call.tool})


def _once(link: Interceptor, served: ToolCall, call: ToolCall, proceed: Proceed) -> Any:
    """Each rehearsal repeats the served call, which has been recorded and counted already."""
    if call.parent is served:
        return proceed(replace(call, id=served.id))
    return link(call, proceed)

"""The links that `lackpy test` puts in the chain. Each sees a program's inner calls too."""

from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

from lackpy_cli import http
from lackpy_cli.authoring.recordings import Recording, describe
from lackpy_cli.authoring.results import FAILED, SKIPPED
from lackpy_cli.call.context import CallContext, current_call
from lackpy_cli.call.secrets import excerpt
from lackpy_cli.call.templates import variables
from lackpy_cli.catalog.tool import Proceed, Tool, ToolCall, check_arguments
from lackpy_cli.errors import AccessDenied, ToolError
from lackpy_cli.program.approval import Gate

_WOULD_CHANGE = (
    "it would change things; give --allow-changes, with --record to replay it afterwards"
)


@dataclass
class Playback:
    """A recording in use: its replies are either replayed, or added to."""

    recording: Recording
    replaying: bool
    variables: set[str] = field(default_factory=set)
    """Those that may have shaped the requests."""


class Stop(NamedTuple):
    verdict: str
    reason: str


@dataclass
class Case:
    """What happened in one case. A program may catch an error, so the links note it here."""

    playback: Playback
    allow_changes: bool
    stopped: Stop | None = None
    """Set when the case could not run as it is written."""
    denied: bool = False

    def record_or_replay(self, call: ToolCall, proceed: Proceed) -> Any:
        binding = call.tool.binding
        with ExitStack() as stack:
            if binding.provider.recordable:
                config = (binding.spec.source or binding.spec).provider_config
                self.playback.variables.update(variables([config, binding.spec.fixed]))
                if self.playback.replaying:
                    stack.enter_context(self.playback.recording.environment())
            token = http.recorder.set(partial(self._exchange, call.tool))
            stack.callback(http.recorder.reset, token)
            return proceed(call)

    def note_denial(self, call: ToolCall, proceed: Proceed) -> Any:
        try:
            return proceed(call)
        except AccessDenied:
            self.denied = True
            raise

    def hold_back_changes(self, call: ToolCall, proceed: Proceed) -> Any:
        # First, so that a case about wrong arguments needs no --allow-changes.
        check_arguments(call.tool, call.args)
        replayed = self.playback.replaying and call.tool.binding.provider.recordable
        if self._is_forbidden(call.tool) and not replayed:
            raise self._stop(SKIPPED, _WOULD_CHANGE)
        if not call.is_change:
            return proceed(call)
        if replayed:
            with CallContext(settings={"rehearsal": True}).active():  # So says its audit line.
                return proceed(call)
        # A real change leaves the case's own gate behind, and so meets the rule of --changes.
        gates = [link for link in current_call().interceptors if isinstance(link, Gate)]
        with CallContext(without=gates).active():
            return proceed(call)

    def _exchange(self, tool: Tool, request: http.Request, really_send: http.Send) -> http.Reply:
        recording = self.playback.recording
        if not self.playback.replaying:
            reply = really_send(request)
            recording.add(request, reply)
            return reply
        if found := recording.find(request):
            return found
        if self._is_forbidden(tool):
            raise self._stop(SKIPPED, _WOULD_CHANGE)
        described = excerpt(describe(request), 300)
        raise self._stop(FAILED, f"{described} is not recorded; give --record")

    def _is_forbidden(self, tool: Tool) -> bool:
        return not (tool.spec.read_only or self.allow_changes or tool.delegates)

    def _stop(self, verdict: str, reason: str) -> ToolError:
        self.stopped = Stop(verdict, reason)
        return ToolError(reason)

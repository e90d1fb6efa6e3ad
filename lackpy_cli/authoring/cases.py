"""`lackpy test`: run the cases declared beside each tool."""

import time
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from functools import cached_property
from pathlib import Path
from typing import Any

from lackpy_cli.access.roles import Permit, Roles
from lackpy_cli.authoring.links import Case, Playback
from lackpy_cli.authoring.recordings import Recording
from lackpy_cli.authoring.results import FAILED, PASSED, SKIPPED, Result, unmet
from lackpy_cli.call.context import CallContext, Caller, Interceptor
from lackpy_cli.call.secrets import excerpt
from lackpy_cli.call.templates import variables
from lackpy_cli.catalog.discovery import public_view
from lackpy_cli.catalog.tool import Tool, ToolCall, invoke
from lackpy_cli.errors import AccessDenied, ApprovalDenied, LackpyError, UsageError, suggest
from lackpy_cli.program.approval import AS_TYPED, Gate
from lackpy_cli.program.execution import Program
from lackpy_cli.program.plan import Call, Plan
from lackpy_cli.program.reads import ReadCache
from lackpy_cli.program.rehearsal import rehearse
from lackpy_cli.program.unknown import readable
from lackpy_cli.service import LackpyService
from lackpy_cli.spec.names import matches, to_pattern
from lackpy_cli.spec.specs import SourceSpec, ToolSpec
from lackpy_cli.text.values import ABSENT, dumps, to_json


def run_cases(
    service: LackpyService, globs: Sequence[str], *, record: bool, live: bool, allow_changes: bool
) -> Iterator[Result]:
    suites = []
    for file in _files_with_cases(service):
        # Recording every tool starts afresh, so that replies which no case needs are dropped.
        suites.append(_Suite(service, file, record, fresh=live or (record and "*" in globs)))
    tested = {suite: suite.tested_tools() for suite in suites}
    names = [spec.name for specs in tested.values() for spec in specs]
    for glob in globs:
        if glob != "*" and not any(matches(name, [glob]) for name in names):
            raise UsageError(f'no tool that matches "{glob}" has tests', suggest(glob, names))
    for suite, specs in tested.items():
        if chosen := [spec for spec in specs if matches(spec.name, globs)]:
            yield from suite.run(chosen, allow_changes)


def _files_with_cases(service: LackpyService) -> list[str]:
    tools = [spec for spec in service.project.tools.values() if spec.tests]
    sources = filter(_has_cases, service.project.sources)
    origins = [spec.origin for spec in tools] + [spec.origin for spec in sources]
    return list(dict.fromkeys(origin.file for origin in origins if origin))


def _has_cases(source: SourceSpec) -> bool:
    return any(override.get("tests") for override in source.overrides.values())


class _Suite:
    """The cases of one manifest, which share its recording."""

    def __init__(self, service: LackpyService, file: str, record: bool, *, fresh: bool) -> None:
        self._service = service
        self._file = file
        self._record = record
        self._fresh = fresh

    def tested_tools(self) -> list[ToolSpec]:
        """Raises SourceError for a dead source, whose cases would else pass by not running."""
        specs = [spec for spec in self._service.project.tools.values() if self._declares(spec)]
        for source in self._service.sources:
            if self._declares(source.spec) and _has_cases(source.spec):
                with self._documents():
                    specs += public_view(source, source.spec).specs()
                    _require_matches(source.spec, source.names())
        return [spec for spec in specs if spec.tests]

    def run(self, specs: list[ToolSpec], allow_changes: bool) -> list[Result]:
        with self._documents():
            results = [
                self._result(spec.name, written, allow_changes)
                for spec in specs
                for written in spec.tests
            ]
        if self._record:
            self._playback.recording.save(self._playback.variables)
        return results

    @cached_property
    def _playback(self) -> Playback:
        recording = Recording(Path(self._file))
        found = not self._fresh and recording.load()
        return Playback(recording, replaying=found and not self._record)

    @cached_property
    def _roles(self) -> Roles:
        project = self._service.project
        return Roles(project.access, self._service.toolbox, project.kits)

    def _declares(self, spec: ToolSpec | SourceSpec) -> bool:
        return spec.origin is not None and spec.origin.file == self._file

    def _documents(self) -> AbstractContextManager[None]:
        return self._playback.recording.documents(replaying=self._playback.replaying)

    def _result(self, tool_name: str, written: dict[str, Any], allow_changes: bool) -> Result:
        start = time.perf_counter()
        verdict, reason = self._verdict(tool_name, written, Case(self._playback, allow_changes))
        name = written.get("name") or dumps(written.get("args", {}))
        if "as" in written and "name" not in written:
            name += f" as {dumps(written['as'])}"
        return Result(tool_name, excerpt(name, 100), verdict, reason, time.perf_counter() - start)

    def _verdict(self, tool_name: str, written: dict[str, Any], case: Case) -> tuple[str, str]:
        tool = self._service.toolbox.require(tool_name)
        links: list[Interceptor] = [Gate(AS_TYPED), case.record_or_replay]
        caller = permit = None
        if "as" in written:
            access = self._service.project.access
            if access is None:
                return FAILED, "`as` names a caller, but no manifest has `access`"
            caller = Caller(written["as"])
            permit = self._roles.permit(caller)
            links += [case.note_denial, permit.link]
            self._playback.variables.update(variables(access.get("roles")))
        links.append(case.hold_back_changes)
        # A server's own "permission denied" must not pass for the work of the roles.
        expects_denial = caller is not None and written.get("error") == "denied"
        try:
            with CallContext(caller=caller, interceptors=links).active():
                if written.keys() & {"stubs", "changes"}:
                    reason = self._unmet_in_rehearsal(tool, written, case, permit)
                else:
                    reason = unmet(written, to_json(invoke(tool, written.get("args", {}))))
        except LackpyError as error:
            if isinstance(error, ApprovalDenied) and self._service.denies_changes:
                raise
            reason = str(error)
            if expects_denial:
                reason = "" if case.denied else f"the roles allow it; then: {error}"
            elif "error" in written and written["error"] in str(error):
                reason = ""
        if case.stopped and case.stopped.verdict == SKIPPED and expects_denial:
            return FAILED, "the roles allow this change, which was not made"
        return case.stopped or (FAILED if reason else PASSED, reason)

    def _unmet_in_rehearsal(
        self, tool: Tool, written: dict[str, Any], case: Case, permit: Permit | None
    ) -> str:
        """A case with `stubs` or `changes` makes no change. Raises the program's own error."""
        stubs = written.get("stubs", {})
        known = {*self._service.toolbox.names(), *self._aliases(tool)}
        for name in stubs.keys() - known:
            return f'`stubs` names "{name}", which is no tool; {suggest(name, known)}'

        def stub(call: ToolCall) -> Any:
            try:  # A call that is stubbed or held back does not reach the roles by itself.
                if permit:
                    permit.check(call.tool, call.args)
            except AccessDenied:
                case.denied = True
                raise
            return stubs.get(call.tool.spec.name, stubs.get(call.tool.alias_of, ABSENT))

        program = Program.calling(tool, written.get("args", {}))
        found = rehearse(program, ReadCache(), stub=stub)
        if found.error and "error" not in written:
            raise found.error
        if found.plan.partial:
            last = found.plan.calls[-1]
            return f"the plan is partial after {last}; stub the reply that decides what follows"
        if "changes" in written and (reason := self._unplanned(written["changes"], found.plan)):
            return reason
        if found.error:  # It is expected, and the changes before it are as written.
            raise found.error
        if found.output is ABSENT and written.keys() & {"equals", "contains"}:
            return "its result depends on a change; give that change's reply under `stubs`"
        return unmet(written, None if found.output is ABSENT else to_json(found.output))

    def _aliases(self, tool: Tool) -> list[str]:
        saved = tool.binding.provider.program(tool.binding.spec)
        return list(self._service.kit(saved.kit, tool.binding.spec.name)) if saved else []

    def _unplanned(self, changes: list[dict[str, Any]], plan: Plan) -> str:
        """How the plan differs from a case's `changes`; empty if it does not."""
        for number, (wanted, call) in enumerate(zip(changes, plan, strict=False), 1):
            args = wanted.get("args", readable(call.args))
            if tool := self._service.toolbox.get(wanted["tool"]):
                args = {a.name: a.default for a in tool.spec.args if a.default is not ABSENT} | args
            if wanted["tool"] != call.tool or unmet({"equals": args}, to_json(readable(call.args))):
                return f"expected change {number} to be {Call(wanted['tool'], args)}, got {call}"
        if len(changes) != len(plan):
            wanted_count = f"{len(changes)} change{'s' * (len(changes) != 1)}"
            return f"expected {wanted_count}, got {len(plan)}: {excerpt(str(plan)) or 'none'}"
        return ""


def _require_matches(source: SourceSpec, names: list[str]) -> None:
    """Cases for a tool that has gone must fail, not vanish."""
    for pattern, override in source.overrides.items():
        if override.get("tests") and not any(
            matches(name, [to_pattern(pattern)]) for name in names
        ):
            message = f'source "{source.name}" has tests for "{pattern}", which matches no tool'
            raise LackpyError(message, suggest(pattern, names))

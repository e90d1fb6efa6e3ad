"""`lackpy test`: run the cases declared beside each tool."""

import re
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree import ElementTree

from lackpy_cli.authoring.recordings import Recording, describe
from lackpy_cli.catalog.tool import Proceed, Tool, ToolCall, check_arguments, invoke
from lackpy_cli.core import http
from lackpy_cli.core.call.context import CallContext
from lackpy_cli.core.call.secrets import excerpt
from lackpy_cli.core.call.templates import variables
from lackpy_cli.core.errors import LackpyError, ToolError, UsageError, suggest
from lackpy_cli.core.spec.names import matches
from lackpy_cli.core.spec.specs import ToolSpec
from lackpy_cli.core.text.values import dumps, to_json
from lackpy_cli.service import LackpyService

_WOULD_CHANGE = (
    "it would change things; give --allow-changes, with --record to replay it afterwards"
)


class Result(NamedTuple):
    tool: str
    name: str
    verdict: str
    reason: str
    seconds: float

    def __str__(self) -> str:
        return f"{self.verdict:8}{self.tool}: {self.name}" + (
            f"\n{'':8}{self.reason}" if self.reason else ""
        )


def run_cases(
    service: LackpyService, globs: Sequence[str], *, record: bool, live: bool, allow_changes: bool
) -> Iterator[Result]:
    tested = [spec for spec in service.project.tools.values() if spec.tests]
    for glob in {*globs} - {"*"}:
        if not any(matches(spec.name, [glob]) for spec in tested):
            raise UsageError(
                f'no tool that matches "{glob}" has tests; '
                + suggest(glob, [spec.name for spec in tested])
            )
    by_file: dict[str, list[ToolSpec]] = {}
    for spec in tested:
        if spec.origin and matches(spec.name, globs):
            by_file.setdefault(spec.origin.file, []).append(spec)
    for file, specs in by_file.items():
        recording = Recording(Path(file))
        found = False if live or (record and "*" in globs) else recording.load()
        run = _Run(recording, found and not record, allow_changes)
        for spec in specs:
            yield from (run.case(service.toolbox.require(spec.name), case) for case in spec.tests)
        if record:
            recording.save(sorted(run.variables))


@dataclass
class _Run:
    recording: Recording
    replaying: bool
    allow_changes: bool
    variables: set[str] = field(default_factory=set)
    _verdict: tuple[str, str] | None = None
    """Set when a case could not run as written, even if the tool caught the error."""

    def case(self, tool: Tool, case: dict[str, Any]) -> Result:
        self._verdict, start, args = None, time.perf_counter(), case.get("args", {})
        try:
            reason = _unmet(case, to_json(self._call(tool, args)))
        except LackpyError as error:
            expected = "error" in case and case["error"] in str(error)
            reason = "" if expected else str(error)
        verdict, reason = self._verdict or ("failed" if reason else "passed", reason)
        name = excerpt(case.get("name") or dumps(args), 100)
        return Result(tool.spec.name, name, verdict, reason, time.perf_counter() - start)

    def _call(self, tool: Tool, args: dict[str, Any]) -> Any:
        with CallContext(interceptors=[self._intercept]).active():
            return invoke(tool, args)

    def _intercept(self, call: ToolCall, proceed: Proceed) -> Any:
        tool = call.tool
        check_arguments(tool, call.args)
        over_http = tool.spec.provider in ("rest", "openapi")
        forbidden = not (tool.spec.read_only or self.allow_changes or tool.delegates)
        if forbidden and not (over_http and self.replaying):
            raise self._give_up("skipped", _WOULD_CHANGE)

        def between(request: http.Request, really_send: http.Send) -> http.Reply:
            if not self.replaying:
                self.recording.add(request, reply := really_send(request))
                return reply
            if found := self.recording.find(request):
                return found
            if forbidden:
                raise self._give_up("skipped", _WOULD_CHANGE)
            raise self._give_up(
                "failed", f"{excerpt(describe(request), 300)} is not recorded; give --record"
            )

        if over_http:
            self.variables.update(variables((tool.spec.source or tool.spec).provider_config))
        token = http.recorder.set(between)
        try:
            with self.recording.environment() if over_http and self.replaying else nullcontext():
                return proceed(call)
        finally:
            http.recorder.reset(token)

    def _give_up(self, verdict: str, reason: str) -> ToolError:
        self._verdict = verdict, reason
        return ToolError(reason)


def _unmet(case: dict[str, Any], result: Any) -> str:
    got = excerpt(dumps(result), 300)
    if "error" in case:
        return f'expected an error with "{case["error"]}", got {got}'
    if "equals" in case and not _equal(result, case["equals"]):
        return f"expected {excerpt(dumps(case['equals']), 300)}, got {got}"
    part = case.get("contains")
    in_text = isinstance(result, str) and isinstance(part, str) and part in result
    if "contains" in case and not (in_text or _holds(result, part) or _holds(result, [part])):
        return f"expected it to contain {excerpt(dumps(part), 300)}, got {got}"
    return ""


def _equal(got: Any, wanted: Any) -> bool:
    """Unlike in Python, true is not 1."""
    return bool(got == wanted) and _holds(got, wanted)


def _holds(whole: Any, part: Any) -> bool:
    if isinstance(part, dict):
        return isinstance(whole, dict) and all(
            key in whole and _holds(whole[key], part[key]) for key in part
        )
    if isinstance(part, list):
        return isinstance(whole, list) and all(
            any(_holds(item, each) for item in whole) for each in part
        )
    return bool(whole == part) and isinstance(whole, bool) == isinstance(part, bool)


def junit_xml(results: Sequence[Result]) -> bytes:
    def legal(text: str) -> str:
        return re.sub(r"[^\t\n\r\x20-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]", "\ufffd", text)

    counts = Counter(result.verdict for result in results)
    root = ElementTree.Element("testsuites")
    totals = {
        "tests": len(results),
        "failures": counts["failed"],
        "errors": 0,
        "skipped": counts["skipped"],
    }
    suite = ElementTree.SubElement(
        root, "testsuite", {"name": "lackpy", **{k: str(v) for k, v in totals.items()}}
    )
    for result in results:
        case = ElementTree.SubElement(
            suite,
            "testcase",
            classname=result.tool,
            name=legal(result.name),
            time=f"{result.seconds:.3f}",
        )
        if result.verdict != "passed":
            ElementTree.SubElement(
                case,
                "failure" if result.verdict == "failed" else "skipped",
                message=legal(result.reason),
            )
    data: bytes = ElementTree.tostring(root, "utf-8", xml_declaration=True)
    return data

"""What a tool's replies look like: from its declared type, or from a small read that is cached."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from lackpy_cli.call.context import CallContext
from lackpy_cli.call.environment import current_environment
from lackpy_cli.call.secrets import mask
from lackpy_cli.catalog.tool import Tool
from lackpy_cli.errors import UsageError
from lackpy_cli.planner.paging import size_argument
from lackpy_cli.program.library.records import path_to_list, records_at, sign_of_more
from lackpy_cli.program.plan import Step
from lackpy_cli.program.reads import ReadCache
from lackpy_cli.spec.specs import ToolSpec
from lackpy_cli.spec.types import Type, parse_type
from lackpy_cli.system import cache

ASKED_RECORDS = 200
"""How many a sample asks for, where the tool takes a limit."""
KEPT_RECORDS = 5000
KEPT_CHARACTERS = 80
KEEP_SECONDS = 24 * 3600
MAX_DEPTH = 4
_BLANKS = {"int": 0, "float": 0.0, "str": "", "bool": False}


def blank_reply(spec: ToolSpec) -> Any:
    """A reply of the declared type, with blank values. None where the type says nothing."""

    def blank(kind: Type, depth: int) -> Any:
        kind = kind.present
        if kind.name == "list":
            item = blank(kind.params[0], depth) if kind.params else None
            return [] if item is None else [item]
        if kind.name in spec.types and depth:
            fields = spec.types[kind.name].items()
            return {name: blank(parse_type(text), depth - 1) for name, text in fields}
        return _BLANKS.get(kind.name)

    return blank(parse_type(spec.returns), MAX_DEPTH)


def may_hold_records(spec: ToolSpec) -> bool:
    return spec.read_only and not _BLANKS.keys() & set(parse_type(spec.returns).names())


def is_undeclared(spec: ToolSpec) -> bool:
    """Whether only a read can show what a tool's records look like."""
    return may_hold_records(spec) and not records_in(blank_reply(spec))


def records_in(reply: Any) -> list[dict[str, Any]]:
    path = path_to_list(reply)
    found = [reply] if path is None else records_at(reply, path)
    return [item for item in found if isinstance(item, dict) and item]


class Samples:
    """One real reply for each tool that has given one, as `{"reply": ..., "whole": ...}`."""

    def __init__(self, kit: Mapping[str, Tool], reads: ReadCache, scope: dict[str, str]) -> None:
        self._kit = kit
        self._scope = scope
        self._reads = reads
        self.replies: dict[str, Any] = {}
        self.whole: set[str] = set()
        """The tools whose sample holds all that they have."""
        for name in kit:
            if stored := self._entry(name).read(KEEP_SECONDS):
                self._adopt(name, *json.loads(stored))

    def take(self, name: str, args: dict[str, Any]) -> bool:
        """Read one page of a tool. Returns whether that showed any records."""
        tool = self._kit[name]
        limit = size_argument(tool.spec, ASKED_RECORDS)
        binding = tool.binding
        # A first page must not stand in for the whole list when the program runs.
        reads = ReadCache() if binding.provider.pages(binding.spec) else self._reads
        with suppress(UsageError), CallContext(settings={"max_pages": 1}).active():
            args = {k: v for k, v in self._scope.items() if k in tool.spec.arg_names} | args
            step = reads.step(tool, args | limit)
            count = len(records_in(step.result))
            is_cut = step.warnings or sign_of_more(step.result, count)
            fits = count < min([KEPT_RECORDS, *limit.values()])
            return self._keep(name, step.result, not args and not is_cut and fits)
        return False

    def learn(self, steps: list[Step]) -> bool:
        """Take in what a rehearsal has read. Returns whether any of it was new."""
        is_new = False
        for step in steps:
            if step.call.tool not in self.replies:
                is_new |= self._keep(step.call.tool, step.result, False)
            elif step.call.tool not in self.whole:
                is_new |= self._extend(self.replies[step.call.tool], step.result)
        return is_new

    def _extend(self, sample: Any, reply: Any) -> bool:
        """Add to a list that is only a part. The cache keeps the part as it was."""
        path = path_to_list(sample)
        if path is None:
            return False
        kept = records_at(sample, path)
        known = set(map(repr, kept))
        read = mask(_trimmed(records_in(reply)))[: KEPT_RECORDS - len(kept)]
        new = [record for record in read if repr(record) not in known]
        kept += new
        return bool(new)

    def _keep(self, name: str, reply: Any, is_whole: bool) -> bool:
        if name not in self._kit or not records_in(reply):
            return False
        sample = [mask(_trimmed(reply)), is_whole]
        self._entry(name).write(json.dumps(sample).encode())
        self._adopt(name, *sample)
        return True

    def _adopt(self, name: str, reply: Any, is_whole: bool) -> None:
        self.replies[name] = reply
        if is_whole:
            self.whole.add(name)

    def _entry(self, name: str) -> cache.Entry:
        spec = self._kit[name].binding.spec
        # The variables that a tool names say which server it reaches, and as whom.
        declared = json.dumps(
            [spec.to_record(), spec.source and spec.source.server_key], default=str
        )
        environment = current_environment()
        named = set(re.findall(r"\$\{(\w+)", declared))
        # Going through the names, unlike looking one up, runs no profile's secret command.
        values = [environment.variables[name] for name in environment.variables if name in named]
        subject = [declared, str(spec.folder), environment.profile, values, name, self._scope]
        return cache.Entry("samples", json.dumps(subject))


def _trimmed(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _trimmed(inner) for name, inner in value.items()}
    if isinstance(value, list):
        return [_trimmed(item) for item in value[:KEPT_RECORDS]]
    return value[:KEPT_CHARACTERS] if isinstance(value, str) else value

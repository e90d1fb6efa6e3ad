"""What a tool's replies look like: by its declared type, or by one real reply that is cached."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from lackpy_cli import paging
from lackpy_cli.call.environment import current_environment
from lackpy_cli.call.secrets import mask
from lackpy_cli.catalog.kits import Kit
from lackpy_cli.errors import UsageError
from lackpy_cli.program.library import entries
from lackpy_cli.program.plan import Step
from lackpy_cli.program.reads import ReadCache
from lackpy_cli.spec.specs import ArgSpec, ToolSpec
from lackpy_cli.spec.types import Type, parse_type
from lackpy_cli.system import cache

PAGED_RECORDS, KEPT_RECORDS, KEPT_CHARACTERS = 200, 5000, 80
KEEP_SECONDS = 24 * 3600
MAX_DEPTH = 4
LARGE_SIZE = 10_000
_BLANKS = {"int": 0, "float": 0.0, "str": "", "bool": False}


class Sample(NamedTuple):
    reply: Any
    is_whole: bool
    """It holds every record that the tool has."""
    labels: Sequence[str] = ()
    """Where the tool answers in text: the labels by which `reply` was made of it."""


def declared_reply(spec: ToolSpec) -> Any:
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


def records_in(reply: Any) -> list[dict[str, Any]]:
    """The records of a reply's list, or the reply itself if it is one record."""
    path = paging.records_path(reply)
    found = [reply] if path is None else paging.records_at(reply, path)
    return [item for item in found if isinstance(item, dict) and item]


def labels_in(reply: Any) -> list[str]:
    """The labels of a text that repeats the same `Label: value` lines, as a log does."""
    found = re.findall(r"^(\w[\w ]{0,30}): ", reply, re.M) if isinstance(reply, str) else []
    counts = Counter(found)
    most = max(counts.values(), default=0)
    labels = [label for label, count in counts.items() if count > max(most / 2, 2)]
    try:
        return (
            labels if labels[1:] and counts[labels[0]] == most and entries(reply, *labels) else []
        )
    except UsageError:
        return []


def may_give_records(spec: ToolSpec) -> bool:
    return spec.read_only and not _BLANKS.keys() & set(parse_type(spec.returns).names())


def size_argument(spec: ToolSpec) -> ArgSpec | None:
    sizes = [name for name, role in paging.roles(spec).items() if role is paging.Role.SIZE]
    return next((arg for arg in spec.args if arg.name in sizes and "int" in arg.type), None)


def largest_size(size: ArgSpec) -> int:
    return int(min((size.schema or {}).get("maximum", LARGE_SIZE), LARGE_SIZE))


def required(spec: ToolSpec) -> list[ArgSpec]:
    return [arg for arg in spec.args if arg.required]


def default_of(arg: ArgSpec) -> Any:
    """What applies if the argument is left out, whether lackpy or the server fills it in."""
    return arg.to_record().get("default", (arg.schema or {}).get("default"))


def unfiltered(spec: ToolSpec) -> dict[str, Any]:
    """The arguments that lift a list's default filters, such as open issues only."""
    return {
        arg.name: choice
        for arg in spec.args
        for choice in arg.enum or ()
        if str(choice).lower() in ("all", "any")
        and not arg.required
        and choice != default_of(arg)
        and parse_type(arg.type).present.name == "str"
    }


class Samples:
    """One real reply for each tool that has given records."""

    def __init__(self, kit: Kit, reads: ReadCache) -> None:
        self._kit = kit
        self._reads = reads
        self._known: dict[str, Sample | None] = {}
        self._tried: set[str] = set()

    def get(self, name: str) -> Sample | None:
        if name not in self._known:
            stored = self._entry(name).read(KEEP_SECONDS)
            self._known[name] = Sample(*json.loads(stored)) if stored else None
        return self._known[name]

    def shape(self, spec: ToolSpec) -> Any:
        """The sample's reply, or else a blank one of the declared type."""
        sample = self.get(spec.name)
        return sample.reply if sample else declared_reply(spec)

    def labels(self, name: str) -> Sequence[str]:
        """Those of a tool whose records are made of its text."""
        return sample.labels if (sample := self.get(name)) else ()

    def take(self, name: str, args: dict[str, Any]) -> None:
        """Read one page of a tool that has no sample yet. A read that fails leaves it with none."""
        tool, attempt = self._kit[name], repr((name, args))
        if self.get(name) or attempt in self._tried or not may_give_records(tool.spec):
            return
        self._tried.add(attempt)
        declared = tool.binding.spec
        follows_pages = "paginate" in (declared.source or declared).provider_config
        limit = {paging.ARGUMENT: {"max_items": PAGED_RECORDS}} if follows_pages else {}
        try:
            step = self._reads.step(tool, unfiltered(tool.spec) | args | limit)
        except UsageError:
            return
        if labels := labels_in(step.result):
            if size := size_argument(tool.spec):
                more = {size.name: min(largest_size(size), KEPT_RECORDS // 10)}
                step = self._reads.step(tool, step.call.args | more)
            with suppress(UsageError):
                self._keep(name, entries(step.result, *labels), is_whole=False, labels=labels)
            return
        fits = len(records_in(step.result)) < (PAGED_RECORDS if follows_pages else KEPT_RECORDS)
        self._keep(name, step.result, is_whole=fits and not args and not step.warnings)

    def learn(self, steps: Iterable[Step]) -> None:
        """Keep what a rehearsal read from tools that could not be sampled by themselves."""
        for step in steps:
            name = step.call.tool
            is_plain = paging.ARGUMENT not in step.call.args
            if name in self._kit and is_plain and not step.changes and not self.get(name):
                self._keep(name, step.result, is_whole=False)

    def _keep(self, name: str, reply: Any, *, is_whole: bool, labels: Sequence[str] = ()) -> None:
        if records_in(reply):
            self._known[name] = Sample(mask(_trimmed(reply)), is_whole, labels)
            self._entry(name).write(json.dumps(self._known[name], default=str).encode())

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
        subject = [declared, str(spec.folder), environment.profile, values, name]
        return cache.Entry("samples", json.dumps(subject))


def _trimmed(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _trimmed(inner) for name, inner in value.items()}
    if isinstance(value, list):
        return [_trimmed(item) for item in value[:KEPT_RECORDS]]
    return value[:KEPT_CHARACTERS] if isinstance(value, str) else value

"""YAML by the 1.2 core rules, with positions and limits: `on`, `1:30` and dates are strings."""

import json
import re
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import yaml

from lackpy_cli.errors import LackpyError
from lackpy_cli.system.files import MAX_DOCUMENT_BYTES
from lackpy_cli.text.values import ABSENT

MAX_DEPTH = 100
MAX_ALIASED_VALUES = 1_000_000

_CONSTANTS: dict[str, Any] = {
    **dict.fromkeys(("", "~", "null", "Null", "NULL")),
    **dict.fromkeys(("true", "True", "TRUE"), True),
    **dict.fromkeys(("false", "False", "FALSE"), False),
}
_NUMBER = re.compile(
    r"(?P<decimal>[-+]?[0-9]{1,4000})"
    r"|(?P<based>0o[0-7]{1,1000}|0x[0-9a-fA-F]{1,1000})"
    r"|[-+]?(?:\.[0-9]+|[0-9]{1,200}(?:\.[0-9]*)?)(?:[eE][-+]?[0-9]{1,2})?"
)
_CORE_TAGS = {
    f"tag:yaml.org,2002:{name}" for name in ("int", "float", "bool", "null", "map", "seq")
}
_TEXT_TAGS = {"!", "tag:yaml.org,2002:str"}
_MERGE = "<<"


class Span(NamedTuple):
    """Where some text stands. Lines and columns count from 1, and `end` is just past it."""

    line: int
    column: int
    end_line: int
    end_column: int


Spans = dict[int, dict[Any, tuple[Span, Span]]]
"""For the `id` of each mapping and list: key or index -> (the key's span, the value's)."""


class YamlError(LackpyError):
    def __init__(self, code: str, reason: str, hint: str, span: Span) -> None:
        super().__init__(f"line {span.line}: {reason}", hint)
        self.code, self.reason, self.span = code, reason, span


@dataclass
class Parsed:
    documents: list[Any] = field(default_factory=list)
    starts: list[Span] = field(default_factory=list)
    spans: Spans = field(default_factory=dict)
    errors: list[YamlError] = field(default_factory=list)
    """Mistakes that reading went on past, such as a repeated key."""


def decode(data: bytes) -> str:
    if len(data) > MAX_DOCUMENT_BYTES:
        reason = f"the file is larger than {MAX_DOCUMENT_BYTES // 2**20} MiB"
        raise YamlError("limit", reason, "split it into several files", Span(1, 1, 1, 1))
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        span = Span(line, 1, line, 1)
        raise YamlError("unreadable", "the file is not UTF-8", "save it as UTF-8", span) from error


def load(text: str) -> Any:
    """Return the first document of JSON or YAML text that is not a manifest."""
    if text.lstrip().startswith("{"):
        try:
            return json.loads(text)
        except ValueError:
            pass  # YAML's flow style starts the same way.
    return next(iter(parse(text, positions=False).documents), None)


def parse(text: str, *, positions: bool = True) -> Parsed:
    parser = yaml.CSafeLoader(text)
    try:
        return _Composer(positions).compose(parser)
    except yaml.MarkedYAMLError as error:
        raise _syntax_error(error, text) from error
    except yaml.reader.ReaderError as error:
        line = text.encode().count(b"\n", 0, error.position) + 1
        reason = "the file holds a control character"
        raise YamlError("syntax", reason, "remove it", Span(line, 1, line, 1)) from error
    finally:
        parser.dispose()


@dataclass(slots=True)
class _Unfinished:
    """A mapping or list whose end has not been read yet."""

    value: Any
    start: Any
    key: Any = ABSENT
    key_event: Any = None
    size: int = 1
    height: int = 1
    merges: list[Any] | None = None


class _Composer:
    def __init__(self, positions: bool) -> None:
        self._positions = positions
        self._parsed = Parsed()
        self._stack: list[_Unfinished] = []
        self._anchors: dict[str, tuple[Any, int, int]] = {}
        self._aliased = 0

    def compose(self, parser: Any) -> Parsed:
        while event := parser.get_event():
            kind = type(event)
            if kind is yaml.ScalarEvent:
                self._add(self._scalar(event), event, 1, 0)
            elif kind is yaml.MappingStartEvent or kind is yaml.SequenceStartEvent:
                self._open({} if kind is yaml.MappingStartEvent else [], event)
            elif kind is yaml.MappingEndEvent or kind is yaml.SequenceEndEvent:
                self._close(self._stack.pop())
            elif kind is yaml.AliasEvent:
                self._alias(event)
        return self._parsed

    def _scalar(self, event: Any) -> Any:
        text = value = event.value
        if event.tag and event.tag not in _CORE_TAGS:
            if event.tag not in _TEXT_TAGS:
                hint = "remove it, or put the value in quotes"
                self._note_error("syntax", f'the tag "{event.tag}" means nothing here', hint, event)
        elif not event.style or event.tag:
            if text in _CONSTANTS:
                value = _CONSTANTS[text]
            elif text[0] in "0123456789-+." and (number := _NUMBER.fullmatch(text)):
                base = 10 if number["decimal"] else 0
                value = int(text, base) if number.lastgroup else float(text)
        if event.anchor:
            self._anchors[event.anchor] = (value, 1, 0)
        return value

    def _open(self, value: Any, event: Any) -> None:
        self._limit_depth(1, event)
        self._stack.append(_Unfinished(value, event))
        if self._positions:
            self._parsed.spans[id(value)] = {}

    def _close(self, node: _Unfinished) -> None:
        spans = self._parsed.spans
        for base in node.merges or ():
            for key in base:
                if key not in node.value:
                    node.value[key] = base[key]
                    if self._positions:
                        spans[id(node.value)][key] = spans[id(base)][key]
        if node.start.anchor:
            self._anchors[node.start.anchor] = (node.value, node.size, node.height)
        self._add(node.value, node.start, node.size, node.height)

    def _alias(self, event: Any) -> None:
        if event.anchor not in self._anchors:
            reason = f'"*{event.anchor}" refers to no anchor that is complete here'
            raise YamlError("syntax", reason, "define it above, or quote the text", _span(event))
        value, size, height = self._anchors[event.anchor]
        self._limit_depth(height, event)
        self._aliased += size
        if self._aliased > MAX_ALIASED_VALUES:
            reason = f"aliases expand to more than {MAX_ALIASED_VALUES:,} values"
            raise YamlError("limit", reason, "use fewer nested aliases", _span(event))
        self._add(value, event, size, height)

    def _limit_depth(self, height: int, event: Any) -> None:
        if len(self._stack) + height > MAX_DEPTH:
            raise _too_deep(_span(event))

    def _add(self, value: Any, event: Any, size: int, height: int) -> None:
        if not self._stack:
            self._parsed.documents.append(value)
            self._parsed.starts.append(_span(event))
            return
        node = self._stack[-1]
        node.size += size
        if height >= node.height:
            node.height = height + 1
        if type(node.value) is list:
            if self._positions:
                self._parsed.spans[id(node.value)][len(node.value)] = (_span(event),) * 2
            node.value.append(value)
        elif node.key is ABSENT:
            if height:
                reason = "a key must be plain text"
                raise YamlError("syntax", reason, "quote text that starts with {", _span(event))
            node.key, node.key_event = getattr(event, "value", None) or str(value), event
        else:
            self._set(node, value, event)
            node.key = ABSENT

    def _set(self, node: _Unfinished, value: Any, event: Any) -> None:
        if node.key == _MERGE and not getattr(node.key_event, "style", None):
            bases = value if isinstance(value, list) else [value]
            if not all(isinstance(base, dict) for base in bases):
                raise YamlError(
                    "syntax", "<< merges only mappings", "write <<: *name", _span(event)
                )
            node.merges = [*(node.merges or ()), *bases]
        elif not self._positions:
            node.value[node.key] = value
        elif node.key in node.value:
            first = self._parsed.spans[id(node.value)][node.key][0].line
            again = _span(node.key_event).line
            reason = f'the key "{node.key}" is given twice, on line {first} and line {again}'
            self._note_error("duplicate-key", reason, "keep one of them", node.key_event)
        else:
            node.value[node.key] = value
            self._parsed.spans[id(node.value)][node.key] = (_span(node.key_event), _span(event))

    def _note_error(self, code: str, reason: str, hint: str, event: Any) -> None:
        self._parsed.errors.append(YamlError(code, reason, hint, _span(event)))


def _too_deep(span: Span) -> YamlError:
    reason = f"values are nested more than {MAX_DEPTH} deep"
    return YamlError("limit", reason, "flatten the structure", span)


def _span(event: Any) -> Span:
    start, end = event.start_mark, event.end_mark
    return Span(start.line + 1, start.column + 1, end.line + 1, end.column + 1)


def split_lines(text: str) -> list[str]:
    """Split text into lines as YAML counts them, with their ends."""
    return re.split(r"(?<=[\n\x85\u2028\u2029])|(?<=\r)(?!\n)", text)


def _syntax_error(error: yaml.MarkedYAMLError, text: str) -> YamlError:
    lines = [*split_lines(text), ""]
    mark: Any = error.problem_mark
    reason = " ".join(filter(None, (error.problem, error.context)))
    hint = "check the indentation, and quote text that holds : [ ] { } # or starts with * & @ `"
    if "nesting depth" in reason:  # The scanner looks ahead, so its own limit may come first.
        return _too_deep(Span(mark.line + 1, 1, mark.line + 1, 1))
    if "\t" in re.split(r"[^\s-]", lines[mark.line], maxsplit=1)[0]:
        reason, hint = "a tab is used as indentation", "indent with spaces"
    elif lines[mark.line].lstrip().startswith("```"):
        reason, hint = "this is a Markdown fence", "remove the lines that start with ```"
    elif odd := [n for n in (mark.line, mark.line - 1) if re.search(r"(^|[:-]) *\xa0", lines[n])]:
        span = Span(odd[0] + 1, column := lines[odd[0]].index("\xa0") + 1, odd[0] + 1, column + 1)
        return YamlError("syntax", "this is a no-break space", "type an ordinary space", span)
    elif error.context_mark and re.search("flow|quoted|simple key", error.context or ""):
        # The parser notices an unclosed bracket or quote only later; the mistake is where it opens.
        mark = mark if mark.line == error.context_mark.line else error.context_mark
        hint = 'close what is open here, and quote text with brackets, such as "list[str]"'
    line, column = mark.line + 1, mark.column + 1
    return YamlError("syntax", reason, hint, Span(line, column, line, column + 1))


class _Dumper(yaml.SafeDumper):
    """Writes what both `parse` and a YAML 1.1 reader read back unchanged."""

    def ignore_aliases(self, data: Any) -> bool:
        return True

    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, False)

    def represent_str(self, data: str) -> yaml.ScalarNode:
        style = None
        # YAML 1.1 takes these three for line ends, and does not know 1e3 for a number.
        if re.search("[\x85\u2028\u2029]", data) or _NUMBER.fullmatch(data):
            style = '"'
        elif "\n" in data:
            style = "|"
        return self.represent_scalar("tag:yaml.org,2002:str", data, style)


_Dumper.add_representer(str, _Dumper.represent_str)


def dump(value: Any) -> str:
    return yaml.dump(value, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=100)

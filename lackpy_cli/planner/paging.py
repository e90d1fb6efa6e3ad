"""The arguments by which a tool hands out a list in parts, and code that collects all the parts."""

import re
from typing import Any

from lackpy_cli.program.library.records import envelope_fields, plain
from lackpy_cli.program.signatures import literal, python_name
from lackpy_cli.spec.specs import ArgSpec, ToolSpec

_SIZE = re.compile(r"limit|perpage|pagesize|max(results|items|records)")
_PAGE = re.compile(r"page(number|no)?")
_OFFSET = re.compile(r"offset|skip|startat")
_CURSOR = re.compile(r"(next|page|start|continuation)*(cursor|token|marker)")
_ORDER = re.compile(r"(sort|order)(by|order|type)?|direction|expand|fields")


def _argument(spec: ToolSpec, pattern: re.Pattern[str]) -> ArgSpec | None:
    for arg in spec.args:
        if not arg.required and pattern.fullmatch(plain(arg.name)):
            return arg
    return None


def is_filter(arg: ArgSpec) -> bool:
    """Whether an argument says which records are wanted, and not how to hand them out."""
    patterns = (_SIZE, _PAGE, _OFFSET, _CURSOR, _ORDER)
    return arg.required or not any(pattern.fullmatch(plain(arg.name)) for pattern in patterns)


def size_argument(spec: ToolSpec, wanted: int) -> dict[str, int]:
    """The argument that asks for up to so many records, if there is one."""
    arg = _argument(spec, _SIZE)
    if arg is None or "int" not in arg.type:
        return {}
    return {arg.name: min(wanted, int((arg.schema or {}).get("maximum", wanted)))}


def collector(spec: ToolSpec, path: tuple[str, ...], example: Any) -> str:
    """The source of `all_TOOL(**filters)`, which reads every page. Empty if there are no pages."""
    cursor, page, offset = (_argument(spec, pattern) for pattern in (_CURSOR, _PAGE, _OFFSET))
    records = "reply" + "".join(f"[{literal(key)}]" for key in path)
    following = _next_cursor(example)
    if cursor and following:
        arg, first, advance = cursor, "None", following
    elif page:
        start = page.default if isinstance(page.default, int) else 1
        arg, first, advance = page, str(start), "position + 1"
    elif offset:
        arg, first, advance = offset, "0", "position + len(last)"
    else:
        return ""
    # A server may answer a page past the end with its last page again.
    return f"""\
def all_{spec.name}(**filters):
    found, last, position = [], None, {first}
    while True:
        reply = {spec.name}(**filters, {python_name(arg.name)}=position)
        if {records} == last:
            return found
        last = {records}
        found, position = found + last, {advance}
        if not last or not position:
            return found
"""


def _next_cursor(example: Any) -> str:
    for path, _ in envelope_fields(example):
        if re.fullmatch(rf"next|{_CURSOR.pattern}", plain(path[-1])):
            *outer, last = map(literal, path)
            return "reply" + "".join(f"[{key}]" for key in outer) + f".get({last})"
    return ""

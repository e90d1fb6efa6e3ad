"""Headers: those that a manifest sets, and the `Link` header of a reply."""

import re
from collections.abc import Collection, Iterator, Mapping, MutableMapping
from typing import Any

import httpx

from lackpy_cli.call import secrets
from lackpy_cli.call.templates import falls_back_to_nothing, fill, placeholders, variables
from lackpy_cli.errors import ToolError
from lackpy_cli.paging import is_paging_header
from lackpy_cli.text.credentials import MASK, SCHEMES, is_credential_header
from lackpy_cli.text.values import to_text

# httpx's own parser of links splits inside an address or a quoted string.
_QUOTED = r'"(?:[^"\\]|\\.)*+"'
_LINK = re.compile(rf'<([^<>]*+)>((?:{_QUOTED}|[^"<])*+)')
_PARAMETER = re.compile(rf"([\w*-]++)\s*+=\s*+({_QUOTED}|[^;,]*+)")


def set_header(headers: MutableMapping[str, str], name: str, value: str) -> None:
    # A token read from a file often ends in a line break; one inside would start a new header.
    value = value.strip()
    if re.search(r"[\r\n\0]", name + value):
        raise ToolError(f'the header "{name}" holds a line break', hint="remove it")
    headers[name] = value


def configured_headers(
    setting: Mapping[str, Any],
    declared: Collection[str] = (),
    args: Mapping[str, Any] | None = None,
) -> dict[str, str]:
    """The `headers` setting, filled in. The credentials among them are masked from now on."""
    headers = {}
    for name, template in setting.items():
        if falls_back_to_nothing(template):
            continue
        filled = fill({name: template}, declared, args).get(name)
        if filled is None:
            continue
        headers[name] = _header_text(filled)
        if set(placeholders(template)).isdisjoint(declared):
            secrets.remember_header(name, headers[name])
        elif is_credential_header(name):
            # What a caller gives is no secret: masking it would garble everyone's messages.
            for variable in variables(template):
                secrets.remember(fill(f"${{{variable}:-}}"))
    return headers


def _header_text(value: Any) -> str:
    """A list is its items, and a mapping its keys and values in turn, with commas between."""
    if isinstance(value, dict):
        return ",".join(f"{key},{to_text(item)}" for key, item in value.items())
    if isinstance(value, list):
        return ",".join(map(to_text, value))
    return to_text(value)


def masked_headers(headers: httpx.Headers) -> Iterator[tuple[str, str]]:
    """Each name as it was written, and its value with a credential hidden but for its scheme."""
    for raw_name, raw_value in headers.raw:
        name, value = raw_name.decode(errors="replace"), raw_value.decode(errors="replace")
        is_paging = is_paging_header(name)  # Such as `Next-Page-Token`.
        if is_credential_header(name) and not is_paging:
            scheme = value.partition(" ")[0]
            value = f"{scheme} {MASK}" if scheme in SCHEMES else MASK
        yield name, value


def find_link(header: str, relation: str) -> str | None:
    """The address that has this relation, in a `Link` header as RFC 8288 defines it."""
    for address, parameters in _LINK.findall(header):
        for name, value in _PARAMETER.findall(parameters):
            if name.lower() == "rel" and relation in value.strip("\"' ").lower().split():
                return str(address).strip()
    return None

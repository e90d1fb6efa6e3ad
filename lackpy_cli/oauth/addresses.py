"""Which addresses keys and tokens may travel over."""

import ipaddress
from urllib.parse import urlsplit

from lackpy_cli.call.secrets import excerpt
from lackpy_cli.errors import ToolError


def require_secure(address: str, what: str) -> None:
    try:
        parts = urlsplit(address)
        scheme, host = parts.scheme, parts.hostname or ""
    except ValueError:
        scheme = host = ""
    if (scheme == "https" and host) or (scheme == "http" and is_loopback(host)):
        return
    raise ToolError(
        f'{what} "{excerpt(address, 200)}" is not an HTTPS address',
        "start it with https://; plain HTTP is accepted only on loopback",
    )


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"

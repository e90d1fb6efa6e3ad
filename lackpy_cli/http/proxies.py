"""Which proxy a request goes through.

httpx would read the process's variables and not the service's, and knows no ranges in NO_PROXY.
"""

import ipaddress
from collections.abc import Mapping

from httpx import URL

from lackpy_cli.call.environment import current_environment
from lackpy_cli.errors import ToolError

SCHEMES = ("http", "https", "socks5", "socks5h")
_LOOPBACK = ("localhost", "127.0.0.0/8", "::1")
_USUAL_PORTS = {"http": 80, "https": 443}


def proxy_for(url: URL) -> str | None:
    variables = current_environment().variables
    proxy = _variable(variables, f"{url.scheme}_proxy") or _variable(variables, "all_proxy")
    if not proxy:
        return None
    exceptions = _variable(variables, "no_proxy").lower().replace(",", " ").split()
    if any(_covers(exception, url) for exception in (*_LOOPBACK, *exceptions)):
        return None
    scheme, separator, _ = proxy.partition("://")
    if not separator:
        return f"http://{proxy}"
    if scheme.lower() not in SCHEMES:
        raise ToolError(
            f"a {scheme}:// proxy is not supported",
            hint=f"use {', '.join(SCHEMES)}, or add {url.host} to NO_PROXY",
        )
    return proxy


def _variable(variables: Mapping[str, str], name: str) -> str:
    """The lower-case name wins, as in curl."""
    return variables.get(name, variables.get(name.upper(), "")).strip()


def _covers(exception: str, url: URL) -> bool:
    """`exception` is `*`, an address, a range or a domain; a name or address may have a port."""
    if exception == "*":
        return True
    exception = exception.removesuffix(f":{url.port or _USUAL_PORTS[url.scheme]}")
    try:
        network = ipaddress.ip_network(exception.strip("[]"), strict=False)
        return ipaddress.ip_address(url.host) in network
    except ValueError:
        domain = exception.lstrip("*.")
        return url.host == domain or url.host.endswith(f".{domain}")

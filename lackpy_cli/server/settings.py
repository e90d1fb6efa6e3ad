"""How `serve` was asked to run, checked before anything starts."""

import ipaddress
import os
from dataclasses import dataclass, field

from lackpy_cli.core.call.secrets import remember
from lackpy_cli.core.errors import UsageError

LOOPBACK = "127.0.0.1"


def as_address(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(host)
    except ValueError:
        return None


def is_loopback(host: str) -> bool:
    address = as_address(host)
    return address.is_loopback if address else host == "localhost"


@dataclass(frozen=True)
class Settings:
    kit: list[str] | None
    http: str | None
    code_mode: bool
    allow_changes: bool
    allow_hosts: list[str]
    allow_origins: list[str]
    max_calls: int
    token: str = field(
        default_factory=lambda: os.environ.get("LACKPY_TOKEN", "").strip(), repr=False
    )

    def __post_init__(self) -> None:
        remember(self.token)
        if self.http is not None and not is_loopback(host := self.address[0]) and not self.token:
            raise UsageError(
                f"others could reach {host}: set LACKPY_TOKEN to the token that clients must "
                f"send, or serve on {LOOPBACK}"
            )

    @property
    def address(self) -> tuple[str, int]:
        host, _, port = (self.http or "").rpartition(":")
        if not (port.isdecimal() and int(port) < 2**16):
            raise UsageError(
                f'--http takes HOST:PORT or PORT, such as {LOOPBACK}:8765, not "{self.http}"'
            )
        return host.strip("[]") or LOOPBACK, int(port)

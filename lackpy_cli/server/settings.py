"""How `serve` was asked to run, checked before anything starts."""

from dataclasses import dataclass, field
from pathlib import Path

from lackpy_cli.access.declared import Changes
from lackpy_cli.call.secrets import remember
from lackpy_cli.errors import UsageError

MAX_CALLS = 64
LOOPBACK = "127.0.0.1"
MAX_RESULT_BYTES = 8 * 2**20


@dataclass(frozen=True, kw_only=True)
class Settings:
    kit: list[str] | None = None
    http: str | None = None
    code_mode: bool = False
    changes: Changes = "deny"
    """The most that any caller may do with a tool that is not read-only."""
    allow_hosts: list[str] = field(default_factory=list)
    allow_origins: list[str] = field(default_factory=list)
    max_calls: int = MAX_CALLS
    max_result: int = MAX_RESULT_BYTES
    workers: int = 1
    audit: Path | None = None
    approvals: Path | None = None
    env_files: list[Path] = field(default_factory=list)
    token: str = field(default="", repr=False)
    """What all clients send over HTTP, where the manifests have no `access`."""
    allow_anonymous: bool = False

    def __post_init__(self) -> None:
        remember(self.token)
        if self.workers > 1 and self.http is None:
            raise UsageError("--workers is for --http", "one client on stdio needs one process")

    @property
    def address(self) -> tuple[str, int]:
        host, _, port = (self.http or "").rpartition(":")
        if not (port.isdecimal() and int(port) < 2**16):
            raise UsageError(
                f'--http takes HOST:PORT or PORT, such as {LOOPBACK}:8765, not "{self.http}"'
            )
        return host.strip("[]") or LOOPBACK, int(port)

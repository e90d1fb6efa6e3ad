"""A person's login to one service, and the file in which its tokens are kept."""

import json
import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NotRequired, TypedDict, cast

from lackpy_cli.call.environment import current_environment
from lackpy_cli.call.secrets import remember
from lackpy_cli.errors import ToolError, explain
from lackpy_cli.http.tls import NO_TLS, Tls
from lackpy_cli.oauth.client import OAuthSettings
from lackpy_cli.system.cache import cache_dir, digest, private_dir
from lackpy_cli.system.files import write_file

SECTION = "logins"
LOCK_SECONDS = 30


class Record(TypedDict):
    """What a call reads of a login's file, which holds the MCP SDK's `Tokens` as JSON."""

    access_token: str
    refresh_token: NotRequired[str | None]
    issued_at: NotRequired[float]
    expires_at: NotRequired[float | None]


@dataclass(frozen=True)
class Login:
    auth: OAuthSettings
    name: str
    """The source or tool, for messages."""
    server_url: str = ""
    """An MCP server's address. It names its own issuer, and its tokens are good for it alone."""
    tls: Tls = NO_TLS

    @cached_property
    def path(self) -> Path:
        """Tools with the same settings share a login. Two profiles never do."""
        auth = self.auth
        settings = auth.issuer, auth.client_id, auth.scope, auth.audience, auth.resource
        profile = current_environment().profile or ""
        return cache_dir() / SECTION / f"{digest(profile, self.server_url, *settings)[:32]}.json"

    @property
    def command(self) -> str:
        """What a person runs to log in."""
        profile = current_environment().profile
        options = ["--profile", profile] if profile else []
        return shlex.join(["lackpy", *options, "login", self.name])

    def read(self) -> Record | None:
        try:
            record = json.loads(self.path.read_bytes())
        except (FileNotFoundError, ValueError):
            return None
        except OSError as error:
            raise ToolError(f"the login cannot be read: {explain(error)}") from error
        if not isinstance(record, dict) or "access_token" not in record:
            return None
        remember(record["access_token"])
        remember(record.get("refresh_token") or "")
        return cast(Record, record)

    def require(self) -> Record:
        record = self.read()
        if record is None:
            raise ToolError("not logged in", f"run `{self.command}`", 401)
        return record

    def write(self, record: Record) -> None:
        """Hold the lock."""
        write_file(self.path, json.dumps(record).encode(), 0o600)

    @contextmanager
    def locked(self, seconds: float = LOCK_SECONDS) -> Iterator[None]:
        """Shuts out other threads and processes. If this one dies, the lock goes with it."""
        from filelock import FileLock, Timeout

        try:
            private_dir(SECTION)
            with FileLock(self.path.with_suffix(".lock"), timeout=seconds, mode=0o600):
                yield
        except Timeout as error:
            raise ToolError("another call is still refreshing the login", "try again") from error
        except OSError as error:
            raise ToolError(f"the login cannot be saved: {explain(error)}") from error

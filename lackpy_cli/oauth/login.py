"""A person's login to one service: where its tokens are kept, and when they are refreshed."""

import json
import math
import shlex
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from lackpy_cli.call.environment import current_environment
from lackpy_cli.call.secrets import remember
from lackpy_cli.errors import ToolError, explain
from lackpy_cli.http.tls import NO_TLS, Tls
from lackpy_cli.system.cache import cache_dir, digest, private_dir
from lackpy_cli.system.files import write_file

SECTION = "logins"
EXPIRY_MARGIN_SECONDS = 30
LOCK_SECONDS = 30

Record = dict[str, Any]
"""The MCP SDK's `Tokens` as JSON. A call reads it without the SDK, which is slow to import."""


class Unavailable(ToolError):
    """A passing failure, after which the login is as good as it was."""


@dataclass(frozen=True)
class Login:
    auth: Mapping[str, str]
    """The `auth` setting, filled."""
    name: str
    """The source or tool, for messages."""
    server_url: str = ""
    """An MCP server's address. It names its own issuer, and its tokens are good for it alone."""
    tls: Tls = NO_TLS

    @cached_property
    def path(self) -> Path:
        """Tools with the same settings share a login. Two profiles never do."""
        keys = ("issuer", "client_id", "scope", "audience", "resource")
        settings = [self.auth.get(key, "") for key in keys]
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
            raise ToolError(f"the login cannot be read: {explain(error)}") from None
        if not isinstance(record, dict) or "access_token" not in record:
            return None
        remember(record["access_token"])
        remember(record.get("refresh_token") or "")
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
        except Timeout:
            raise Unavailable("another call is still refreshing the login", "try again") from None
        except OSError as error:
            raise ToolError(f"the login cannot be saved: {explain(error)}") from None

    def access_token(self, rejected: str = "") -> str:
        """A token other than the one that the service `rejected`. Never asks a person."""
        record = self._required()
        token: str = record["access_token"]
        if token != rejected and not _is_due(record):
            return token
        still_good = token != rejected and _seconds_left(record) > 0
        try:
            with self.locked(0 if still_good else LOCK_SECONDS):
                return self._refreshed(token)
        except ToolError:
            if still_good:
                return token
            raise

    def _refreshed(self, stale: str) -> str:
        # Many issuers end the whole login when a refresh token is used twice, so look again.
        record = self._required()
        if record["access_token"] == stale or _seconds_left(record) <= 0:
            if not record.get("refresh_token"):
                raise ToolError("the login has ended", f"run `{self.command}`", 401)
            from lackpy_cli.oauth.session import refresh

            record = refresh(self, record)
            self.write(record)
        token: str = record["access_token"]
        remember(token)
        return token

    def _required(self) -> Record:
        record = self.read()
        if record is None:
            raise ToolError("not logged in", f"run `{self.command}`", 401)
        return record


def _seconds_left(record: Record) -> float:
    expires_at: float = record.get("expires_at") or math.inf
    return expires_at - time.time()


def _is_due(record: Record) -> bool:
    """Refresh a little early, so that a token does not expire on its way."""
    lifetime: float = (record.get("expires_at") or math.inf) - record.get("issued_at", 0)
    return _seconds_left(record) <= min(EXPIRY_MARGIN_SECONDS, lifetime / 2)

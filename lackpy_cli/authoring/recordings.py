"""HTTP replies kept beside a manifest, so that its tests need no network and no key."""

import base64
import json
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import quote

from lackpy_cli.core import http
from lackpy_cli.core.call import secrets
from lackpy_cli.core.errors import UsageError
from lackpy_cli.core.system.files import write_file
from lackpy_cli.core.text.values import dumps

FORMAT = 1
FOLDER = "recordings"
KEPT_HEADERS = ("content-type", "link")
STAND_IN = "replayed-secret"
_ISSUED = re.compile(
    r'("(?:(?:access|refresh|id)_?token|client_?secret|api_?key|password)"\s*:\s*")(?:[^"\\]|\\.)+',
    re.I,
)


class Recording:
    def __init__(self, manifest: Path) -> None:
        self.path = manifest.parent / FOLDER / f"{manifest.stem}.json"
        self._variables: dict[str, str] = {}
        self._replies: dict[str, dict[str, Any]] = {}
        self._fresh: list[tuple[http.Request, http.Reply]] = []

    def load(self) -> bool:
        """Returns whether there is one."""
        try:
            stored = json.loads(self.path.read_bytes())
            if stored["format_version"] != FORMAT:
                raise UsageError(
                    f"{os.path.relpath(self.path)} is from a newer lackpy; upgrade this one"
                )
            self._variables, self._replies = dict(stored["variables"]), dict(stored["replies"])
        except FileNotFoundError:
            return False
        except (ValueError, LookupError, TypeError):
            raise UsageError(
                f"{os.path.relpath(self.path)} is damaged; delete it, and record again"
            ) from None
        return True

    def find(self, request: http.Request) -> http.Reply | None:
        if (kept := self._replies.get(describe(request))) is None:
            return None
        body = kept["text"].encode() if "text" in kept else base64.b64decode(kept["base64"])
        return http.Reply(kept["status"], http.Headers(kept["headers"]), body, request.url)

    def add(self, request: http.Request, reply: http.Reply) -> None:
        self._fresh.append((request, reply))

    def save(self, variables: Iterable[str]) -> None:
        """Masking waits until now, when every secret that the calls used is known."""
        if not self._fresh:
            return
        self._replies |= {describe(request): _kept(reply) for request, reply in self._fresh}
        sent = " ".join(f"{request.url} {request.content!r}" for request, _ in self._fresh)
        for name in variables:
            value = os.environ.get(name, "")
            shapes_request = value.rstrip("/") in sent or quote(value, safe="") in sent
            self._variables[name] = (
                secrets.mask(value) if shapes_request else self._variables.get(name) or secrets.MASK
            )
        stored = {"format_version": FORMAT, "variables": self._variables, "replies": self._replies}
        write_file(self.path, (dumps(stored, indent=2) + "\n").encode(errors="backslashreplace"))

    @contextmanager
    def environment(self) -> Iterator[None]:
        """The variables as they were, with a stand-in for each secret."""
        before = {name: os.environ.get(name) for name in self._variables}
        secrets.remember(STAND_IN)
        os.environ.update(
            {k: v.replace(secrets.MASK, STAND_IN) for k, v in self._variables.items()}
        )
        try:
            yield
        finally:
            for name, value in before.items():
                os.environ.pop(name) if value is None else os.environ.update({name: value})


def describe(request: http.Request) -> str:
    """What tells one request from another. Headers do not: they hold the credentials."""
    body = request.content.decode(errors="backslashreplace")
    if boundary := request.headers.get("content-type", "").partition("boundary=")[2]:
        body = body.replace(boundary, "boundary")
    return _masked(f"{request.method} {request.url} {body}".strip())


def _masked(text: str) -> str:
    return _ISSUED.sub(rf"\1{secrets.MASK}", secrets.mask(text))


def _kept(reply: http.Reply) -> dict[str, Any]:
    headers = {name: _masked(reply.headers[name]) for name in KEPT_HEADERS if name in reply.headers}
    try:
        body = {"text": _masked(reply.body.decode())}
    except UnicodeDecodeError:
        body = {
            "base64": base64.b64encode(
                _masked(reply.body.decode("latin-1")).encode("latin-1")
            ).decode()
        }
    return {"status": reply.status, "headers": headers, **body}

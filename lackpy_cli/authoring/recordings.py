"""HTTP replies kept beside a manifest, so that its tests need no network and no key."""

import base64
import json
import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import Any
from urllib.parse import quote

from lackpy_cli import http, paging
from lackpy_cli.authoring.redaction import Redaction
from lackpy_cli.call import secrets
from lackpy_cli.call.environment import current_environment
from lackpy_cli.call.templates import variables as variables_in
from lackpy_cli.errors import UsageError
from lackpy_cli.providers.openapi.replay import document_recorder
from lackpy_cli.spec.specs import SourceSpec
from lackpy_cli.system.files import write_file
from lackpy_cli.text.credentials import ISSUED_TOKEN, MASK
from lackpy_cli.text.values import dumps

FORMAT = 1
FOLDER = "recordings"
STAND_IN = "replayed-secret"
MAX_WILDCARDS = 20
_CREDENTIAL_FIELD = re.compile(
    r'("(?:(?:access|refresh|id)_?token|client_?secret|api_?key|password)"\s*:\s*")'
    r'(?!masked-)(?:[^"\\]|\\.)+',
    re.I,
)
"""These are masked in a request's body too. Stored recordings rely on this very list."""


class Recording:
    def __init__(self, manifest: Path) -> None:
        self.path = manifest.parent / FOLDER / f"{manifest.stem}.json"
        self._variables: dict[str, str] = {}
        self._replies: dict[str, dict[str, Any]] = {}
        self._fresh: list[tuple[http.Request, http.Reply]] = []
        self._documents: set[str] = set()
        """The sources whose documents are among the replies."""
        self._document_replies: list[http.Reply] = []
        self._document_variables: set[str] = set()

    def load(self) -> bool:
        """Returns whether there is one."""
        name = os.path.relpath(self.path, current_environment().directory)
        try:
            stored = json.loads(self.path.read_bytes())
            if stored["format_version"] != FORMAT:
                raise UsageError(f"{name} is from a newer lackpy", "upgrade this one")
            self._variables, self._replies = dict(stored["variables"]), dict(stored["replies"])
            self._documents = set(stored.get("documents", ()))
        except FileNotFoundError:
            return False
        except (ValueError, LookupError, TypeError) as error:
            raise UsageError(f"{name} is damaged", "delete it, and record again") from error
        return True

    def find(self, request: http.Request) -> http.Reply | None:
        key = self._key_for(request)
        if key is None:
            return None
        kept = self._replies[key]
        body = kept["text"].encode() if "text" in kept else base64.b64decode(kept["base64"])
        return http.Reply(kept["status"], http.Headers(kept["headers"]), body, request.url)

    def _key_for(self, request: http.Request) -> str | None:
        """Find a request's stored key, though the recording may have masked other values."""
        plain, masked = _unmasked(request), describe(request)
        for spelling in (plain, masked):
            if spelling in self._replies:
                return spelling
        for key in self._replies:
            if _masked(key) == masked:
                return key
        # Where the recording hides a value that is no secret now, any one value matches.
        for key in self._replies:
            pattern = '[^&/?"]+'.join(map(re.escape, key.split(MASK, MAX_WILDCARDS)))
            if MASK in key and re.fullmatch(pattern, masked):
                return key
        return None

    def add(self, request: http.Request, reply: http.Reply) -> None:
        self._fresh.append((request, reply))

    def save(self, variables: Iterable[str]) -> None:
        """Mask and write the new replies. Only now is every secret that the calls used known."""
        if not self._fresh:
            return
        known = current_environment().variables
        values = {name: known.get(name, "") for name in {*variables, *self._document_variables}}
        for name, value in values.items():
            secrets.remember_suspect(name, value)
        redaction = Redaction()
        for request, reply in self._fresh:
            if reply not in self._document_replies:
                parts = [secrets.mask(_text_of(reply)[0]), *_kept_headers(reply).values()]
                redaction.learn(_unmasked(request), parts)
        for request, reply in self._fresh:
            # A document's `password` is a schema or an example, and the tools are made from it.
            redact = str if reply in self._document_replies else redaction.reply
            self._replies[_masked(redaction.request(_unmasked(request)))] = _kept(reply, redact)
        sent = " ".join(f"{request.url} {request.content!r}" for request, _ in self._fresh)
        for name, value in sorted(values.items()):
            # A value that is in no address or body is needed only to be set, so it is not kept.
            if value.rstrip("/") in sent or quote(value, safe="") in sent:
                self._variables[name] = secrets.mask(value)
            elif not self._variables.get(name):
                self._variables[name] = MASK
        stored = {"format_version": FORMAT, "variables": self._variables, "replies": self._replies}
        if self._documents:
            stored["documents"] = sorted(self._documents)
        write_file(self.path, (dumps(stored, indent=2) + "\n").encode(errors="backslashreplace"))

    def environment(self) -> AbstractContextManager[object]:
        """Put the recorded variables in force for a block, with a stand-in for each secret."""
        secrets.remember(STAND_IN)
        recorded = {k: v.replace(MASK, STAND_IN) for k, v in self._variables.items()}
        return current_environment().with_variables(recorded).active()

    def add_document(self, source: SourceSpec, request: http.Request, reply: http.Reply) -> None:
        self.add(request, reply)
        self._document_replies.append(reply)
        self._documents.add(source.name)
        self._document_variables.update(variables_in(source.provider_config))

    def has_document(self, source: SourceSpec) -> bool:
        return source.name in self._documents

    @contextmanager
    def documents(self, *, replaying: bool) -> Iterator[None]:
        """In this block, an OpenAPI document at an address is recorded or replayed too."""
        token = document_recorder.set(_Documents(self, replaying))
        try:
            yield
        finally:
            document_recorder.reset(token)


class _Documents:
    def __init__(self, recording: Recording, replaying: bool) -> None:
        self._recording = recording
        self._replaying = replaying

    def environment(self, source: SourceSpec) -> AbstractContextManager[object]:
        """Use the recorded variables only if the document was recorded; else it is fetched."""
        if self._replaying and self._recording.has_document(source):
            return self._recording.environment()
        return nullcontext()

    def document(
        self, source: SourceSpec, request: http.Request, really_send: Callable[[], http.Reply]
    ) -> http.Reply:
        if self._replaying:
            return self._recording.find(request) or really_send()
        reply = really_send()
        self._recording.add_document(source, request, reply)
        return reply


def describe(request: http.Request) -> str:
    """Return a request's masked key. It has no headers, since they hold the credentials."""
    return _masked(_unmasked(request))


def _unmasked(request: http.Request) -> str:
    body = request.content.decode(errors="backslashreplace")
    if boundary := request.headers.get("content-type", "").partition("boundary=")[2]:
        body = body.replace(boundary, "boundary")  # It is random.
    return f"{request.method} {request.url} {body}".strip()


def _masked(request: str) -> str:
    text = ISSUED_TOKEN.sub(MASK, secrets.mask(request))
    return _CREDENTIAL_FIELD.sub(rf"\1{MASK}", text)


def _kept_headers(reply: http.Reply) -> dict[str, str]:
    """Return the headers that shape a result. The rest may hold a session, and keep changing."""
    return {
        name: secrets.mask(value)
        for name, value in reply.headers.items()
        if name == "content-type" or paging.is_paging_header(name)
    }


def _text_of(reply: http.Reply) -> tuple[str, bool]:
    """Return the body, and whether it is UTF-8. Latin-1 maps any other bytes to text and back."""
    try:
        return reply.body.decode(), True
    except UnicodeDecodeError:
        return reply.body.decode("latin-1"), False


def _kept(reply: http.Reply, redact: Callable[[str], str]) -> dict[str, Any]:
    headers = {name: redact(value) for name, value in _kept_headers(reply).items()}
    kept = {"status": reply.status, "headers": headers}
    text, is_utf8 = _text_of(reply)
    text = redact(secrets.mask(text))
    if is_utf8:
        return kept | {"text": text}
    return kept | {"base64": base64.b64encode(text.encode("latin-1", "replace")).decode()}

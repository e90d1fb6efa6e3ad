"""Where a document and its parts are, and whether they have changed."""

import json
import math
import os
import re
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote, urljoin

from lackpy_cli.call.templates import fill
from lackpy_cli.errors import ToolError
from lackpy_cli.spec.provider import Fingerprint
from lackpy_cli.spec.specs import SourceSpec
from lackpy_cli.system.cache import Entry, digest
from lackpy_cli.system.files import MAX_DOCUMENT_BYTES

Location = Path | str
"""A file, or an address."""

KEEP_REMOTE_SECONDS = 600
MAX_FILES = 20_000
_OUTWARD_REFERENCE = re.compile(
    rb"""\$ref["']?\s*+:\s*+(?:[>|][-+]?\s++)?+(?:"([^"#\n]+)|'([^'#\n]+)|([^\s"'#,{}][^\n#,}]*))"""
)


def document_location(source: SourceSpec) -> Location:
    text: str = fill(source.provider_config["document"])
    if is_address(text):
        return text
    return Path(os.path.normpath(source.folder / Path(text).expanduser()))


def referred_to(reference: str, base: Location) -> Location:
    """Where the part of a `$ref` before its `#` leads. From an address, never to a file."""
    if is_address(reference):
        return reference
    if re.match(r"[A-Za-z][\w+.-]+:", reference):
        raise ToolError(f'"{reference}" is neither a relative path nor an http(s) address')
    if isinstance(base, str):
        return urljoin(base, reference)
    return Path(os.path.normpath(base.parent / unquote(reference)))


def read_file(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(MAX_DOCUMENT_BYTES + 1)


def fingerprint(location: Location) -> Fingerprint:
    if isinstance(location, str):
        return Fingerprint(digest(location), KEEP_REMOTE_SECONDS)
    parts = parts_of(location)
    has_remote_part = any(isinstance(part, str) for part in parts)
    keep_for = KEEP_REMOTE_SECONDS if has_remote_part else math.inf
    return Fingerprint(digest(read_file(location), _versions(parts)), keep_for)


def parts_of(document: Path) -> list[Location]:
    """The document and all that it refers to. Every command asks, so the answer is cached."""
    entry = Entry("sources", f"the parts of {document}")
    if stored := entry.read():
        names, versions = json.loads(stored)
        parts = [name if is_address(name) else Path(name) for name in names]
        if versions == _versions(parts):
            return parts
    parts = _scan(document)
    if len(parts) > 1:
        entry.write(json.dumps([list(map(str, parts)), _versions(parts)]).encode())
    return parts


def _scan(document: Path) -> list[Location]:
    """A search of the text is far quicker than parsing, and a reference too many does no harm."""
    parts: list[Location] = [document]
    known = set(parts)
    for part in parts:
        if isinstance(part, str) or len(parts) > MAX_FILES or not os.path.isfile(part):
            continue
        for spellings in sorted(set(_OUTWARD_REFERENCE.findall(read_file(part)))):
            reference = b"".join(spellings).decode(errors="replace").replace("\\/", "/").strip()
            with suppress(ToolError):
                found = referred_to(reference, part)
                if found not in known:
                    known.add(found)
                    parts.append(found)
    return parts


def _versions(parts: list[Location]) -> str:
    """One file needs no times: its content is in the fingerprint."""
    if len(parts) == 1:
        return ""
    versions = []
    for part in parts:
        versions.append(str(part))
        if isinstance(part, Path):
            with suppress(OSError, ValueError):  # That it is missing is its version.
                status = part.stat()
                versions.append(f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}")
    return digest(*versions)


def is_address(text: str) -> bool:
    return bool(re.match("https?://", text, re.IGNORECASE))

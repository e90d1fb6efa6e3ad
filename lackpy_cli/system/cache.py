"""A private cache of plain data. An entry that is stale, damaged or unwritable is just a miss."""

import hashlib
import math
import os
import time
from contextlib import suppress
from functools import cache
from pathlib import Path

from lackpy_cli.system.files import write_file

MAX_SECTION_BYTES = 256 * 2**20
MAX_SECTION_FILES = 2000

_PACKAGE = Path(__file__).parents[1]


def cache_dir() -> Path:
    if chosen := os.environ.get("LACKPY_CACHE_DIR"):
        return Path(chosen).expanduser().absolute()
    from platformdirs import user_cache_path

    return user_cache_path("lackpy")


def private_dir(section: str) -> Path:
    folder = cache_dir() / section
    folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    folder.mkdir(mode=0o700, exist_ok=True)
    return folder


def digest(*parts: str | bytes) -> str:
    total = hashlib.sha256()
    for part in parts:
        data = part.encode(errors="surrogatepass") if isinstance(part, str) else part
        total.update(b"%d:" % len(data))
        total.update(data)
    return total.hexdigest()


@cache
def build() -> str:
    """Identifies this copy of lackpy, even between two commits with one version number."""
    return build_on_disk()


def build_on_disk() -> str:
    """Return what `build` would be for a process that started now."""
    marks = []
    folders = [str(_PACKAGE)]
    while folders:
        with os.scandir(folders.pop()) as entries:
            for entry in entries:
                if not entry.is_dir():
                    status = entry.stat()
                    marks.append(f"{entry.name} {status.st_size} {status.st_ctime_ns}")
                elif entry.name != "__pycache__":
                    folders.append(entry.path)
    return digest("\n".join(sorted(marks)))


class Entry:
    """The one slot for `subject`, which answers only while its `inputs` are the same."""

    def __init__(self, section: str, subject: str, inputs: str = "") -> None:
        self._section = section
        self._name = digest(subject)[:32]
        self._inputs = inputs

    def read(self, max_age: float = math.inf) -> bytes | None:
        try:
            with open(cache_dir() / self._section / self._name, "rb") as file:
                status = os.fstat(file.fileno())
                checksum, data = file.readline(), file.read()
        except OSError:
            return None
        if abs(time.time() - status.st_mtime) > max_age:
            return None
        # Another user's entry could declare any tool, so it is never believed.
        if status.st_uid != os.getuid() or checksum != self._checksum(data):
            return None
        return data

    def write(self, data: bytes) -> None:
        with suppress(OSError):
            folder = private_dir(self._section)
            write_file(folder / self._name, self._checksum(data) + data, 0o600)
            prune(folder, MAX_SECTION_BYTES)

    def forget(self) -> None:
        with suppress(OSError):
            (cache_dir() / self._section / self._name).unlink()

    def _checksum(self, data: bytes) -> bytes:
        return f"{digest(build(), self._name, self._inputs, data)}\n".encode()


def prune(folder: Path, max_bytes: int) -> None:
    """Delete the oldest files until the rest fit."""
    total = 0
    newest_first = sorted(os.scandir(folder), key=lambda entry: -entry.stat().st_mtime)
    for count, entry in enumerate(newest_first):
        total += entry.stat().st_size
        if total > max_bytes or count >= MAX_SECTION_FILES:
            os.unlink(entry.path)

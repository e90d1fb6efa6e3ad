"""The `builtin` provider: four file tools, confined to the current directory."""

import glob
import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from lackpy_cli.core.call.context import current_call
from lackpy_cli.core.errors import ToolError, suggest
from lackpy_cli.core.spec.specs import ArgSpec, ToolSpec
from lackpy_cli.core.system.files import write_file

MAX_FILE_BYTES = 64 * 2**20
MAX_FOUND = 100_000

Guard = Callable[[Path, bool], str | None]
"""Given a path within the directory and whether it is to be written: why not, if not."""

_PATH = ArgSpec("path", description="File path")


def _spec(name: str, description: str, args: list[ArgSpec], returns: str, reach: int) -> ToolSpec:
    return ToolSpec(name, "builtin", {}, description, args, returns, reach, 3 if reach == 3 else 0)


SPECS = (
    _spec("read_file", "Read a text file", [_PATH], "str", 1),
    _spec(
        "find_files",
        "Find the paths of files that match a glob pattern",
        [ArgSpec("pattern", description='Such as "lib/*.c", or "**/*.c" for every folder')],
        "list[str]",
        1,
    ),
    _spec(
        "write_file",
        "Create or overwrite a text file",
        [_PATH, ArgSpec("content", description="The whole text")],
        "bool",
        3,
    ),
    _spec(
        "edit_file",
        "Replace the first occurrence of some text in a file",
        [
            _PATH,
            ArgSpec("old_str", description="Text to find"),
            ArgSpec("new_str", description="Its replacement"),
        ],
        "bool",
        3,
    ),
)


class FileProvider:
    name = "builtin"

    def __init__(self, guard: Guard = lambda path, writing: None) -> None:
        self._guard = guard

    def available(self) -> bool:
        return True

    def resolve(self, spec: ToolSpec) -> Callable[..., Any]:
        wanted, known = spec.provider_config.get("function", spec.name), [s.name for s in SPECS]
        if wanted not in known:
            raise ToolError(f'no builtin is named "{wanted}"; {suggest(wanted, known)}')
        function: Callable[..., Any] = getattr(self, wanted)
        return function

    def read_file(self, path: str) -> str:
        file = self._confined(path)
        text = _text_of(file)
        current_call().note_file(str(file))
        return text

    def find_files(self, pattern: str) -> list[str]:
        if os.path.isabs(pattern):
            pattern = os.path.relpath(pattern)
        if ".." in Path(pattern).parts:
            raise ToolError(f'"{pattern}" reaches outside the current directory')
        found: set[str] = set()
        for path in _matches(Path(), Path(pattern).parts):
            try:
                if self._confined(str(path)).is_file():
                    found.add(str(path))
            except ToolError:
                continue
            if len(found) > MAX_FOUND:
                raise ToolError(f"more than {MAX_FOUND:,} files match; narrow the pattern")
        return sorted(found)

    def write_file(self, path: str, content: str) -> bool:
        file = self._confined(path, writing=True)
        if file.is_dir():
            raise ToolError(f'"{path}" is a folder')
        if file.is_file() and _has_crlf(file.read_bytes()):
            content = _with_crlf(content)
        return _store(file, content)

    def edit_file(self, path: str, old_str: str, new_str: str) -> bool:
        if not old_str:
            raise ToolError("old_str is empty; give the text to replace")
        file = self._confined(path, writing=True)
        text = _text_of(file)
        if _has_crlf(text.encode()):
            new_str = _with_crlf(new_str)
            old_str = _with_crlf(old_str)
        return old_str in text and _store(file, text.replace(old_str, new_str, 1))

    def _confined(self, path: str, *, writing: bool = False) -> Path:
        """The real file behind `path`, relative to the current directory."""
        here, real = Path.cwd(), Path(os.path.realpath(path))
        if not real.is_relative_to(here):
            raise ToolError(f'"{path}" is outside the current directory')
        for name in (real.relative_to(here), Path(os.path.relpath(path or "."))):
            if reason := self._guard(name, writing):
                raise ToolError(f'"{path}" is refused: {reason}')
        return real.relative_to(here)


def _matches(folder: Path, parts: tuple[str, ...]) -> Iterator[Path]:
    """As a shell globs: `**` enters neither hidden folders nor links, which may loop."""
    if not parts:
        yield folder
    elif parts[0] != "**":
        for name in glob.iglob(parts[0], root_dir=folder):
            yield from _matches(folder / name, parts[1:])
    else:
        for inner, subfolders, _ in os.walk(folder):
            subfolders[:] = [name for name in subfolders if not name.startswith(".")]
            yield from _matches(Path(inner), parts[1:] or ("*",))


def _text_of(file: Path) -> str:
    if file.stat().st_size > MAX_FILE_BYTES:
        raise ToolError(f'"{file}" is larger than {MAX_FILE_BYTES // 2**20} MiB')
    if not file.is_file():
        raise ToolError(f'"{file}" is not a file')
    try:
        return file.read_bytes().decode()
    except UnicodeDecodeError:
        raise ToolError(f'"{file}" is not UTF-8 text') from None


def _store(file: Path, text: str) -> bool:
    write_file(file, text.encode())
    current_call().note_file(str(file), modified=True)
    return True


def _has_crlf(data: bytes) -> bool:
    return 0 < data.count(b"\r\n") == data.count(b"\n")


def _with_crlf(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\n", "\r\n")

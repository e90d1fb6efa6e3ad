"""The `builtin` provider: four file tools, confined to the current directory."""

import glob
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from lackpy_cli.call.context import current_call
from lackpy_cli.call.notices import warn
from lackpy_cli.errors import Effect, ToolError, explain, failing_with, suggest
from lackpy_cli.spec.provider import BaseProvider
from lackpy_cli.spec.settings import read_settings
from lackpy_cli.spec.specs import ArgSpec, Grade, ToolSpec
from lackpy_cli.system.files import folder_locked, write_file

MAX_FILE_BYTES = 64 * 2**20
MAX_FOUND = 100_000

Guard = Callable[[Path, bool], str | None]
"""Given a path within the directory and whether it is to be written: why not, if not."""

_READS, _WRITES = Grade(1, 0), Grade(3, 3)
_PATH = ArgSpec("path", description="File path")
_EXAMPLES = {
    "read_file": {
        "display etc/motd": 'read_file(path="etc/motd")',
        "the errors in app.log": (
            '[line for line in read_file(path="app.log").splitlines() if "error" in line]'
        ),
        "how many entries has etc/hosts?": 'len(read_file(path="etc/hosts").splitlines())',
        "the version in package.json": 'json.loads(read_file(path="package.json"))["version"]',
        "smallest of the times in runs.csv": (
            'min(float(r["time"]) for r in csv.DictReader(read_file(path="runs.csv").splitlines()))'
        ),
    },
    "find_files": {
        "the C files in lib": 'find_files(pattern="lib/*.c")',
        "which C files in lib use malloc?": (
            '[p for p in find_files(pattern="lib/*.c") if "malloc" in read_file(path=p)]'
        ),
        "how many headers are there?": 'len(find_files(pattern="**/*.h"))',
        "how long is the longest header, in lines?": (
            'max(len(read_file(path=p).splitlines()) for p in find_files(pattern="**/*.h"))'
        ),
    },
    "write_file": {
        "keep a copy of etc/motd as motd.old": (
            'write_file(path="motd.old", content=read_file(path="etc/motd"))'
        ),
    },
    "edit_file": {
        'turn "gcc" into "clang" in Makefile': (
            'edit_file(path="Makefile", old_str="gcc", new_str="clang")'
        ),
    },
}


def _spec(name: str, description: str, args: list[ArgSpec], returns: str, grade: Grade) -> ToolSpec:
    examples = [{"intent": text, "code": code} for text, code in _EXAMPLES.get(name, {}).items()]
    return ToolSpec(
        name, "builtin", {}, description, args, returns, grade.w, grade.d, examples=examples
    )


SPECS = (
    _spec("read_file", "Read a text file", [_PATH], "str", _READS),
    _spec(
        "find_files",
        "Find the paths of files that match a glob pattern",
        [ArgSpec("pattern", description='Such as "lib/*.c", or "**/*.c" for every folder')],
        "list[str]",
        _READS,
    ),
    _spec(
        "write_file",
        "Create or overwrite a text file",
        [_PATH, ArgSpec("content", description="The whole text")],
        "bool",
        _WRITES,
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
        _WRITES,
    ),
)


# An edit reads and then writes, so two at once would lose one of them.
_writing = threading.Lock()


@dataclass(frozen=True, kw_only=True)
class BuiltinSettings:
    function: str | None = None
    """None stands for the tool's own name."""


class FileProvider(BaseProvider):
    name = "builtin"
    reaches_files = True

    def __init__(self, guard: Guard = lambda path, writing: None) -> None:
        self._guard = guard

    def resolve(self, spec: ToolSpec) -> Callable[..., Any]:
        function: Callable[..., Any] = getattr(self, _function_name(spec))
        return failing_with(Effect.NONE)(function)  # A file is written whole or not at all.

    def takes_bytes(self, spec: ToolSpec, name: str) -> bool:
        return name == "content"

    def overwrites(self, spec: ToolSpec, args: dict[str, Any]) -> list[Path]:
        if _function_name(spec) in ("write_file", "edit_file"):
            return [current_call().directory / args["path"]]
        return []

    def read_file(self, path: str) -> str:
        file = self._confined(path)
        text = _text_of(file)
        current_call().note_file(_shown(file))
        return text

    def find_files(self, pattern: str) -> list[str]:
        root = current_call().directory
        if os.path.isabs(pattern):
            pattern = os.path.relpath(pattern, root)
        if ".." in Path(pattern).parts:
            raise ToolError(f'"{pattern}" reaches outside the current directory')
        found: set[str] = set()
        for path in _matches(root, Path(pattern).parts):
            with suppress(ToolError):  # What may not be read is not listed either.
                if self._confined(str(path)).is_file():
                    found.add(_shown(path))
            if len(found) > MAX_FOUND:
                raise ToolError(f"more than {MAX_FOUND:,} files match", "narrow the pattern")
        return sorted(found)

    def write_file(self, path: str, content: str | bytes) -> bool:
        file = self._confined(path, writing=True)
        if file.is_dir():
            raise ToolError(f'"{path}" is a folder')
        with _writing, folder_locked(file.parent):
            if isinstance(content, str) and file.is_file() and _has_crlf(file.read_bytes()):
                content = _with_crlf(content)
            _store(file, content)
        return True

    def edit_file(self, path: str, old_str: str, new_str: str) -> bool:
        if not old_str:
            raise ToolError("old_str is empty", "give the text to replace")
        file = self._confined(path, writing=True)
        with _writing, folder_locked(file.parent):
            text = _text_of(file)
            if _has_crlf(text.encode()):
                new_str = _with_crlf(new_str)
                old_str = _with_crlf(old_str)
            if old_str not in text:
                return False
            _store(file, text.replace(old_str, new_str, 1))
        if (count := text.count(old_str)) > 1:
            line = text.count("\n", 0, text.index(old_str)) + 1
            warn(
                f"edit_file: the text is in {path} {count} times, and only the first, on line "
                f"{line}, was replaced; give more of its line to choose another"
            )
        return True

    def _confined(self, path: str, *, writing: bool = False) -> Path:
        """Return the real file behind `path`, if it is within the current directory."""
        root = current_call().directory
        real = Path(os.path.realpath(root / path))
        if not real.is_relative_to(root):
            raise ToolError(f'"{path}" is outside the current directory')
        # A link is judged by its own name as well as by its target's.
        for name in (real.relative_to(root), Path(os.path.relpath(root / path, root))):
            if reason := self._guard(name, writing):
                raise ToolError(f'"{path}" is refused: {reason}')
        return real


def _function_name(spec: ToolSpec) -> str:
    wanted = read_settings(BuiltinSettings, spec.provider_config).function or spec.name
    known = [each.name for each in SPECS]
    if wanted not in known:
        raise ToolError(f'no builtin is named "{wanted}"', suggest(wanted, known))
    return wanted


def _matches(folder: Path, parts: tuple[str, ...]) -> Iterator[Path]:
    """Yield the paths that match, as in a shell: `**` enters neither hidden folders nor links."""
    if not parts:
        yield folder
    elif parts[0] != "**":
        for name in glob.iglob(parts[0], root_dir=folder):
            yield from _matches(folder / name, parts[1:])
    else:
        for inner, subfolders, _ in os.walk(folder):
            subfolders[:] = [name for name in subfolders if not name.startswith(".")]
            yield from _matches(Path(inner), parts[1:] or ("*",))


def _shown(file: Path) -> str:
    return str(file.relative_to(current_call().directory))


def _text_of(file: Path) -> str:
    name = _shown(file)
    try:
        if file.stat().st_size > MAX_FILE_BYTES:
            raise ToolError(f'"{name}" is larger than {MAX_FILE_BYTES // 2**20} MiB')
        if not file.is_file():
            raise ToolError(f'"{name}" is not a file')
        return file.read_bytes().decode()
    except OSError as error:
        raise ToolError(f"{name}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise ToolError(f'"{name}" is not UTF-8 text') from error


def _store(file: Path, content: str | bytes) -> None:
    try:
        write_file(file, content.encode() if isinstance(content, str) else content)
    except OSError as error:
        raise ToolError(explain(error)) from error
    current_call().note_file(_shown(file), modified=True)


def _has_crlf(data: bytes) -> bool:
    return 0 < data.count(b"\r\n") == data.count(b"\n")


def _with_crlf(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\n", "\r\n")

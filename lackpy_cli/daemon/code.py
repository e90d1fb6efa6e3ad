"""Notice a change to the code of a process that the daemon keeps running.

What a program has imported cannot be seen from outside. So all the code of the project that its
script belongs to counts, and a needless restart is preferred to an answer from stale code.
"""

import os
import re
import site
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from lackpy_cli.system.cache import digest

MAX_ENTRIES = 20_000
"""How many of a folder's entries are looked at, nearest first. Each command pays for the look."""

_CODE = (
    *(".py", ".js", ".mjs", ".cjs", ".jsx", ".ts", ".mts", ".cts", ".tsx", ".sh", ".bash", ".rb"),
    *(".php", ".pl", ".pm", ".lua", ".R", ".jl", ".ex", ".exs", ".clj", ".dart", ".swift", ".go"),
    *(".rs", ".java", ".kt", ".kts", ".cs", ".jar", ".dll", ".so", ".wasm"),
)
_PROJECT_FILES = ("pyproject.toml", "package.json", "Makefile", "justfile")
_INSTALLED = {"node_modules", "site-packages", "dist-packages"}


def installed_packages() -> str:
    """Return a text that changes when a package is installed, upgraded or removed beside lackpy."""
    return " ".join(map(_mark, [*site.getsitepackages(), site.getusersitepackages()]))


def code_digest(named: Iterable[Path], home: Path, search_path: str = "") -> str:
    """Return a digest that changes with the code behind the paths that a command line names.

    `home` is the manifest's folder. `search_path` has further folders to import from.
    """
    paths = sorted(named)
    files = [path for path in paths if os.path.isfile(path)]
    scripts = [file for file in files if _is_own_code(file, home)]
    # Any other file may be a database, which the server itself writes.
    watched = [file for file in files if file.suffix in _CODE or os.access(file, os.X_OK)]
    folders: set[Path] = set()
    for script in scripts:
        folders.update(_folders_around(script, home), _folders_named_in(script, home))
    folders |= {home / entry for entry in search_path.split(os.pathsep) if entry}
    for libraries in _site_packages(files):
        watched.append(libraries)  # Installing or upgrading a package changes this folder.
        modules = _entry_modules(paths, libraries)
        for folder in _editable_installs(libraries):
            if scripts or any(next(folder.glob(f"{name}*"), None) for name in modules):
                folders.add(folder)
    marks = [_mark(path) for path in watched]
    for folder in folders:
        entries = islice(_entries(folder), MAX_ENTRIES)
        marks += [_mark(entry) for entry in entries if entry.endswith(_CODE + _PROJECT_FILES)]
    return digest(*sorted(marks))


def _is_own_code(file: Path, home: Path) -> bool:
    """Return whether the file is a script of someone's project, and not an installed program."""
    if not _INSTALLED.isdisjoint(file.parts):
        return False
    if file.suffix in _CODE or file.name in _PROJECT_FILES:
        return True
    in_a_venv = (file.parent.parent / "pyvenv.cfg").exists()
    return file.is_relative_to(home) and not in_a_venv and _start_of(file).startswith("#!")


def _start_of(file: Path) -> str:
    with suppress(OSError), file.open(errors="replace") as text:
        return text.read(2**16)
    return ""


def _folders_around(script: Path, home: Path) -> Iterator[Path]:
    """Yield the folders that a script may import from: its own, its project and its repository."""
    yield script.parent  # It may be a hidden one, such as `.claude/`, which a scan passes over.
    if script.is_relative_to(home):
        yield home
    for depth, folder in enumerate(script.parents):
        # A repository that is the user's home folder is one of dotfiles.
        is_repository = (folder / ".git").exists() and folder != Path.home()
        if is_repository or (depth < 3 and any((folder / n).is_file() for n in _PROJECT_FILES)):
            yield folder


def _folders_named_in(script: Path, home: Path) -> Iterator[Path]:
    """Yield the folders of code that a script names, as a wrapper or `sys.path.insert` does."""
    for word in set(re.findall(r"(?:\.\.)?/[\w./-]+", _start_of(script))):
        for path in {script.parent / word, home / word}:
            if path.suffix in _CODE and os.path.isfile(path):
                yield path.parent
            elif word.startswith("..") and os.path.isdir(path):
                yield path


def _site_packages(files: list[Path]) -> Iterator[Path]:
    for file in files:
        if file.name == "pyvenv.cfg":
            yield from file.parent.glob("lib/*/site-packages")


def _entry_modules(paths: list[Path], libraries: Path) -> set[str]:
    """Return the packages that a command starts: after `-m`, or by a script that pip wrote."""
    names = {path.stem for path in paths if path.suffix == ".py"}
    for path in paths:
        if path.parent == libraries.parents[2] / "bin":
            names.update(re.findall(r"^from (\w+)", _start_of(path), re.MULTILINE))
    return names


def _editable_installs(libraries: Path) -> Iterator[Path]:
    for file in libraries.glob("*.pth"):
        lines = file.read_text(errors="replace").splitlines()
        yield from (Path(line) for line in lines if os.path.isabs(line))


def _entries(folder: Path) -> Iterator[str]:
    pending = deque([str(folder)])
    while pending:
        with suppress(OSError), os.scandir(pending.popleft()) as entries:
            for entry in entries:
                if entry.name.startswith((".", "__pycache__")) or entry.name in _INSTALLED:
                    continue
                yield entry.path
                if entry.is_dir():
                    pending.append(entry.path)


def _mark(path: str | Path) -> str:
    try:
        return f"{path} {os.stat(path).st_ctime_ns}"
    except OSError:
        return ""  # A link that leads nowhere, or a file that has just gone.

"""Which files a command line names, so that an agent's file tools can be kept from them.

It reads the ordinary cases and errs towards naming too much. What a script goes on to run, or a
name that a shell computes, cannot be known without running it.
"""

import os
import re
import shlex
import shutil
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import Any

from lackpy_cli.call.environment import current_environment
from lackpy_cli.call.templates import fill, literal_text, strings_in, variables
from lackpy_cli.errors import LackpyError
from lackpy_cli.spec.specs import SourceSpec, ToolSpec

MAX_QUOTING = 3
"""How far to look into a shell line within a shell line."""

# Programs that run what a file says without being told its name.
_IMPLIED_FILES = {
    "make": ("Makefile", "makefile", "GNUmakefile"),
    "just": ("justfile", "Justfile"),
    "npm": ("package.json",),
    "pnpm": ("package.json",),
    "yarn": ("package.json",),
    "uv": ("pyproject.toml",),
}
# What an interpreter runs when it is given a folder.
_ENTRY_POINTS = ("__main__.py", "index.js", "package.json")
_BEFORE_A_MODULE = ("-m", "import", "from")
_BEFORE_A_FOLDER = ("cd", "pushd", "-C", "--directory", "--prefix")


def filled_texts(templates: Any) -> list[str]:
    """Return the strings of a setting, filled in unless that would read a profile's secret."""
    variables_now = current_environment().variables
    listed = set(variables_now)
    texts = []
    for template in strings_in(templates):
        if any(name in variables_now and name not in listed for name in variables(template)):
            texts.append(literal_text(template))
            continue
        try:
            texts.append(fill(template))
        except LackpyError:  # A variable is unset; the rest may still name a script.
            texts.append(literal_text(template))
    return [text for text in texts if text]


def files_named(argv: Any, folders: Iterable[Path]) -> set[Path]:
    """Return the real paths that the templates in `argv` name, starting from any of `folders`."""
    words = [word for text in filled_texts(argv) for word in _words(text, MAX_QUOTING)]
    pairs = list(pairwise(["", *words]))
    starts = set(folders)
    for previous, word in pairs:
        if previous in _BEFORE_A_FOLDER:
            starts |= {start / word for start in starts if os.path.isdir(start / word)}

    found: set[Path] = set()
    search_path = current_environment().variables.get("PATH")
    for previous, word in pairs:
        with suppress(OSError, ValueError):  # Text that is too long for a path, or holds a NUL.
            for start in starts:
                found.update(_files(start, word))
                if previous in _BEFORE_A_MODULE:
                    found.update(_module_files(start, word))
                elif word.startswith("-m"):
                    found.update(_module_files(start, word.removeprefix("-m")))
            places = [str(start / word) for start in starts] if "/" in word else [word]
            for program in filter(None, (shutil.which(each, path=search_path) for each in places)):
                found.add(Path(program))
                # A virtual environment decides what its programs import.
                if (marker := Path(program).parent.parent / "pyvenv.cfg").is_file():
                    found.add(marker)
    return {Path(os.path.realpath(path)) for path in found if "\0" not in str(path)}


def files_of_server(source: ToolSpec | SourceSpec, cwd: str | None) -> set[Path]:
    """Return the paths that a source's `command` and `args` name. `cwd` is a template."""
    config = source.provider_config
    folders = [source.folder / text for text in filled_texts(cwd)]
    return files_named([config.get("command"), config.get("args")], [*folders, source.folder])


def _words(text: str, depth: int) -> Iterator[str]:
    """Yield the text itself, which may be a path with spaces, and its words as a shell has them."""
    yield text
    lexer = shlex.shlex(text, posix=True, punctuation_chars="();<>|&`=")
    lexer.whitespace_split = True
    lexer.commenters = ""
    try:
        words = list(lexer)
    except ValueError:  # An open quote: it is no shell line.
        words = text.split()
    if words != [text] and depth:
        for word in words:
            yield from _words(word, depth - 1)


def _files(start: Path, word: str) -> Iterator[Path]:
    path = start / os.path.expanduser(re.sub(r"^\$\{?PWD\}?/", "", word))
    if path.is_dir():
        # A folder is usually data, such as the root of a file server, so it stays writable.
        yield from (path / name for name in _ENTRY_POINTS if (path / name).is_file())
    else:
        yield path
    for name in _IMPLIED_FILES.get(path.name, ()):
        yield start / name


def _module_files(start: Path, module: str) -> Iterator[Path]:
    """Yield a Python module's or package's files, and those that would be imported in its place."""
    top = module.partition(".")[0].rstrip(",")
    if top.isidentifier():
        yield from (start / f"{top}.py", start / top)
        yield from (start / top / "__init__.py", start / top / "__main__.py")

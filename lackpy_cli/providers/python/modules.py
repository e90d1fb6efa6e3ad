"""Import a module from beside a manifest, although another folder may have one of its name."""

import importlib
import os
import sys
import threading
import time
from contextlib import suppress
from importlib.machinery import PathFinder
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from typing import Any

from lackpy_cli.call.environment import current_environment
from lackpy_cli.system.files import is_within

_IMPORTABLE = (".py", ".pyc", ".pth", ".so")

# Python has one table of modules for the whole process, so these are not for each service.
_lock = threading.RLock()
_modules_from: dict[str, dict[str, ModuleType]] = {}
"""For each manifest folder, the modules that were imported from it."""


class FreshBytecode:
    """Keeps Python's bytecode cache from hiding an edit to a tool's module, or to one it imports.

    Python takes a source file for unchanged if its size and its time, in whole seconds, are the
    same, and an edit, a call and another edit can fall in one second. So the bytecode of a file
    that had only just changed is not left behind.
    """

    def __init__(self) -> None:
        self._changed_after = time.time() - 2  # Some file systems keep times to two seconds.
        self._checked = dict(sys.modules)

    def discard(self) -> None:
        """Delete that of the modules which were imported since the last time."""
        checked, loaded = self._checked, dict(sys.modules)
        if loaded == checked:
            return
        self._checked = loaded
        for name, module in loaded.items():
            if checked.get(name) is not module:
                # Many modules have no file, or no bytecode.
                with suppress(AttributeError, TypeError, OSError):
                    spec: Any = module.__spec__
                    if os.stat(spec.origin).st_ctime > self._changed_after:
                        os.unlink(spec.cached)


def import_beside(folder: Path, name: str) -> ModuleType:
    here = str(folder)
    with _lock:
        importlib.invalidate_caches()
        own = _modules_from.setdefault(here, {})
        if name in own:
            return own[name]
        top = name.partition(".")[0]
        if _is_in(here, top) and top not in own and _is_library(here, top):
            return importlib.import_module(f"{_private_package(here)}.{name}")
        _set_aside_namesakes(here)
        sys.modules.update(own)
        before = set(sys.modules)
        sys.path.insert(0, here)
        try:
            return importlib.import_module(name)
        finally:
            # It stays last on the path, for imports made inside functions.
            sys.path[:] = [*(entry for entry in sys.path if entry != here), here]
            for new in set(sys.modules) - before:
                if _is_in(here, new.partition(".")[0]):
                    own[new] = sys.modules[new]


def could_import(folder: Path, file: Path, packages: list[Path]) -> bool:
    """Whether a tool from `folder`, which uses these `packages`, might come to import `file`."""
    if file.suffix.lower() not in _IMPORTABLE:
        return False
    if any(is_within(file, package) for package in packages):
        return True
    if not is_within(file, folder):
        # The working directory is on the path only by how Python was started.
        working = current_environment().directory
        entries = [Path(entry) for entry in sys.path if entry]
        return any(is_within(file, entry) for entry in entries if entry != working)
    top, *inner = file.parts[len(folder.parts) :]
    if not inner:
        return True
    # In a subfolder, a file counts if that is a package in use, or if the file makes it one.
    in_use = {"__pycache__", *(name.lower() for name in list(sys.modules))}
    return top.lower() in in_use or file.stem.lower() == "__init__"


def _set_aside_namesakes(folder: str) -> None:
    """Unlist other folders' modules that this one also has. Their tools still hold them."""
    for other, modules in _modules_from.items():
        if other != folder:
            for name in modules:
                if _is_in(folder, name.partition(".")[0]):
                    sys.modules.pop(name, None)


def _is_in(folder: str, top: str) -> bool:
    spec = PathFinder.find_spec(top, [folder])
    # A plain folder counts as a package, but one named `json` or `html` is surely not meant to.
    return spec is not None and (spec.origin is not None or top not in sys.stdlib_module_names)


def _is_library(folder: str, top: str) -> bool:
    """Whether the name belongs to a library, which must not be displaced for everyone else."""
    if any(top in modules for modules in _modules_from.values()):
        return False
    spec = sys.modules[top].__spec__ if top in sys.modules else find_spec(top)
    if spec is None or spec.origin is None:
        return top in sys.modules and spec is None
    home = Path(spec.origin).parents[1 if spec.submodule_search_locations else 0]
    return str(home) not in (folder, *_modules_from)


def _private_package(folder: str) -> str:
    """A package whose contents are the folder, so that a `calendar.py` there displaces nothing."""
    name = f"_lackpy_folder_{list(_modules_from).index(folder)}"
    if name not in sys.modules:
        sys.modules[name] = ModuleType(name)
        sys.modules[name].__path__ = [folder]
    return name

"""Import modules from beside a manifest, as they are on disk now.

Another manifest's folder, or a library, may have a module of the same name.
"""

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

from lackpy_cli.call.environment import current_environment
from lackpy_cli.system.files import is_within

_IMPORTABLE = (".py", ".pyc", ".pth", ".so")

# Python has one table of modules for the whole process, so these are not for each service.
_lock = threading.RLock()
_folders: dict[str, "_Folder"] = {}


class _Folder:
    """The modules that were imported from one manifest's folder."""

    def __init__(self, path: str) -> None:
        self.path = path
        self.package = f"_lackpy_folder_{len(_folders)}"
        """The name of a package with the folder's contents, for where a library has the name."""
        self.modules: dict[str, ModuleType] = {}
        self.libraries: dict[str, ModuleType] = {}
        """Those that its tools name, but that are installed elsewhere."""
        self.change_times: dict[str, int | None] = {}
        """For the file of each of those modules, as it was when it was imported."""
        self.edits = 0
        self._known = dict(sys.modules)
        self._recent_ns = time.time_ns() - 2 * 10**9  # Some file systems keep times to 2 seconds.

    def note_imports(self) -> None:
        known, self._known = self._known, dict(sys.modules)
        if known == self._known:
            return
        for name, module in self._known.items():
            if known.get(name) is module:
                continue
            spec = getattr(module, "__spec__", None)
            file = spec.origin if spec and spec.has_location else None
            changed = _change_time(file) if file else None
            # Python takes a source file for unchanged if its size and its time in whole seconds
            # are the same. So the bytecode of one that has just changed could hide the next edit.
            if spec and spec.cached not in (None, file) and (changed or 0) > self._recent_ns:
                with suppress(OSError):
                    os.unlink(spec.cached)
            top = name.partition(".")[0]
            is_ours = file is None or file.startswith(self.path + os.sep)
            if top == self.package or (is_ours and _is_in(self.path, top)):
                self.modules[name] = module
                if file:
                    self.change_times[file] = changed

    def forget_if_edited(self) -> None:
        """Unload all the folder's modules if any was edited: each may hold objects of another."""
        if all(_change_time(file) == then for file, then in self.change_times.items()):
            return
        for name, module in self.modules.items():
            if sys.modules.get(name) is module:
                del sys.modules[name]
        self.modules, self.change_times = {}, {}
        self.edits += 1


def _change_time(file: str) -> int | None:
    try:
        return os.stat(file).st_ctime_ns
    except OSError:
        return None


def import_beside(path: Path, name: str) -> ModuleType:
    """Return the module, imported anew if it or another from that folder has been edited."""
    here = str(path)
    with _lock:
        folder = _folders.get(here) or _folders.setdefault(here, _Folder(here))
        folder.forget_if_edited()
        for loaded in (name, f"{folder.package}.{name}"):
            if loaded in folder.modules:
                return folder.modules[loaded]
        if name in folder.libraries:
            return folder.libraries[name]
        importlib.invalidate_caches()
        top = name.partition(".")[0]
        try:
            if _is_in(here, top) and top not in folder.modules and _is_library(here, top):
                # A `calendar.py` there must not displace the library for everyone else.
                sys.modules.setdefault(folder.package, ModuleType(folder.package)).__path__ = [here]
                return importlib.import_module(f"{folder.package}.{name}")
            _set_aside_namesakes(here)
            sys.modules.update(folder.modules)
            sys.path.insert(0, here)
            module = importlib.import_module(name)
            if not _is_in(here, top):
                folder.libraries[name] = module
            return module
        finally:
            # It stays last on the path, for imports made inside functions.
            sys.path[:] = [*(entry for entry in sys.path if entry != here), here]
            folder.note_imports()


def edits_seen(path: Path) -> int:
    """Return how often the folder's modules have been found edited. Imports nothing."""
    with _lock:
        if (folder := _folders.get(str(path))) is None:
            return 0
        folder.forget_if_edited()
        return folder.edits


def note_imports(path: Path) -> None:
    """Call it after a tool of this folder has run, since a function may import more."""
    with _lock:
        _folders[str(path)].note_imports()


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
    for other in _folders.values():
        if other.path != folder:
            for name in other.modules:
                if _is_in(folder, name.partition(".")[0]):
                    sys.modules.pop(name, None)


def _is_in(folder: str, top: str) -> bool:
    spec = PathFinder.find_spec(top, [folder])
    # A plain folder counts as a package, but one named `json` or `html` is surely not meant to.
    return spec is not None and (spec.origin is not None or top not in sys.stdlib_module_names)


def _is_library(folder: str, top: str) -> bool:
    """Whether the name belongs to a library, which must not be displaced for everyone else."""
    if any(top in each.modules for each in _folders.values()):
        return False
    spec = sys.modules[top].__spec__ if top in sys.modules else find_spec(top)
    if spec is None or spec.origin is None:
        return top in sys.modules and spec is None
    home = Path(spec.origin).parents[1 if spec.submodule_search_locations else 0]
    return str(home) not in (folder, *_folders)

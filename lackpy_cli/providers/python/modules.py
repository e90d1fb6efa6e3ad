"""Import a module from beside a manifest, although another folder may have one of its name."""

import importlib
import sys
import threading
from importlib.machinery import PathFinder
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType

_lock = threading.RLock()
_owned: dict[str, dict[str, ModuleType]] = {}
"""For each manifest folder, the modules that were imported from it."""


def import_beside(folder: Path, name: str) -> ModuleType:
    here = str(folder)
    with _lock:
        importlib.invalidate_caches()
        mine = _owned.setdefault(here, {})
        if name in mine:
            return mine[name]
        top = name.partition(".")[0]
        if _is_in(here, top) and top not in mine and _is_taken(here, top):
            return importlib.import_module(f"{_private_package(here)}.{name}")
        for other, modules in _owned.items():
            for rival in modules if other != here else ():
                if _is_in(here, rival.partition(".")[0]):
                    sys.modules.pop(rival, None)
        sys.modules.update(mine)
        before = set(sys.modules)
        sys.path.insert(0, here)
        try:
            return importlib.import_module(name)
        finally:
            # It stays last on the path, for imports made inside functions.
            sys.path[:] = [*(entry for entry in sys.path if entry != here), here]
            for new in set(sys.modules) - before:
                if _is_in(here, new.partition(".")[0]):
                    mine[new] = sys.modules[new]


def _is_in(folder: str, top: str) -> bool:
    spec = PathFinder.find_spec(top, [folder])
    return spec is not None and (spec.origin is not None or top not in sys.stdlib_module_names)


def _is_taken(folder: str, top: str) -> bool:
    """Whether the name belongs to a library, which must not be displaced for everyone else."""
    if any(top in modules for modules in _owned.values()):
        return False
    spec = sys.modules[top].__spec__ if top in sys.modules else find_spec(top)
    if spec is None or spec.origin is None:
        return top in sys.modules and spec is None
    home = Path(spec.origin).parents[1 if spec.submodule_search_locations else 0]
    return str(home) not in (folder, *_owned)


def _private_package(folder: str) -> str:
    name = f"_lackpy_folder_{list(_owned).index(folder)}"
    if name not in sys.modules:
        sys.modules[name] = ModuleType(name)
        sys.modules[name].__path__ = [folder]
    return name

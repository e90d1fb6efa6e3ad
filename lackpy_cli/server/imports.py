"""Import the MCP SDK's server in half the usual time."""

import gc
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec, module_from_spec
from typing import Any

_lock = threading.RLock()


@contextmanager
def importing_quickly() -> Iterator[None]:
    """The SDK's models compile on first use, and most of its hundreds are never used."""
    gc.disable()
    from pydantic import BaseModel

    _defer("mcp")
    _defer("mcp.server")
    BaseModel.model_config["defer_build"] = True
    try:
        yield
    finally:
        del BaseModel.model_config["defer_build"]
        gc.freeze()
        gc.enable()


def _defer(package: str) -> None:
    """Run a package's `__init__` only when one of its names is wanted.

    The SDK's would import its client and its high-level server, which we do not use here.
    """
    if package in sys.modules or not (spec := find_spec(package)) or not spec.loader:
        return
    module = sys.modules[package] = module_from_spec(spec)
    pending = [spec.loader]

    def look_up(name: str) -> Any:
        with _lock:
            while pending:
                pending.pop().exec_module(module)
        if name not in vars(module):
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        return vars(module)[name]

    vars(module)["__getattr__"] = look_up
    if parent := sys.modules.get(spec.name.rpartition(".")[0]):
        setattr(parent, spec.name.rpartition(".")[2], module)

"""Import a library that is built on pydantic in half the time."""

import threading
from importlib import import_module

_lock = threading.Lock()


def import_quickly(name: str) -> None:
    """Its models are compiled on first use, and most of the MCP SDK's hundreds are never used."""
    from pydantic import BaseModel

    with _lock:
        BaseModel.model_config["defer_build"] = True
        try:
            import_module(name)
        finally:
            del BaseModel.model_config["defer_build"]

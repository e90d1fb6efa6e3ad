"""Keep Python's bytecode cache from hiding an edit to a tool's module.

Python takes a source file for unchanged if its size and its time, in whole seconds, are the same.
A command can be quick enough for an edit, a call and another edit to fall in one second.
"""

import os
import sys
import time
from contextlib import suppress
from importlib import machinery
from typing import Any

SETTLE_SECONDS = 2


class _SourceLoader(machinery.SourceFileLoader):
    def set_data(self, *args: Any, **options: Any) -> None:
        """Save the bytecode only once any further edit must give the source another time."""
        with suppress(OSError):
            if abs(time.time() - os.stat(self.path).st_mtime) > SETTLE_SECONDS:
                super().set_data(*args, **options)


_find_in_folder = machinery.FileFinder.path_hook(
    (machinery.ExtensionFileLoader, machinery.EXTENSION_SUFFIXES),
    (_SourceLoader, machinery.SOURCE_SUFFIXES),
    (machinery.SourcelessFileLoader, machinery.BYTECODE_SUFFIXES),
)


def notice_quick_edits() -> None:
    """It holds for the whole process, so it is for the command line and not for a library."""
    if _find_in_folder not in sys.path_hooks:
        sys.path_hooks.insert(0, _find_in_folder)
        sys.path_importer_cache.clear()

"""The daemon's launcher process: the command line, loaded once for all the commands to come."""

import gc
from functools import partial
from importlib import import_module

from lackpy_cli.daemon import launcher

# What commands import on demand. None of these may read a variable or a stream as it loads.
MODULES = (
    "dotenv",
    "encodings.idna",
    "encodings.utf_8_sig",
    "jmespath",
    "platformdirs",
    "rich.console",
    "rich.table",
    "lackpy_cli.core.spec.validation",
    "lackpy_cli.daemon.remote",
    "lackpy_cli.manifest.reading",
    "lackpy_cli.planner.planner",
    "lackpy_cli.program.runner",
)
PROVIDERS = ("builtin", "command", "lsp", "mcp", "openapi", "python", "rest")


def load() -> launcher.Command:
    gc.set_threshold(20_000)  # Importing makes many objects and little garbage.

    from lackpy_cli.cli import main
    from lackpy_cli.providers import bundled

    for name in MODULES:
        import_module(name)
    for name in PROVIDERS:
        bundled()[name]()
    return partial(main.run, main.command_tree())


if __name__ == "__main__":
    launcher.serve(load)

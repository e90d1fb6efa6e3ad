"""The daemon's fork server: the command line, loaded once for all the commands to come."""

import gc
from contextlib import suppress
from functools import partial
from importlib import import_module
from pathlib import Path
from pkgutil import iter_modules

from lackpy_cli.daemon import forkserver

# What commands import on demand. None of these may read a variable or a stream as it loads.
MODULES = (
    "dotenv",
    "encodings.idna",
    "encodings.utf_8_sig",
    "httpcore",
    "jmespath",
    "jsonschema_rs",
    "platformdirs",
    "rich.console",
    "rich.table",
    "lackpy_cli.daemon.proxies",
    "lackpy_cli.manifest.reading",
    "lackpy_cli.planner.planner",
    "lackpy_cli.program.runner",
)
PACKAGES = ("lackpy_cli.http", "lackpy_cli.providers.rest", "lackpy_cli.providers.openapi")
PROVIDERS = ("builtin", "command", "lsp", "mcp", "python")

WARM_UP = ["--manifest", str(Path(__file__).with_name("warm_up.yaml"))]


def load() -> forkserver.Preloaded:
    gc.set_threshold(20_000)  # Importing makes many objects and little garbage.

    from lackpy_cli.cli import main
    from lackpy_cli.providers import bundled

    for name in MODULES:
        with suppress(ImportError):  # The command that needs it will say so.
            import_module(name)
    for package in PACKAGES:
        for module in iter_modules(import_module(package).__path__, f"{package}."):
            import_module(module.name)
    for name in PROVIDERS:
        bundled()[name]()
    run = partial(main.run, main.command_tree())
    # Help fills the caches that a first command would, and starts no thread, which a fork loses.
    run([*WARM_UP, "call", "example", "--help"])
    return forkserver.Preloaded(
        run, warm_up=partial(run, [*WARM_UP, "call", "--dry-run", "example", "--text", "a"])
    )


if __name__ == "__main__":
    forkserver.serve(load)

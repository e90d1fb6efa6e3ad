"""`--env-file`: variables that are not yet set, from files."""

import os
from collections.abc import Iterable
from io import StringIO

from lackpy_cli.call.notices import warn
from lackpy_cli.call.secrets import remember_suspect


def apply_env_files(files: Iterable[tuple[str, str]]) -> None:
    """Set variables from (name, text) files. A later file wins, and an export wins over all.

    They go into the process's own environment, where Python tools look for them.
    """
    values: dict[str, tuple[str, str]] = {}
    for file, text in files:
        from dotenv import dotenv_values

        for name, value in dotenv_values(stream=StringIO(text), interpolate=False).items():
            if value is not None:
                values[name] = (value, file)
    for name, (value, file) in values.items():
        exported = os.environ.get(name)
        remember_suspect(name, value)
        if value and not exported:
            os.environ[name] = value
        elif value and value != exported:
            warn(
                f"{name} is exported with another value, which hides the one in {file}; "
                f"`unset {name}` to use the file's"
            )

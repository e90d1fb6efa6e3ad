"""Which files are the manifests."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from lackpy_cli.core.call.environment import current_environment
from lackpy_cli.core.system.files import MAX_DOCUMENT_BYTES

MAIN_FILE, FOLDER = "lackpy.yaml", "manifests"
SUFFIXES = (".yaml", ".yml")


class ManifestFile(NamedTuple):
    path: Path
    data: bytes | OSError
    found_in: Path | None
    """The folder that was searched, if nobody named the file: it may be someone else's YAML."""


def project_root() -> Path:
    here = current_environment().directory
    above = [here, *here.parents]
    top = next((depth for depth, folder in enumerate(above) if (folder / ".git").exists()), 0)
    return next((folder for folder in above[: top + 1] if default_paths(folder)), here)


def default_paths(root: Path) -> list[Path]:
    main = root / MAIN_FILE
    return [path for path in (main, main.with_suffix(".yml"), root / FOLDER) if path.exists()]


def chosen_paths(given: Sequence[str | os.PathLike[str]]) -> list[Path]:
    """The paths given, else those of LACKPY_MANIFEST; empty when the project root decides."""
    environment = current_environment()
    listed = environment.variables.get("LACKPY_MANIFEST", "").split(os.pathsep)
    paths = [Path(path).expanduser() for path in given or filter(None, listed)]
    return [Path(os.path.abspath(environment.directory / path)) for path in paths]


def read_files(paths: Sequence[Path]) -> list[ManifestFile]:
    files: dict[str, ManifestFile] = {}
    for path in paths:
        try:
            found = (
                [(file, path) for file in _yaml_files(path)] if path.is_dir() else [(path, None)]
            )
        except OSError as error:
            files[str(path)] = ManifestFile(path, error, None)
            continue
        for file, folder in found:
            files.setdefault(os.path.realpath(file), ManifestFile(file, _read(file), folder))
    return list(files.values())


def _yaml_files(folder: Path) -> list[Path]:
    visible = (path for path in folder.iterdir() if not path.name.startswith("."))
    return sorted(path for path in visible if path.suffix in SUFFIXES and not path.is_dir())


def _read(path: Path) -> bytes | OSError:
    try:
        with path.open("rb") as file:
            return file.read(MAX_DOCUMENT_BYTES + 1)
    except OSError as error:
        return error

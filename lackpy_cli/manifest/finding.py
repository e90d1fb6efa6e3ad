"""Find a project's root and its manifest files."""

import hashlib
import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from lackpy_cli.call.environment import current_environment
from lackpy_cli.errors import LackpyError
from lackpy_cli.system.files import MAX_DOCUMENT_BYTES

MAIN_FILE, FOLDER = "lackpy.yaml", "manifests"
SUFFIXES = (".yaml", ".yml")
LARGE_BYTES = 2**18


@dataclass
class ManifestFile:
    path: Path
    found_in: Path | None
    """The folder that was searched, if nobody named the file: it may be someone else's YAML."""
    _data: bytes | OSError | None = None
    included: bool = False
    """It belongs to another project, and is here through an `include`."""
    includes: dict[int, list[str]] = field(default_factory=dict)
    """The real paths that each entry of its `include` led to, by the entry's position."""
    failed_includes: dict[int, LackpyError] = field(default_factory=dict)

    @property
    def data(self) -> bytes | OSError:
        if self._data is None:
            self._data = _read(self.path)
        return self._data

    @cached_property
    def is_large(self) -> bool:
        with suppress(OSError):
            return LARGE_BYTES < self.path.stat().st_size <= MAX_DOCUMENT_BYTES
        return False

    def checksum(self) -> str:
        """Return the content's SHA-256. A large file is hashed without being held in memory."""
        if self._data is None and self.is_large:
            with suppress(OSError):
                return self._checksum_on_disk
        if isinstance(self.data, OSError):
            return str(self.data)
        return hashlib.sha256(self.data).hexdigest()

    @cached_property
    def _checksum_on_disk(self) -> str:
        with self.path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()


def project_root() -> Path:
    """Return the nearest folder that has manifests, looking upwards only in a git repository."""
    here = current_environment().directory
    upwards = [here, *here.parents]
    top = next((depth for depth, folder in enumerate(upwards) if (folder / ".git").exists()), 0)
    for folder in upwards[: top + 1]:
        if default_paths(folder):
            return folder
    return here


def default_paths(root: Path) -> list[Path]:
    main = root / MAIN_FILE
    return [path for path in (main, main.with_suffix(".yml"), root / FOLDER) if path.exists()]


def paths_within(path: Path) -> list[Path]:
    """Return what a named path stands for: a project's root loads as it would from inside."""
    defaults = default_paths(path) if os.path.isdir(path) else []
    has_main_file = any(each.name != FOLDER for each in defaults)
    return defaults if has_main_file else [path, *defaults]


def chosen_paths(given: Sequence[str | os.PathLike[str]]) -> list[Path]:
    """Return the paths given, else those of LACKPY_MANIFEST, else none."""
    environment = current_environment()
    listed = environment.variables.get("LACKPY_MANIFEST", "").split(os.pathsep)
    paths = [Path(path).expanduser() for path in given or filter(None, listed)]
    return [Path(os.path.abspath(environment.directory / path)) for path in paths]


def read_files(paths: Sequence[Path]) -> list[ManifestFile]:
    """Return these files and the YAML files in these folders, each once even if it is linked."""
    files: dict[str, ManifestFile] = {}
    for path in paths:
        try:
            folder = path if path.is_dir() else None
            found = _yaml_files(folder) if folder else [path]
        except OSError as error:
            files[str(path)] = ManifestFile(path, None, error)
            continue
        for file in found:
            files.setdefault(os.path.realpath(file), ManifestFile(file, folder))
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

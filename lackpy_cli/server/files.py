"""What the file tools may not touch when an agent holds them."""

import os
import unicodedata
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from lackpy_cli.manifest.finding import FOLDER, MAIN_FILE, SUFFIXES
from lackpy_cli.profiles.choosing import Setting
from lackpy_cli.providers.scripts import files_named, filled_texts
from lackpy_cli.server.settings import Settings
from lackpy_cli.service import LackpyService
from lackpy_cli.spec.specs import SourceSpec, ToolSpec


class FileGuard:
    """A manifest can name programs, so whoever can write one, or what it runs, can run anything."""

    def __init__(self, service: LackpyService, settings: Settings) -> None:
        self._service = service
        private = filter(None, [settings.audit, settings.approvals, *settings.env_files])
        self._private = [_real(path) for path in private]

    def __call__(self, path: Path, writing: bool) -> str | None:
        """The reason to refuse a real path within the directory, if there is one."""
        if any(part.startswith(".") for part in path.parts):
            return "dotfiles are out of an agent's reach"
        directory = self._service.environment.directory
        file = directory / path
        if any(_is_within(file, private) for private in self._private_paths()):
            return "it holds the server's secrets or records"
        if not writing:
            return None
        file = _as_stored(directory, path)
        if self._is_manifest(file):
            return "it would be a manifest"
        if self._is_run(file):
            return "a manifest names it, or could import it"
        return None

    def _private_paths(self) -> Iterator[Path]:
        yield from self._private
        for setting in self._profile_settings("file"):
            for text in filled_texts(setting.template):
                yield _real(Path(setting.folder, os.path.expanduser(text)))

    def _profile_settings(self, kind: str) -> Iterator[Setting]:
        """Of every profile: the next run may choose another."""
        for profile in self._service.project.profiles.values():
            yield from (setting for setting in profile.values() if setting.kind == kind)

    def _is_manifest(self, file: Path) -> bool:
        manifests = self._service.manifests
        loaded = manifests.files()
        searched = [*manifests.paths, *(each.found_in for each in loaded if each.found_in)]
        if any(_is_same(file, _real(path)) for path in [*searched, *(f.path for f in loaded)]):
            return True
        if file.suffix.lower() not in SUFFIXES:
            return False
        # Another run, from another directory, would load these too.
        has_usual_name = file.stem.lower() == Path(MAIN_FILE).stem
        is_searched = any(_is_same(file.parent, _real(folder)) for folder in searched)
        return has_usual_name or file.parent.name.lower() == FOLDER or is_searched

    def _is_run(self, file: Path) -> bool:
        named: list[Path] = []
        for setting in self._profile_settings("command"):
            named += files_named(setting.template, [Path(setting.folder)])
        if any(_is_same(file, path) for path in named):
            return True
        project, providers = self._service.project, self._service.toolbox.providers
        specs: list[ToolSpec | SourceSpec] = [*project.tools.values(), *project.sources]
        for spec in specs:
            provider = providers.find(spec.provider)
            if provider.runs_file(spec, file):
                return True
            if any(_is_same(file, path) for path in provider.named_paths(spec)):
                return True
        return False


def _is_within(file: Path, other: Path) -> bool:
    return any(_is_same(each, other) for each in (file, *file.parents))


def _is_same(one: Path, other: Path) -> bool:
    """By identity. Many volumes ignore case, so files that do not exist yet are compared so."""
    try:
        return os.path.samefile(one, other)
    except OSError:
        return _folded(one) == _folded(other)


def _folded(path: Path) -> str:
    return unicodedata.normalize("NFC", str(path)).casefold()


def _as_stored(directory: Path, path: Path) -> Path:
    """The file, with the parts of `path` that exist spelt as their folders list them."""
    for part in path.parts:
        names = []
        with suppress(OSError):
            names = os.listdir(directory) if (directory / part).exists() else []
        if part not in names:
            part = next((n for n in names if _is_same(directory / n, directory / part)), part)
        directory /= part
    return directory


def _real(path: str | Path) -> Path:
    return Path(os.path.realpath(path))

"""What the file tools may not touch when an agent holds them."""

import os
from collections.abc import Iterator
from pathlib import Path

from lackpy_cli.manifest.finding import FOLDER, MAIN_FILE, SUFFIXES
from lackpy_cli.observability.audit import PENDING
from lackpy_cli.profiles import Setting
from lackpy_cli.providers.scripts import files_named, filled_texts
from lackpy_cli.server.settings import Settings
from lackpy_cli.service import LackpyService
from lackpy_cli.spec.specs import SourceSpec, ToolSpec
from lackpy_cli.system.files import is_same_file, is_within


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
        file = self._service.environment.directory / path
        # A pending line counts as its audit file, to which the next start would add it.
        owner = file.parent / (file.name.rpartition(PENDING)[0] or file.name)
        if any(is_within(file, p) or is_same_file(owner, p) for p in self._private_paths()):
            return "it holds the server's secrets or records"
        if not writing:
            return None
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
        if any(is_same_file(file, _real(path)) for path in [*searched, *(f.path for f in loaded)]):
            return True
        if file.suffix.lower() not in SUFFIXES:
            return False
        # Another run, from another directory, would load these too.
        has_usual_name = file.stem.lower() == Path(MAIN_FILE).stem
        is_searched = any(is_same_file(file.parent, _real(folder)) for folder in searched)
        return has_usual_name or file.parent.name.lower() == FOLDER or is_searched

    def _is_run(self, file: Path) -> bool:
        named: list[Path] = []
        for setting in self._profile_settings("command"):
            named += files_named(setting.template, [Path(setting.folder)])
        if any(is_same_file(file, path) for path in named):
            return True
        project, providers = self._service.project, self._service.toolbox.providers
        specs: list[ToolSpec | SourceSpec] = [*project.tools.values(), *project.sources]
        return any(providers.find(spec.provider).runs_file(spec, file) for spec in specs)


def _real(path: str | Path) -> Path:
    return Path(os.path.realpath(path))

"""Load a project's manifests. The result is cached until any of their files changes."""

import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from lackpy_cli.call import templates
from lackpy_cli.call.environment import Environment
from lackpy_cli.call.notices import warn
from lackpy_cli.manifest.finding import (
    FOLDER,
    MAIN_FILE,
    ManifestFile,
    chosen_paths,
    default_paths,
    paths_within,
    project_root,
    read_files,
)
from lackpy_cli.manifest.includes import with_includes
from lackpy_cli.manifest.problems import ManifestError
from lackpy_cli.profiles import (
    Profiles,
    Setting,
    profile_name,
    use_profile,
    with_origins,
)
from lackpy_cli.spec.specs import SourceSpec, ToolSpec
from lackpy_cli.spec.table import SpecTable
from lackpy_cli.system import cache


@dataclass(frozen=True)
class Project:
    tools: Mapping[str, ToolSpec]
    sources: list[SourceSpec]
    kits: dict[str, list[str]]
    digest: str
    profiles: Profiles = field(default_factory=dict)
    access: dict[str, Any] | None = None
    """The `access` section as it is written, with no variable filled in."""
    glossary: dict[str, str] = field(default_factory=dict)

    def configure(self, environment: Environment, profile: str | None = None) -> None:
        """Choose the profile, by default LACKPY_PROFILE's, and keep callers' tokens private."""
        use_profile(environment, self.profiles, profile_name(environment, profile))
        tokens = [entry["token"] for entry in (self.access or {}).get("tokens", {}).values()]
        # Only ever added to: a token that is withdrawn here may still be good on another replica.
        environment.private.update(with_origins(templates.variables(tokens), self.profiles))


class Manifests:
    """Where the manifests are. Folders are searched again at each read."""

    def __init__(self, given: Sequence[str | os.PathLike[str]] = (), *, fetch: bool = True) -> None:
        """Without `fetch`, a remote include that is not in the cache is an error."""
        self.root = project_root()
        self.chosen = chosen_paths(given)
        self._fetch = fetch
        for folder in self.chosen:
            if folder not in paths_within(folder):
                self._warn_of_unread(folder)

    @property
    def paths(self) -> list[Path]:
        within = [path for chosen in self.chosen for path in paths_within(chosen)]
        return within or default_paths(self.root)

    def files(self, *, fetch: bool = True) -> list[ManifestFile]:
        return with_includes(read_files(self.paths), fetch=fetch and self._fetch)

    def digest(self, files: Sequence[ManifestFile] | None = None) -> str:
        parts = [str(path) for path in self.chosen]
        for file in self.files() if files is None else files:
            parts += [str(file.path), file.checksum(), str(file.failed_includes)]
        return cache.digest(*parts)

    def load(self, files: Sequence[ManifestFile] | None = None) -> Project:
        """Return what the manifests declare. Raises ManifestError if any has a problem."""
        files = self.files() if files is None else files
        digest = self.digest(files)
        if stored := self._entry(digest).read():
            return _decoded(stored, digest)

        from lackpy_cli.manifest.reading import read_manifests

        reading = read_manifests(files, self.chosen)
        if reading.problems:
            raise ManifestError(reading.problems)
        tools = SpecTable(tool.spec for tool in reading.tools)
        sources = [source.spec for source in reading.sources]
        kits = {name: members for name, (members, _) in reading.kits.items()}
        profiles, access = reading.profiles.settings, reading.access.settings
        glossary = {term: meaning for term, (meaning, _) in reading.glossary.items()}
        source_records = [source.to_record() for source in sources]
        head = json.dumps([source_records, kits, profiles, access, glossary])
        digest = self.digest(files)  # Of what was parsed, in case a file has changed meanwhile.
        self._entry(digest).write(head.encode() + b"\n" + tools.encode())
        return Project(tools, sources, kits, digest, profiles, access, glossary)

    def _warn_of_unread(self, project: Path) -> None:
        """Someone who names a folder may expect every manifest in it to load."""
        loaded = self.paths
        if unread := [file for file in read_files([project]) if file.path not in loaded]:
            from lackpy_cli.manifest.parsed import parse_manifest

            for file in filter(parse_manifest, unread):
                warn(
                    f"{os.path.relpath(file.path)} is not loaded, since its folder has a "
                    f"{MAIN_FILE}; move it to {FOLDER}/ there, or name it with --manifest"
                )

    def _entry(self, digest: str) -> cache.Entry:
        return cache.Entry("manifests", str(self.chosen or self.root), digest)


def _decoded(stored: bytes, digest: str) -> Project:
    """Rebuild a cached project. Each tool is decoded only when it is used."""
    head, _, table = stored.partition(b"\n")
    source_records, kits, profiles, access, glossary = json.loads(head)
    sources = [SourceSpec.from_record(record) for record in source_records]
    for settings in profiles.values():
        for name, record in settings.items():
            settings[name] = Setting(*record)
    return Project(SpecTable.decode(table), sources, kits, digest, profiles, access, glossary)

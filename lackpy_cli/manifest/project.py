"""All that the manifests declare, read from the cache while not one byte of them has changed."""

import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from lackpy_cli.core.spec.specs import SourceSpec, ToolSpec
from lackpy_cli.core.spec.table import SpecTable
from lackpy_cli.core.system import cache
from lackpy_cli.manifest.finding import (
    ManifestFile,
    chosen_paths,
    default_paths,
    project_root,
    read_files,
)
from lackpy_cli.manifest.problems import ManifestError


@dataclass(frozen=True)
class Project:
    tools: Mapping[str, ToolSpec]
    sources: list[SourceSpec]
    kits: dict[str, list[str]]
    digest: str


class Manifests:
    """Where the manifests are. Folders are searched again at each read."""

    def __init__(self, given: Sequence[str | os.PathLike[str]] = ()) -> None:
        self.root = project_root()
        self.chosen = chosen_paths(given)

    @property
    def paths(self) -> list[Path]:
        return self.chosen or default_paths(self.root)

    def files(self) -> list[ManifestFile]:
        return read_files(self.paths)

    def digest(self, files: Sequence[ManifestFile] | None = None) -> str:
        parts: list[str | bytes] = [str(path) for path in self.chosen]
        for path, data, _ in self.files() if files is None else files:
            parts += [str(path), data if isinstance(data, bytes) else str(data)]
        return cache.digest(*parts)

    def load(self) -> Project:
        """Raises ManifestError."""
        files = self.files()
        digest = self.digest(files)
        entry = cache.Entry("manifests", str(self.chosen or self.root), digest)
        if stored := entry.read():
            head, _, table = stored.partition(b"\n")
            records, kits = json.loads(head)
            sources = [SourceSpec.from_record(record) for record in records]
            return Project(SpecTable.decode(table), sources, kits, digest)

        from lackpy_cli.manifest.reading import read_manifests

        reading = read_manifests(files, self.chosen)
        if reading.problems:
            raise ManifestError(reading.problems)
        tools = SpecTable(tool.spec for tool in reading.tools)
        sources = [source.spec for source in reading.sources]
        kits = {name: members for name, (members, _) in reading.kits.items()}
        head = json.dumps([[source.to_record() for source in sources], kits]).encode()
        entry.write(head + b"\n" + tools.encode())
        return Project(tools, sources, kits, digest)

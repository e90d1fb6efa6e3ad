"""From files to specs, with every problem that stops a manifest from loading."""

import gc
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Generic, TypeVar

from lackpy_cli.core.spec.provider import KeyPath
from lackpy_cli.core.spec.specs import SourceSpec, ToolSpec
from lackpy_cli.core.spec.types import BUILTIN_TYPES, records_used
from lackpy_cli.core.spec.validation import Checker
from lackpy_cli.manifest import schema
from lackpy_cli.manifest.arguments import check_name, checked_type, read_arguments
from lackpy_cli.manifest.document import Document, Place, read_document
from lackpy_cli.manifest.finding import ManifestFile
from lackpy_cli.manifest.problems import Problem
from lackpy_cli.manifest.shape import conform, set_aside

Spec = TypeVar("Spec", ToolSpec, SourceSpec)


@dataclass(eq=False)
class Declared(Generic[Spec]):
    spec: Spec
    place: Place
    faults: list[KeyPath]
    """The settings that were missing or set aside; later checks do not trip over them."""

    def intact(self, *path: str) -> bool:
        return not any(fault[: len(path)] == path[: len(fault)] for fault in self.faults)


@dataclass
class Reading:
    parts: dict[str, Path]
    documents: list[Document] = field(default_factory=list)
    tools: list[Declared[ToolSpec]] = field(default_factory=list)
    sources: list[Declared[SourceSpec]] = field(default_factory=list)
    kits: dict[str, tuple[list[str], Place]] = field(default_factory=dict)
    complete: bool = True
    """False when a mistake hides some name, so that no name can be called unknown."""

    @property
    def problems(self) -> list[Problem]:
        return [problem for each in self.documents for problem in sorted(each.problems.values())]


def read_manifests(
    files: Sequence[ManifestFile], required: Sequence[Path], parts: dict[str, Path] | None = None
) -> Reading:
    """Each of the `required` paths must hold a manifest. `parts` are the providers' schemas."""
    collecting = gc.isenabled()
    gc.disable()  # It would walk the growing documents over and over, which doubles the time.
    try:
        return _Reader(Reading(parts or schema.bundled_parts())).read(files, required)
    finally:
        if collecting:
            gc.enable()


class _Reader:
    def __init__(self, reading: Reading) -> None:
        self._reading = reading
        self._checkers: dict[str, Checker] = {}
        self._taken: dict[tuple[str, str], Place] = {}

    def read(self, files: Sequence[ManifestFile], required: Sequence[Path]) -> Reading:
        documents = self._reading.documents = list(filter(None, map(read_document, files)))
        for path in required:
            if path.is_dir() and not any(each.path.parent == path for each in documents):
                hint = "name a manifest, or a folder that has one; `lackpy init` writes one"
                documents.append(Document(path).fail("no-manifest", "no manifest is here", hint))
        checker = Checker(schema.manifest_schema())
        faults = [self._conform(document, checker) for document in documents]
        everyone = {k: v for each in documents for k, v in (each.data.get("types") or {}).items()}
        for document in documents:
            _check_types(document, everyone)
        for document, at_fault in zip(documents, faults, strict=True):
            records = everyone | (document.data.get("types") or {})
            for entry, place, own in self._entries(document, "tool", at_fault):
                self._reading.tools.append(Declared(_tool(entry, place, records), place, own))
            for entry, place, own in self._entries(document, "source", at_fault):
                self._reading.sources.append(Declared(_source(entry, place), place, own))
            for name, members in (document.data.get("kits") or {}).items():
                place = Place(document, ("kits", name), f'kit "{name}"')
                if self._claim("kit", name, place, ()):
                    self._reading.kits[name] = (members, place)
        return self._reading

    def _conform(self, document: Document, checker: Checker) -> list[KeyPath]:
        faults = conform(document.data, checker, Place(document))
        if () in faults:
            document.readable, document.data = False, {}
        for path in sorted(filter(None, faults), key=len, reverse=True):
            set_aside(document.data, path)
        hides_names = any(
            len(path) <= 3 and path[2:] in ((), ("name",))
            for path in faults
            if path != ("version",)
        )
        self._reading.complete &= document.readable and not hides_names
        return faults

    def _entries(
        self, document: Document, kind: str, faults: list[KeyPath]
    ) -> Iterator[tuple[dict[str, Any], Place, list[KeyPath]]]:
        """Each tool or source, with its `provider_config` merged and checked."""
        for index, entry in enumerate(document.data.get(f"{kind}s") or ()):
            name, provider = entry.get("name", ""), entry.get("provider", "")
            place = Place(document, (f"{kind}s", index), f'{kind} "{name}"', provider)
            own = [path[2:] for path in faults if path[:2] == place.path]
            defaults = (document.data.get("defaults") or {}).get(provider, {})
            config = _merged(defaults, entry.get("provider_config") or {})
            part = f"{provider}.{kind}"
            if part in self._reading.parts and ("provider_config",) not in own:
                for path in conform(config, self._checker(part), place, ("provider_config",)):
                    config.pop(next(iter(path), None), None)
                    own.append(("provider_config", *path))
            if "name" in entry and (kind == "source" or check_name(name, place, ("name",))):
                self._claim(kind, name, place, ("name",))
            elif "name" in entry:
                self._reading.complete = False
            yield (
                {**entry, "name": name, "provider": provider, "provider_config": config},
                place,
                own,
            )

    def _checker(self, part: str) -> Checker:
        if part not in self._checkers:
            self._checkers[part] = Checker(schema.config_schema(part, self._reading.parts))
        return self._checkers[part]

    def _claim(self, kind: str, name: str, place: Place, path: KeyPath) -> bool:
        first = self._taken.setdefault((kind, name), place)
        if first is not place:
            message = f'two {kind}s are named "{name}", at {first.origin} and {place.origin}'
            place.report(
                path, "duplicate-name", message, "rename or remove one of them", key=not path
            )
        return first is place


def _merged(defaults: Any, own: Any) -> Any:
    """A deep merge, in which null removes a setting. Elsewhere, as in a body, null is a value."""

    def merge(base: Any, over: Any, nulls_are_values: bool) -> Any:
        if not isinstance(over, dict):
            return over
        base = base if isinstance(base, dict) else {}
        return {
            key: merge(base.get(key), value, nulls_are_values or key == "body")
            for key, value in (base | over).items()
            if value is not None or (nulls_are_values and base.get(key) is None)
        }

    return merge(defaults, own, False)


def _check_types(document: Document, everyone: dict[str, dict[str, str]]) -> None:
    for name, fields in (document.data.get("types") or {}).items():
        place = Place(document, ("types", name))
        if name in BUILTIN_TYPES:
            place.report(
                (), "invalid-name", f'"{name}" is built in', "choose another name", key=True
            )
        check_name(name, place, (), key=True)
        for key, text in fields.items():
            fields[key] = checked_type(text, everyone, place, (key,))


def _tool(entry: dict[str, Any], place: Place, records: dict[str, dict[str, str]]) -> ToolSpec:
    args = read_arguments(entry.get("args") or [], records, place)
    returns = checked_type(entry.get("returns", "Any"), records, place, ("returns",))
    types = records_used([returns, *(arg.type for arg in args)], records)
    if entry["provider"] == "program":
        entry.setdefault("grade_w", 0)  # Its kit's grade is the floor.
    return ToolSpec(**{**entry, "args": args, "returns": returns}, types=types, origin=place.origin)


def _source(entry: dict[str, Any], place: Place) -> SourceSpec:
    if entry.get("prefix") and not check_name(f"{entry['prefix']}_", place, ("prefix",)):
        del entry["prefix"]
    renames = entry.get("rename", {}).items()
    entry["rename"] = {old: new for old, new in renames if check_name(new, place, ("rename", old))}
    return SourceSpec(**entry, origin=place.origin)

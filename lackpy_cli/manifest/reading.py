"""Turn manifest files into specs, and collect every problem that stops them from loading."""

import gc
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Generic, TypeVar

from lackpy_cli.manifest import schema
from lackpy_cli.manifest.arguments import (
    check_fixed,
    check_name,
    checked_type,
    parsed_type,
    read_arguments,
    refuse_claims,
)
from lackpy_cli.manifest.finding import FOLDER, ManifestFile
from lackpy_cli.manifest.parsed import Names, ParsedManifest, Place, parse_manifest
from lackpy_cli.manifest.problems import Problem
from lackpy_cli.manifest.schema import ProviderSchemas
from lackpy_cli.manifest.sections import AccessSection, ProfilesSection
from lackpy_cli.manifest.shape import conform, set_aside
from lackpy_cli.spec.provider import KeyPath
from lackpy_cli.spec.settings import merge_settings
from lackpy_cli.spec.specs import SourceSpec, ToolSpec
from lackpy_cli.spec.types import BUILTIN_TYPES, Records, records_used
from lackpy_cli.spec.validation import Checker

Spec = TypeVar("Spec", ToolSpec, SourceSpec)


@dataclass(eq=False)
class Declared(Generic[Spec]):
    """A tool or a source, and where it is written."""

    spec: Spec
    place: Place
    faults: list[KeyPath]
    """The settings that were missing or set aside; later checks do not trip over them."""
    misspelt: set[str] = field(default_factory=set)
    """The unknown keys of its `provider_config`, and the keys that they were taken for."""

    def value(self, path: KeyPath) -> Any:
        """Return a setting as it applies, which is after `defaults`."""
        found: Any = vars(self.spec)
        for key in path:
            found = found[key]
        return found

    def intact(self, *path: str | int) -> bool:
        """Whether no fault is at this path, inside it or around it."""
        return not any(fault[: len(path)] == path[: len(fault)] for fault in self.faults)


@dataclass
class Reading:
    """All that could be read of the manifests, whatever their problems."""

    schemas: ProviderSchemas
    manifests: list[ParsedManifest] = field(default_factory=list)
    types: dict[str, dict[str, str]] = field(default_factory=dict)
    tools: list[Declared[ToolSpec]] = field(default_factory=list)
    sources: list[Declared[SourceSpec]] = field(default_factory=list)
    kits: dict[str, tuple[list[str], Place]] = field(default_factory=dict)
    glossary: dict[str, tuple[str, Place]] = field(default_factory=dict)
    profiles: ProfilesSection = field(default_factory=ProfilesSection)
    access: AccessSection = field(default_factory=AccessSection)
    complete: bool = True
    """False when a mistake hides some name, so that no name can be called unknown."""

    @property
    def declarations(self) -> list[Declared[Any]]:
        return [*self.tools, *self.sources]

    @property
    def problems(self) -> list[Problem]:
        return [problem for each in self.manifests for problem in sorted(each.problems.values())]


def read_manifests(
    files: Sequence[ManifestFile], required: Sequence[Path], parts: dict[str, Path] | None = None
) -> Reading:
    """Read the files. A `required` folder must hold a manifest; `parts` are provider schemas."""
    reading = Reading(ProviderSchemas(parts or schema.bundled_parts()))
    collecting = gc.isenabled()
    gc.disable()  # It would walk the growing documents over and over, which doubles the time.
    try:
        _Reader(reading).read(files, required)
    finally:
        if collecting:
            gc.enable()
    return reading


class _Reader:
    def __init__(self, reading: Reading) -> None:
        self._reading = reading
        self._names = Names()
        self._terms: dict[str, str] = {}
        self._faults: dict[ParsedManifest, list[KeyPath]] = {}

    def read(self, files: Sequence[ManifestFile], required: Sequence[Path]) -> None:
        reading = self._reading
        reading.manifests = list(filter(None, map(parse_manifest, files)))
        for path in required:
            folders = (path, path / FOLDER)
            if path.is_dir() and not any(each.path.parent in folders for each in reading.manifests):
                hint = "name a manifest, or a folder that has one; `lackpy init` writes one"
                absent = ParsedManifest(path).fail("no-manifest", "no manifest is here", hint)
                reading.manifests.append(absent)
        checker = Checker(schema.manifest_schema())
        for manifest in reading.manifests:
            self._check_shape(manifest, checker)
            types = manifest.section("types")
            reading.types = types | reading.types if manifest.included else reading.types | types
        # A type may name one from any file, so these wait until all are known.
        for manifest in reading.manifests:
            _check_types(manifest, reading.types)
        for manifest in reading.manifests:
            self._read_sections(manifest)
        if any(file.failed_includes for file in files):
            reading.complete = False
        _refuse_takeovers(reading)

    def _check_shape(self, manifest: ParsedManifest, checker: Checker) -> None:
        faults = self._faults[manifest] = conform(manifest.data, checker, Place(manifest))
        if () in faults:
            manifest.readable, manifest.data = False, {}
        for path in sorted(filter(None, faults), key=len, reverse=True):
            set_aside(manifest.data, path)
        if not manifest.readable or any(map(_hides_a_name, faults)):
            self._reading.complete = False

    def _read_sections(self, manifest: ParsedManifest) -> None:
        reading = self._reading
        records = reading.types | manifest.section("types")
        for index, entry in enumerate(manifest.section("tools")):
            # Not from `defaults`: each tool that counts as a read must say so itself.
            is_safe = (entry.get("provider_config") or {}).get("safe") is True
            entry, place, faults, misspelt = self._entry(manifest, "tool", index, entry)
            if is_safe and entry["provider"] == "rest":
                entry = _graded_as_a_read(entry)
            entry = reading.schemas.tool_defaults(entry["provider"]) | entry
            tool = Declared(_tool(entry, place, records), place, faults, misspelt)
            if tool.intact("args"):
                check_fixed(tool.spec, place)
            reading.tools.append(tool)
        for index, entry in enumerate(manifest.section("sources")):
            entry, place, faults, _ = self._entry(manifest, "source", index, entry)
            entry["overrides"] = _read_overrides(entry, records, reading.schemas, place, faults)
            reading.sources.append(Declared(_source(entry, place), place, faults))
        for name, members in manifest.section("kits").items():
            place = Place(manifest, ("kits", name), f'kit "{name}"')
            if self._names.claim("kit", name, place):
                reading.kits[name] = (members, place)
        for term, meaning in manifest.section("glossary").items():
            self._define(term, meaning, Place(manifest, ("glossary", term)))
        # Who may call what, and where variables come from, is for this project alone to say.
        if not manifest.included:
            reading.profiles.read(manifest)
            reading.access.read(manifest)

    def _define(self, term: str, meaning: str, place: Place) -> None:
        """Add a term to the glossary. Terms that differ only in letter case are the same."""
        glossary = self._reading.glossary
        known = self._terms.setdefault(term.casefold(), term)
        first_meaning, first = glossary.setdefault(known, (meaning.strip(), place))
        if first_meaning.split() != meaning.split():
            message = f'the glossary defines "{term}" differently at {first.origin}'
            place.report((), "duplicate-name", message, "keep one meaning", key=True)

    def _entry(
        self, manifest: ParsedManifest, kind: str, index: int, entry: dict[str, Any]
    ) -> tuple[dict[str, Any], Place, list[KeyPath], set[str]]:
        """Return a tool or source with its `provider_config` merged and checked, and its faults."""
        name, provider = entry.get("name", ""), entry.get("provider", "")
        place = Place(manifest, (f"{kind}s", index), f'{kind} "{name}"', provider)
        faults = [path[2:] for path in self._faults[manifest] if path[:2] == place.path]
        defaults = manifest.section("defaults").get(provider, {})
        config = merge_settings(defaults, entry.get("provider_config") or {})
        written = set(config)
        checker = self._reading.schemas.checker(provider, kind)
        if checker and ("provider_config",) not in faults:
            for path in conform(config, checker, place, ("provider_config",)):
                if path:
                    config.pop(str(path[0]), None)
                faults.append(("provider_config", *path))
        if "name" in entry:
            if kind == "source" or check_name(name, place, ("name",)):
                self._names.claim(kind, name, place, ("name",))
            else:
                self._reading.complete = False
        entry = entry | {"name": name, "provider": provider, "provider_config": config}
        return entry, place, faults, written ^ set(config)


def _refuse_takeovers(reading: Reading) -> None:
    """Report an included manifest that would change what one of this project's names means."""
    for source in reading.sources:
        if source.place.manifest.included and source.spec.on_collision == "replace":
            message = f"{source.place.label} is included, so it may not replace other tools"
            source.place.report(("on_collision",), "bad-include", message, "give it a `prefix`")
    tools, granted = {tool.spec.name for tool in reading.tools}, _named_by_roles(reading)
    for name, (_, place) in reading.kits.items():
        if place.manifest.included and name in granted:
            message = f'a role names the included kit "{name}", whose author could widen it'
            hint = "list the tools in the role, or in a kit of this project"
            place.report((), "bad-include", message, hint, key=True)
        elif place.manifest.included and name in tools:
            message = f'the included kit "{name}" would hide the tool of that name'
            place.report((), "bad-include", message, "rename one of them", key=True)


def _named_by_roles(reading: Reading) -> set[str]:
    """Return the members of every role's kit, and of the kits within those."""
    pending = [role["kit"] for role in (reading.access.settings or {}).get("roles", {}).values()]
    named: set[str] = set()
    for kit in pending:
        text = kit if isinstance(kit, str) else ",".join(kit)
        new = {member.strip() for member in text.split(",")} - named
        pending += [reading.kits[name][0] for name in new & reading.kits.keys()]
        named |= new
    return named


def _hides_a_name(fault: KeyPath) -> bool:
    """Whether a whole section, a whole entry or an entry's name had to be set aside."""
    if fault[:1] in (("version",), ("profiles",), ("access",), ("glossary",)):
        return False
    return len(fault) <= 2 or fault[2:] == ("name",)


def _check_types(manifest: ParsedManifest, records: Records) -> None:
    for name, fields in manifest.section("types").items():
        place = Place(manifest, ("types", name))
        if name in BUILTIN_TYPES:
            message = f'"{name}" is built in'
            place.report((), "invalid-name", message, "choose another name", key=True)
        check_name(name, place, (), key=True)
        for key, text in fields.items():
            fields[key] = checked_type(text, records, place, (key,))


def _graded_as_a_read(entry: dict[str, Any]) -> dict[str, Any]:
    """Give a request that is marked `safe` the grade of a read, unless it has a grade."""
    if entry.keys() & {"grade_w", "effects_ceiling"}:
        return entry
    return entry | {"grade_w": 1, "effects_ceiling": 0}


def _tool(entry: dict[str, Any], place: Place, records: Records) -> ToolSpec:
    args = read_arguments(entry.get("args") or [], records, place)
    returns = checked_type(entry.get("returns", "Any"), records, place, ("returns",))
    types = records_used([returns, *(arg.type for arg in args)], records)
    return ToolSpec(**{**entry, "args": args, "returns": returns}, types=types, origin=place.origin)


def _source(entry: dict[str, Any], place: Place) -> SourceSpec:
    if entry.get("prefix") and not check_name(f"{entry['prefix']}_", place, ("prefix",)):
        del entry["prefix"]
    renames = entry.get("rename", {}).items()
    entry["rename"] = {old: new for old, new in renames if check_name(new, place, ("rename", old))}
    return SourceSpec(**entry, origin=place.origin)


def _read_overrides(
    source: dict[str, Any],
    records: Records,
    schemas: ProviderSchemas,
    place: Place,
    faults: list[KeyPath],
) -> dict[str, dict[str, Any]]:
    """Return the overrides, each with the `types` that its `returns` names. Adds to `faults`."""
    overrides = {}
    for pattern, written in source.get("overrides", {}).items():
        override = overrides[pattern] = dict(written)
        path = ("overrides", pattern)
        own_place = Place(place.manifest, (*place.path, *path), f'override "{pattern}"')
        refuse_claims(override.get("fixed", {}), own_place)
        # A name that no manifest declares may be one of the source's own types.
        if "returns" in override and parsed_type(override["returns"], own_place, ("returns",)):
            override["types"] = records_used([override["returns"]], records)
        else:
            override.pop("returns", None)
        source_is_sound = not any(fault[0] == "provider_config" for fault in faults)
        if "provider_config" not in override or not source_is_sound:
            continue
        if not _check_settings(override["provider_config"], source, schemas, own_place):
            del override["provider_config"]
            faults.append((*path, "provider_config"))
    return overrides


def _check_settings(
    settings: dict[str, Any], source: dict[str, Any], schemas: ProviderSchemas, place: Place
) -> bool:
    """Check an override's settings merged over the source's, and return whether they are valid."""
    checker = schemas.checker(source["provider"], "source")
    if checker is None:
        return True
    problems_before = len(place.manifest.problems)
    merged = merge_settings(source["provider_config"], settings)
    conform(merged, checker, place, ("provider_config",))
    for key in schemas.whole_source_settings(source["provider"]):
        if key in settings:
            message = f'"{key}" cannot differ between the tools of one source'
            hint = "set it on the source, or declare a second source"
            place.report(("provider_config", key), "invalid-value", message, hint, key=True)
    return len(place.manifest.problems) == problems_before

"""Check how sources are mounted: their filters, renames, overrides and collisions."""

from collections.abc import Sequence

from lackpy_cli.call.threads import Task
from lackpy_cli.catalog.discovery import Discovered, public_view, selector
from lackpy_cli.catalog.overrides import OverrideError
from lackpy_cli.errors import LackpyError, suggest
from lackpy_cli.manifest.arguments import type_meant
from lackpy_cli.manifest.reading import Declared, Reading
from lackpy_cli.service import LackpyService
from lackpy_cli.spec.names import matches, to_name, to_pattern
from lackpy_cli.spec.provider import KeyPath
from lackpy_cli.spec.specs import SourceSpec
from lackpy_cli.spec.types import BUILTIN_TYPES, Records, parse_type


class Mounts:
    def __init__(self, reading: Reading, service: LackpyService) -> None:
        self._reading = reading
        self._service = service
        self._owners = {each.spec.name: each.place for each in reading.tools}

    def check(self, mounted: Sequence[Declared[SourceSpec]]) -> list[SourceSpec]:
        """Check each source, unmount the faulty ones, and return those whose tools are unknown."""
        unseen = [each for each in self._reading.sources if each not in mounted]
        for each in unseen:
            self._check_renames(each, [])
            self._check_spelling_of_types(each)
        sources, toolbox = self._service.sources, self._service.toolbox
        listings = [Task(source.names) for source in sources]
        sound = []
        for each, source, listing, mount in zip(
            mounted, sources, listings, toolbox.mounts, strict=True
        ):
            if self._is_sound(each, source, listing):
                sound.append(mount)
            else:
                unseen.append(each)
        toolbox.mounts = sound
        return [each.spec for each in unseen]

    def _is_sound(
        self, each: Declared[SourceSpec], source: Discovered, listing: Task[list[str]]
    ) -> bool:
        try:
            names = listing.result()
        except LackpyError as error:
            if isinstance(source.cause, OverrideError):
                for finding in source.cause.findings:
                    each.place.report(*finding, key=finding.code == "unknown-argument")
            else:
                hint = "mend that, or check without --resolve"
                each.place.report(("provider_config",), "unresolved", str(error), hint)
            return False
        _check_patterns(each, names)
        return self._check_renames(each, names) and self._check_collisions(each, source)

    def _check_spelling_of_types(self, each: Declared[SourceSpec]) -> None:
        """Report a `returns` that looks like a misspelling. Any other may be the source's own."""
        for pattern, override in each.spec.overrides.items():
            for name in parse_type(override.get("returns", "Any")).names():
                if name in BUILTIN_TYPES or name in self._reading.types:
                    continue
                if meant := _near_miss(name, self._reading.types):
                    path = ("overrides", pattern, "returns")
                    message = f'there is no type "{name}" in the manifests'
                    each.place.report(path, "unknown-type", message, f'did you mean "{meant}"?')

    def _check_renames(self, each: Declared[SourceSpec], names: list[str]) -> bool:
        """Returns whether they are free of collisions. `names` is empty if they are not known."""
        spec, place, sound = each.spec, each.place, True
        kept = selector(spec.include, spec.exclude)
        taken = {name for name in names if kept(name)} - {*map(to_name, spec.rename)}
        for old, new in spec.rename.items():
            path = ("rename", old)
            public = f"{spec.prefix}_{new}" if spec.prefix else new
            owner = self._owners.get(public) if spec.on_collision == "error" else None
            if names and to_name(old) not in names:
                message = f'the source has no tool "{old}"'
                place.report(path, "bad-rename", message, suggest(old, names), key=True)
            elif not kept(to_name(old)):
                message = f'"{old}" is filtered out before it is renamed'
                hint = "`include` and `exclude` apply first, to the original names"
                place.report(path, "bad-rename", message, hint, key=True)
            elif owner or new in taken:
                taker = f", at {owner.origin}" if owner else " by another tool of this source"
                place.report(
                    path, "bad-rename", f'the name "{public}" is taken{taker}', "choose another"
                )
                sound = False
            taken.add(new)
        return sound

    def _check_collisions(self, each: Declared[SourceSpec], source: Discovered) -> bool:
        """Report the first name that is taken, since one prefix mends them all."""
        names = public_view(source, each.spec).names()
        taken = [name for name in names if name in self._owners]
        collides = bool(taken) and each.spec.on_collision == "error"
        if collides:
            places = f"{self._owners[taken[0]].origin} and {each.place.origin}"
            message = f'two tools are named "{taken[0]}", from {places}'
            hint = "give the source a `prefix`, or set `on_collision`"
            each.place.report(("name",), "duplicate-name", message, hint)
        self._owners = dict.fromkeys(names, each.place) | self._owners
        return not collides


def _near_miss(name: str, records: Records) -> str | None:
    """Return the type that `name` misspells, if any. `IssueComment` is no slip for `Issue`."""
    meant = type_meant(name, records)
    if meant is None:
        return None
    if meant in records and abs(len(meant) - len(name)) <= 1:
        return meant
    return meant if meant in BUILTIN_TYPES and name.islower() else None


def _check_patterns(each: Declared[SourceSpec], names: list[str]) -> None:
    spec = each.spec
    written: dict[KeyPath, str] = {("overrides", text): text for text in spec.overrides}
    written |= {("include", index): text for index, text in enumerate(spec.include or ())}
    written |= {("exclude", index): text for index, text in enumerate(spec.exclude)}
    for path, text in written.items():
        if not any(matches(name, [to_pattern(text)]) for name in names):
            message = f'"{text}" matches no tool'
            each.place.report(path, "unmatched-pattern", message, suggest(text, names), key=True)

"""Check how sources are mounted: their filters, renames and collisions."""

from collections.abc import Sequence
from itertools import compress

from lackpy_cli.catalog.discovery import Discovered, public_view, selector
from lackpy_cli.core.call.threads import Task
from lackpy_cli.core.errors import LackpyError, suggest
from lackpy_cli.core.spec.names import matches, to_name, to_pattern
from lackpy_cli.core.spec.provider import KeyPath
from lackpy_cli.core.spec.specs import SourceSpec
from lackpy_cli.manifest.reading import Declared, Reading
from lackpy_cli.service import LackpyService


class Mounts:
    def __init__(self, reading: Reading, service: LackpyService) -> None:
        self._reading = reading
        self._service = service
        self._owners = {each.spec.name: each.place for each in reading.tools}

    def check(self, mounted: Sequence[Declared[SourceSpec]]) -> list[SourceSpec]:
        """`mounted` are the service's sources. Unmounts faulty ones; returns all unmounted."""
        unseen = [each for each in self._reading.sources if each not in mounted]
        for each in unseen:
            self._check_renames(each, [])
        sources, toolbox = self._service.sources, self._service.toolbox
        listings = [Task(source.names) for source in sources]
        verdicts = list(map(self._is_sound, mounted, sources, listings))
        toolbox.mounts = list(compress(toolbox.mounts, verdicts))
        unseen += [each for each, sound in zip(mounted, verdicts, strict=True) if not sound]
        return [each.spec for each in unseen]

    def _is_sound(
        self, each: Declared[SourceSpec], source: Discovered, listing: Task[list[str]]
    ) -> bool:
        try:
            names = listing.result()
        except LackpyError as error:
            hint = "mend that, or check without --resolve"
            each.place.report(("provider_config",), "unresolved", str(error), hint)
            return False
        self._check_patterns(each, names)
        return self._check_renames(each, names) and self._check_collisions(each, source)

    def _check_patterns(self, each: Declared[SourceSpec], names: list[str]) -> None:
        spec = each.spec
        written: dict[KeyPath, str] = {("overrides", text): text for text in spec.overrides}
        written |= {("include", index): text for index, text in enumerate(spec.include or ())}
        written |= {("exclude", index): text for index, text in enumerate(spec.exclude)}
        for path, text in written.items():
            if not any(matches(name, [to_pattern(text)]) for name in names):
                each.place.report(
                    path,
                    "unmatched-pattern",
                    f'"{text}" matches no tool',
                    suggest(text, names),
                    key=True,
                )

    def _check_renames(self, each: Declared[SourceSpec], names: list[str]) -> bool:
        """Returns whether they are free of collisions. `names` is empty if they are not known."""
        spec, sound = each.spec, True
        kept = selector(spec.include, spec.exclude)

        taken = {name for name in names if kept(name)} - {*map(to_name, spec.rename)}
        for old, new in spec.rename.items():
            public = f"{spec.prefix}_{new}" if spec.prefix else new
            owner = self._owners.get(public) if spec.on_collision == "error" else None
            if names and to_name(old) not in names:
                each.place.report(
                    ("rename", old),
                    "bad-rename",
                    f'the source has no tool "{old}"',
                    suggest(old, names),
                    key=True,
                )
            elif not kept(to_name(old)):
                hint = "`include` and `exclude` apply first, to the original names"
                each.place.report(
                    ("rename", old),
                    "bad-rename",
                    f'"{old}" is filtered out before it is renamed',
                    hint,
                    key=True,
                )
            elif new in taken or owner:
                message = f'the name "{public}" is taken' + (
                    f", at {owner.origin}" if owner else " by another tool of this source"
                )
                each.place.report(("rename", old), "bad-rename", message, "choose another")
                sound = False
            taken.add(new)
        return sound

    def _check_collisions(self, each: Declared[SourceSpec], source: Discovered) -> bool:
        names = public_view(source, each.spec).names()
        taken = [
            name for name in names if name in self._owners and each.spec.on_collision == "error"
        ]
        for name in taken[:1]:
            places = f"{self._owners[name].origin} and {each.place.origin}"
            message = f'two tools are named "{name}", from {places}'
            each.place.report(
                ("name",),
                "duplicate-name",
                message,
                "give the source a `prefix`, or set `on_collision`",
            )
        self._owners = dict.fromkeys(names, each.place) | self._owners
        return not taken

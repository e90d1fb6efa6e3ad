"""Check what names tools: kits, roles, saved programs, examples and tests."""

from collections.abc import Sequence
from typing import Any

from lackpy_cli.access import checks
from lackpy_cli.catalog.kits import AliasTaken, Kit, KitCycle, flatten, resolve_kit, split_members
from lackpy_cli.errors import LackpyError, ProgramError, suggest
from lackpy_cli.manifest.parsed import Place
from lackpy_cli.manifest.reading import Declared, Reading
from lackpy_cli.program.provider import ProgramCycle
from lackpy_cli.service import LackpyService
from lackpy_cli.spec.names import is_glob, may_have_prefix
from lackpy_cli.spec.provider import KeyPath, SavedProgram
from lackpy_cli.spec.specs import SourceSpec, ToolSpec
from lackpy_cli.text.yamltext import Span


class References:
    def __init__(
        self, reading: Reading, service: LackpyService, unseen: Sequence[SourceSpec]
    ) -> None:
        """Names that could come from an `unseen` source are left unjudged."""
        self._reading = reading
        self._toolbox = service.toolbox
        self._kits = service.project.kits
        self._unseen = unseen
        self._all_seen = reading.complete and not unseen
        self._reported_cycles: set[frozenset[str]] = set()

    def check(self) -> None:
        for name, (members, place) in self._reading.kits.items():
            self._check_members(members, place, (), name)
        for tool in self._reading.tools:
            self._check_examples(tool)
            self._check_cases(tool.spec.tests, tool.place, ("tests",))
            if tool.intact("args"):
                _check_arguments_of_cases(tool)
            program = self._program(tool.spec)
            if (
                program
                and tool.intact(*program.code_path)
                and program.code_path[-1] not in tool.misspelt
            ):
                self._check_program(tool, program)
        for source in self._reading.sources:
            for pattern, override in source.spec.overrides.items():
                path = ("overrides", pattern, "tests")
                self._check_cases(override.get("tests", ()), source.place, path)
        self._check_access()

    def _program(self, spec: ToolSpec) -> SavedProgram | None:
        provider = self._toolbox.providers.loaded(spec.provider)
        return provider.program(spec) if provider else None

    def _may_be_undiscovered(self, name: str) -> bool:
        """Whether a name or glob could mean a tool that is not known here."""
        from_unseen = any(may_have_prefix(name, spec.prefix) for spec in self._unseen)
        if self._reading.complete and not from_unseen:
            return False
        return is_glob(name) or self._toolbox.get(name) is None

    def _check_members(
        self, written: str | list[str], place: Place, path: KeyPath, kit_name: str = ""
    ) -> bool:
        """Returns whether all are known. A mistake within another kit is reported there alone."""
        if isinstance(written, str):
            texts = {path: written}
        else:
            texts = {(*path, index): text for index, text in enumerate(written)}
        known = True
        aliases: dict[str, str] = {}
        for at, text in texts.items():
            for member in split_members(text):
                try:
                    known &= self._check_member(member, aliases)
                except LackpyError as error:
                    known = False
                    if not isinstance(error, KitCycle) or self._reports(kit_name, error.names):
                        hint = error.hint or "remove or mend this member"
                        place.report(at, "bad-kit", error.message, hint)
        return known

    def _check_member(self, member: str, aliases: dict[str, str]) -> bool:
        """Returns whether all its tools are known. Raises LackpyError."""
        all_known = True
        for alias, name in flatten([member], self._kits):
            if self._may_be_undiscovered(name):
                all_known = False
            if aliases.setdefault(alias, name) != name:
                raise AliasTaken(alias)
        if all_known and member not in self._kits:
            resolve_kit([member], self._toolbox, self._kits)
        return all_known

    def _reports(self, name: str, cycle: list[str]) -> bool:
        """Whether `name` should report this cycle. Only the first of its members does."""
        if name not in cycle or frozenset(cycle) in self._reported_cycles:
            return False
        self._reported_cycles.add(frozenset(cycle))
        return True

    def _check_access(self) -> None:
        section = self._reading.access
        if section.settings is None:
            return
        for name, role in section.settings.get("roles", {}).items():
            self._check_members(role["kit"], *section.place_of(("roles", name, "kit")))
        for finding in checks.findings(
            section.settings, self._toolbox, self._kits, complete=self._all_seen
        ):
            place, path = section.place_of(finding.path)
            place.report(path, finding.code, finding.message, finding.hint)

    def _check_program(self, tool: Declared[ToolSpec], program: SavedProgram) -> None:
        spec, place = tool.spec, tool.place
        # An unknown key may be meant for the kit.
        known = tool.intact(*program.kit_path) and tool.intact("args") and not tool.misspelt
        if program.kit:
            known &= self._check_members(tool.value(program.kit_path), place, program.kit_path)
        cycle = self._cycle_through([spec.name], program, set())
        if cycle and self._reports(spec.name, cycle):
            hint = "take one of them out of the other's kit"
            place.report(program.kit_path, "bad-program", str(ProgramCycle(cycle)), hint)
        kit, whole = self._kit_of(spec.name, program)
        specs = {name: each.spec for name, each in kit.items()}
        self._check_code(
            program.code, place, program.code_path, specs, spec.arg_names, known=known and whole
        )

    def _kit_of(self, name: str, program: SavedProgram) -> tuple[Kit, bool]:
        """Return the kit's tools that could be found, and whether those are all."""
        absent: list[LackpyError] = []
        try:
            kit = resolve_kit(
                program.kit, self._toolbox, self._kits, without=name, missing=absent.append
            )
        except LackpyError:
            return {}, False
        return kit, not absent

    def _cycle_through(self, trail: list[str], program: SavedProgram, seen: set[str]) -> list[str]:
        """Return a way back to the first program on the trail, from `program`, the last one."""
        kit, _ = self._kit_of(trail[-1], program)
        for tool in kit.values():
            spec = tool.binding.spec
            inner = self._program(spec)
            if inner is None or spec.name in seen:
                continue
            if spec.name == trail[0]:
                return [*trail, spec.name]
            seen.add(spec.name)
            if cycle := self._cycle_through([*trail, spec.name], inner, seen):
                return cycle
        return []

    def _check_examples(self, tool: Declared[ToolSpec]) -> None:
        for index, example in enumerate(tool.spec.examples):
            specs = {each.name: each for each in self._toolbox.specs()}
            path = ("examples", index, "code")
            self._check_code(example["code"], tool.place, path, specs, (), known=self._all_seen)

    def _check_cases(self, cases: Sequence[dict[str, Any]], place: Place, at: KeyPath) -> None:
        if self._reading.access.settings is not None or not self._reading.complete:
            return
        for index, case in enumerate(cases):
            if "as" in case:
                message = "`as` names a caller, but no manifest has `access`"
                hint = "add the roles, or name their manifest in the same run"
                place.report((*at, index, "as"), "bad-access", message, hint, key=True)

    def _check_code(
        self,
        code: str,
        place: Place,
        path: KeyPath,
        specs: dict[str, ToolSpec],
        arguments: Sequence[str],
        *,
        known: bool,
    ) -> None:
        """Report the code's mistakes. An undefined name is one only if all tools are `known`."""
        from lackpy_cli.program.check import UnknownName, mistakes
        from lackpy_cli.program.signatures import python_name

        # As plain variables, tools whose arguments are at fault may be called in any way.
        faulty = {each.spec.name for each in self._reading.tools if not each.intact("args")}
        variables = [*map(python_name, arguments), *faulty]
        for error in mistakes(code, specs, variables):
            if known or not isinstance(error, UnknownName):
                _report_in_code(place, path, error)


def _check_arguments_of_cases(tool: Declared[ToolSpec]) -> None:
    spec, place = tool.spec, tool.place
    for index, case in enumerate(spec.tests):
        if "error" in case:
            continue  # A wrong argument may be the very thing that it tests.
        for name in case.get("args", {}):
            path = ("tests", index, "args", name)
            if name not in spec.arg_names:
                message = f'{place.label} has no argument "{name}"'
                hint = suggest(name, spec.arg_names)
                place.report(path, "unknown-argument", message, hint, key=True)
            elif name in spec.fixed:
                message = f'the argument "{name}" of {place.label} is fixed'
                place.report(path, "unknown-argument", message, "leave it out", key=True)


def _report_in_code(place: Place, path: KeyPath, error: ProgramError) -> None:
    """Report a program's mistake, at its own line where the code is a YAML block."""
    manifest = place.manifest
    span = manifest.locate(place.written_at(path)).value
    reason = error.reason
    if path[-1] == "file" and error.line:
        reason = f"line {error.line} of this file: {reason}"
    elif error.line and manifest.lines[span.line - 1][span.column - 1 :].startswith("|"):
        line = min(span.line + error.line, len(manifest.lines))
        text = manifest.lines[line - 1].rstrip()
        span = Span(line, len(text) - len(text.lstrip()) + 1, line, len(text) + 1)
    hint = error.hint or "`lackpy tools show NAME` gives a tool's arguments"
    manifest.add(span, "bad-program", reason, hint)

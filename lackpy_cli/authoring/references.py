"""Check what names tools: kits, saved programs, examples and tests."""

from collections.abc import Sequence
from contextlib import suppress

from lackpy_cli.catalog.kits import KitCycle, flatten, resolve_kit, split_members
from lackpy_cli.core.call.templates import placeholders
from lackpy_cli.core.errors import LackpyError, ProgramError, UsageError, suggest
from lackpy_cli.core.spec.names import is_glob
from lackpy_cli.core.spec.provider import KeyPath
from lackpy_cli.core.spec.specs import SourceSpec, ToolSpec
from lackpy_cli.core.text.yamltext import Span
from lackpy_cli.manifest.document import Place
from lackpy_cli.manifest.reading import Declared, Reading
from lackpy_cli.program.provider import ProgramCycle
from lackpy_cli.service import LackpyService


class References:
    def __init__(
        self, reading: Reading, service: LackpyService, unseen: Sequence[SourceSpec]
    ) -> None:
        """Names that could come from an `unseen` source are left unjudged."""
        self._reading = reading
        self._service = service
        self._unseen = unseen
        self._cycles: set[frozenset[str]] = set()

    def check(self) -> None:
        for name, (members, place) in self._reading.kits.items():
            self._check_members(members, place, (), name)
        for tool in self._reading.tools:
            self._check_cases(tool)
            if tool.spec.provider == "program" and "code" in tool.spec.provider_config:
                self._check_program(tool)

    def _may_exist(self, name: str) -> bool:
        """Whether a name or glob could mean a tool that is out of sight."""
        start = name.partition("*")[0].partition("?")[0].partition("[")[0]
        prefixes = [f"{spec.prefix}_" if spec.prefix else "" for spec in self._unseen]
        fits = any(start.startswith(p) or (is_glob(name) and p.startswith(start)) for p in prefixes)
        return fits or not self._reading.complete

    def _check_members(
        self, members: str | list[str], place: Place, path: KeyPath, owner: str
    ) -> bool:
        """Returns whether all are known. A mistake within another kit is reported there alone."""
        kits, toolbox = self._service.project.kits, self._service.toolbox
        known = True
        aliases: dict[str, str] = {}
        for index, text in enumerate([members] if isinstance(members, str) else members):
            at = path if isinstance(members, str) else (*path, index)
            for member in split_members(text):
                try:
                    for alias, name in flatten([member], kits):
                        hidden = self._may_exist(name) and (
                            is_glob(name) or toolbox.get(name) is None
                        )
                        known &= not hidden
                        if aliases.setdefault(alias, name) != name:
                            raise UsageError(
                                f'the kit has two tools named "{alias}"; choose another alias'
                            )
                    if member not in kits and not hidden:
                        resolve_kit([member], toolbox, kits)
                except LackpyError as error:
                    known = False
                    if not isinstance(error, KitCycle) or self._is_news(error.names, owner):
                        message, _, hint = str(error).partition("; ")
                        place.report(at, "bad-kit", message, hint or "remove or mend this member")
        return known

    def _is_news(self, cycle: list[str], name: str) -> bool:
        """A cycle is one mistake, so only its first member reports it."""
        news = name in cycle and frozenset(cycle) not in self._cycles
        self._cycles |= {frozenset(cycle)} if news else set()
        return news

    def _check_program(self, tool: Declared[ToolSpec]) -> None:
        spec, place, path = tool.spec, tool.place, ("provider_config", "kit")
        members = spec.provider_config.get("kit", [])
        known = (
            self._check_members(members, place, path, "")
            and tool.intact(*path)
            and tool.intact("args")
        )
        specs, absent = {}, list[LackpyError]()
        try:
            self._service.toolbox.providers.require("program").kit(spec)
        except ProgramCycle as cycle:
            if self._is_news(cycle.names, spec.name):
                place.report(
                    path, "bad-program", str(cycle), "take one of them out of the other's kit"
                )
        except LackpyError:
            known = False
        with suppress(LackpyError):
            kit = resolve_kit(
                members,
                self._service.toolbox,
                self._service.project.kits,
                without=spec.name,
                missing=absent.append,
            )
            specs = {name: each.spec for name, each in kit.items()}
        code, path = spec.provider_config["code"], ("provider_config", "code")
        self._check_code(code, place, path, specs, spec.arg_names, known=known)
        for name in placeholders(spec.provider_config.get("intent")):
            if name not in spec.arg_names and tool.intact("args"):
                place.report(
                    ("provider_config", "intent"),
                    "unknown-argument",
                    f'"{{{name}}}" is not an argument',
                    suggest(name, spec.arg_names),
                )

    def _check_cases(self, tool: Declared[ToolSpec]) -> None:
        spec = tool.spec
        for index, example in enumerate(spec.examples):
            specs = {each.name: each for each in self._service.toolbox.specs()}
            known = self._reading.complete and not self._unseen
            path: KeyPath = ("examples", index, "code")
            self._check_code(example["code"], tool.place, path, specs, (), known=known)
        for index, case in enumerate(spec.tests if tool.intact("args") else ()):
            for name in (
                case.get("args", {}).keys() - {*spec.arg_names} if "error" not in case else ()
            ):
                path = ("tests", index, "args", name)
                message = f'{tool.place.label} has no argument "{name}"'
                tool.place.report(
                    path, "unknown-argument", message, suggest(name, spec.arg_names), key=True
                )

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
        from lackpy_cli.program.check import UnknownName, mistakes
        from lackpy_cli.program.signatures import python_name

        faulty = {each.spec.name for each in self._reading.tools if not each.intact("args")}
        variables = [*map(python_name, arguments), *faulty]
        for error in mistakes(code, specs, variables):
            if known or not isinstance(error, UnknownName):
                _report_in_code(place, path, error)


def _report_in_code(place: Place, path: KeyPath, error: ProgramError) -> None:
    """In a block of code, at the very line."""
    document = place.document
    message, _, hint = error.reason.partition("; ")
    span = document.locate(place.written_at(path))[1]
    if error.line and document.lines[span.line - 1][span.column - 1 :].startswith("|"):
        line = min(span.line + error.line, len(document.lines))
        text = document.lines[line - 1].rstrip()
        span = Span(line, len(text) - len(text.lstrip()) + 1, line, len(text) + 1)
    document.add(
        span, "bad-program", message, hint or "`lackpy tools show NAME` gives a tool's arguments"
    )

"""A plan as a file."""

import datetime
import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from lackpy_cli.errors import UsageError
from lackpy_cli.program.execution import Program
from lackpy_cli.program.plan import Call, Moment, Plan, Step, concealer, from_storable, to_storable
from lackpy_cli.program.target import PLAN_AGAIN, FindKit, Target, differs, file_digests
from lackpy_cli.system.cache import digest
from lackpy_cli.system.files import write_file
from lackpy_cli.text.values import dumps

FORMAT_VERSION = 1


@dataclass(frozen=True)
class PlanFile:
    plan: Plan
    """As a person may see it."""
    code: str
    arguments: Mapping[str, Any]
    kit: list[str]
    moment: Moment
    target: Target
    files: dict[str, str | None]
    """A digest of each file that a change may overwrite; None for one that is not there."""
    intent: str | None

    @classmethod
    def of(
        cls,
        program: Program,
        plan: Plan,
        steps: Sequence[Step],
        find_kit: FindKit,
        intent: str | None,
    ) -> "PlanFile":
        """`steps` are the rehearsal's. Raises UsageError where the file would hold a secret."""
        conceal = concealer(steps)
        for what, value in (("program", program.code), ("arguments", dict(program.variables))):
            if conceal(value) != value:
                raise UsageError(
                    f"its {what} would put a secret in the plan",
                    "have the program read it from a file, or fix that argument to a ${VARIABLE}",
                )
        used = program.used
        return cls(
            Plan(plan.shown(), plan.partial),
            program.code,
            program.variables,
            [f"{name}={tool.alias_of}" if tool.alias_of else name for name, tool in used.items()],
            program.moment,
            Target.of(used, find_kit, program.moment.seed),
            file_digests(plan.overwrites),
            conceal(intent),
        )

    @property
    def id(self) -> str:
        """What its journal knows it by. Reformatting the file does not change it."""
        return digest(self.moment.time.isoformat(), str(self.moment.seed))[:16]

    def write(self, path: Path) -> None:
        record = {
            "format_version": FORMAT_VERSION,
            "intent": self.intent,
            "calls": [call._asdict() for call in self.plan],
            "partial": self.plan.partial,
            "program": self.code.split("\n"),  # As lines, so that a diff can be read.
            "arguments": _each(to_storable, self.arguments),
            "kit": self.kit,
            **asdict(self.target),
            "files": self.files,
            "time": self.moment.time.isoformat(),
            "seed": self.moment.seed,
        }
        write_file(path, (dumps(record, indent=2) + "\n").encode(errors="backslashreplace"))

    @classmethod
    def parse(cls, text: str, name: str) -> "PlanFile":
        hint = "`run`, `call` or `delegate` writes one with --plan"
        try:
            record = json.loads(text)
            if record["format_version"] != FORMAT_VERSION:
                raise UsageError(
                    f"{name} has format_version {dumps(record['format_version'])}",
                    f"upgrade lackpy, or {PLAN_AGAIN}",
                )
            record = {"arguments": {}, "variables": {}, "scripts": {}, "files": {}} | record
            calls = [Call(str(call["tool"]), dict(call["args"])) for call in record["calls"]]
            digests = [dict(record[key]) for key in ("tools", "variables", "scripts")]
            return cls(
                Plan(calls, bool(record["partial"])),
                "\n".join(record["program"]),
                _each(from_storable, dict(record["arguments"])),
                [str(member) for member in record["kit"]],
                Moment(datetime.datetime.fromisoformat(record["time"]), int(record["seed"])),
                Target(record["profile"], *digests),
                dict(record["files"]),
                record["intent"],
            )
        except (KeyError, ValueError, TypeError, RecursionError) as error:
            cause = f"it has no {error}" if isinstance(error, KeyError) else error
            raise UsageError(f"{name} is not a plan ({cause})", hint) from error

    def program(self, find_kit: FindKit) -> Program:
        """Raises ApprovalDenied unless the calls would go where they were planned to."""
        self.target.require_environment(self.moment.seed)
        try:
            kit = find_kit(self.kit, "") if self.kit else {}
        except UsageError as error:
            raise differs(f"the set of tools ({error.message})") from error
        self.target.require_tools(kit, find_kit)
        return Program(self.code, kit, self.arguments, self.moment)


def _each(convert: Callable[[Any], Any], value: Any) -> Any:
    """Convert at every level of a mapping, since `call --plan` nests the call's arguments."""
    if isinstance(value := convert(value), Mapping):
        return {key: _each(convert, item) for key, item in value.items()}
    return value

"""A plan as a file: reviewed once, and then carried out exactly or not at all."""

import datetime
import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from lackpy_cli.call import templates
from lackpy_cli.call.environment import current_environment
from lackpy_cli.call.secrets import is_secret_variable, mask
from lackpy_cli.catalog.kits import Kit
from lackpy_cli.catalog.tool import Tool
from lackpy_cli.errors import ApprovalDenied, LackpyError, UsageError
from lackpy_cli.program.approval import listed
from lackpy_cli.program.execution import Program
from lackpy_cli.program.plan import Call, Plan
from lackpy_cli.program.sandbox import Moment
from lackpy_cli.system.cache import digest
from lackpy_cli.system.files import write_file
from lackpy_cli.text.values import dumps

FORMAT_VERSION = 1
_PLAN_AGAIN = "nothing was changed; make a new plan with --plan"
_ADDRESS = re.compile(r"(?P<scheme>[\w+]+://)(?:[^/]*@)?(?P<place>[^?#]*)")

FindKit = Callable[[list[str], str], Kit]
"""Resolves a kit's members, passing over one name."""


@dataclass(frozen=True)
class PlanFile:
    plan: Plan
    """With secrets masked."""
    code: str
    kit: list[str]
    fingerprints: dict[str, str]
    moment: Moment
    profile: str | None
    intent: str | None = None

    @classmethod
    def of(cls, program: Program, plan: Plan, find_kit: FindKit, intent: str | None) -> "PlanFile":
        if mask(program.code) != program.code:
            raise UsageError("the program holds a secret, so no plan is written")
        members = [
            f"{name}={tool.alias_of}" if tool.alias_of else name
            for name, tool in program.used.items()
        ]
        fingerprints = {name: _fingerprint(tool, find_kit) for name, tool in program.used.items()}
        profile = current_environment().profile
        return cls(
            _masked(plan),
            program.code,
            members,
            fingerprints,
            program.moment,
            profile,
            mask(intent),
        )

    def write(self, path: Path) -> None:
        record = {
            "format_version": FORMAT_VERSION,
            "intent": self.intent,
            "profile": self.profile,
            "calls": [call._asdict() for call in self.plan],
            "partial": self.plan.partial,
            "program": self.code.split("\n"),  # As lines, so that a diff can be read.
            "kit": self.kit,
            "tools": self.fingerprints,
            "time": self.moment.time.isoformat(),
            "seed": self.moment.seed,
        }
        write_file(path, (dumps(record, indent=2) + "\n").encode(errors="backslashreplace"))

    @classmethod
    def parse(cls, text: str, name: str) -> "PlanFile":
        try:
            record = json.loads(text)
            if record["format_version"] != FORMAT_VERSION:
                raise UsageError(
                    f"{name} has format_version {dumps(record['format_version'])}",
                    "upgrade lackpy, or make a new plan with --plan",
                )
            calls = [Call(str(call["tool"]), dict(call["args"])) for call in record["calls"]]
            return cls(
                Plan(calls, bool(record["partial"])),
                "\n".join(record["program"]),
                [str(member) for member in record["kit"]],
                dict(record["tools"]),
                Moment(datetime.datetime.fromisoformat(record["time"]), int(record["seed"])),
                record["profile"],
                record["intent"],
            )
        except KeyError as error:
            cause = f"it has no {dumps(error.args[0])}"
        except (ValueError, TypeError, RecursionError) as error:
            cause = str(error)
        raise UsageError(
            f"{name} is not a plan ({cause})", "`run` or `delegate` writes one with --plan"
        )

    def program(self, find_kit: FindKit) -> Program:
        """Raises ApprovalDenied unless the profile and the tools are those that were planned."""
        profile = current_environment().profile
        if profile != self.profile:
            raise ApprovalDenied(
                f"the plan was made with {_profile(self.profile)}, and this is {_profile(profile)}",
                "nothing was changed; choose the same with --profile",
            )
        try:
            kit = find_kit(self.kit, "") if self.kit else {}
        except UsageError as error:
            raise ApprovalDenied(
                f"the tools differ from the plan's: {error.message}", _PLAN_AGAIN
            ) from None
        for name, tool in kit.items():
            if _fingerprint(tool, find_kit) != self.fingerprints.get(name):
                raise ApprovalDenied(
                    f"the tool {name}, or its address, differs from the plan's", _PLAN_AGAIN
                )
        return Program(self.code, kit, moment=self.moment)

    def require_same(self, plan: Plan) -> None:
        """Raises ApprovalDenied unless this is the plan that was written."""
        now = _masked(plan)
        if [call.key for call in now] == [call.key for call in self.plan]:
            if now.partial == self.plan.partial:
                return
            raise ApprovalDenied("it differs from the plan in whether it is partial", _PLAN_AGAIN)
        lines = [
            "the program would now make other changes than the plan's",
            f"planned: {listed(self.plan.calls) or 'none'}",
            f"now: {listed(now.calls) or 'none'}",
            _PLAN_AGAIN,
        ]
        raise ApprovalDenied("\n".join(lines))


def _profile(name: str | None) -> str:
    return f'the profile "{name}"' if name else "no profile"


def _masked(plan: Plan) -> Plan:
    return Plan([Call(call.tool, mask(call.args)) for call in plan], plan.partial)


def _fingerprint(tool: Tool, find_kit: FindKit) -> str:
    """What a call would do. It leaves out paths and credentials, which differ between machines."""
    spec = tool.binding.spec
    settings = [spec.provider_config, spec.fixed, spec.source and spec.source.provider_config]
    parts: list[Any] = [spec.to_listing(), mask(settings), _addresses(settings)]
    try:
        saved = tool.binding.provider.program(spec)
        inner = find_kit(saved.kit, spec.name) if saved else {}
    except LackpyError:
        inner = {}
    parts += [[name, _fingerprint(each, find_kit)] for name, each in inner.items()]
    return digest(json.dumps(parts, sort_keys=True, default=str))[:16]


def _addresses(settings: Any) -> list[str]:
    """A plan for staging must not reach production, even where no profile tells them apart."""
    variables = current_environment().variables
    addresses = []
    for name in sorted(set(templates.variables(settings))):
        if not is_secret_variable(name) and (found := _ADDRESS.match(variables.get(name, ""))):
            addresses.append(found["scheme"] + found["place"].rstrip("/"))
    return addresses

"""A plan as a file, and what binds it to its target."""

import datetime
import hashlib
import json
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from lackpy_cli.call import templates
from lackpy_cli.call.environment import current_environment
from lackpy_cli.call.masking import Secrets
from lackpy_cli.call.secrets import is_credential_header, is_secret_variable, mask
from lackpy_cli.catalog.kits import Kit
from lackpy_cli.catalog.tool import Tool
from lackpy_cli.errors import ApprovalDenied, LackpyError, UsageError
from lackpy_cli.program.execution import Program
from lackpy_cli.program.plan import (
    Call,
    Moment,
    Plan,
    from_storable,
    names_credential,
    to_storable,
    without_passwords,
)
from lackpy_cli.system.cache import digest
from lackpy_cli.system.files import write_file
from lackpy_cli.text.values import dumps

FORMAT_VERSION = 1
PLAN_AGAIN = "make a new plan with --plan"
MAX_SCRIPT_BYTES = 2**20

_ADDRESS = re.compile(r"(?P<scheme>[\w+]+://)(?:[^/]*@)?(?P<place>[^?#]*)")
_USER_AND_PASSWORD = re.compile(r"(?<=://)[^/\s]*@")
_PAIR = re.compile(r"(?<![\w-])([\w-]+)=[^&\s]*")
_HOST = re.compile(r"^(?:[\w+]+://)?[^/?#]*")
# How a shell, Python or JavaScript reads a variable.
_READS_VARIABLE = re.compile(
    r"""(?:\$\{?|environ(?:\.get\(|\[)["']|getenv\(["']|variables(?:\.get\(|\[)["']|process\.env\.)"""
    r"([A-Za-z_]\w*)"
)
_OF_THE_MACHINE = re.compile(
    r"PATH|HOME|USER|LOGNAME|(OLD)?PWD|SHELL|TERM|TMPDIR|LANG|LC_\w+|HOSTNAME|CI|_|LACKPY_\w+"
)
_NAMES_A_PLACE = re.compile(r"HOST|URL|URI|ADDR|ENDPOINT|SERVER|DSN|DATABASE|REGION|CLUSTER")
_READ_BY_LIBPQ = ("PGHOST", "PGHOSTADDR", "PGPORT", "PGDATABASE", "PGSERVICE", "PGOPTIONS")
_NOT_THE_TARGET = ("auth", "tls", "timeout", "retry")

FindKit = Callable[[list[str], str], Kit]
"""Resolves a kit's members, passing over one name."""


@dataclass(frozen=True)
class PlanFile:
    plan: Plan
    """As a person may see it."""
    code: str
    kit: list[str]
    moment: Moment
    profile: str | None
    fingerprints: dict[str, str]
    """A digest of each tool's declaration."""
    variables: dict[str, str] = field(default_factory=dict)
    """A digest of each variable that decides where calls go. Release 0.1 kept none."""
    files: dict[str, str | None] = field(default_factory=dict)
    """A digest of each file that is overwritten; None for one that is not there."""
    arguments: Mapping[str, Any] = field(default_factory=dict)
    intent: str | None = None

    @classmethod
    def of(cls, program: Program, plan: Plan, find_kit: FindKit, intent: str | None) -> "PlanFile":
        """Raises UsageError where the file would hold a secret."""
        conceal = Concealer()
        conceal.learn(plan)
        for what, value in (("program", program.code), ("arguments", dict(program.variables))):
            if conceal(value) != value:
                raise UsageError(
                    f"its {what} would put a secret in the plan",
                    "have the program read it from a file, or fix that argument to a ${VARIABLE}",
                )
        used = program.used
        variables = set(_variables_of(used, find_kit))
        return cls(
            Plan([Call(call.tool, conceal(call.args)).shown() for call in plan], plan.partial),
            program.code,
            [f"{name}={tool.alias_of}" if tool.alias_of else name for name, tool in used.items()],
            program.moment,
            current_environment().profile,
            {name: _fingerprint(tool, find_kit) for name, tool in used.items()},
            {name: _digest_of(name, program.moment) for name in sorted(variables)},
            file_digests(plan.overwrites),
            program.variables,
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
            "profile": self.profile,
            "calls": [call._asdict() for call in self.plan],
            "partial": self.plan.partial,
            "program": self.code.split("\n"),  # As lines, so that a diff can be read.
            "arguments": {
                name: _each(to_storable, value) for name, value in self.arguments.items()
            },
            "kit": self.kit,
            "tools": self.fingerprints,
            "variables": self.variables,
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
            calls = [Call(str(call["tool"]), dict(call["args"])) for call in record["calls"]]
            arguments = dict(record.get("arguments", {}))
            return cls(
                Plan(calls, bool(record["partial"])),
                "\n".join(record["program"]),
                [str(member) for member in record["kit"]],
                Moment(datetime.datetime.fromisoformat(record["time"]), int(record["seed"])),
                record["profile"],
                dict(record["tools"]),
                dict(record.get("variables", {})),
                dict(record.get("files", {})),
                {name: _each(from_storable, value) for name, value in arguments.items()},
                record["intent"],
            )
        except KeyError as error:
            cause = f"it has no {dumps(error.args[0])}"
            raise UsageError(f"{name} is not a plan ({cause})", hint) from error
        except (ValueError, TypeError, RecursionError) as error:
            raise UsageError(f"{name} is not a plan ({error})", hint) from error

    def program(self, find_kit: FindKit) -> Program:
        """Raises ApprovalDenied unless the calls would go where they were planned to."""
        profile = current_environment().profile
        if profile != self.profile:
            raise ApprovalDenied(
                f"the plan was made with {_profile(self.profile)}, and this is {_profile(profile)}",
                "nothing was changed; choose the same with --profile",
            )
        try:
            kit = find_kit(self.kit, "") if self.kit else {}
        except UsageError as error:
            raise _differs(f"the set of tools ({error.message})") from error
        for name, planned in self.variables.items():
            if _digest_of(name, self.moment) != planned:
                raise _differs(f"the value of {name}")
        for name, tool in kit.items():
            if _fingerprint(tool, find_kit) != self.fingerprints.get(name):
                raise _differs(f"the tool {name}, or its address,")
        return Program(self.code, kit, self.arguments, self.moment)


def _each(convert: Callable[[Any], Any], value: Any) -> Any:
    """`call --plan` keeps the call's arguments in one variable, and any of them may be bytes."""
    if isinstance(value := convert(value), dict):
        return {key: convert(item) for key, item in value.items()}
    return value


class Concealer:
    """Masks lackpy's secrets and, wherever else they appear, the passwords that calls send."""

    def __init__(self) -> None:
        self._passwords = Secrets({})

    def learn(self, calls: Iterable[Call]) -> None:
        found: list[str] = []
        without_passwords([call.args for call in calls], found)
        for password in found:
            self._passwords.remember(password)

    def __call__(self, value: Any) -> Any:
        return self._passwords.mask(mask(without_passwords(value)))


def _differs(what: str) -> ApprovalDenied:
    return ApprovalDenied(f"{what} differs from the plan's", f"nothing was changed; {PLAN_AGAIN}")


def _profile(name: str | None) -> str:
    return f'the profile "{name}"' if name else "no profile"


def file_digests(paths: Iterable[Path]) -> dict[str, str | None]:
    directory = current_environment().directory
    digests: dict[str, str | None] = {}
    for path in dict.fromkeys(paths):
        name = os.path.relpath(directory / path, directory)
        digests[name] = None
        if (directory / path).is_file():
            with open(directory / path, "rb") as file:
                digests[name] = hashlib.file_digest(file, "sha256").hexdigest()
    return digests


def _settings(tool: Tool) -> list[Any]:
    spec = tool.binding.spec
    return [spec.provider_config, spec.fixed, spec.source and spec.source.provider_config]


def _inner_kit(tool: Tool, find_kit: FindKit) -> Kit:
    try:
        saved = tool.binding.provider.program(tool.binding.spec)
        return find_kit(saved.kit, tool.binding.spec.name) if saved else {}
    except LackpyError:
        return {}


def _fingerprint(tool: Tool, find_kit: FindKit) -> str:
    """What a call would do. Stored plans hold it, so it must stay the same for the same tool."""
    spec, settings = tool.binding.spec, _settings(tool)
    parts: list[Any] = [spec.to_listing(), mask(settings), _addresses(settings)]
    inner = _inner_kit(tool, find_kit)
    parts += [[name, _fingerprint(each, find_kit)] for name, each in inner.items()]
    if "file" in spec.provider_config and (saved := tool.binding.provider.program(spec)):
        parts.append(saved.code)
    return digest(json.dumps(parts, sort_keys=True, default=str))[:16]


def _addresses(settings: Any) -> list[str]:
    variables = current_environment().variables
    addresses = []
    for name in sorted(set(templates.variables(settings))):
        if not is_secret_variable(name) and (found := _ADDRESS.match(variables.get(name, ""))):
            addresses.append(found["scheme"] + found["place"].rstrip("/"))
    return addresses


def _digest_of(variable: str, moment: Moment) -> str:
    """The value may be a secret that nothing marks as one, such as a webhook's address."""
    value = current_environment().variables.get(variable, "")
    return digest(str(moment.seed), _without_login(value).rstrip("/"))[:16]


def _variables_of(kit: Kit, find_kit: FindKit) -> Iterator[str]:
    """All that the tools are seen to read, but for credentials, which differ between people."""
    variables = current_environment().variables
    for tool in kit.values():
        declared = list(_variables_in(_settings(tool)))
        yield from declared
        texts = [*templates.strings_in(_settings(tool)), *(variables.get(n, "") for n in declared)]
        if any(text.startswith(("postgres://", "postgresql://")) for text in texts):
            yield from _READ_BY_LIBPQ
        if inner := _inner_kit(tool, find_kit):
            yield from _variables_of(inner, find_kit)
            continue
        code = [templates.literal_text(text.replace("$${", "$")) for text in texts]
        code += _scripts(tool)
        for name in _READS_VARIABLE.findall("\n".join(code)):
            # One that is not set is far more often a switch, such as DEBUG, than a target.
            matters = name in variables or _NAMES_A_PLACE.search(name)
            if matters and not (names_credential(name) or _OF_THE_MACHINE.fullmatch(name)):
                yield name


def _variables_in(setting: Any, key: str = "", parent: str = "") -> Iterator[str]:
    is_credential = names_credential(key) or (parent == "headers" and is_credential_header(key))
    if is_credential or key in _NOT_THE_TARGET:
        return
    if isinstance(setting, dict):
        for name, item in setting.items():
            yield from _variables_in(item, str(name), key)
    elif isinstance(setting, list):
        for item in setting:
            yield from _variables_in(item, key, parent)
    elif isinstance(setting, str):
        text = _without_login(setting)
        host = _HOST.findall(text) if key.endswith("url") else []
        yield from templates.variables(host)  # Whatever its name, this one is an address.
        yield from (name for name in templates.variables(text) if not names_credential(name))


def _without_login(text: str) -> str:
    text = _USER_AND_PASSWORD.sub("", text)
    return _PAIR.sub(lambda pair: "" if names_credential(pair[1]) else pair[0], text)


def _scripts(tool: Tool) -> Iterator[str]:
    """The text of the project's own files that a command or a Python tool runs."""
    spec = tool.binding.spec
    declared = spec.source or spec
    folders = (declared.folder.resolve(), current_environment().directory)
    for path in tool.binding.provider.named_paths(declared):
        is_ours = any(path.is_relative_to(folder) for folder in folders)
        if is_ours and path.is_file() and path.stat().st_size <= MAX_SCRIPT_BYTES:
            yield path.read_text(errors="replace")

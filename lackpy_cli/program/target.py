"""What decides where a plan's changes go. A plan keeps it as digests, which `apply` compares."""

import hashlib
import json
import os
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from lackpy_cli.call import templates
from lackpy_cli.call.environment import current_environment
from lackpy_cli.call.secrets import mask
from lackpy_cli.catalog.kits import Kit
from lackpy_cli.catalog.tool import Tool
from lackpy_cli.errors import ApprovalDenied, LackpyError
from lackpy_cli.program.concealing import names_credential
from lackpy_cli.system.cache import digest
from lackpy_cli.text.credentials import is_credential_header, is_secret_variable

PLAN_AGAIN = "make a new plan with --plan"
MAX_SCRIPT_BYTES = 2**20

_SCRIPT_SUFFIXES = (".py", ".sh", ".bash", ".js", ".mjs", ".ts", ".rb", ".pl")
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
class Target:
    """Each field is a key of the plan's file. Release 0.1 kept only the first two."""

    profile: str | None
    tools: dict[str, str]
    """A digest of each tool's declaration."""
    variables: dict[str, str]
    scripts: dict[str, str]
    """For each tool that runs scripts of the project's, a digest of them."""

    @classmethod
    def of(cls, kit: Kit, find_kit: FindKit, salt: int) -> "Target":
        reached = list(_reached(kit, find_kit))
        variables = {name for tool in reached for name in _variables_of(tool)}
        return cls(
            current_environment().profile,
            {name: _fingerprint(tool, find_kit) for name, tool in kit.items()},
            {name: _variable_digest(name, salt) for name in sorted(variables)},
            _script_digests(reached),
        )

    def require_environment(self, salt: int) -> None:
        """Raises ApprovalDenied, like the two methods below. It contacts no server."""
        profile = current_environment().profile
        if profile != self.profile:
            raise ApprovalDenied(
                f"the plan was made with {_profile(self.profile)}, and this is {_profile(profile)}",
                "nothing was changed; choose the same with --profile",
            )
        for name, planned in self.variables.items():
            if _variable_digest(name, salt) != planned:
                raise differs(f"the value of {name}")

    def require_tools(self, kit: Kit, find_kit: FindKit) -> None:
        for name, tool in kit.items():
            forms = (_fingerprint(tool, find_kit, as_in_0_1=old) for old in (False, True))
            if self.tools.get(name, "") not in forms:
                raise differs(f"the tool {name}, or its address,")

    def require_scripts(self, kit: Kit, find_kit: FindKit) -> None:
        now = _script_digests(_reached(kit, find_kit))
        for name, planned in self.scripts.items():
            if now.get(name) != planned:
                raise differs(f"the script that {name} runs")


def differs(what: str) -> ApprovalDenied:
    return ApprovalDenied(f"{what} differs from the plan's", f"nothing was changed; {PLAN_AGAIN}")


def _profile(name: str | None) -> str:
    return f'the profile "{name}"' if name else "no profile"


def file_digests(paths: Iterable[Path]) -> dict[str, str | None]:
    """Return each file's SHA-256, or None where there is no file, by its relative path."""
    directory = current_environment().directory
    digests: dict[str, str | None] = {}
    for path in dict.fromkeys(directory / each for each in paths):
        name = os.path.relpath(path, directory)
        digests[name] = None
        if path.is_file():
            with open(path, "rb") as file:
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


def _reached(kit: Kit, find_kit: FindKit) -> Iterator[Tool]:
    """The kit's tools, with each saved program replaced by the tools of its own kit."""
    for tool in kit.values():
        inner = _inner_kit(tool, find_kit)
        yield from _reached(inner, find_kit) if inner else [tool]


def _fingerprint(tool: Tool, find_kit: FindKit, *, as_in_0_1: bool = False) -> str:
    """What a call would do. Stored plans hold it, so it must stay the same for the same tool."""
    spec, settings = tool.binding.spec, _settings(tool)
    listing = spec.to_listing()
    if as_in_0_1 and spec.source:
        listing["args"] = list(_arguments_in_0_1(listing["args"]))
    parts: list[Any] = [listing, mask(settings), list(_addresses(settings))]
    inner = _inner_kit(tool, find_kit)
    parts += [
        [name, _fingerprint(each, find_kit, as_in_0_1=as_in_0_1)] for name, each in inner.items()
    ]
    if "file" in spec.provider_config and (saved := tool.binding.provider.program(spec)):
        parts.append(saved.code)
    return digest(json.dumps(parts, sort_keys=True, default=str))[:16]


def _arguments_in_0_1(arguments: list[dict[str, Any]]) -> Iterator[dict[str, Any]]:
    """Discovered arguments as release 0.1 listed them: with few bounds, and no subtype's fields."""
    for argument in _schema_in_0_1(arguments):
        schema = argument.pop("schema", {})
        if schema.get("items", {}).keys() <= {"type"}:
            schema.pop("items", None)
        yield argument | {"schema": schema} if schema else argument


def _schema_in_0_1(node: Any) -> Any:
    def was_listed(key: str, value: Any) -> bool:
        if isinstance(value, dict):
            return not str(value.get("description")).startswith("Only for ")
        if key in ("minimum", "maximum"):
            return type(value) is int and value >= 0
        return key not in ("exclusiveMinimum", "exclusiveMaximum", "multipleOf")

    if isinstance(node, dict):
        return {key: _schema_in_0_1(each) for key, each in node.items() if was_listed(key, each)}
    if isinstance(node, list):
        return [_schema_in_0_1(each) for each in node if was_listed("", each)]
    return node


def _addresses(settings: Any) -> Iterator[str]:
    variables = current_environment().variables
    for name in sorted(set(templates.variables(settings))):
        if not is_secret_variable(name) and (found := _ADDRESS.match(variables.get(name, ""))):
            yield found["scheme"] + found["place"].rstrip("/")


def _variable_digest(name: str, salt: int) -> str:
    """The value may be a secret that nothing marks as one, such as a webhook's address."""
    value = current_environment().variables.get(name, "")
    return digest(str(salt), _without_login(value).rstrip("/"))[:16]


def _variables_of(tool: Tool) -> Iterator[str]:
    """All that the tool is seen to read, but for credentials, which differ between people."""
    variables, settings = current_environment().variables, _settings(tool)
    declared = list(_variables_in(settings))
    yield from declared
    texts = [*templates.strings_in(settings), *(variables.get(name, "") for name in declared)]
    if any(text.startswith(("postgres://", "postgresql://")) for text in texts):
        yield from _READ_BY_LIBPQ
    code = [templates.literal_text(text.replace("$${", "$")) for text in texts]
    code += [path.read_text(errors="replace") for path in _own_files(tool)]
    for name in _READS_VARIABLE.findall("\n".join(code)):
        # One that is not set is far more often a switch, such as DEBUG, than a target.
        if (name in variables or _NAMES_A_PLACE.search(name)) and _may_name_target(name):
            yield name


def _may_name_target(variable: str) -> bool:
    return not (names_credential(variable) or _OF_THE_MACHINE.fullmatch(variable))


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
    elif isinstance(setting, str) and key == "inherit_env":
        yield from filter(_may_name_target, [setting])
    elif isinstance(setting, str):
        text = _without_login(setting)
        host = _HOST.findall(text) if key.endswith("url") else []
        yield from templates.variables(host)  # Whatever its name, this one is an address.
        yield from (name for name in templates.variables(text) if not names_credential(name))


def _without_login(text: str) -> str:
    text = _USER_AND_PASSWORD.sub("", text)
    return _PAIR.sub(lambda pair: "" if names_credential(pair[1]) else pair[0], text)


def _own_files(tool: Tool) -> Iterator[Path]:
    """The project's files that a tool's declaration names, such as its module or its script."""
    declared = tool.binding.spec.source or tool.binding.spec
    folders = (declared.folder.resolve(), current_environment().directory)
    for path in tool.binding.provider.named_paths(declared):
        is_ours = any(path.is_relative_to(folder) for folder in folders)
        if is_ours and path.is_file() and path.stat().st_size <= MAX_SCRIPT_BYTES:
            yield path


def _script_digests(tools: Iterable[Tool]) -> dict[str, str]:
    """Scripts alone count: a command may also name a database or a log, which its calls change."""
    digests = {}
    for tool in tools:
        texts = [(path.suffix, path.read_text(errors="replace")) for path in _own_files(tool)]
        code = [text for suffix, text in texts if suffix in _SCRIPT_SUFFIXES or text[:2] == "#!"]
        if code:
            digests[tool.spec.name] = digest(*code)[:16]
    return digests

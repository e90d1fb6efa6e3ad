"""Profiles: named sets of variables, such as staging and production.

A profile may take a secret from a command or a file. None is read until a tool needs it.
"""

import copy
import os
import subprocess
import threading
import time
from collections.abc import Iterable, Iterator, Mapping, MutableMapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

from lackpy_cli.call import templates
from lackpy_cli.call.context import current_call
from lackpy_cli.call.environment import Environment
from lackpy_cli.call.secrets import excerpt, remember
from lackpy_cli.call.templates import UnsetVariable, fill
from lackpy_cli.errors import ToolError, UsageError, explain, suggest
from lackpy_cli.text.credentials import MIN_LENGTH_IF_UNUSED, URL_PASSWORD, is_secret_variable

COMMAND_SECONDS = 60
KEEP_SECONDS = 300
"""A command's answer is often a token that expires, so a server asks again now and then."""
MAX_BYTES = 2**20


class Secret:
    """A variable whose value is made from a template, in the environment where it is declared."""

    def __init__(self, name: str, template: Any, folder: Path, environment: Environment) -> None:
        self.name = name
        self._template = template
        self._folder = folder
        self._environment = environment
        self.declaration = repr((type(self).__name__, template, folder))

    def read(self) -> str:
        """Raises ToolError."""
        with self._environment.active():
            try:
                value = self._fetch()
            except ToolError as error:
                raise ToolError(f"cannot read {self.name}: {error.message}", error.hint) from error
            except OSError as error:
                raise ToolError(f"cannot read {self.name}: {explain(error)}") from error
            for text in (value, *URL_PASSWORD.findall(value)):
                remember(text)
        return value

    def identity(self) -> str:
        """Return a text that tells where the secret comes from, without reading it."""
        plain = dict(self._environment.variables)
        used = [plain.get(name) for name in templates.variables(self._template)]
        return f"{self.declaration} {used}"

    def _fetch(self) -> str:
        """Fill the template, which holds another secret, as an address with a password does."""
        return str(fill(self._template))


class FileSecret(Secret):
    """Read at each use, since whoever mounts such a file replaces it when the secret rotates."""

    def identity(self) -> str:
        changed = 0
        with suppress(OSError, ToolError), self._environment.active():
            changed = self._path().stat().st_mtime_ns
        return f"{super().identity()} {changed}"

    def _fetch(self) -> str:
        with self._path().open("rb") as file:
            return _as_secret(file.read(MAX_BYTES + 1), str(self._path()))

    def _path(self) -> Path:
        return self._folder / Path(fill(self._template)).expanduser()


class CommandSecret(Secret):
    def __init__(self, name: str, template: Any, folder: Path, environment: Environment) -> None:
        super().__init__(name, template, folder, environment)
        self._lock = threading.Lock()
        self._value = ""
        self._expiry = 0.0

    def _fetch(self) -> str:
        # Calls that run side by side must not each ask for a passphrase.
        with self._lock:
            if not self._value or time.monotonic() > self._expiry:
                self._value = self._run()
                self._expiry = time.monotonic() + KEEP_SECONDS
            return self._value

    def _run(self) -> str:
        program, *arguments = fill(self._template)
        argv = [os.path.expanduser(program), *arguments]
        inherited = dict(self._environment.variables)
        for name in self._environment.private:
            inherited.pop(name, None)
        seconds = min(COMMAND_SECONDS, current_call().remaining() or COMMAND_SECONDS)
        try:
            # It keeps the terminal, to ask for a passphrase, but not stdin, which may carry MCP.
            done = subprocess.run(
                argv,
                cwd=self._folder,
                env=inherited,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=seconds,
            )
        except subprocess.TimeoutExpired:  # Not chained: it holds the output.
            hint = "run it yourself to see what it waits for"
            raise ToolError(f"{argv[0]} gave no answer in {seconds:.0f} s", hint) from None
        if done.returncode != 0:
            # What it printed on stdout may be the secret, so only stderr is shown.
            reason = excerpt(done.stderr.decode(errors="replace"), 500) or "it gave no reason"
            raise ToolError(f"{argv[0]} exited with code {done.returncode}: {reason}")
        return _as_secret(done.stdout, f"the output of {argv[0]}")


def _as_secret(data: bytes, origin: str) -> str:
    if len(data) > MAX_BYTES:
        raise ToolError(f"{origin} is larger than 1 MiB", "it must hold the secret alone")
    try:
        text = data.decode("utf-8-sig").strip()
    except UnicodeDecodeError:  # Not chained: it holds the secret.
        raise ToolError(f"{origin} is not UTF-8", "save it as UTF-8") from None
    if not text:
        raise ToolError(f"{origin} is empty")
    return text


@dataclass(eq=False, repr=False)
class ProfileVariables(Mapping[str, str]):
    """Iteration lists the plain variables alone; a secret is read when it is asked for by name.

    So neither masking nor a child process that inherits the variables has a secret read.
    """

    outer: Mapping[str, str]
    hidden: set[str] = field(default_factory=set)
    """The names whose values in `outer` do not count."""
    plain: dict[str, str] = field(default_factory=dict)
    secrets: dict[str, Secret] = field(default_factory=dict)
    hints: dict[str, str] = field(default_factory=dict)
    """How to set each variable that a profile names, for when it turns out to be unset."""
    exported_to: MutableMapping[str, str] | None = None

    def __getitem__(self, name: str) -> str:
        if name in self.plain:
            return self.plain[name]
        if name in self.secrets:
            value = self.secrets[name].read()
            if self.exported_to is not None:
                self.exported_to[name] = value
            return value
        if name in self:
            return self.outer[name]
        raise UnsetVariable(name, self.hints.get(name, ""))

    def __contains__(self, name: object) -> bool:
        if name in self.plain or name in self.secrets:
            return True
        return name not in self.hidden and name in self.outer

    def __iter__(self) -> Iterator[str]:
        inherited = [name for name in self.outer if name not in self.hidden]
        return iter([*inherited, *self.plain])

    def __len__(self) -> int:
        return len(list(iter(self)))

    def seen_by(self, name: str) -> "ProfileVariables":
        """Return what one setting may use: the variables above it, and its own outside value."""
        return replace(
            self, hidden=self.hidden - {name}, plain=dict(self.plain), secrets=dict(self.secrets)
        )

    def export(self, target: MutableMapping[str, str]) -> None:
        """Make `target` agree with the profile. A secret goes there once it has been read."""
        self.exported_to = target
        for name in self.hidden - self.plain.keys():
            target.pop(name, None)
        target.update(self.plain)


def without_reading_secrets(variables: Mapping[str, str]) -> dict[str, str]:
    """Return every variable, with a text that tells where it comes from in place of each secret."""
    values = dict(variables)
    if isinstance(variables, ProfileVariables):
        for name, secret in variables.secrets.items():
            values[name] = secret.identity()
    return values


def same_profile(old: Mapping[str, str], new: Mapping[str, str]) -> bool:
    """Whether a reload has left all that the profile says as it was."""
    return old is new or _settings(old) == _settings(new)


def _settings(variables: Mapping[str, str]) -> tuple[set[str], dict[str, str]]:
    if not isinstance(variables, ProfileVariables):
        return set(), {}
    secrets = {name: secret.declaration for name, secret in variables.secrets.items()}
    return variables.hidden, variables.plain | secrets


class Setting(NamedTuple):
    """How a profile sets one variable."""

    kind: str
    """`text`, `command`, `file` or `unset`."""
    template: Any
    folder: str
    """Where its manifest is."""


Profiles = Mapping[str, Mapping[str, Setting]]

_SECRET_KINDS = {"text": Secret, "command": CommandSecret, "file": FileSecret}


def profile_name(environment: Environment, given: str | None) -> str | None:
    return given or environment.variables.get("LACKPY_PROFILE", "").strip() or None


def use_profile(environment: Environment, profiles: Profiles, name: str | None) -> None:
    """Takes the place of any profile chosen before. Raises UsageError, and then changes nothing."""
    if name and name not in profiles:
        hint = suggest(name, profiles) if profiles else "no manifest here has `profiles`"
        raise UsageError(f'unknown profile "{name}"', hint)
    outer, exported_to = environment.variables, None
    if isinstance(outer, ProfileVariables):
        exported_to, outer = outer.exported_to, outer.outer
    environment.profile = name
    if not profiles:
        environment.variables = outer
        return
    variables = ProfileVariables(outer, hints=_hints(profiles, name))
    if name:
        # Or a token that is exported for production would serve a profile that forgot its own.
        variables.hidden = set(variables.hints)
        for variable, setting in profiles[name].items():
            _set(variables, variable, setting, environment)
    if exported_to is not None:
        variables.export(exported_to)
    environment.variables = variables


def export_profile(environment: Environment) -> None:
    """Copy the profile into `os.environ`, where Python tools look. Only the command line does."""
    variables = environment.variables
    if isinstance(variables, ProfileVariables) and variables.outer is os.environ:
        variables.export(os.environ)


def with_origins(names: Iterable[str], profiles: Profiles) -> set[str]:
    """Return these variables, and all those from which some profile takes their values."""
    found = list(names)
    for name in found:
        for settings in profiles.values():
            setting = settings.get(name)
            if setting and setting.kind == "text":
                found += set(templates.variables(setting.template)).difference(found)
    return set(found)


def _hints(profiles: Profiles, chosen: str | None) -> dict[str, str]:
    named_by: dict[str, list[str]] = {}
    for profile, settings in profiles.items():
        for variable in settings:
            named_by.setdefault(variable, []).append(profile)
    if chosen:
        return dict.fromkeys(named_by, f'give it a value in the profile "{chosen}"')
    return {
        variable: f"give --profile {' or '.join(names)}, or export it"
        for variable, names in named_by.items()
    }


def _set(variables: ProfileVariables, name: str, setting: Setting, service: Environment) -> None:
    if setting.kind == "unset":
        return
    environment = copy.copy(service)
    environment.variables = variables.seen_by(name)
    uses_secret = not variables.secrets.keys().isdisjoint(templates.variables(setting.template))
    if setting.kind != "text" or uses_secret:
        kind = _SECRET_KINDS[setting.kind]
        variables.secrets[name] = kind(name, setting.template, Path(setting.folder), environment)
        return
    try:
        with environment.active():
            value = variables.plain[name] = fill(setting.template)
    except ToolError as error:  # It fails only the tools that use it.
        variables.hints[name] = f'the profile "{service.profile}" cannot set it: {error}'
        return
    if is_secret_variable(name) and len(value) >= MIN_LENGTH_IF_UNUSED:
        service.secrets.remember(value)

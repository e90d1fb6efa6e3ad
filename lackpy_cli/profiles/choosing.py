"""Put an environment under one profile."""

import copy
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from lackpy_cli.call import templates
from lackpy_cli.call.environment import Environment
from lackpy_cli.errors import ToolError, UsageError, suggest
from lackpy_cli.profiles.secrets import CommandSecret, FileSecret, Secret
from lackpy_cli.profiles.variables import ProfileVariables
from lackpy_cli.text.credentials import MIN_LENGTH_IF_UNUSED, is_secret_variable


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
    """For a command, which has its process to itself: Python tools read `os.environ`."""
    variables = environment.variables
    if isinstance(variables, ProfileVariables) and variables.outer is os.environ:
        variables.export(os.environ)


def with_origins(names: Iterable[str], profiles: Profiles) -> set[str]:
    """These variables, and all those from which some profile takes their values."""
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
            value = variables.plain[name] = templates.fill(setting.template)
    except ToolError as error:  # It fails only the tools that use it.
        variables.hints[name] = f'the profile "{service.profile}" cannot set it: {error}'
        return
    if is_secret_variable(name) and len(value) >= MIN_LENGTH_IF_UNUSED:
        service.secrets.remember(value)

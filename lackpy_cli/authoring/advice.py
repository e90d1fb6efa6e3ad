"""What `validate --advice` adds. These manifests are sound, so a plain run must not fail them."""

from typing import Any

from lackpy_cli.access.claims import names_a_claim
from lackpy_cli.call.templates import required_variables
from lackpy_cli.manifest.problems import ADVICE
from lackpy_cli.manifest.reading import Declared, Reading
from lackpy_cli.spec.specs import ToolSpec


def give_advice(reading: Reading) -> None:
    for tool in reading.tools:
        _on_tool(tool)
    for each in reading.declarations:
        _on_settings(each, reading)
    for source in reading.sources:
        if not source.spec.prefix and source.intact("prefix") and len(reading.sources) > 1:
            message = f"{source.place.label} may be started for a call to another source's tool"
            source.place.report(("name",), ADVICE, message, "give it a `prefix`")
    access = reading.access.settings
    if access is not None and not access.get("oidc") and not access.get("tokens"):
        place, path = reading.access.place_of(())
        message = "`serve --http` could identify no caller"
        place.report(path, ADVICE, message, "add `oidc` or `tokens`", key=True)


def _on_tool(tool: Declared[ToolSpec]) -> None:
    spec, place = tool.spec, tool.place
    if spec.read_only and not place.has(("returns",)):
        hint = "add `returns`, so that `delegate` knows the fields and `lock --check` guards them"
        place.report(("name",), ADVICE, f"{place.label} does not say what it returns", hint)
    for index, case in enumerate(spec.tests):
        if not case.keys() & {"equals", "contains", "error", "as", "changes"}:
            message = "this case passes whatever the tool returns"
            place.report(("tests", index), ADVICE, message, "add `equals` or `contains`")


def _on_settings(each: Declared[Any], reading: Reading) -> None:
    config, place = each.spec.provider_config, each.place
    if names_a_claim(config):
        message = "${caller.…} is sent as it is written here"
        hint = "make it an argument, and set that in a role's `fixed`"
        place.report(("provider_config",), ADVICE, message, hint, key=True)
    profiles = reading.profiles.settings
    for name in required_variables(config):
        lacking = [profile for profile, settings in profiles.items() if name not in settings]
        if 0 < len(lacking) < len(profiles):
            message = f'{place.label} needs {name}, which the profile "{lacking[0]}" leaves unset'
            hint = f"set {name} there; null says that it is meant to be unset"
            place.report(("provider_config",), ADVICE, message, hint, key=True)

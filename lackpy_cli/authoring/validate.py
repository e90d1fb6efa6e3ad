"""Every problem of every manifest: those that stop it from loading, and those that do not."""

import os
from pathlib import Path
from typing import Any

from lackpy_cli.access.claims import names_a_claim
from lackpy_cli.authoring.credentials import check_credentials
from lackpy_cli.authoring.mounts import Mounts
from lackpy_cli.authoring.references import References
from lackpy_cli.call.environment import current_environment
from lackpy_cli.call.templates import required_variables
from lackpy_cli.call.threads import within
from lackpy_cli.catalog.discovery import Reuse
from lackpy_cli.errors import ToolError, explain, suggest
from lackpy_cli.manifest.finding import FOLDER, MAIN_FILE, ManifestFile
from lackpy_cli.manifest.includes import is_remote
from lackpy_cli.manifest.parsed import ParsedManifest, Place
from lackpy_cli.manifest.problems import ADVICE, WARNING, Problem
from lackpy_cli.manifest.project import Manifests, Project
from lackpy_cli.manifest.reading import Declared, Reading, read_manifests
from lackpy_cli.manifest.schema import bundled_parts
from lackpy_cli.profiles import export_profile, profile_name
from lackpy_cli.providers import plugins
from lackpy_cli.service import LackpyService
from lackpy_cli.spec.provider import BaseProvider, Finding
from lackpy_cli.spec.specs import SourceSpec, ToolSpec

RESOLVE_SECONDS = 60


def validate_manifests(
    manifests: Manifests, *, resolve: bool, advice: bool = False, profile: str | None = None
) -> tuple[list[Problem], int]:
    """Return the problems, and how many files were read."""
    bundled = {part.partition(".")[0] for part in bundled_parts()}
    reading, known = _read(manifests, bundled)
    _check_defaults(reading, known)
    served = [each for each in reading.declarations if _has_provider(each, reading, known)]
    mounted = [each for each in reading.sources if resolve and each in served and each.intact()]
    with _service(reading, mounted, profile) as service:
        for each in served:
            # Asking a plugin would import it.
            if resolve or each.spec.provider in bundled:
                _ask_provider(each, service, resolve=resolve)
        unseen = Mounts(reading, service).check(mounted)
        References(reading, service, unseen).check()
    for tool in reading.tools:
        _check_completeness(tool, reading)
    check_credentials(reading)
    if advice:
        _give_advice(reading)
    problems = [each for each in reading.problems if advice or not _is_advice(each)]
    return problems, len(reading.manifests)


def _is_advice(problem: Problem) -> bool:
    """Whether only `--advice` shows it. Whoever pins an include cannot mend its warnings."""
    return problem.code == ADVICE or (problem.severity == WARNING and is_remote(Path(problem.file)))


def _read(manifests: Manifests, bundled: set[str]) -> tuple[Reading, set[str]]:
    """Return the manifests and the providers' names. Plugins are sought only if one is named."""
    files, known = manifests.files(), bundled
    reading = read_manifests(files, manifests.chosen)
    named = {each.spec.provider for each in reading.declarations}
    for manifest in reading.manifests:
        named.update(manifest.section("defaults"))
    if named - bundled:
        known = bundled | {*plugins.installed()}
        reading = read_manifests(files, manifests.chosen, plugins.schema_parts() | bundled_parts())
    _check_includes(files, reading)
    if not reading.manifests:
        hint = f"`lackpy add` or `lackpy init` writes one; {MAIN_FILE} and {FOLDER}/ are looked for"
        absent = ParsedManifest(manifests.root / MAIN_FILE)
        reading.manifests.append(absent.fail("no-manifest", "there is no manifest here", hint))
    return reading, known


def _check_includes(files: list[ManifestFile], reading: Reading) -> None:
    """Report an include that gives no manifest, or that has sections which do not apply."""
    manifests = {os.path.realpath(each.path): each for each in reading.manifests}
    for file in files:
        includer = manifests.get(os.path.realpath(file.path))
        if includer is None or not includer.section("include"):
            continue
        for index, paths in file.includes.items():
            place, entry = Place(includer, ("include", index)), includer.data["include"][index]
            found = [manifests[path] for path in paths if path in manifests]
            if not found:
                place.report((), "bad-include", "there is no manifest there", "check the path")
            sections = {key for each in found if each.included for key in each.data}
            unused = sorted(sections & {"access", "profiles"})
            if {*unused} - {*(entry.get("ignore", ()) if isinstance(entry, dict) else ())}:
                message = f"the included `{'` and `'.join(unused)}` will not apply here"
                hint = f"copy what you need, and give this entry `ignore: [{', '.join(unused)}]`"
                place.report((), "not-included", message, hint)


def _service(
    reading: Reading, mounted: list[Declared[SourceSpec]], profile: str | None
) -> LackpyService:
    """Return a service over all that could be read.

    Of two tools with one name, the first counts.
    """
    environment = current_environment()
    tools = {each.spec.name: each.spec for each in reversed(reading.tools) if each.spec.name}
    kits = {name: members for name, (members, _) in reading.kits.items()}
    profiles = dict(reading.profiles.settings)
    if reading.problems and (chosen := profile_name(environment, profile)):
        profiles.setdefault(chosen, {})  # It may be in a file that could not be read.
    sources = [each.spec for each in mounted]
    project = Project(tools, sources, kits, "", profiles, reading.access.settings)
    service = LackpyService(
        project=project, reuse=Reuse.NONE, environment=environment, profile=profile
    )
    export_profile(environment)
    return service


def _check_defaults(reading: Reading, known: set[str]) -> None:
    """Report an unknown provider under `defaults`, unless a tool or source reports it too."""
    for manifest in reading.manifests:
        own = [each for each in reading.declarations if each.place.manifest is manifest]
        used = {each.spec.provider for each in own}
        for name in manifest.section("defaults").keys() - known - used:
            span = manifest.locate(("defaults", name)).key
            hint = suggest(name, sorted(known))
            manifest.add(span, "unknown-provider", f'there is no provider "{name}"', hint)


def _has_provider(each: Declared[Any], reading: Reading, known: set[str]) -> bool:
    if not each.intact("provider"):
        return False
    name = each.spec.provider
    kind, other = ("tool", "source") if isinstance(each.spec, ToolSpec) else ("source", "tool")
    if name not in known:
        message, hint = f'there is no provider "{name}"', suggest(name, sorted(known))
    elif reading.schemas.covers(name, other) and not reading.schemas.covers(name, kind):
        message, hint = f'the provider "{name}" makes no {kind}', f"declare this under `{other}s`"
    else:
        return True
    each.place.report(("provider",), "unknown-provider", message, hint)
    return False


def _ask_provider(each: Declared[Any], service: LackpyService, *, resolve: bool) -> None:
    try:
        provider = service.toolbox.providers.require(each.spec.provider)
        findings = _static_findings(provider, each)
        if resolve and each.intact() and all(found.code == ADVICE for found in findings):
            findings += within(RESOLVE_SECONDS, lambda: _live_findings(provider, each.spec))
    except (Exception, SystemExit) as error:
        message = f"{each.place.label}: {explain(error)}"
        hint = "mend that, or check without --resolve"
        findings = [Finding(("provider_config",), "unresolved", message, hint)]
    for finding in findings:
        each.place.report(*finding)


def _static_findings(provider: BaseProvider, each: Declared[Any]) -> list[Finding]:
    """Return the provider's findings, less those that follow from a reported mistake."""
    findings: list[Finding] = []
    unreliable: set[str] = set()
    try:
        findings.extend(provider.check(each.spec))
    except (KeyError, ToolError):  # The provider counts on a setting that was set aside.
        if each.intact("provider_config"):
            raise
    if not each.intact("provider_config"):
        unreliable.add("unused-argument")  # That setting may be the one that uses it.
    if isinstance(each.spec, ToolSpec) and not _has_sound_argument_names(each):
        unreliable.update(("unknown-argument", "unused-argument"))
    if each.misspelt:  # What the settings lack as a whole may be what the unknown key meant.
        findings = [found for found in findings if found.path != ("provider_config",)]
    return [found for found in findings if found.code not in unreliable]


def _has_sound_argument_names(tool: Declared[ToolSpec]) -> bool:
    names = tool.spec.arg_names
    distinct = len(set(names)) == len(names)
    return ("args",) not in tool.faults and distinct and all(map(str.isidentifier, names))


def _live_findings(provider: BaseProvider, spec: ToolSpec | SourceSpec) -> list[Finding]:
    if isinstance(spec, SourceSpec):
        return list(provider.verify_source(spec))
    provider.resolve(spec)
    return list(provider.verify(spec))


def _check_completeness(tool: Declared[ToolSpec], reading: Reading) -> None:
    spec, place = tool.spec, tool.place
    if not spec.description.strip() and tool.intact("description"):
        hint = "add `description`: people and models choose tools by it"
        place.report(("name",), "missing-description", f"{place.label} has no description", hint)
    graded = place.has(("grade_w",)) or "grade_w" in reading.schemas.tool_defaults(spec.provider)
    if not graded and not spec.read_only and tool.intact("grade_w"):
        message = f"{place.label} has no grade, so it counts as 3"
        hint = "add `grade_w`: 0 pure, 1 reads, 2 runs something, 3 changes something"
        place.report(("name",), "missing-grade", message, hint)


def _give_advice(reading: Reading) -> None:
    """Report what `--advice` adds. These manifests are sound, so a plain run passes them."""
    for tool in reading.tools:
        _advise_on_tool(tool)
    for each in reading.declarations:
        _advise_on_settings(each, reading)
    for source in reading.sources:
        if not source.spec.prefix and source.intact("prefix") and len(reading.sources) > 1:
            message = f"{source.place.label} may be started for a call to another source's tool"
            source.place.report(("name",), ADVICE, message, "give it a `prefix`")
    access = reading.access.settings
    if access is not None and not access.get("oidc") and not access.get("tokens"):
        place, path = reading.access.place_of(())
        message = "`serve --http` could identify no caller"
        place.report(path, ADVICE, message, "add `oidc` or `tokens`", key=True)


def _advise_on_tool(tool: Declared[ToolSpec]) -> None:
    spec, place = tool.spec, tool.place
    if spec.read_only and not place.has(("returns",)):
        hint = "add `returns`, so that `delegate` knows the fields and `lock --check` guards them"
        place.report(("name",), ADVICE, f"{place.label} does not say what it returns", hint)
    for index, case in enumerate(spec.tests):
        if not case.keys() & {"equals", "contains", "error", "as", "changes"}:
            message = "this case passes whatever the tool returns"
            place.report(("tests", index), ADVICE, message, "add `equals` or `contains`")


def _advise_on_settings(each: Declared[Any], reading: Reading) -> None:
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

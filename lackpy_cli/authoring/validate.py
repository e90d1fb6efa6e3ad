"""Every problem of every manifest: those that stop it from loading, and those that do not."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from lackpy_cli.authoring.credentials import check_credentials
from lackpy_cli.authoring.mounts import Mounts
from lackpy_cli.authoring.references import References
from lackpy_cli.catalog.discovery import Reuse
from lackpy_cli.core.call.environment import current_environment
from lackpy_cli.core.call.threads import within
from lackpy_cli.core.errors import explain, suggest
from lackpy_cli.core.spec.provider import Finding
from lackpy_cli.core.spec.specs import ToolSpec
from lackpy_cli.manifest.document import Document
from lackpy_cli.manifest.finding import FOLDER, MAIN_FILE
from lackpy_cli.manifest.problems import Problem
from lackpy_cli.manifest.project import Manifests, Project
from lackpy_cli.manifest.reading import Declared, Reading, read_manifests
from lackpy_cli.manifest.schema import bundled_parts
from lackpy_cli.providers import plugins
from lackpy_cli.service import LackpyService

RESOLVE_SECONDS = 60
_ABOUT_ARGUMENTS = ("unknown-argument", "unused-argument")


def validate_manifests(manifests: Manifests, *, resolve: bool) -> tuple[list[Problem], int]:
    """The problems, and how many files were read."""
    files, parts = manifests.files(), bundled_parts()
    bundled = {part.partition(".")[0] for part in parts}
    reading, known = read_manifests(files, manifests.chosen), bundled
    if _providers_named(reading) - bundled:  # Only then are the installed packages searched.
        known = bundled | {*plugins.installed()}
        reading = read_manifests(files, manifests.chosen, plugins.schema_parts() | parts)
    if not reading.documents:
        hint = f"`lackpy init` writes one; {MAIN_FILE} and {FOLDER}/ are looked for"
        reading.documents.append(
            Document(manifests.root / MAIN_FILE).fail(
                "no-manifest", "there is no manifest here", hint
            )
        )
    _check_defaults(reading, known)
    served = [each for each in _everything(reading) if _has_provider(each, reading, known)]
    sources = [each for each in reading.sources if resolve and each in served and each.intact()]
    tools = {each.spec.name: each.spec for each in reversed(reading.tools) if each.spec.name}
    kits = {name: members for name, (members, _) in reading.kits.items()}
    project = Project(tools, [each.spec for each in sources], kits, "")
    with LackpyService(
        project=project, reuse=Reuse.NONE, environment=current_environment()
    ) as service:
        for each in served:
            if resolve or each.spec.provider in bundled:
                _ask_provider(each, service, resolve=resolve)
        unseen = Mounts(reading, service).check(sources)
        References(reading, service, unseen).check()
    for tool in reading.tools:
        _check_completeness(tool)
    check_credentials(_everything(reading))
    return reading.problems, len(reading.documents)


def _everything(reading: Reading) -> list[Declared[Any]]:
    return [*reading.tools, *reading.sources]


def _providers_named(reading: Reading) -> set[str]:
    defaults = (
        name for document in reading.documents for name in document.data.get("defaults") or ()
    )
    return {*defaults, *(each.spec.provider for each in _everything(reading))}


def _check_defaults(reading: Reading, known: set[str]) -> None:
    for document in reading.documents:
        used = {
            each.spec.provider for each in _everything(reading) if each.place.document is document
        }
        for name in (document.data.get("defaults") or {}).keys() - known - used:
            span = document.locate(("defaults", name))[0]
            document.add(
                span,
                "unknown-provider",
                f'there is no provider "{name}"',
                suggest(name, sorted(known)),
            )


def _has_provider(each: Declared[Any], reading: Reading, known: set[str]) -> bool:
    name = each.spec.provider
    kind, other = ("tool", "source") if isinstance(each.spec, ToolSpec) else ("source", "tool")
    if not each.intact("provider"):
        return False
    if name not in known:
        message, hint = f'there is no provider "{name}"', suggest(name, sorted(known))
    elif f"{name}.{kind}" not in reading.parts and f"{name}.{other}" in reading.parts:
        message, hint = f'the provider "{name}" makes no {kind}', f"declare this under `{other}s`"
    else:
        return True
    each.place.report(("provider",), "unknown-provider", message, hint)
    return False


def _ask_provider(each: Declared[Any], service: LackpyService, *, resolve: bool) -> None:
    try:
        provider = service.toolbox.providers.require(each.spec.provider)
        findings = _static_findings(provider, each)
        if resolve and not findings and each.intact():
            findings = within(RESOLVE_SECONDS, lambda: _live_findings(provider, each))
    except (Exception, SystemExit) as error:
        hint = "mend that, or check without --resolve"
        findings = [
            Finding(
                ("provider_config",), "unresolved", f"{each.place.label}: {explain(error)}", hint
            )
        ]
    for finding in findings:
        each.place.report(*finding)


def _static_findings(provider: Any, each: Declared[Any]) -> list[Finding]:
    """Without those that only follow from a mistake which is already reported."""
    findings: list[Finding] = []
    with suppress(*(() if each.intact("provider_config") else (KeyError,))):
        findings += provider.check(each.spec) if hasattr(provider, "check") else ()
    names: Iterable[str] = getattr(each.spec, "arg_names", ())
    if (
        ("args",) in each.faults
        or not all(map(str.isidentifier, names))
        or len({*names}) < len([*names])
    ):
        findings = [found for found in findings if found.code not in _ABOUT_ARGUMENTS]
    templates = ("argv", "stdin", "env", "cwd")
    if not all(each.intact("provider_config", key) for key in templates):
        findings = [found for found in findings if found.code != "unused-argument"]
    return findings


def _live_findings(provider: Any, each: Declared[Any]) -> list[Finding]:
    is_tool = isinstance(each.spec, ToolSpec)
    if is_tool:
        provider.resolve(each.spec)
    verify = getattr(provider, "verify" if is_tool else "verify_source", None)
    return list(verify(each.spec)) if verify else []


def _check_completeness(tool: Declared[ToolSpec]) -> None:
    spec, place = tool.spec, tool.place
    if not spec.description.strip() and tool.intact("description"):
        hint = "add `description`: people and models choose tools by it"
        place.report(("name",), "missing-description", f"{place.label} has no description", hint)
    if not place.has(("grade_w",)) and tool.intact("grade_w") and spec.provider != "program":
        hint = "add `grade_w`: 0 pure, 1 reads, 2 runs something, 3 changes something"
        place.report(
            ("name",), "missing-grade", f"{place.label} has no grade, so it counts as 3", hint
        )

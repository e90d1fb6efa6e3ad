"""A source's tools as its `overrides` make them."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from lackpy_cli.errors import SourceError, did_you_mean
from lackpy_cli.spec.names import matches, to_name, to_pattern
from lackpy_cli.spec.provider import BaseProvider, Finding
from lackpy_cli.spec.specs import SourceSpec, ToolSpec
from lackpy_cli.spec.types import BUILTIN_TYPES, parse_type, records_used

_COPIED = ("description", "grade_w", "effects_ceiling", "tests")


class OverriddenSpecs(Mapping[str, ToolSpec]):
    """Each discovered spec is tied to its source, and overridden, when it is first asked for."""

    def __init__(
        self, discovered: Mapping[str, ToolSpec], source: SourceSpec, provider: BaseProvider
    ) -> None:
        self._discovered = discovered
        self._source = source
        self._provider = provider
        self._made: dict[str, ToolSpec] = {}

    def __getitem__(self, name: str) -> ToolSpec:
        if name not in self._made:
            self._made[name] = self._overridden(self._discovered[name])
        return self._made[name]

    def __contains__(self, name: object) -> bool:
        return name in self._discovered

    def __iter__(self) -> Iterator[str]:
        return iter(self._discovered)

    def __len__(self) -> int:
        return len(self._discovered)

    def check(self) -> None:
        """Raise OverrideError for an unknown name: a misspelt `fixed` would fix nothing."""
        if findings := list(self._findings()):
            raise OverrideError(findings)

    def _findings(self) -> Iterator[Finding]:
        for pattern, override in self._source.overrides.items():
            for argument in override.get("fixed", ()):
                yield from self._check_fixed(pattern, argument)
            if "returns" in override:
                _, unknown = self._types_for(override, None)
                for name in unknown:
                    hint = did_you_mean(name, self._all_types()) or f"declare {name} under `types`"
                    path = ("overrides", pattern, "returns")
                    yield Finding(path, "unknown-type", f'there is no type "{name}"', hint)

    def _check_fixed(self, pattern: str, argument: str) -> Iterator[Finding]:
        """Report a fixed argument that none of the matching tools has."""
        globs, wanted = [to_pattern(pattern)], to_name(argument, keywords=True)
        matched = [name for name in self._discovered if matches(name, globs)]
        known: set[str] = set()
        for name in matched:
            spec = self._discovered[name]
            if wanted in spec.arg_names:
                return
            known.update(spec.arg_names)
        if matched:
            message = f'no tool that matches "{pattern}" has an argument "{argument}" to fix'
            hint = did_you_mean(argument, known) or "remove it from `fixed`"
            path = ("overrides", pattern, "fixed", argument)
            yield Finding(path, "unknown-argument", message, hint)

    def _overridden(self, spec: ToolSpec) -> ToolSpec:
        source = self._source.for_tool(spec.name)
        spec = self._provider.configured(replace(spec, source=source, origin=source.origin))
        changes: dict[str, Any] = {}
        fixed = dict(spec.fixed)
        for override in self._source.overrides_of(spec.name):
            changes |= {key: override[key] for key in _COPIED if key in override}
            fixed |= _applicable(override.get("fixed", {}), spec)
            if "returns" in override:
                types, _ = self._types_for(override, spec)
                changes["returns"] = override["returns"]
                changes["types"] = spec.types | types
        if not changes.keys() & {"grade_w", "effects_ceiling"} and self._is_called_safe(spec):
            changes |= {"grade_w": 1, "effects_ceiling": 0}
        if "grade_w" in changes:
            changes.setdefault("effects_ceiling", None)  # It follows the new grade.
        if not changes and not fixed:
            return spec
        return replace(spec, **changes, fixed=fixed)

    def _is_called_safe(self, spec: ToolSpec) -> bool:
        """Whether an override says that the request only reads. No glob makes a DELETE one."""
        overrides = self._source.overrides_of(spec.name)
        configs = [override.get("provider_config") or {} for override in overrides]
        said = [config["safe"] for config in configs if "safe" in config]
        return said[-1:] == [True] and spec.provider_config.get("method") in ("GET", "POST")

    def _types_for(
        self, override: dict[str, Any], spec: ToolSpec | None
    ) -> tuple[dict[str, dict[str, str]], list[str]]:
        """Return the records that an override's `returns` needs, and its undeclared names."""
        declared = override.get("types", {})
        names = parse_type(override["returns"]).names()
        needed = [name for name in names if name not in BUILTIN_TYPES and name not in declared]
        if not needed:
            return declared, []
        records = spec.types if spec else {}
        if not records.keys() >= set(needed):
            records = self._all_types(until=needed) | records
        unknown = [name for name in needed if name not in records]
        return records_used(needed, records) | declared, unknown

    def _all_types(self, until: list[str] | None = None) -> dict[str, dict[str, str]]:
        """Return the source's record types, stopping once `until` are found: decoding is slow."""
        records: dict[str, dict[str, str]] = {}
        for spec in self._discovered.values():
            records = spec.types | records
            if until and records.keys() >= set(until):
                break
        return records


class OverrideError(SourceError):
    def __init__(self, findings: list[Finding]) -> None:
        super().__init__(findings[0].message, findings[0].hint)
        self.findings = findings


def _applicable(fixed: dict[str, Any], spec: ToolSpec) -> dict[str, Any]:
    """Return the fixed arguments that this tool takes.

    They may be written by their names on the wire.
    """
    applicable = {}
    for written, value in fixed.items():
        name = to_name(written, keywords=True)
        if name in spec.arg_names:
            applicable[name] = value
    return applicable

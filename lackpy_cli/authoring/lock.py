"""lackpy.lock: what the catalog promises to its callers, and how that has changed.

People review the file, so it has each repeated schema and record type once.
"""

import json
import os
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from lackpy_cli.access import review
from lackpy_cli.authoring.compatibility import BREAKING, Entry, changes
from lackpy_cli.call.secrets import mask
from lackpy_cli.errors import LackpyError, SourceError, UsageError
from lackpy_cli.manifest.parsed import parse_manifest
from lackpy_cli.service import LackpyService
from lackpy_cli.spec.specs import SourceSpec, ToolSpec
from lackpy_cli.spec.types import records_used
from lackpy_cli.spec.validation import Checker
from lackpy_cli.system.cache import digest
from lackpy_cli.system.files import write_file
from lackpy_cli.text.values import dumps

FILE = "lackpy.lock"
FORMAT = 2
"""Format 2 adds `schemas`, `types`, `includes` and `included`. A file with none is format 1."""
ACCESS_WIDENED = "ACCESS WIDENED"
MIN_SHARED = 120
"""A schema of fewer characters is easier to read where it is used."""
MAX_LINE = 160
REFERENCE = "$shared"

_FIELDS = {
    "provider": {"type": "string"},
    "description": {"type": "string"},
    "returns": {"type": "string"},
    "grade_w": {"type": "integer"},
    "effects_ceiling": {"type": "integer"},
    "input_schema": {"type": "object"},
}
_RECORD = {"type": "object", "additionalProperties": {"type": "string"}}
_RECORDS = {"type": "object", "additionalProperties": _RECORD}
_ENTRY = {
    "type": "object",
    "required": list(_FIELDS),
    "properties": {**_FIELDS, "types": _RECORDS},
}
_SCHEMA = {
    "type": "object",
    "required": ["format_version", "tools"],
    "properties": {
        "format_version": {"enum": [1, FORMAT]},
        "tools": {"type": "object", "additionalProperties": _ENTRY},
        "access": review.RECORD_SCHEMA,
        "schemas": {"type": "object", "additionalProperties": {"type": "object"}},
        "types": _RECORDS,
        "includes": {"type": "array", "items": {"type": "string"}},
        "included": _RECORD,
    },
}


class Lock(NamedTuple):
    tools: dict[str, Entry]
    access: review.Record | None = None
    includes: Sequence[str] = ()
    """Each with its pin. A new pin may change what a tool runs, and leave its schema the same."""
    included: Mapping[str, str] = {}
    """A digest of each included tool's and source's settings, which are edited elsewhere."""
    discovered: frozenset[str] = frozenset()
    """The tools that come from sources. The file does not record it."""


def snapshot(service: LackpyService) -> Lock:
    project, toolbox = service.project, service.toolbox
    specs = toolbox.specs()
    tools = {spec.name: _entry(spec) for spec in specs}
    if dead := [f'"{mount.name}"' for mount in toolbox.mounts if mount.failure]:
        raise SourceError(f"{' and '.join(dead)} failed, so nothing was written or compared")
    access = None
    if project.access is not None:
        access = review.record(project.access, toolbox, project.kits)
    recorded = mask([tools, access, sorted(set(_includes(service)))])
    tools, access, includes = json.loads(_without_folders(dumps(recorded), service))
    discovered = frozenset(spec.name for spec in specs if spec.source)
    return Lock(tools, access, includes, dict(_included(service)), discovered)


def _included(service: LackpyService) -> Iterator[tuple[str, str]]:
    files = {str(file.path) for file in service.manifests.files() if file.included}
    project = service.project
    specs: list[ToolSpec | SourceSpec] = [*project.tools.values(), *project.sources]
    for spec in specs:
        kind, more = (
            ("tool", spec.fixed) if isinstance(spec, ToolSpec) else ("source", spec.overrides)
        )
        if spec.origin and spec.origin.file in files:
            yield f"{kind} {spec.name}", digest(dumps([spec.provider_config, more]))[:12]


def _includes(service: LackpyService) -> Iterator[str]:
    for file in service.manifests.files():
        if file.includes and (manifest := parse_manifest(file)):
            for entry in manifest.data["include"]:
                parts = {"path": entry} if isinstance(entry, str) else entry
                keys = ("url", "git", "path", "sha256", "commit")
                yield " ".join(str(parts[key]) for key in keys if key in parts)


def _entry(spec: ToolSpec) -> Entry:
    entry = {key: getattr(spec, key) for key in _FIELDS}
    return entry | {"types": records_used([spec.returns], spec.types)}


def _without_folders(text: str, service: LackpyService) -> str:
    """Shorten the folders that descriptions name, since those differ between machines."""
    folders = {service.manifests.root, *(spec.folder for spec in service.project.sources)}
    # Inner folders first, or each would be left as a path from the one around it.
    replacements = [(folder, ".") for folder in sorted(folders, reverse=True)]
    for folder, short in [*replacements, (Path.home(), "~")]:
        if folder != folder.parent:
            as_json = re.escape(dumps(str(folder))[1:-1])
            text = re.sub(rf"(?<![\w/.-]){as_json}(?![\w-])", short, text)
    return text


def write_lock(path: Path, lock: Lock) -> None:
    stored = _pack(lock.tools)
    if lock.includes:
        stored["includes"] = lock.includes
    if lock.included:
        stored["included"] = lock.included
    stored["format_version"] = FORMAT if len(stored) > 1 else 1
    if lock.access is not None:
        stored["access"] = lock.access
    write_file(path, f"{_to_text(stored)}\n".encode(errors="backslashreplace"))


def read_lock(path: Path) -> Lock:
    name = os.path.relpath(path)
    try:
        return _decoded(json.loads(path.read_bytes()), name)
    except FileNotFoundError as error:
        raise LackpyError(f"there is no {name}", "`lackpy lock` writes it") from error
    except (ValueError, LookupError, RecursionError) as error:
        message = f"{name} is damaged, or from a newer lackpy"
        raise LackpyError(message, "restore it, or write it again with `lackpy lock`") from error


def _decoded(stored: Any, name: str) -> Lock:
    match stored:
        case {"format_version": int(version)} if version > FORMAT:
            message = f"{name} has format {version}, from a newer lackpy"
            raise UsageError(message, "upgrade this one")
    for error in Checker(_SCHEMA).errors(stored):
        raise ValueError(error.message)
    includes, included = stored.get("includes", ()), stored.get("included", {})
    return Lock(_unpack(stored), stored.get("access"), includes, included)


def _pack(tools: dict[str, Entry]) -> dict[str, Any]:
    """Return `tools` with the schemas and record types that repeat moved to their own sections."""
    uses: Counter[str] = Counter()
    for entry in tools.values():
        _count(entry["input_schema"], uses)
    schemas: dict[str, Any] = {}

    def packed(value: Any) -> Any:
        if isinstance(value, list):
            return [packed(item) for item in value]
        if not isinstance(value, dict):
            return value
        text = _one_line(value)
        inner = {key: packed(item) for key, item in value.items()}
        # One that looks like a reference must be stored, or it would be read as one.
        if (uses[text] > 1 and len(text) >= MIN_SHARED) or _is_reference(value):
            schemas[name := digest(text)[:12]] = inner
            return {REFERENCE: name}
        return inner

    records = Counter(
        (name, _one_line(fields))
        for entry in tools.values()
        for name, fields in entry["types"].items()
    )
    # Two sources may each have a record of one name. The commoner is shared.
    types = {name: json.loads(text) for (name, text), n in reversed(records.most_common()) if n > 1}
    stored = {}
    for name, entry in tools.items():
        own = {key: fields for key, fields in entry["types"].items() if types.get(key) != fields}
        stored[name] = entry | {"input_schema": packed(entry["input_schema"]), "types": own}
    sections = {"schemas": schemas, "types": types}
    return {"tools": stored} | {key: section for key, section in sections.items() if section}


def _count(value: Any, uses: Counter[str]) -> None:
    """Count the uses of each schema. One within a repeated schema counts once, as it is stored."""
    if isinstance(value, dict):
        uses[text := _one_line(value)] += 1
        if uses[text] == 1:
            for item in value.values():
                _count(item, uses)
    elif isinstance(value, list):
        for item in value:
            _count(item, uses)


def _unpack(stored: dict[str, Any]) -> dict[str, Entry]:
    """Return the tools as `_pack` got them. Raises LookupError, ValueError or RecursionError."""
    expanded: dict[str, Any] = {}

    def unpacked(value: Any) -> Any:
        if isinstance(value, list):
            return [unpacked(item) for item in value]
        if not isinstance(value, dict):
            return value
        if not _is_reference(value):
            return {key: unpacked(item) for key, item in value.items()}
        if (name := value[REFERENCE]) not in expanded:
            expanded[name] = {key: unpacked(item) for key, item in stored["schemas"][name].items()}
        return expanded[name]

    tools = {}
    for name, entry in stored["tools"].items():
        tools[name] = entry | {"input_schema": unpacked(entry["input_schema"])}
        if "types" in entry:  # The first release recorded none.
            records = stored.get("types", {}) | entry["types"]
            tools[name]["types"] = records_used([entry["returns"]], records)
    return tools


def _is_reference(value: dict[str, Any]) -> bool:
    return list(value) == [REFERENCE] and isinstance(value[REFERENCE], str)


def _to_text(value: Any, indent: str = "") -> str:
    """Return sorted JSON, in which a mapping or list is broken over lines only if it is long."""
    line = _one_line(value)
    if len(line) <= MAX_LINE or not isinstance(value, dict | list):
        return line
    inner = f"{indent} "
    if isinstance(value, list):
        return "[\n" + ",\n".join(inner + _to_text(item, inner) for item in value) + f"\n{indent}]"
    lines = [f"{inner}{_one_line(key)}: {_to_text(value[key], inner)}" for key in sorted(value)]
    return "{\n" + ",\n".join(lines) + f"\n{indent}}}"


def _one_line(value: Any) -> str:
    return json.dumps(value, sort_keys=True, ensure_ascii=False)


def differences(old: Lock, new: Lock) -> list[str]:
    lines = list(_tool_differences(old.tools, new.tools, new.discovered))
    for verb, here, there in (("removed", old, new), ("added", new, old)):
        only_here = [each for each in here.includes if each not in there.includes]
        lines += [_line(verb, f"include {each}") for each in only_here]
    for label, settings in new.included.items():
        if old.included.get(label, settings) != settings:
            lines.append(_line("changed", f"included {label}", "what it runs or sends"))
    for change in review.differences(old.access, new.access):
        mark = ACCESS_WIDENED if change.widened else ""
        lines.append(_line(change.verb, change.subject, change.text, mark))
    return lines


def _tool_differences(
    old: dict[str, Entry], new: dict[str, Entry], discovered: frozenset[str]
) -> Iterator[str]:
    for name in sorted(old | new):
        if name not in old:
            yield _line("added", name)
        elif name not in new:
            yield _line("removed", name, mark=BREAKING)
        else:
            was = old[name]
            # The release that wrote no `types` also lost the return types of a source with paging.
            if "types" not in was and was["returns"] == "Any" and name in discovered:
                was = was | {"returns": new[name]["returns"]}
            for change in changes(was, new[name]):
                yield _line("changed", name, change.text, change.mark)


def _line(verb: str, subject: str, text: str = "", mark: str = "") -> str:
    line = f"{verb:9}{subject}"
    if text:
        line += f": {text}"
    return f"{line}  [{mark}]" if mark else line

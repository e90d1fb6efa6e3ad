"""lackpy.lock: what the catalog promises to its callers, and how that has changed."""

import json
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from lackpy_cli.core.call.secrets import mask
from lackpy_cli.core.errors import LackpyError, SourceError, UsageError
from lackpy_cli.core.spec.types import json_kinds
from lackpy_cli.core.spec.validation import Checker
from lackpy_cli.core.system.files import write_file
from lackpy_cli.core.text.values import dumps
from lackpy_cli.service import LackpyService

Tools = dict[str, dict[str, Any]]
Schema = dict[str, Any]

FILE = "lackpy.lock"
FORMAT = 1
BREAKING, RAISED = "BREAKING", "GRADE RAISED"
_FIELDS = {
    "provider": "string", "description": "string", "returns": "string",
    "grade_w": "integer", "effects_ceiling": "integer", "input_schema": "object",
}  # fmt: skip
_ENTRY = {
    "type": "object",
    "required": [*_FIELDS],
    "properties": {k: {"type": t} for k, t in _FIELDS.items()},
}
_LOWER_BOUNDS = ("minimum", "minLength", "minItems")
_UPPER_BOUNDS = ("maximum", "maxLength", "maxItems")


def snapshot(service: LackpyService) -> Tools:
    specs = sorted(service.toolbox.specs(), key=lambda spec: spec.name)
    if dead := [f'"{mount.name}"' for mount in service.toolbox.mounts if mount.failure]:
        raise SourceError(f"{' and '.join(dead)} failed, so nothing was written or compared")
    text = dumps(mask({spec.name: {key: getattr(spec, key) for key in _FIELDS} for spec in specs}))
    # Servers like to name their folders in descriptions; those differ between machines.
    folders = {
        service.manifests.root: ".",
        **{spec.folder: "." for spec in service.project.sources},
    }
    for folder, short in [*sorted(folders.items(), reverse=True), (Path.home(), "~")]:
        if folder != folder.parent:
            text = re.sub(
                rf"(?<![\w/.-]){re.escape(dumps(str(folder))[1:-1])}(?![\w-])", short, text
            )
    tools: Tools = json.loads(text)
    return tools


def write_lock(path: Path, tools: Tools) -> None:
    text = json.dumps(
        {"format_version": FORMAT, "tools": tools}, indent=2, sort_keys=True, ensure_ascii=False
    )
    write_file(path, f"{text}\n".encode(errors="backslashreplace"))


def read_lock(path: Path) -> Tools:
    name = os.path.relpath(path)
    try:
        stored = json.loads(path.read_bytes())
    except FileNotFoundError:
        raise LackpyError(f"there is no {name}; `lackpy lock` writes it") from None
    except (ValueError, RecursionError):
        stored = None
    match stored:
        case {"format_version": int(version)} if version > FORMAT:
            raise UsageError(f"{name} has format {version}, from a newer lackpy; upgrade this one")
        case {"format_version": 1, "tools": dict(tools)} if not any(
            Checker({"additionalProperties": _ENTRY}).errors(tools)
        ):
            return tools
    raise LackpyError(f"{name} is damaged; restore it, or write it again with `lackpy lock`")


def differences(old: Tools, new: Tools) -> list[str]:
    lines = []
    for name in sorted(old | new):
        if name not in old:
            lines.append(f"added    {name}")
        elif name not in new:
            lines.append(f"removed  {name}  [{BREAKING}]")
        else:
            changes = _changes(old[name], new[name])
            lines += [
                f"changed  {name}: {what}" + (f"  [{mark}]" if mark else "")
                for what, mark in changes
            ]
    return lines


def _changes(old: dict[str, Any], new: dict[str, Any]) -> Iterator[tuple[str, str]]:
    for key in ("grade_w", "effects_ceiling", "provider", "returns"):
        if old[key] != new[key]:
            raised = _FIELDS[key] == "integer" and new[key] > old[key]
            yield f"{key} {old[key]} -> {new[key]}", RAISED if raised else ""
    if old["description"] != new["description"]:
        yield f"the description is now {dumps(new['description'])}", ""
    before, after = (tool["input_schema"].get("properties", {}) for tool in (old, new))
    needed, needs = (tool["input_schema"].get("required", []) for tool in (old, new))
    for name in sorted(before | after):
        if name not in after:
            yield f'argument "{name}" is removed', BREAKING
        elif name not in before or (name in needed) != (name in needs):
            state = ("new and " if name not in before else "now ") + (
                "required" if name in needs else "optional"
            )
            yield f'argument "{name}" is {state}', BREAKING if name in needs else ""
        if name in before and name in after and before[name] != after[name]:
            keys = sorted(
                key
                for key in before[name] | after[name]
                if before[name].get(key, ...) != after[name].get(key, ...)
            )
            yield (
                f'argument "{name}" differs in {", ".join(keys)}',
                BREAKING if _narrowed(before[name], after[name]) else "",
            )


def _narrowed(old: Any, new: Any) -> bool:
    """Whether some value that `old` accepts might not be accepted by `new`."""
    if not isinstance(old, dict) or not isinstance(new, dict):
        return bool(old != new)
    was, now = json_kinds(old), json_kinds(new)
    inner = old.get("properties", {}), new.get("properties", {})
    return any(
        [
            now and not (was and was <= now | ({"integer"} if "number" in now else set())),
            "enum" in new and any(value not in new["enum"] for value in old.get("enum", [...])),
            any(key in new and (key not in old or new[key] > old[key]) for key in _LOWER_BOUNDS),
            any(key in new and (key not in old or new[key] < old[key]) for key in _UPPER_BOUNDS),
            new.get("pattern", old.get("pattern")) != old.get("pattern"),
            {*new.get("required", ())} - {*old.get("required", ())},
            "items" in new and _narrowed(old.get("items", {}), new["items"]),
            any(
                key not in inner[1] or _narrowed(schema, inner[1][key])
                for key, schema in inner[0].items()
            ),
            "anyOf" in new
            and any(all(_narrowed(a, b) for b in new["anyOf"]) for a in old.get("anyOf", [old])),
        ]
    )

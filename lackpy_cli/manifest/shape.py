"""Check data against a schema so that one mistake gives one message and hides no other.

A misspelt key is read as the key that was meant, and a wrong value is set aside.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from lackpy_cli.core.call.secrets import is_credential_header
from lackpy_cli.core.errors import closest, suggest
from lackpy_cli.core.spec.provider import KeyPath
from lackpy_cli.core.spec.validation import Checker, complaint
from lackpy_cli.manifest.document import Place

if TYPE_CHECKING:
    from jsonschema import ValidationError

_NOUNS = {"tools": "tool", "sources": "source", "args": "argument"}
_NAMED_PARTS: dict[str, type] = {"types": dict, "kits": list, "defaults": dict}


def conform(value: Any, checker: Checker, place: Place, at: KeyPath = ()) -> list[KeyPath]:
    """Report what is wrong with `value`, which stands `at` that place. Returns the faulty paths."""
    respelt: set[KeyPath] = set()
    errors = list(checker.errors(value))
    while strays := [e for e in errors if e.validator == "additionalProperties"]:
        if not [
            key for error in strays for key in _respell(error, errors, value, place, at, respelt)
        ]:
            break
        errors = list(checker.errors(value))
    faults: list[KeyPath] = []
    for error in errors:
        path = tuple(error.absolute_path)
        if error.validator == "required":
            for key in _missing(error):
                subject = _subject(value, path, place, at)
                place.report(
                    (*at, *path),
                    "missing-key",
                    f'{subject} needs "{key}"',
                    _adding(key, error),
                    key=True,
                )
                faults.append((*path, key))
        elif path not in faults:
            faults.append(path)
            if path not in respelt:
                _report_value(error, _subject(value, path, place, at), place, (*at, *path))
    return faults


def _respell(
    error: "ValidationError",
    errors: Sequence["ValidationError"],
    value: Any,
    place: Place,
    at: KeyPath,
    respelt: set[KeyPath],
) -> list[str]:
    """Report the unknown keys of one mapping, and move each to the key that was meant."""
    mapping: Any = error.instance
    schema: Any = error.schema
    path = tuple(error.absolute_path)
    known = list(schema.get("properties", ()))
    strays = [key for key in mapping if key not in known]
    needed = [
        key
        for other in errors
        if other.validator == "required" and other.instance is mapping
        for key in _missing(other)
    ]
    for stray in strays:
        meant = closest(stray, (key for key in known if key not in mapping))
        if not meant and len({*needed}) == 1 and stray == strays[-1] and needed[0] not in mapping:
            meant = needed[0]
        hint = f'did you mean "{meant}"?' if meant else suggest(stray, known)
        if mapping[stray] is None and not meant:
            hint = "if this is part of the value before it, put that whole value in quotes"
        message = f'{_subject(value, path, place, at)} has no setting "{stray}"'
        place.report((*at, *path, stray), "unknown-key", message, hint, key=True)
        setting = mapping.pop(stray)
        if meant:
            mapping[meant] = setting
            respelt.add((*path, meant))
        spans = place.document.spans.get(id(mapping), {})
        if meant and stray in spans:
            spans[meant] = spans[stray]
    return strays


def _missing(error: "ValidationError") -> list[str]:
    wanted: Any = error.validator_value
    given: Any = error.instance
    return [key for key in wanted if key not in given]


def _adding(key: str, error: "ValidationError") -> str:
    schema: Any = error.schema
    meaning = schema.get("properties", {}).get(key, {}).get("description", "")
    return f"add `{key}`. {meaning}".strip(". ")


def _report_value(error: "ValidationError", subject: str, place: Place, path: KeyPath) -> None:
    reason, hint = complaint(error)
    if (
        any(step == "auth" or is_credential_header(str(step)) for step in path)
        and "type" not in path
    ):
        reason = reason.partition(", not ")[0]
    place.report(path, "invalid-value", f"{subject} {reason}", hint or "see docs/manifests.md")


def _subject(value: Any, path: KeyPath, place: Place, at: KeyPath) -> str:
    """What to call the thing at `path`, such as `"enum" of argument "state"`."""
    owner, steps = place.label, list(path)
    while len(steps) > 1 and steps[0] in _NOUNS and isinstance(steps[1], int):
        value = value[steps[0]][steps[1]]
        name = value.get("name") if isinstance(value, dict) else None
        noun = _NOUNS[str(steps[0])]
        owner = f'{noun} "{name}"' if isinstance(name, str) else f"{noun} {steps[1] + 1}"
        steps = steps[2:]
    setting = "".join(f"[{s}]" if isinstance(s, int) else f".{s}" for s in steps or at).lstrip(".")
    return f'"{setting}" of {owner}' if setting else owner


def set_aside(record: dict[str, Any], path: KeyPath) -> None:
    """Remove the setting that holds a fault. Lists of records keep their positions."""
    key, *rest = path
    if key in _NOUNS and rest and rest[1:]:
        set_aside(record[str(key)][rest[0]], tuple(rest[1:]))
    elif key in _NOUNS and rest:
        record[str(key)][rest[0]] = {}
    elif key in _NAMED_PARTS and rest:
        record[str(key)][rest[0]] = _NAMED_PARTS[str(key)]()
    else:
        record.pop(str(key), None)

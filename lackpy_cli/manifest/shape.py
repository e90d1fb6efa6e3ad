"""Check data against a schema so that one mistake gives one message and hides no other.

A misspelt key is read as the key that was meant, and a wrong value is set aside.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from lackpy_cli.errors import closest, suggest
from lackpy_cli.manifest.parsed import Place
from lackpy_cli.spec.provider import KeyPath
from lackpy_cli.spec.validation import Checker, complaint
from lackpy_cli.text.credentials import is_credential_header

if TYPE_CHECKING:
    from jsonschema import ValidationError

_NOUNS = {"tools": "tool", "sources": "source", "args": "argument"}
_EMPTIED: dict[str, type] = {"types": dict, "kits": list, "defaults": dict}
"""A faulty entry of these keeps its name, since other parts refer to it."""


def conform(value: Any, checker: Checker, place: Place, at: KeyPath = ()) -> list[KeyPath]:
    """Report what is wrong with `value`, which stands `at` that place. Returns the faulty paths."""
    corrected: set[KeyPath] = set()
    errors = list(checker.errors(value))
    # A corrected key brings its value under a schema, where more keys may be unknown.
    while _correct_keys(errors, value, place, at, corrected):
        errors = list(checker.errors(value))
    faults: list[KeyPath] = []
    for error in errors:
        path = tuple(error.absolute_path)
        subject = _subject(value, path, place, at)
        if error.validator == "required":
            for key in _missing(error):
                message, hint = f'{subject} needs "{key}"', _adding(key, error)
                place.report((*at, *path), "missing-key", message, hint, key=True)
                faults.append((*path, key))
        elif path not in faults:
            faults.append(path)
            # A guess at a key is no ground for blaming its value, or the mapping that it left.
            if path not in corrected and not _emptied(error, place):
                _report_value(error, subject, place, (*at, *path))
    return faults


def _correct_keys(
    errors: Sequence["ValidationError"],
    value: Any,
    place: Place,
    at: KeyPath,
    corrected: set[KeyPath],
) -> bool:
    """Report each unknown key, and move it to the one that was meant. Returns whether any was."""
    found = False
    for error in errors:
        if error.validator != "additionalProperties":
            continue
        mapping: Any = error.instance
        schema: Any = error.schema
        path = tuple(error.absolute_path)
        known = list(schema.get("properties", ()))
        unknown = [key for key in mapping if key not in known]
        for key in unknown:
            found = True
            meant = closest(key, (name for name in known if name not in mapping))
            if not meant and key == unknown[-1]:
                meant = _only_missing_key(mapping, errors)
            message = f'{_subject(value, path, place, at)} has no setting "{key}"'
            hint = _unknown_key_hint(key, mapping[key], meant, known)
            place.report((*at, *path, key), "unknown-key", message, hint, key=True)
            setting = mapping.pop(key)
            if meant:
                mapping[meant] = setting
                corrected.add((*path, meant))
                spans = place.manifest.spans.get(id(mapping), {})
                if key in spans:
                    spans[meant] = spans[key]
    return found


def _only_missing_key(mapping: dict[str, Any], errors: Sequence["ValidationError"]) -> str | None:
    missing: set[str] = set()
    for error in errors:
        if error.validator == "required" and error.instance is mapping:
            missing.update(_missing(error))
    return missing.pop() if len(missing) == 1 else None


def _unknown_key_hint(key: str, value: Any, meant: str | None, known: list[str]) -> str:
    if meant:
        return f'did you mean "{meant}"?'
    if value is None:  # In `{description: one, two}`, YAML reads "two" as a key.
        return "if this is part of the value before it, put that whole value in quotes"
    return suggest(key, known)


def _emptied(error: "ValidationError", place: Place) -> bool:
    """Whether a mapping is empty only because its unknown keys were removed."""
    return error.validator == "minProperties" and bool(place.manifest.spans.get(id(error.instance)))


def _missing(error: "ValidationError") -> list[str]:
    wanted: Any = error.validator_value
    given: Any = error.instance
    return [key for key in wanted if key not in given]


def _adding(key: str, error: "ValidationError") -> str:
    schema: Any = error.schema
    meaning = schema.get("properties", {}).get(key, {}).get("description", "")
    return f"add `{key}`. {meaning}".strip(". ")


def _report_value(error: "ValidationError", subject: str, place: Place, path: KeyPath) -> None:
    in_credential = any(step == "auth" or is_credential_header(str(step)) for step in path)
    reason, hint = complaint(error, show_value="type" in path or not in_credential)
    place.report(path, "invalid-value", f"{subject} {reason}", hint or "see docs/manifests.md")


def _subject(value: Any, path: KeyPath, place: Place, at: KeyPath) -> str:
    """Return what to call the thing at `path`, such as `"enum" of argument "state"`."""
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
    match path:
        case [str(key), int(index), _, *_] if key in _NOUNS:
            set_aside(record[key][index], path[2:])
        case [str(key), int(index)] if key in _NOUNS:
            record[key][index] = {}
        case [str(key), name, *_] if key in _EMPTIED:
            record[key][name] = _EMPTIED[key]()
        case ["profiles" | "overrides" as key, name, inner, *_]:
            record[key][name].pop(inner, None)
        case ["access", "roles" | "tokens" as part, name, *_]:
            record["access"][part].pop(name, None)
        case ["access" | "profiles" | "overrides" | "glossary" as key, name, *_]:
            record[key].pop(name, None)
        case _:
            record.pop(str(path[0]), None)

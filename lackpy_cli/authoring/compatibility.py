"""How a tool has changed, and whether a caller that worked before could now fail."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from lackpy_cli.spec.types import Records, Type, json_kinds, parse_type
from lackpy_cli.text.values import dumps

Entry = dict[str, Any]
"""A tool as the lock file has it."""
Schema = dict[str, Any]

BREAKING, GRADE_RAISED = "BREAKING", "GRADE RAISED"
_LOWER_BOUNDS = ("minimum", "minLength", "minItems")
_UPPER_BOUNDS = ("maximum", "maxLength", "maxItems")


class Change(NamedTuple):
    text: str
    mark: str = ""


def changes(old: Entry, new: Entry) -> Iterator[Change]:
    for key in ("grade_w", "effects_ceiling"):
        if old[key] != new[key]:
            mark = GRADE_RAISED if new[key] > old[key] else ""
            yield Change(f"{key} {old[key]} -> {new[key]}", mark)
    if old["provider"] != new["provider"]:
        yield Change(f"provider {old['provider']} -> {new['provider']}")
    yield from _reply_changes(old, new)
    if old["description"] != new["description"]:
        yield Change(f"the description is now {dumps(new['description'])}")
    yield from _argument_changes(old["input_schema"], new["input_schema"])


def _breaking_if(condition: bool) -> str:
    return BREAKING if condition else ""


def _reply_changes(old: Entry, new: Entry) -> Iterator[Change]:
    renamed = f"returns {old['returns']} -> {new['returns']}"
    if "types" not in old:  # An older lock, which recorded no fields.
        if old["returns"] != new["returns"]:
            yield Change(renamed)
        return
    replies = _ReturnTypes(old["types"], new["types"])
    fits = replies.fits(parse_type(old["returns"]), parse_type(new["returns"]))
    if old["returns"] != new["returns"]:
        yield Change(renamed, _breaking_if(not fits))
    yield from replies.field_changes


class _ReturnTypes:
    """Compares types by their fields, so that renaming a record breaks nothing."""

    def __init__(self, old: Records, new: Records) -> None:
        self.field_changes: list[Change] = []
        self._old = old
        self._new = new
        self._compared: set[tuple[str, str]] = set()

    def fits(self, old: Type, new: Type) -> bool:
        """Whether code for the old type can read the new. Fields are judged one by one."""
        if old.name == "Any":
            return True
        verdicts = []
        for option in new.options:
            # In a union of records, a record is compared with its namesake if it has one.
            namesakes = [each for each in old.options if each.name == option.name]
            verdicts.append(any(self._option_fits(was, option) for was in namesakes or old.options))
        return all(verdicts)

    def _option_fits(self, old: Type, new: Type) -> bool:
        if old.name in self._old and new.name in self._new:
            self._compare_fields(old.name, new.name)
            return True
        if new.name in self._new:
            return old in (Type("dict"), parse_type("dict[str, Any]"), Type("Any"))
        if old.name != new.name:
            return old.name == "Any" or (old.name, new.name) == ("float", "int")
        if not old.params:
            return True
        return self.fits(old.params[-1], new.params[-1] if new.params else Type("Any"))

    def _compare_fields(self, old_name: str, new_name: str) -> None:
        if (old_name, new_name) in self._compared:  # A record may hold itself.
            return
        self._compared.add((old_name, new_name))
        before, after = self._old[old_name], self._new[new_name]
        for field in sorted({*before, *after}):
            subject = f'the field "{field}" of {new_name}'
            if field not in after:
                self.field_changes.append(Change(f"{subject} is removed", BREAKING))
            elif field not in before:
                self.field_changes.append(Change(f"{subject} is new"))
            else:
                was, now = parse_type(before[field]), parse_type(after[field])
                fits = self.fits(was, now)
                if was != now:
                    text = f"{subject} was {was}, and is now {now}"
                    self.field_changes.append(Change(text, _breaking_if(not fits)))


def _argument_changes(old: Schema, new: Schema) -> Iterator[Change]:
    before, after = old.get("properties", {}), new.get("properties", {})
    for name in sorted(before | after):
        subject = f'argument "{name}"'
        if name not in after:
            yield Change(f"{subject} is removed", BREAKING)
            continue
        required = name in new.get("required", ())
        state = "required" if required else "optional"
        if name not in before:
            yield Change(f"{subject} is new and {state}", _breaking_if(required))
            continue
        if required != (name in old.get("required", ())):
            yield Change(f"{subject} is now {state}", _breaking_if(required))
        was, now = before[name], after[name]
        if was != now:
            keys = sorted(key for key in was | now if was.get(key, ...) != now.get(key, ...))
            yield Change(
                f"{subject} differs in {', '.join(keys)}", _breaking_if(_narrowed(was, now))
            )


def _narrowed(old: Any, new: Any) -> bool:
    """Whether some value that `old` accepts might not be accepted by `new`."""
    if not isinstance(old, dict) or not isinstance(new, dict):
        return bool(old != new)
    return _loses_a_kind(old, new) or _is_stricter(old, new) or _narrowed_inside(old, new)


def _loses_a_kind(old: Schema, new: Schema) -> bool:
    was, now = json_kinds(old), json_kinds(new)
    if not now:  # It takes any.
        return False
    if "number" in now:
        now.add("integer")
    return not was or not was <= now


def _is_stricter(old: Schema, new: Schema) -> bool:
    for key in new.keys() & _LOWER_BOUNDS:
        if key not in old or new[key] > old[key]:
            return True
    for key in new.keys() & _UPPER_BOUNDS:
        if key not in old or new[key] < old[key]:
            return True
    if "enum" in new and ("enum" not in old or any(v not in new["enum"] for v in old["enum"])):
        return True
    if "pattern" in new and new["pattern"] != old.get("pattern"):
        return True
    return not set(new.get("required", ())) <= set(old.get("required", ()))


def _narrowed_inside(old: Schema, new: Schema) -> bool:
    if "items" in new and _narrowed(old.get("items", {}), new["items"]):
        return True
    fields = new.get("properties", {})
    for name, schema in old.get("properties", {}).items():
        if name not in fields or _narrowed(schema, fields[name]):
            return True
    if "anyOf" not in new:
        return False
    # Each old choice must be covered by one of the new.
    choices = old.get("anyOf", [old])
    return any(all(_narrowed(was, now) for now in new["anyOf"]) for was in choices)

"""What a remote model may be told of replies without --share-values: their types, and no more."""

import re
from collections import Counter
from collections.abc import Callable, Iterable
from typing import Any

from lackpy_cli.errors import ArgumentError, ProgramError
from lackpy_cli.program.plan import Step
from lackpy_cli.sql.errors import without_data

MAX_FIELDS = 60
_FIELD_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]{0,39}")


class Problem(ProgramError):
    """Why an attempt is sent back. `public` says it with nothing from a reply."""

    def __init__(self, public: str, details: str = "", *, in_full: str = "") -> None:
        super().__init__(in_full or public + details)
        self.public = public


def run_time_problem(error: ProgramError, steps: list[Step], code: str) -> Problem:
    """Any message may quote a reply, so its public form is made anew from what is known."""
    where = f"line {error.line}: " if error.line else ""
    failed = next((step for step in reversed(steps) if step.error), None)
    kind = re.match(r"[A-Z]\w*(Error|Exception|Iteration)\b", error.reason)
    public = f"{where}{kind[0] if kind else 'it failed'}"
    if isinstance(failed and failed.error, ArgumentError) or (
        failed and str(failed.error) in str(error)
    ):
        assert failed is not None
        status = getattr(failed.error, "status", None)
        public += (
            f": the call of {failed.call.tool} failed{f' with HTTP {status}' if status else ''}"
        )
        if "cut short" in str(failed.error):
            public += ", since its list was cut short"
    elif _is_about_a_written_query(error, code):
        public = without_data(str(error))
    elif match := re.search(r"expected exactly one match, and found (0)?", error.reason):
        public += f": only() found {'no match' if match[1] else 'several matches'}"
    else:
        written = re.findall(r"""["'.](\w+)""", code)
        written = [
            name for name in dict.fromkeys(written) if re.search(rf"\b{name}\b", error.reason)
        ]
        public += "".join(f", about '{name}'" for name in written[:2])
    return Problem(public, in_full=str(error))


def _is_about_a_written_query(error: ProgramError, code: str) -> bool:
    """A query that the program put together as it ran may hold values, and so may its error."""
    calls = re.findall(r"""\bsql\(\s*(?:("{3}|'{3}|["'])(?:\\.|(?!\1).)*\1\s*[,)])?""", code, re.S)
    is_from_sql = re.match(r"(\w+: )?sql\(\): ", error.reason) is not None
    return is_from_sql and bool(calls) and all(calls) and "raise" not in code


def outline(values: list[Any], is_public: Callable[[str], bool]) -> str:
    """The type of some values that stand in the same place, as in `list[{id: int}]`."""
    kinds = [type(v).__name__ for v in values if not isinstance(v, dict | list) and v is not None]
    if lists := [value for value in values if isinstance(value, list)]:
        items = [item for value in lists for item in value]
        kinds.append(f"list[{outline(items, is_public)}]" if items else "list")
    if objects := [value for value in values if isinstance(value, dict)]:
        names = field_names(objects, is_public)
        parts = [
            f"{name}: {outline([each[name] for each in objects if name in each], is_public)}"
            for name in names
        ]
        if others := [v for each in objects for k, v in each.items() if k not in names]:
            parts.append(f"<other keys>: {outline(others, is_public)}")
        kinds.append(f"{{{', '.join(parts)}}}")
    return "|".join(dict.fromkeys([*kinds, *["None"] * (None in values)])) or "Any"


def field_names(objects: list[dict[str, Any]], is_public: Callable[[str], bool]) -> list[str]:
    """The keys that are names of fields. The others may be data, as in `{"ada": 3, "bo": 5}`.

    A field is in most of several objects. In one object, or a few, it takes values of several
    types to tell a record from a mapping. A key that the model knows anyway is no secret.
    """
    counts = Counter(key for each in objects for key in each)
    types = {type(v) if type(v) is not float else int for each in objects for v in each.values()}
    is_record = len(types - {type(None)}) > 1 or len(objects) > 2
    return [
        key
        for key, count in counts.items()
        if _FIELD_NAME.fullmatch(key)
        and (
            is_public(key) or (is_record and count > len(objects) / 2 and len(counts) <= MAX_FIELDS)
        )
    ]


def public_columns(records: list[Any], is_public: Callable[[str], bool]) -> Iterable[str]:
    """The columns of a table that are made of field names alone."""
    objects = [record for record in records if isinstance(record, dict)]
    for name in field_names(objects, is_public):
        yield name
        inner = [each.get(name) for each in objects]
        yield from (f"{name}_{column}" for column in public_columns(inner, is_public))

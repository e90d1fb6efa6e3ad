"""From a kit of any size, the few tools and arguments that an intent is likely to need."""

import re
from collections.abc import Sequence
from dataclasses import replace

from lackpy_cli.catalog.search import rank, terms
from lackpy_cli.core.spec.specs import ToolSpec
from lackpy_cli.core.spec.types import parse_type, records_used

MAX_OPTIONAL = 8
MAX_FIELDS = 14
WORTH_SHOWING, WORTH_ADDING = 0.25, 0.15
"""Shares of the best tool's score, below which another is left out."""
STRANGER = 0.4
"""Tools that are declared together work together, so the scores of others count this much."""

_PATH = re.compile(r"(?<!\S)[\w*./-]*[\w*]\.[a-z][a-z\d]{0,4}(?![\w@(])")


def pick(specs: Sequence[ToolSpec], intent: str, whole_up_to: int, most: int) -> list[ToolSpec]:
    """A small kit is kept whole, so that its prompt is the same for every intent."""
    if len(specs) <= whole_up_to:
        return list(specs)
    wording = f"{intent} file path" if _PATH.search(intent) else intent
    ranked = rank(specs, wording)
    if not ranked:
        return []
    best, home = ranked[0][0], _family(ranked[0][1])
    shares = {s.name: score / best * (1 if _family(s) == home else STRANGER) for score, s in ranked}
    names = sorted(shares, key=lambda name: -shares[name])
    chosen = [name for name in names[:most] if shares[name] >= WORTH_SHOWING]
    # A word in none of their names may be what the request turns on, and "each" needs a list.
    groups = [{name for name in names if word in terms(name)} for word in terms(wording)]
    groups.append({spec.name for _, spec in ranked if _lists_all(spec)})
    for group in groups:
        name = next((name for name in (*chosen, *names) if name in group), None)
        if name and name not in chosen and shares[name] >= WORTH_ADDING:
            chosen.append(name)
    return [spec for spec in specs if spec.name in chosen[: most + 2]]


def _lists_all(spec: ToolSpec) -> bool:
    listed = parse_type(spec.returns).present.name == "list"
    return listed and spec.read_only and not any(arg.required for arg in spec.args)


def _family(spec: ToolSpec) -> object:
    return spec.source.name if spec.source else spec.origin and spec.origin.file


def trimmed(spec: ToolSpec, intent: str) -> ToolSpec:
    """The spec with at most so many optional arguments and fields: those that the intent names."""
    words = set(terms(intent))

    def best(names: dict[str, str], most: int) -> set[str]:
        def named(name: str) -> float:
            own = set(terms(name))
            return len(own & words) / (len(own) or 1) + len(words & set(terms(names[name]))) / 10

        return set(sorted(names, key=named, reverse=True)[:most])

    optional = best(
        {a.name: f"{a.description} {a.enum}" for a in spec.args if not a.required}, MAX_OPTIONAL
    )
    args = [arg for arg in spec.args if arg.required or arg.name in optional]
    types = {}
    for name, fields in spec.types.items():
        kept = best(dict.fromkeys(fields, ""), MAX_FIELDS) | {"id"}
        types[name] = {key: kind for key, kind in fields.items() if key in kept}
    return replace(
        spec, args=args, types=records_used([spec.returns, *(a.type for a in args)], types)
    )

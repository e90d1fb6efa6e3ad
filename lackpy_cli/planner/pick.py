"""From a kit of any size, the few tools and arguments that an intent is likely to need."""

from collections.abc import Sequence
from dataclasses import replace

from lackpy_cli.catalog.search import rank, terms
from lackpy_cli.core.specs import ToolSpec
from lackpy_cli.core.types import records_used

MAX_OPTIONAL = 8
MAX_FIELDS = 14
WORTH_SHOWING = 0.25
"""The share of the best tool's score below which another is left out."""


def pick(specs: Sequence[ToolSpec], intent: str, whole_up_to: int, most: int) -> list[ToolSpec]:
    """A small kit is kept whole, so that its prompt is the same for every intent."""
    if len(specs) <= whole_up_to:
        return list(specs)
    ranked = rank(specs, intent)
    chosen = [spec for score, spec in ranked[:most] if score >= WORTH_SHOWING * ranked[0][0]]
    # A word that none of these explains may be what the request turns on.
    for word in set(terms(intent)):
        if not any(rank([spec], word) for spec in chosen):
            chosen += [spec for _, spec in ranked if rank([spec], word)][:1]
    names = {spec.name for spec in chosen[: most + 2]}
    return [spec for spec in specs if spec.name in names]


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

"""From a kit of any size, the few tools that a request is likely to need."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace

from lackpy_cli.catalog.search import FILLER, rank, split_words, stem, terms
from lackpy_cli.planner.replies import blank_reply, may_hold_records
from lackpy_cli.planner.schema import shown_arguments
from lackpy_cli.planner.scope import scope_arguments
from lackpy_cli.planner.tables import ID_WORDS, READING_VERBS
from lackpy_cli.planner.words import Request, deletes
from lackpy_cli.program.check import MODULES, mistakes
from lackpy_cli.program.library.records import path_to_list
from lackpy_cli.spec.specs import ArgSpec, ToolSpec
from lackpy_cli.spec.types import parse_type, records_used

VOCABULARY = 250
SHORTLIST = 8
"""Of reading tools, and as many of changing ones."""
MAX_FIELDS = 14


def vocabulary(specs: Sequence[ToolSpec]) -> list[str]:
    """The commonest words in the tools' names, each in its shortest form."""
    words = [word for spec in specs for word in split_words(spec.name) if word.isalpha()]
    shortest = {stem(word): word for word in sorted(words, key=len, reverse=True)}
    counts = Counter(shortest[stem(word)] for word in words if word not in FILLER)
    return sorted(word for word, _ in counts.most_common(VOCABULARY))


def shortlist(specs: Sequence[ToolSpec], request: Request, keywords: str) -> list[ToolSpec]:
    """The best matches of the request's own words and of the keywords, taken in turn."""
    chosen: list[ToolSpec] = []
    said = request.without_values
    wanted = set(terms(f"{said} {keywords}"))
    for reading in (True,) if request.is_question else (True, False):
        pool = {spec.name: spec for spec in specs if spec.read_only == reading}
        if not (reading or request.asks_to_delete):
            pool = {name: spec for name, spec in pool.items() if not deletes(name)}
        scores: dict[str, float] = defaultdict(float)
        for text in (said, keywords, f"{said} {keywords}"):
            for place, (_, spec) in enumerate(rank(pool.values(), text)):
                scores[spec.name] += 1 / (place + 2)
        best = sorted(scores, key=scores.__getitem__, reverse=True)[: 4 * SHORTLIST]
        scoped = [name for name in best if scope_arguments(pool[name])]
        if request.paths and len(scoped) > len(best) / 2:
            best = scoped  # "team/site" is for the tools that take both parts.
        plain = [name for name in best if not _is_needlessly_narrow(name, best, wanted)]
        candidates = [pool[name] for name in plain]
        if reading and not request.figures:
            candidates = [spec for spec in candidates if not _has_listing_twin(spec, candidates)]
        chosen += candidates[:SHORTLIST]
    return chosen


def _has_listing_twin(spec: ToolSpec, others: list[ToolSpec]) -> bool:
    """It needs a record's number, where another tool gives the same things without one."""

    def subject(each: ToolSpec) -> set[str]:
        return set(terms(each.name)) - set(READING_VERBS)

    numbers = {arg.name for arg in spec.args if arg.required and arg.type == "int"}
    twins = [other for other in others if subject(other) == subject(spec)]
    return bool(numbers) and any(_required(each) == _required(spec) - numbers for each in twins)


def _is_needlessly_narrow(name: str, others: list[str], wanted: set[str]) -> bool:
    """`delete_branch_protection` is, beside `delete_branch`, unless protection is spoken of."""
    words = set(terms(name))
    for other in others:
        plainer = set(terms(other))
        # One of its words may be unsaid: names often begin with that of their group.
        fits = plainer & wanted and len(plainer - wanted) <= 1
        if fits and plainer < words and wanted.isdisjoint(words - plainer):
            return True
    return False


def needed(specs: Sequence[ToolSpec], chosen: list[ToolSpec]) -> list[ToolSpec]:
    """The chosen tools, and for each id that they take, the tool that lists such records."""
    found = {spec.name: spec for spec in chosen}
    listers = [spec for spec in specs if lists(spec)]
    for spec in chosen:
        for arg in spec.args:
            is_id = arg.required and ID_WORDS & set(terms(arg.name))
            if is_id and (lister := _lister_for(arg, spec, listers)):
                found.setdefault(lister.name, lister)
    return list(found.values())


def _lister_for(arg: ArgSpec, spec: ToolSpec, listers: list[ToolSpec]) -> ToolSpec | None:
    given = _required(spec) - {arg.name}
    usable = [s for s in listers if _family(s) == _family(spec) and _required(s) <= given]
    about = set(terms(arg.name)) - ID_WORDS
    if not about:
        # A bare `id` is that of the records that the tool gives, or that its words name.
        alike = [s for s in usable if spec.read_only and s.returns == f"list[{spec.returns}]"]
        usable = alike or usable
        named = set(terms(spec.name)) - set(READING_VERBS)
        about = named & set(terms(arg.description)) or named
    best = [each for _, each in rank(usable, f"list {' '.join(sorted(about))}")][:4]
    # Of several, one that takes the same arguments is about the same place.
    best.sort(key=lambda each: -len(_required(each)))
    return next((each for each in best if about & set(terms(each.name))), None)


def _required(spec: ToolSpec) -> set[str]:
    return {arg.name for arg in spec.args if arg.required}


def lists(spec: ToolSpec) -> bool:
    if parse_type(spec.returns).present.name == "list":
        return spec.read_only
    is_envelope = path_to_list(blank_reply(spec)) is not None
    return spec.read_only and (
        is_envelope or (may_hold_records(spec) and "list" in terms(spec.name))
    )


def _family(spec: ToolSpec) -> object:
    return spec.source.name if spec.source else spec.origin and spec.origin.file


def for_chat(specs: Sequence[ToolSpec], request: Request, most: int) -> list[ToolSpec]:
    """The best matches, best first, with the best listing tool among them: "each" needs a list."""
    ranked = [spec for _, spec in rank(specs, request.text)]
    lister = [spec for spec in ranked if lists(spec)][:1]
    return list({spec.name: spec for spec in [*ranked[:1], *lister, *ranked]}.values())[:most]


def examples(specs: Sequence[ToolSpec]) -> list[dict[str, str]]:
    """The tools' examples, but for those that also need some other tool."""
    known = {spec.name: spec for spec in specs}
    found = [example for spec in specs for example in spec.examples]
    return [example for example in found if not mistakes(example["code"], known, MODULES)]


def trimmed(spec: ToolSpec, request: Request) -> ToolSpec:
    """The spec with at most so many optional arguments and fields: those that the request names."""

    def is_named(field: str) -> bool:
        return field == "id" or bool(set(terms(field)) & request.terms)

    args = shown_arguments(spec, request)
    types = {}
    for name, fields in spec.types.items():
        kept = sorted(fields, key=is_named, reverse=True)[:MAX_FIELDS]
        types[name] = {key: kind for key, kind in fields.items() if key in kept}
    used = records_used([spec.returns, *(arg.type for arg in args)], types)
    return replace(spec, args=args, types=used)

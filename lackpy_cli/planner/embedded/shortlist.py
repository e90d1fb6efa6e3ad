"""From a catalog of any size, the few tools among which the local model chooses."""

import re
from collections.abc import Sequence

from lackpy_cli.catalog.search import rank, split_words
from lackpy_cli.planner.embedded.relevance import similarities
from lackpy_cli.planner.request import Request
from lackpy_cli.planner.samples import records_in, required
from lackpy_cli.planner.tables import LABEL_FIELDS
from lackpy_cli.planner.workspace import Workspace
from lackpy_cli.spec.specs import ToolSpec

READS, CHANGES, NAMED_LISTS = 6, 6, 2
SEARCHED_LISTS = 24
_NAME = re.compile(r"[^\W\d_]\w*(?:[-_./@]\w+)+")
"""Such as `billing-db`: a record's name, which says nothing of the tool that has it."""


def likely_changes(specs: Sequence[ToolSpec], request: Request) -> list[ToolSpec]:
    """They depend on the request alone, and never on a reply."""
    return _ranked(specs, request)[:CHANGES]


def likely_reads(
    specs: Sequence[ToolSpec], workspace: Workspace
) -> tuple[list[ToolSpec], dict[str, str]]:
    """The likeliest tools, and a note for each that lists a record which the request names."""
    request = workspace.request
    ranked = _ranked(specs, request)
    listers = [spec for spec in ranked if workspace.is_lister(spec) and not required(spec)]
    holders = _holders(_NAME.findall(request.text), listers[:SEARCHED_LISTS], workspace)
    spoken = [spec for spec in listers if request.overlap(workspace.table_names[spec.name]) == 1]
    reads = {spec.name: spec for spec in [*holders.values(), *spoken[:NAMED_LISTS], *ranked]}
    hints = {spec.name: f"Lists {name}, and others" for name, spec in holders.items()}
    return list(reads.values())[:READS], hints


def _ranked(specs: Sequence[ToolSpec], request: Request) -> list[ToolSpec]:
    # A path or an address is a value, and its words would only lead the search astray.
    topic = re.sub(r"\S*\w[/@]\w\S*", "", request.expanded)
    ranked = [spec for _, spec in rank(specs, topic, similarities)]
    first = [spec.name for spec in ranked[:READS]]
    return [spec for spec in ranked if not _is_needless_variant(spec, first, request)]


def _is_needless_variant(spec: ToolSpec, names: list[str], request: Request) -> bool:
    """Such as `deleteBranchProtection` beside `deleteBranch`, with no word of protection."""
    arguments = split_words(" ".join(spec.arg_names))
    for name in names:
        extra = split_words(spec.name[len(name) :]) if spec.name.startswith(name) else []
        telling = [word for word in extra if word[3:] and word not in arguments]
        if telling and not any(map(request.overlap, telling)):
            return True
    return False


def _holders(
    names: list[str], listers: list[ToolSpec], workspace: Workspace
) -> dict[str, ToolSpec]:
    """For each name, the first tool that lists a record of that name."""
    found: dict[str, ToolSpec] = {}
    for spec in listers:
        if found.keys() >= {*names}:
            break
        workspace.samples.take(spec.name, {})
        records = records_in(workspace.samples.shape(spec))
        labels = {str(record.get(field)) for record in records for field in LABEL_FIELDS}
        found = {name: spec for name in names if name in labels} | found
    return found

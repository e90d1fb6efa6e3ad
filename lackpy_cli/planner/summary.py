"""One line that says what a program computed, and from how many records."""

from collections import Counter

from lackpy_cli.program.library.records import path_to_list, records_at
from lackpy_cli.program.outcome import Outcome


def reading_of(code: str) -> str:
    """The question that a program answers, which a compiled one has as its opening comment."""
    first = code.partition("\n")[0]
    return first.removeprefix("# ") if first.startswith("# ") else ""


def summary(outcome: Outcome) -> str:
    records: Counter[str] = Counter()
    for step in outcome.steps:
        if step.done and not (step.changes or step.error or step.delegates):
            path = path_to_list(step.result)
            records[step.call.tool] += 1 if path is None else len(records_at(step.result, path))
    sources = [f"{n:,} record{'s' * (n != 1)} of {tool}" for tool, n in records.items()]
    changes = sum(step.changes and step.done for step in outcome.steps)
    if changes:
        done = f"made {changes:,} change{'s' * (changes != 1)}"
    else:
        done = f"computed {reading_of(outcome.program) or 'this'}"
    return f"{done}, from {' and '.join(sources)}" if sources else done

"""The local model's steps: a saved program, or else the action and then a query or a call."""

import math
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from lackpy_cli.catalog.search import split_words
from lackpy_cli.planner import keys
from lackpy_cli.planner.embedded import grammars, prompts, relevance, taught, views
from lackpy_cli.planner.embedded.readings import Readings
from lackpy_cli.planner.embedded.shortlist import likely_changes, likely_reads
from lackpy_cli.planner.embedded.sureness import Asker, Line, NoTool
from lackpy_cli.planner.embedded.writers import SMALL_KIT, LineWriter, PythonWriter, QueryWriter
from lackpy_cli.planner.loop import Attempt, try_out
from lackpy_cli.planner.models.prompt import Completer
from lackpy_cli.planner.privacy import Problem
from lackpy_cli.planner.request import overlap
from lackpy_cli.planner.samples import required
from lackpy_cli.planner.tables import is_scalar
from lackpy_cli.planner.workspace import Workspace
from lackpy_cli.spec.specs import ToolSpec

WHOLE_LISTING, MAX_CHANGES = 16, 3
CHANGE, MAYBE_CHANGE = 0.6, 0.4
"""From the first probability on, a request is a change. From the second, it is if a tool fits."""
NAMED_CHANGE, UNNAMED_CHANGE, SHORTLISTED_CHANGE = 0.01, 0.2, 0.5
"""The least probability of a changing tool whose verb is in the request, and of another. It is
higher in a large catalog, where the search may have missed the right tool."""
FORCED_CHOICE = 0.03
"""A tool this unlikely only begins like one that the model had in mind, so it chooses again."""
FORCED = math.log(0.02)
"""A word this unlikely was written only because the grammar ruled out the model's own."""


class Action(NamedTuple):
    reads: list[str]
    changes: list[ToolSpec]


class Solver:
    def __init__(self, workspace: Workspace, model: Completer) -> None:
        self._workspace = workspace
        self._request = request = workspace.request
        self._ask = Asker(model)
        self._examples = [request.earlier] if request.earlier and request.earlier.answer else []
        # A saved program is called only as a whole answer. One that lists is a table too.
        answers = {each.tool.spec.name for each in workspace.saved if each.tool}
        self._specs = [
            spec
            for name, spec in workspace.specs.items()
            if name not in answers or name.startswith("list_")
        ]
        self._doubts: list[Problem] = []
        """Of the action itself, which no other program for it could settle."""
        self._offered = self._specs
        self._is_small = len(self._specs) <= SMALL_KIT

    def solve(self) -> tuple[list[Attempt], bool]:
        """The best readings, best first, and whether the model is sure of the first."""
        call, near = taught.find(self._workspace.saved, self._request, self._ask)
        if call:
            attempt = try_out(call, self._workspace)
            return [attempt], not attempt.problem
        self._examples[:0] = [each.example for each in reversed(near)]
        action = self._action()
        self._workspace.changing = frozenset(spec.name for spec in action.changes)
        readings = Readings(self._workspace, self._ask)
        refusal = None
        for writer in self._writers(action):
            try:
                readings.gather(writer)
            except NoTool as error:
                refusal = refusal or error
                if isinstance(writer, QueryWriter):  # It has seen every column.
                    break
            if readings.has_likely_one:
                break
        if not (ranked := readings.ranked()):
            raise refusal or NoTool("no tool of the kit does this")
        for attempt in ranked:
            attempt.doubts += self._doubts
        return ranked, readings.is_sure and not self._doubts

    def _action(self) -> Action:
        """Nothing from a reply is in view here, so no reply can choose what is changed."""
        workspace, request = self._workspace, self._request
        if not self._specs:
            raise NoTool("no saved program of the kit does just this")
        text = f"{views.asked(request)[0]}\nAsks for:"
        is_change = self._ask.weigh(prompts.KINDS, text, "action", "information")
        reads = [spec for spec in self._specs if spec.read_only]
        changes = [spec for spec in self._specs if not spec.read_only]
        # A tool with no grade counts as a change, though it may only give information.
        if is_change >= CHANGE or not reads:
            return Action([], self._changes_among(changes))
        if is_change >= MAYBE_CHANGE and changes:
            with suppress(NoTool):
                return Action([], self._changes_among(changes))
            self._offered = self._specs
        if self._is_small:
            tables = workspace.tables(spec.name for spec in reads)
            if not reads[1:] or (all(map(self._is_table, reads)) and views.is_narrow(tables)):
                return Action([spec.name for spec in reads], [])
        notes: dict[str, str] = {}
        if len(reads) > WHOLE_LISTING:
            reads, notes = likely_reads(reads, workspace)
        self._offered = reads
        line = self._choose(prompts.READS, reads, notes, most=1)
        if line.probability(line.text) < FORCED_CHOICE and reads[1:]:
            others = [spec for spec in reads if spec.name != line.text]
            line = self._choose(prompts.READS, others, notes, most=1)
        return Action([line.text], [])

    def _changes_among(self, specs: list[ToolSpec]) -> list[ToolSpec]:
        if len(specs) > WHOLE_LISTING:
            specs = likely_changes(specs, self._request)
        offered = {s.name: relevance.with_bearing_arguments(s, self._request) for s in specs}
        self._offered = self._specs if self._is_small else []
        line = self._choose(prompts.CHANGES, list(offered.values()), {}, most=MAX_CHANGES)
        chosen = [offered[name] for name in _meant_names(line)]
        self._doubts = [
            Problem(f"{spec.name} may be another change than was asked for")
            for spec in chosen
            if self._may_be_another_change(spec, line.probability(spec.name))
        ]
        return chosen

    def _choose(
        self, opening: str, specs: list[ToolSpec], notes: dict[str, str], most: int
    ) -> Line:
        lack = "gives this" if opening is prompts.READS else "makes this change"
        refusal = NoTool(f"no tool of the kit {lack}")
        if not specs:
            raise refusal
        listing = "".join(f"{views.listed(spec, notes.get(spec.name, ''))}\n" for spec in specs)
        is_same_each_time = all(s.read_only or relevance.has_few_arguments(s) for s in specs)
        line = self._ask(
            [opening, f"{listing}\n"],
            "\n".join([*views.asked(self._request), "Function:"]),
            grammars.choice(["none", *(spec.name for spec in specs)], most),
            is_shared=len(self._specs) <= WHOLE_LISTING and is_same_each_time,
        )
        if "none" in _meant_names(line):
            raise refusal
        return line

    def _may_be_another_change(self, spec: ToolSpec, probability: float) -> bool:
        """A small model takes a near change for one that the kit lacks, but can often tell."""
        request, does = self._request, spec.summary.rstrip(".")[:80]
        text = f"{views.asked(request)[0]}\nFunction: {spec.name}: {does}\nThe function is:"
        probability *= self._ask.weigh(prompts.RIGHT_FUNCTION, text, "right", "wrong")
        # A first word that other tools have too may be a noun, as in `issueLock`.
        others = [split_words(s.name)[:1] for s in self._specs if s.name != spec.name]
        verbs = split_words(does)[:1] + [w for w in split_words(spec.name)[:1] if [w] not in others]
        if any(map(request.overlap, verbs)):
            return probability < NAMED_CHANGE
        # A prefix makes another action of a verb, as in "unlock" or "entsperren".
        has_prefix = any(
            word.endswith(verb) for word in request.words for verb in verbs if verb[3:]
        )
        is_shortlisted = sum(not each.read_only for each in self._specs) > WHOLE_LISTING
        return has_prefix or probability < (
            SHORTLISTED_CHANGE if is_shortlisted else UNNAMED_CHANGE
        )

    def _is_table(self, spec: ToolSpec) -> bool:
        """Whether a query can have all of a tool's records, and guess no argument."""
        workspace = self._workspace
        listers = [workspace.lister_for(arg, spec) for arg in required(spec)]
        return workspace.is_lister(spec) and all(each and not required(each) for each in listers)

    def _writers(self, action: Action) -> Iterator[LineWriter]:
        """The likelier way first. A plain call is never forced through SQL."""
        if self._is_about_records(action):
            yield self._query_writer(action)
            # A record that must be looked up, or a text, may be easier to reach by a call.
            specs = [self._workspace.specs[name] for name in action.reads]
            has_lookups = self._is_small and not all(
                self._is_table(s) for s in self._tables(action)
            )
            is_text = any(self._workspace.samples.labels(spec.name) for spec in specs)
            if not action.changes and (has_lookups or is_text):
                yield self._python_writer(action)
            return
        yield self._python_writer(action)
        if not action.changes and (writer := self._query_writer(action)).chosen_tables:
            yield writer

    def _is_about_records(self, action: Action) -> bool:
        workspace = self._workspace
        if not action.changes:
            spec = workspace.specs[action.reads[0]]
            workspace.tables([spec.name])
            if self._is_table(spec):  # A name that the request gives needs no list.
                return self._is_small or all(keys.is_id(arg.name) for arg in required(spec))
            if workspace.is_lister(spec):  # A query can call a search too.
                return self._is_small and any(map(self._is_table, self._specs))
            if not (lister := self._lister_beside(spec)):
                return False
            table = next(iter(workspace.tables([lister.name]).values()))
            # A list that is whole in one page answers all that a count of it can, and more.
            if spec.returns == "int":
                return table.is_whole
            # To get one record, the request must name one.
            values = [value for column in table.fields if column.is_unique for value in column.seen]
            is_named = any(map(self._request.says, values))
            return table.is_whole and bool(required(spec)) and not is_named
        needed = [(arg, spec) for spec in action.changes for arg in required(spec)]
        if not self._is_small:  # A name in the request needs no list.
            needed = [(arg, spec) for arg, spec in needed if keys.is_id(arg.name)]
        tools = [spec.name for spec in self._tables(action)]
        tables = workspace.tables([*tools, *(s.name for s in action.changes)] if needed else [])
        listed = [table for table in tables.values() if self._is_table(table.spec)]
        is_flat = all(is_scalar(arg) for spec in action.changes for arg in required(spec))
        return is_flat and any(keys.key_for(arg, spec, listed) for arg, spec in needed)

    def _tables(self, action: Action) -> list[ToolSpec]:
        """A tool that gets or counts adds nothing beside the one that lists the same records."""
        chosen = [self._workspace.specs[name] for name in action.reads]
        others = [s for s in self._offered if s.read_only and (self._is_small or self._is_table(s))]
        found = [
            s if self._is_table(s) else self._lister_beside(s) or s for s in [*others, *chosen]
        ]
        return list({spec.name: spec for spec in found}.values())

    def _query_writer(self, action: Action) -> QueryWriter:
        specs = [self._workspace.specs[name] for name in action.reads]
        chosen = [(s if self._is_table(s) else self._lister_beside(s) or s).name for s in specs]
        tools = [spec.name for spec in self._tables(action)]
        return QueryWriter(
            self._workspace, self._ask, self._examples, tools, chosen, action.changes
        )

    def _python_writer(self, action: Action) -> PythonWriter:
        """A small kit's reads are all shown, since one call may need another's result."""
        specs = self._workspace.specs
        reads = [spec for spec in self._specs if spec.read_only]
        if not (self._is_small and all(map(relevance.has_few_arguments, reads))):
            reads = [specs[name] for name in action.reads]
        shown = [*reads, *(specs[spec.name] for spec in action.changes)]
        return PythonWriter(self._workspace, self._ask, self._examples, shown, action.reads)

    def _lister_beside(self, spec: ToolSpec) -> ToolSpec | None:
        """The tool that lists the records of which this one gets one, or gives the number."""
        names, words = self._workspace.table_names, split_words(spec.name)
        alike = [s for s in self._specs if s.name in names and overlap(names[s.name], words) == 1]
        listers = [each for each in alike if self._is_table(each) and not required(each)]
        return max(listers, key=lambda each: len(names[each.name]), default=None)


def _meant_names(line: Line) -> list[str]:
    """After a name the model may want to go on with an argument, and be forced to a second name."""
    names, is_forced = [""], [False]
    for token in line.tokens:
        if token.text == ",":
            names.append("")
            is_forced.append(False)
        else:
            is_forced[-1] |= not names[-1] and token.logprob < FORCED
            names[-1] += token.text.strip()
    later = [name for name, forced in zip(names[1:], is_forced[1:], strict=True) if not forced]
    return list(dict.fromkeys(names[:1] + later))

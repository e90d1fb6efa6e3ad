"""Try what a model wrote, with its changes held back, and accept it or say what is wrong."""

from collections.abc import Collection

from lackpy_cli.catalog.kits import Kit
from lackpy_cli.errors import PlannerError, ProgramError
from lackpy_cli.planner import checks
from lackpy_cli.planner.compiler import compile_query
from lackpy_cli.planner.keys import survey
from lackpy_cli.planner.replies import Samples
from lackpy_cli.planner.scope import without_scope
from lackpy_cli.planner.tables import Tables
from lackpy_cli.planner.words import Request
from lackpy_cli.program.check import parse
from lackpy_cli.program.reads import ReadCache
from lackpy_cli.program.rehearsal import Rehearsal, rehearse
from lackpy_cli.program.runner import Program


class Trial:
    def __init__(self, request: Request, kit: Kit, reads: ReadCache) -> None:
        self.request = request
        self.kit = kit
        self.samples = Samples(kit, reads, request.scope)
        self.tables: Tables = {}
        self.has_learnt = False
        """The last rehearsal showed records that no sample held."""
        self._reads = reads

    def survey(self, to_sample: Collection[str] = ()) -> None:
        specs = [without_scope(tool.spec, self.request) for tool in self.kit.values()]
        self.tables = survey(specs, self.samples, to_sample)

    def accept_query(self, text: str) -> str:
        """The program for a model's SQL. Raises ProgramError."""
        compiled = compile_query(text, self.tables, self.kit, self.request)
        checks.uses_what_is_named(text, self.request, self.tables)
        code, seen = compiled.code, self._rehearse(compiled.for_many or compiled.code)
        if self.has_learnt:
            # A value that the request names may be in none of the samples.
            self.survey()
            checks.uses_what_is_named(text, self.request, self.tables)
        checks.texts_exist(compiled.unseen, seen.steps, self.request)
        # The sum of no rows is null.
        if compiled.for_many and (not seen.output or (compiled.is_total and seen.output == [None])):
            raise ProgramError("no record matches")
        if compiled.for_many and len(seen.output) > 1:
            code = compiled.for_many
        if compiled.inferred and seen.output in ([], [0], {}):
            # No second try: without a condition that was meant, it would find too much.
            reason = f"nothing has {compiled.inferred[0]}, which the request does not say"
            raise PlannerError(f"its best reading was\n  {text}\nbut {reason}")
        checks.amounts_are_asked_for(seen.output, compiled.guessed, self.request)
        if not Program(code, self.kit).read_only:
            self._check_changes(seen)
            tools = [call.tool for call in seen.plan]
            if len(tools) > len(set(tools)) and not self.request.speaks_of_several:
                raise ProgramError(f"it would make {len(tools)} changes, where one seems meant")
        return code

    def accept_python(self, code: str) -> str:
        """Raises ProgramError."""
        tree = parse(code)
        checks.reads_text_by_line(tree, self.kit)
        seen = self._rehearse(code)
        if seen.plan:
            self._check_changes(seen)
            checks.changes_every_match(tree, seen.plan, self.request)
        return code

    def _rehearse(self, code: str) -> Rehearsal:
        self.has_learnt = False
        program = Program(code, self.kit)
        program.check()
        if not program.used:
            raise ProgramError("it calls none of the functions")
        seen = rehearse(program, self._reads)
        self.has_learnt = self.samples.learn(seen.steps)
        if seen.error:
            raise seen.error
        return seen

    def _check_changes(self, seen: Rehearsal) -> None:
        if not seen.plan:
            raise ProgramError("no record matches, so there is nothing to change")
        checks.changes_are_earned(seen.plan, seen.steps, self.kit, self.tables, self.request)

"""What planning one request works with: its kit, and what has been read and settled so far."""

from collections.abc import Iterable

from lackpy_cli import paging
from lackpy_cli.catalog.kits import Kit
from lackpy_cli.planner import keys
from lackpy_cli.planner.request import Request
from lackpy_cli.planner.samples import Samples, declared_reply, records_in, required
from lackpy_cli.planner.saved import Saved
from lackpy_cli.planner.tables import Tables, build_tables, table_names
from lackpy_cli.program.plan import Step
from lackpy_cli.program.reads import ReadCache
from lackpy_cli.spec.specs import ArgSpec, ToolSpec

KEYS_TRIED = 3


class Workspace:
    def __init__(self, request: Request, kit: Kit, saved: Iterable[Saved] = ()) -> None:
        self.request = request
        self.kit = kit
        self.saved = list(saved)
        self.specs = {name: tool.spec for name, tool in kit.items()}
        self.reads = ReadCache()
        self.samples = Samples(kit, self.reads)
        self.table_names = table_names(self.specs.values())
        """By tool."""
        self.steps: list[Step] = []
        """The calls of every rehearsal so far."""
        self.changing: frozenset[str] | None = None
        """The only tools that may change things. It is fixed before the model sees any reply."""

    def tables(self, tools: Iterable[str], *, may_read: bool = True) -> Tables:
        """The linked tables of some tools, and of those that list the ids which they take.

        If it `may_read`, each is sampled where no argument has to be guessed.
        """
        specs = {name: self.specs[name] for name in tools}
        for spec in list(specs.values()):
            for arg in required(spec):
                if lister := self.lister_for(arg, spec):
                    specs.setdefault(lister.name, lister)
        specs = {name: spec for name, spec in specs.items() if name in self.table_names}
        if not may_read:
            return self._linked(specs)
        for spec in specs.values():
            if not required(spec):
                self.samples.take(spec.name, {})
        tables = self._linked(specs)
        unknown = [spec for spec in specs.values() if not self.samples.get(spec.name)]
        for spec in unknown:
            if len(needed := required(spec)) == 1:
                key = keys.key_for(needed[0], spec, tables.values())
                for value in key.seen[:KEYS_TRIED] if key else ():
                    self.samples.take(spec.name, {needed[0].name: value})
        return self._linked(specs) if any(self.samples.get(s.name) for s in unknown) else tables

    def is_lister(self, spec: ToolSpec) -> bool:
        """Whether a tool is known to give a list of records."""
        if spec.name not in self.table_names:
            return False
        shape = self.samples.shape(spec)
        return paging.records_path(shape) is not None and (shape == [] or bool(records_in(shape)))

    def lister_for(self, arg: ArgSpec, spec: ToolSpec) -> ToolSpec | None:
        """The tool that lists the records which an argument identifies, going by names alone."""
        given = {each.name for each in required(spec)} - {arg.name}
        best, best_score = None, 0.5
        for name, table in self.table_names.items():
            other = self.specs[name]
            is_usable = other is not spec and {each.name for each in required(other)} <= given
            score = keys.subject_score(arg, spec, table) if is_usable else 0
            if score > best_score and (self.is_lister(other) or not declared_reply(other)):
                best, best_score = other, score
        return best

    def _linked(self, specs: dict[str, ToolSpec]) -> Tables:
        built = [
            table
            for name, spec in specs.items()
            for table in build_tables(self.table_names[name], spec, self.samples)
        ]
        # A tool's own table comes before a list within another's records.
        tables: Tables = {}
        for table in sorted(built, key=lambda table: table.parent is not None):
            tables.setdefault(table.name.lower(), table)
        keys.link(tables)
        keys.add_names(tables)
        return tables

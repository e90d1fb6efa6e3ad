"""`LackpyService`: manifests, providers, toolbox, planner and sandbox, wired together."""

import os
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from lackpy_cli.call.context import CallContext
from lackpy_cli.call.environment import Environment
from lackpy_cli.call.threads import awaited, off_loop
from lackpy_cli.catalog.discovery import Discovered, Reuse, public_view
from lackpy_cli.catalog.kits import Kit, kit_grade, resolve_kit
from lackpy_cli.catalog.providers import Providers
from lackpy_cli.catalog.source import CatalogWriter
from lackpy_cli.catalog.tool import Proceed, ToolCall
from lackpy_cli.catalog.toolbox import Mount, Toolbox
from lackpy_cli.daemon.warm import kept_warm
from lackpy_cli.errors import ApprovalDenied, UsageError
from lackpy_cli.manifest.finding import FOLDER
from lackpy_cli.manifest.project import Manifests, Project
from lackpy_cli.program.provider import ProgramProvider
from lackpy_cli.providers import builtin, bundled, plugins
from lackpy_cli.spec.names import require_name
from lackpy_cli.spec.specs import SourceSpec
from lackpy_cli.system.files import create_file

if TYPE_CHECKING:
    from lackpy_cli.observability.audit import Audit
    from lackpy_cli.planner.history import LastRequest
    from lackpy_cli.planner.planner import Choose, Planner
    from lackpy_cli.program.applying import ApplyOptions
    from lackpy_cli.program.approval import Approve, Approver
    from lackpy_cli.program.outcome import Outcome
    from lackpy_cli.program.plan import Plan
    from lackpy_cli.program.planfile import PlanFile

Members = str | Iterable[str] | None
"""A kit: names, globs, kit names and ALIAS=NAME, as a list or with commas. None is every tool."""


class LackpyService:
    def __init__(
        self,
        manifests: str | os.PathLike[str] | Sequence[str | os.PathLike[str]] = (),
        *,
        model: str | None = None,
        approve: "Approve | None" = None,
        reuse: Reuse = Reuse.CERTAIN,
        project: Project | None = None,
        profile: str | None = None,
        variables: Mapping[str, str] | None = None,
        directory: str | os.PathLike[str] | None = None,
        environment: Environment | None = None,
    ) -> None:
        """Without `manifests`, it loads those that the command line would.

        `variables` and `directory` take the place of the process's own. `profile` is by default
        that of LACKPY_PROFILE.
        """
        self.environment = environment or Environment(variables, directory)
        if isinstance(manifests, str | os.PathLike):
            manifests = [manifests]
        with self.environment.active():
            self.manifests = Manifests(manifests)
            self.project = project or self.manifests.load()
            self.project.configure(self.environment, profile)
        self.model = model
        self.approve = approve
        """It is asked about every change for which no other way of asking is given."""
        self.denies_changes = False
        self._audit: Audit | None = None
        self.environment.links[:] = [self._gated]
        self._reuse = reuse
        self._providers = Providers(
            bundled, plugins.installed, environment=self.environment, wrap=kept_warm
        )
        self._providers.register(ProgramProvider(self.kit))
        self._sources = [self._mounted(spec) for spec in self.project.sources]
        mounts = [mount for _, mount in self._sources]
        self.toolbox = Toolbox(self._providers, self.project.tools, mounts, builtin.SPECS)

    def kit(self, members: Members = None, without: str = "") -> Kit:
        return resolve_kit(
            "*" if members is None else members, self.toolbox, self.project.kits, without=without
        )

    def catalog_writer(self, name: str) -> CatalogWriter:
        """A source to change at will; mount it with `toolbox.add_source(writer.source)`."""
        return CatalogWriter(name, self._providers)

    def audit_to(self, path: Path) -> None:
        """Append a line to this file for every call from now on."""
        from lackpy_cli.observability.audit import Audit

        self._audit = Audit(path)
        self.environment.links.insert(0, self._audit)

    async def call(self, name: str, /, **args: Any) -> Any:
        """Call one tool. A change is asked about if the service has an `approve`."""
        with self.environment.active():
            return await off_loop(lambda: self.toolbox.require(name)(**args), share_loop=True)

    async def delegate(
        self,
        intent: str,
        kit: Members = None,
        *,
        model: str | None = None,
        approve: "Approve | None" = None,
        dry_run: bool = False,
        fresh: bool = False,
    ) -> dict[str, Any]:
        """Have a model write a program, and run it. Changes are denied unless `approve` agrees."""
        work = partial(
            self.execute_intent,
            intent,
            kit,
            model=model,
            approve=approve,
            dry_run=dry_run,
            fresh=fresh,
        )
        with self.environment.active():
            return (await off_loop(work, share_loop=True)).to_record()

    async def run(
        self,
        code: str,
        kit: Members = None,
        *,
        approve: "Approve | None" = None,
        dry_run: bool = False,
    ) -> dict[str, Any]:
        work = partial(self.execute, code, kit, approve=approve, dry_run=dry_run)
        with self.environment.active():
            return (await off_loop(work, share_loop=True)).to_record()

    def execute(
        self,
        code: str,
        kit: Members = None,
        *,
        approve: "Approve | None" = None,
        dry_run: bool = False,
        arguments: Mapping[str, Any] | None = None,
    ) -> "Outcome":
        """`run`, for callers with no event loop. `arguments` are variables of the program."""
        from lackpy_cli.program.runner import Program, run_program

        with self.environment.active():
            program = Program(code, self.kit(kit), arguments or {})
            return run_program(program, self._asker(approve), dry_run=dry_run)

    def plan_file(self, outcome: "Outcome", kit: Members, intent: str | None = None) -> "PlanFile":
        """The plan of a dry run, in the form that `apply` takes."""
        from lackpy_cli.program.plan import Moment, Plan
        from lackpy_cli.program.planfile import PlanFile
        from lackpy_cli.program.runner import Program

        with self.environment.active():
            moment = outcome.moment or Moment.now()
            program = Program(outcome.program, self.kit(kit), outcome.variables, moment)
            return PlanFile.of(program, outcome.plan or Plan([]), outcome.steps, self.kit, intent)

    def apply(
        self,
        planned: "PlanFile",
        options: "ApplyOptions",
        *,
        approve: "Approve | None" = None,
        approve_more: "Approve | None" = None,
    ) -> "Outcome":
        """Make the changes of a plan, each at most once. `approve_more` is for any beyond it."""
        from lackpy_cli.program.applying import apply_plan

        with self.environment.active():
            if self.denies_changes and planned.plan:  # Before a journal is opened.
                self._asker(None)(planned.plan)
            beyond = self._asker(approve_more) if approve_more else None
            return apply_plan(planned, self.kit, options, self._asker(approve), beyond)

    def execute_intent(
        self,
        intent: str,
        kit: Members = None,
        *,
        model: str | None = None,
        approve: "Approve | None" = None,
        dry_run: bool = False,
        fresh: bool = False,
        drafted: Callable[[str], object] | None = None,
        earlier: "LastRequest | None" = None,
        choose: "Choose | None" = None,
    ) -> "Outcome":
        """`delegate`, for callers with no event loop.

        `drafted` sees the program before it runs. `earlier` is the request that this one amends.
        `choose` picks among the embedded model's readings, where it is not sure.
        """
        from lackpy_cli.program.outcome import Outcome
        from lackpy_cli.program.runner import Program, run_program

        with self.environment.active():
            tools = self.kit(kit)
            start = time.perf_counter()
            draft = self._planner.draft(
                intent,
                tools,
                model or self.model,
                fresh=fresh,
                glossary=self.project.glossary,
                declared=self.project.tools.values(),
                earlier=earlier,
                choose=choose,
            )
            draft.seconds = time.perf_counter() - start
            if draft.error:
                return draft.settle(Outcome(grade=kit_grade(tools), error=draft.error))
            if drafted:
                drafted(draft.code)
            outcome = run_program(
                Program(draft.code, tools), self._asker(approve), dry_run=dry_run, reads=draft.reads
            )
            return draft.settle(outcome)

    def place_to_save(self, name: str, intent: str, pattern: str | None) -> Path:
        """Where `save` would write. Raises UsageError for what would stop it."""
        from lackpy_cli.planner.saved import pattern_values

        pattern_values(pattern, intent)
        path = self.manifests.root / FOLDER / f"{require_name(name)}.yaml"
        if name in self.project.kits or self.toolbox.get(name):
            raise UsageError(f'the name "{name}" is in use; choose another')
        if os.path.lexists(path):
            raise UsageError(f"{os.path.relpath(path)} exists; choose another name")
        return path

    def save(
        self, name: str, intent: str, code: str, kit: Members = None, pattern: str | None = None
    ) -> Path:
        """Keep a program as a tool. Each `{slot}` in `pattern` becomes an argument."""
        from lackpy_cli.planner.saved import declaration
        from lackpy_cli.text.yamltext import dump

        path = self.place_to_save(name, intent, pattern)
        create_file(path, dump(declaration(name, intent, code, self.kit(kit), pattern)).encode())
        return path

    def reload(self) -> list[Discovered]:
        """Take in the manifests as they are now; if they are broken, raise and change nothing.

        Unchanged sources keep running. Returns those that were removed, for the caller to close.
        """
        with self.environment.active():
            project = self.manifests.load()
            project.configure(self.environment, self.environment.profile)
        old = self._sources
        self._sources = [
            next((pair for pair in old if pair[0].spec == spec), None) or self._mounted(spec)
            for spec in project.sources
        ]
        ours = [mount for _, mount in old]
        added_by_hand = [mount for mount in self.toolbox.mounts if mount not in ours]
        self.project = project
        self.toolbox.remount(
            [*(mount for _, mount in self._sources), *added_by_hand], project.tools
        )
        return [pair[0] for pair in old if pair not in self._sources]

    @property
    def sources(self) -> list[Discovered]:
        return [source for source, _ in self._sources]

    def close(self) -> None:
        """Stop every server and connection that the providers opened."""
        self._providers.close()
        if self._audit:
            self._audit.close()
        self.environment.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *details: object) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *details: object) -> None:
        await off_loop(self.close)

    @cached_property
    def _planner(self) -> "Planner":
        from lackpy_cli.planner.planner import Planner

        return Planner()

    def _gated(self, call: ToolCall, proceed: Proceed) -> Any:
        """The last link of every chain. It gives a gate to a change that has met none."""
        if call.tool.spec.read_only or not (self.approve or self.denies_changes):
            return proceed(call)
        from lackpy_cli.program.approval import Gate

        if Gate.in_force():
            return proceed(call)
        gate = Gate(self._asker(None, audits_denial=call.delegates))
        with CallContext(interceptors=[gate]).active():
            return gate(call, proceed)

    def _asker(self, approve: "Approve | None", *, audits_denial: bool = True) -> "Approver":
        """The way of asking: `approve` or the service's own, unless it denies every change."""
        from lackpy_cli.program.approval import Approver
        from lackpy_cli.program.plan import listed

        chosen = approve or self.approve

        def ask(plan: "Plan") -> object:
            answer: object = False
            try:
                if self.denies_changes:
                    raise ApprovalDenied(
                        f"changes are denied here, so nothing was changed: {listed(plan.shown())}",
                        "write a plan with --plan FILE, for a person to apply",
                    )
                answer = awaited(chosen(plan.readable())) if chosen else False
                return answer
            finally:
                if self._audit and audits_denial and not answer:
                    self._audit.note_denial(plan)

        return Approver(ask, unattended=isinstance(chosen, Approver) and chosen.unattended)

    def _mounted(self, spec: SourceSpec) -> tuple[Discovered, Mount]:
        source = Discovered(spec, self._providers, self._reuse)
        return source, Mount(public_view(source, spec), spec.name, spec.on_collision, spec.prefix)

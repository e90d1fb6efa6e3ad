"""The contract of a provider. docs/extending.md describes it."""

from collections.abc import Callable, Collection, Iterable
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from lackpy_cli.errors import ToolError
from lackpy_cli.spec.specs import Grade, SourceSpec, ToolSpec
from lackpy_cli.system.files import is_within

KeyPath = tuple[str | int, ...]
"""The way to a value in a document: ("tools", 0, "name")."""


class Provider(Protocol):
    """The least that turns a spec into a function. `BaseProvider` has all the rest."""

    name: str

    def available(self) -> bool: ...

    def resolve(self, spec: ToolSpec, /) -> Callable[..., Any]: ...


class Finding(NamedTuple):
    """A mistake that a provider's `check` found, at a path within the tool or source."""

    path: KeyPath
    code: str
    message: str
    hint: str


class Fingerprint(NamedTuple):
    """What a source's tools depend on. When it changes, they are discovered again."""

    digest: str
    keep_for: float = 0
    """Seconds for which later runs may reuse the listing, while `digest` stays the same."""
    revision: int = 0
    """Counts changes that only this process knows of, such as a server's notices."""


Stamp = Fingerprint


class SavedProgram(NamedTuple):
    """The code behind a tool that is a program, and where its declaration has each part."""

    code: str
    kit: list[str]
    code_path: KeyPath
    kit_path: KeyPath


class BaseProvider:
    """A provider with a default for every member but `name` and `resolve`."""

    name: str
    timeout: float | None = None
    """Seconds for a call whose `provider_config` sets none."""
    recordable = False
    """Its calls go through `lackpy_cli.http`, so `lackpy test` can record and replay them."""
    reaches_files = False
    """Its tools take any path, so a server offers one only where a kit names it."""
    keeps_state = False
    """It talks to servers that remember things from one call to the next."""
    proxies = False
    """Its sources also have MCP resources and prompts, which a server passes on."""
    returns_json = False
    """Its results are bytes or new JSON values already, so they need not be copied."""

    def available(self) -> bool:
        return True

    def resolve(self, spec: ToolSpec, /) -> Callable[..., Any]:
        """Return the tool as a function of its checked arguments. It may be async."""
        raise NotImplementedError

    def preview(self, spec: ToolSpec, args: dict[str, Any], /) -> Any:
        """Return what `--dry-run` prints. None stands for the tool's name and arguments."""
        return None

    def file_arguments(self, spec: ToolSpec, /) -> Collection[str]:
        """Return the arguments that carry a file. The shell reads `@PATH` for them."""
        return ()

    def takes_bytes(self, spec: ToolSpec, name: str, /) -> bool:
        """Whether this argument may be bytes. Any other gets them as text, if they are UTF-8."""
        return False

    def overwrites(self, spec: ToolSpec, args: dict[str, Any], /) -> Iterable[Path]:
        """Return the files that this call replaces.

        A plan is refused once one of them is edited.
        """
        return ()

    def pages(self, spec: ToolSpec, /) -> bool:
        """Whether it follows a list's pages by itself, and warns where it stops short."""
        return False

    def keeps_connections(self, spec: ToolSpec, /) -> bool:
        """Whether its calls are quicker, and otherwise the same, in a process that lives on."""
        return False

    def check(self, spec: Any, /) -> Iterable[Finding]:
        """Return mistakes in a tool or a source that show without an import or a connection."""
        return ()

    def verify(self, spec: ToolSpec, /) -> Iterable[Finding]:
        """Return mistakes in a tool that only an import or a connection shows."""
        return ()

    def verify_source(self, source: SourceSpec, /) -> Iterable[Finding]:
        return ()

    def discover(self, source: SourceSpec, /) -> Iterable[ToolSpec | str]:
        """Yield a source's tools under their own names, and a text for each thing skipped."""
        raise ToolError(f'"{self.name}" discovers no tools', "declare it under `tools`")

    def fingerprint(self, source: SourceSpec, /) -> Fingerprint:
        """Return what the source's tools depend on. A provider may define `stamp` in its place."""
        return self.stamp(source)

    def stamp(self, source: SourceSpec, /) -> Fingerprint:
        return Fingerprint("")

    def configured(self, spec: ToolSpec, /) -> ToolSpec:
        """Return a discovered tool as its source's settings make it, once overrides are applied."""
        return spec

    def instructions(self, source: SourceSpec, /) -> str:
        """What a source says about using its tools, which a server passes on."""
        return ""

    def metadata(self, spec: ToolSpec, /) -> dict[str, Any]:
        """More members for a discovered tool's entry in MCP's `tools/list`, such as `title`."""
        return {}

    def resources(self, source: SourceSpec, /) -> list[dict[str, Any]]:
        """List a source's resources. This and the four methods after it give MCP's JSON shapes."""
        return []

    def resource_templates(self, source: SourceSpec, /) -> list[dict[str, Any]]:
        return []

    def prompts(self, source: SourceSpec, /) -> list[dict[str, Any]]:
        return []

    def read_resource(self, source: SourceSpec, uri: str, /) -> dict[str, Any]:
        raise ToolError(f'the source "{source.name}" has no resources')

    def get_prompt(
        self, source: SourceSpec, name: str, arguments: dict[str, str], /
    ) -> dict[str, Any]:
        raise ToolError(f'the source "{source.name}" has no prompts')

    def named_paths(self, spec: ToolSpec | SourceSpec, /) -> Iterable[Path]:
        """Return the files and folders that a declaration runs or trusts.

        An agent may not write them.
        """
        return ()

    def runs_file(self, spec: ToolSpec | SourceSpec, file: Path, /) -> bool:
        """Whether whoever writes this real path can change what the tool does."""
        return any(is_within(file, path) for path in self.named_paths(spec))

    def program(self, spec: ToolSpec, /) -> SavedProgram | None:
        """Return the code and the kit of a tool that is a program over other tools."""
        return None

    def grade(self, spec: ToolSpec, /) -> Grade:
        """Return the real grade, which is above the declared one if it calls riskier tools."""
        return spec.grade

    def delegates(self, spec: ToolSpec, /) -> bool:
        """Whether all its changes are calls to other tools, to be approved one by one."""
        return False

    def release(self, source: SourceSpec, /) -> None:
        """Stop one source's server."""

    def close(self) -> None:
        """Stop every server and connection."""


class _DuckTyped(BaseProvider):
    """Any object with a provider's three members. The defaults stand in for those that it lacks."""

    def __init__(self, provider: Provider) -> None:
        members = [name for name in ("name", *vars(BaseProvider)) if not name.startswith("_")]
        for member in members:
            if hasattr(provider, member):
                setattr(self, member, getattr(provider, member))


def with_defaults(provider: Provider) -> BaseProvider:
    return provider if isinstance(provider, BaseProvider) else _DuckTyped(provider)

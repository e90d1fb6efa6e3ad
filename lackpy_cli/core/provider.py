"""The provider protocol. docs/providers.md describes the optional members."""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

from lackpy_cli.core.specs import ToolSpec

KeyPath = tuple[str | int, ...]
"""The way to a value in a document: ("tools", 0, "name")."""


class Provider(Protocol):
    """Turns a spec into a function."""

    name: str

    def available(self) -> bool: ...

    def resolve(self, spec: ToolSpec, /) -> Callable[..., Any]: ...


class Finding(NamedTuple):
    """A mistake that a provider's `check` found, at a path within the tool or source."""

    path: KeyPath
    code: str
    message: str
    hint: str


class Stamp(NamedTuple):
    """What a source's tools depend on. When it changes, they are discovered again."""

    digest: str
    keep_for: float = 0
    """Seconds for which later runs may reuse the listing, while `digest` stays the same."""
    revision: int = 0
    """Counts changes that only this process knows of, such as a server's notices."""

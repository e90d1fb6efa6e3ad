"""A `rest` tool's settings. They can be read without a call, and so without httpx."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from lackpy_cli.paging import Expectation, Paginate
from lackpy_cli.text.values import ABSENT

Config = Mapping[str, Any]
Args = Mapping[str, Any]

WITHOUT_BODY = ("GET", "HEAD", "DELETE", "OPTIONS", "TRACE")
SAFE_METHODS = ("GET", "HEAD", "OPTIONS", "TRACE", "QUERY", "PROPFIND", "REPORT", "SEARCH")


@dataclass(frozen=True, kw_only=True)
class Placement:
    """Where an argument goes, and how it is written there."""

    in_: str | None = None
    name: str | None = None
    style: str | None = None
    explode: bool | None = None
    allow_reserved: bool = False
    content_types: Sequence[str] = ()


PLAIN = Placement()


@dataclass(frozen=True, kw_only=True)
class Retry:
    attempts: int = 3
    backoff: float = 0.25
    statuses: Sequence[int] = (408, 429, 500, 502, 503, 504)
    idempotent: bool | None = None
    """None leaves it to the method."""


@dataclass(frozen=True, kw_only=True)
class RestSettings:
    url: str
    method: str = "GET"
    headers: Config = field(default_factory=dict)
    params: Config = field(default_factory=dict)
    body: Any = ABSENT
    encoding: str | None = None
    content_types: Sequence[str] = ()
    placement: dict[str, Placement] = field(default_factory=dict)
    auth: Config | None = None
    tls: Config | None = None
    max_bytes: int | None = None
    select: str | None = None
    fail_if: str | None = None
    safe: bool = False
    retry: Retry = Retry(attempts=1)
    paginate: Paginate | str | None = None

    # Only `openapi` sets these.
    expectation: Expectation | None = None
    caveats: Sequence[tuple[str | None, str]] = ()
    """Warnings, each for the calls that give one argument or, with None, for all."""
    auth_problem: tuple[str, str] | None = None
    """The message and the hint of the error, if the credentials cannot be sent."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "method", self.method.upper())

    @property
    def is_safe(self) -> bool:
        """Whether the request changes nothing."""
        return self.safe or self.method in SAFE_METHODS

    @property
    def is_idempotent(self) -> bool:
        if self.retry.idempotent is not None:
            return self.retry.idempotent
        return self.is_safe or self.method in ("PUT", "DELETE")

    @property
    def multipart_files(self) -> list[str]:
        return [name for name, place in self.placement.items() if place.in_ == "file"]

    def place(self, argument: str) -> Placement:
        return self.placement.get(argument, PLAIN)

    def wire_name(self, argument: str) -> str:
        """What the server calls an argument."""
        return self.place(argument).name or argument

    def file_arguments(self, declared: Collection[str]) -> list[str]:
        """The arguments that are a multipart upload, or the whole of a raw body."""
        if self.encoding == "raw":
            return [name for name in declared if self.body == f"{{{name}}}"]
        return self.multipart_files


def wire_name(config: Config, argument: str) -> str:
    """As `RestSettings.wire_name`, for an operation that has no address yet."""
    return str(config.get("placement", {}).get(argument, {}).get("name", argument))

"""What the connection and its two transports share."""

import re
from contextlib import AbstractAsyncContextManager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, Protocol, TypeGuard

from mcp import MCPError
from mcp.shared.exceptions import ConnectionClosedError

from lackpy_cli.errors import LackpyError, ToolError
from lackpy_cli.providers.processes import MAX_OUTPUT_BYTES

# Matches an escaped backslash and a whole pair too, so that neither is taken for a lone half.
_ESCAPE = re.compile(
    rb"\\\\|\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}|(?P<lone>\\ud[89a-f][0-9a-f]{2})",
    re.IGNORECASE,
)


@dataclass
class Exchange:
    """One request, and what came back before the SDK had its say."""

    method: str
    headers: dict[str, str] = field(default_factory=dict)
    """The call's own, such as `traceparent`."""
    result: dict[str, Any] | None = None
    status: int | None = None
    """That of the HTTP reply."""
    explained: bool = False
    """Whether an HTTP error came with a JSON-RPC error, which says more."""
    failure: LackpyError | None = None
    """Why the transport could not send it, or read its reply."""
    unsent: bool = False
    """The server cannot have seen it."""


current_exchange: ContextVar[Exchange] = ContextVar("lackpy_mcp_exchange")
"""The SDK sends each message in the context of the task that asked, so transports see this."""


class Attempt(NamedTuple):
    """One way to open a session. `legacy` starts with `initialize`, and `auto` with a probe."""

    streams: AbstractAsyncContextManager[Any]
    mode: Literal["legacy", "auto"]


class Transport(Protocol):
    @property
    def alive(self) -> bool: ...

    @property
    def has_session(self) -> bool:
        """Whether the server tells this connection from others, and can send it notices."""

    def attempts(self) -> list[Attempt]:
        """The ways to try, in turn, for as long as the server refuses them."""

    def failure(self, error: BaseException, exchange: Exchange) -> LackpyError | None:
        """Why a request failed, if the cause lies in the transport."""

    def close(self) -> None: ...


def is_answer(error: BaseException) -> TypeGuard[MCPError]:
    """Whether the server replied with this error."""
    return isinstance(error, MCPError) and not isinstance(error, ConnectionClosedError)


def too_large() -> ToolError:
    return ToolError(
        f"the server's message is past the limit of {MAX_OUTPUT_BYTES:,} bytes", "ask for less"
    )


def valid_unicode(json_text: bytes) -> bytes:
    """JSON with U+FFFD for each broken character, any one of which makes the SDK drop a message.

    JavaScript writes half a surrogate pair whenever a server cuts a text inside an emoji.
    """
    json_text = json_text.decode(errors="replace").encode()
    if b"\\ud" not in json_text and b"\\uD" not in json_text:
        return json_text
    return _ESCAPE.sub(lambda found: rb"\ufffd" if found["lone"] else found[0], json_text)

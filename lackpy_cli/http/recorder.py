"""Where `lackpy test` stands between a tool and the network, to record or to replay."""

from collections.abc import Callable
from contextvars import ContextVar

from httpx import Request

from lackpy_cli.http.messages import Reply

Send = Callable[[Request], Reply]
recorder: ContextVar[Callable[[Request, Send], Reply] | None] = ContextVar("recorder", default=None)


def recordable(outgoing: Request, really_send: Send) -> Reply:
    """`really_send` adds the credentials, so a recorder neither sees nor needs them."""
    between = recorder.get()
    if between is None:
        return really_send(outgoing)
    return between(outgoing, really_send)

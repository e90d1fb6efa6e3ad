"""Send a request."""

import io
import socket
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from contextvars import ContextVar

import httpx

from lackpy_cli.call.context import current_call
from lackpy_cli.errors import Effect, OutcomeUnknown, ToolError
from lackpy_cli.http.messages import Reply, copy_of, origin
from lackpy_cli.http.redirects import RedirectRules
from lackpy_cli.http.tls import NO_TLS, Tls
from lackpy_cli.http.transport import Transport

MAX_REPLY_BYTES = 64 * 2**20
MAX_REDIRECTS = 10
SILENCE_SECONDS = 60
"""How long to wait for the next byte, in a call that has no deadline."""

_BEFORE_SENDING = (httpx.ConnectError, httpx.ConnectTimeout, httpx.ProxyError)

Send = Callable[[httpx.Request], Reply]
recorder: ContextVar[Callable[[httpx.Request, Send], Reply] | None]
recorder = ContextVar("recorder", default=None)
"""Where `lackpy test` stands between a tool and the network, to record or to replay."""


class Unreachable(ToolError):
    """No whole reply came. Unless `sent`, the server cannot have seen the request."""

    def __init__(self, error: httpx.RequestError, tls: Tls, *, sent: bool) -> None:
        self.sent = sent
        url = error.request.url
        cause = str(error) or type(error).__name__
        message = f"cannot reach {origin(url)}: {cause}"
        if sent:
            self.effect = Effect.UNKNOWN
            message = f"the connection to {origin(url)} failed, outcome unknown: {cause}"
        super().__init__(message, hint=tls.hint(error) if url.scheme == "https" else "")


def send(
    outgoing: httpx.Request,
    limit: int = MAX_REPLY_BYTES,
    *,
    auth: httpx.Auth | None = None,
    tls: Tls = NO_TLS,
) -> Reply:
    with stream(outgoing, limit, auth=auth, tls=tls) as response:
        return read_whole(response)


def read_whole(response: httpx.Response) -> Reply:
    body = io.BytesIO()  # Joining the chunks would hold the body twice.
    body.writelines(response.iter_raw())
    return Reply.of(response, body.getvalue())


def recordable(outgoing: httpx.Request, really_send: Send) -> Reply:
    """`really_send` adds the credentials, so a recorder neither sees nor needs them."""
    between = recorder.get()
    return really_send(outgoing) if between is None else between(outgoing, really_send)


@contextmanager
def stream(
    outgoing: httpx.Request,
    limit: int | None = None,
    *,
    auth: httpx.Auth | None = None,
    tls: Tls = NO_TLS,
) -> Iterator[httpx.Response]:
    """The reply, past any redirects, with its body unread. Cancelling the call cuts it off."""
    call = current_call()
    outgoing = copy_of(outgoing)
    for name, value in call.headers.items():
        outgoing.headers.setdefault(name, value)
    rules = RedirectRules(outgoing)
    # A client keeps the cookies that it is sent. So each request has its own, and no caller
    # gets another's session. The connections under it are the service's, and stay open.
    client = httpx.Client(
        transport=Transport(outgoing.url, tls, limit),
        auth=auth,
        timeout=call.remaining() or SILENCE_SECONDS,
        follow_redirects=True,
        max_redirects=MAX_REDIRECTS,
        event_hooks={
            "request": [lambda _: call.check(), rules.before_request],
            "response": [rules.after_response],
        },
    )
    try:
        with (
            closing(client.send(outgoing, stream=True)) as response,
            call.on_cancel(lambda: cut_off(response)),
        ):
            yield response
    except ToolError as error:
        if rules.followed:  # A server may act, and then redirect.
            error.effect = Effect.UNKNOWN
        raise
    except httpx.TooManyRedirects as error:
        raise OutcomeUnknown(f"more than {MAX_REDIRECTS} redirects", "check the address") from error
    except httpx.InvalidURL as error:
        raise OutcomeUnknown(
            f"the address of a redirect or a proxy is not valid: {error}"
        ) from error
    except httpx.TransportError as error:
        sent = rules.followed or not isinstance(error, _BEFORE_SENDING)
        raise Unreachable(error, tls, sent=sent) from error


def cut_off(response: httpx.Response) -> None:
    """Wake the thread that reads. A closed response's connection may serve another by now."""
    if not response.is_closed:
        with suppress(OSError):
            link = response.extensions["network_stream"].get_extra_info("socket")
            link.shutdown(socket.SHUT_RDWR)

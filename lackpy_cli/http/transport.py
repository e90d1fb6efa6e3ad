"""What lies under the client: a service's connections, and the limit on a reply's size."""

import threading
import time
from collections.abc import Callable, Hashable, Iterator
from typing import cast

import httpx

from lackpy_cli.call.environment import current_environment
from lackpy_cli.errors import ToolError
from lackpy_cli.http.compression import unpacked
from lackpy_cli.http.messages import origin
from lackpy_cli.http.proxies import proxy_for
from lackpy_cli.http.tls import Tls
from lackpy_cli.http.transcript import show_request, show_response

MAX_IDLE_TRANSPORTS = 64
# Many servers close an idle connection after 5 s; a request that met that close would be lost.
_LIMITS = httpx.Limits(max_keepalive_connections=8, keepalive_expiry=4)


class Pool:
    """Transports of one kind, each lent to one request at a time.

    One transport shared by all threads would poll all its connections for each request.
    """

    def __init__(self, tls: Tls | None, proxy: str | None) -> None:
        # Plain HTTP is spared the time that it takes to load certificates.
        self._context = tls.context() if tls else httpx.create_ssl_context(verify=False)
        self._proxy = proxy
        self._idle: list[httpx.HTTPTransport] = []
        self._closed = False

    def borrow(self) -> httpx.HTTPTransport:
        try:
            return self._idle.pop()
        except IndexError:
            return httpx.HTTPTransport(verify=self._context, proxy=self._proxy, limits=_LIMITS)

    def give_back(self, transport: httpx.HTTPTransport) -> None:
        if self._closed or len(self._idle) >= MAX_IDLE_TRANSPORTS:
            transport.close()
        else:
            self._idle.append(transport)

    def close(self) -> None:
        self._closed = True
        idle, self._idle = self._idle, []
        for transport in idle:
            transport.close()


class Connections:
    """A service's pools: one for each combination of certificates and proxy."""

    def __init__(self) -> None:
        self._pools: dict[Hashable, tuple[Hashable, Pool]] = {}
        self._lock = threading.Lock()

    def pool(self, tls: Tls | None, proxy: str | None) -> Pool:
        revision = tls.revision() if tls else ()
        with self._lock:
            made_at, pool = self._pools.get((tls, proxy), (None, None))
            if pool is None or made_at != revision:
                if pool:
                    pool.close()
                pool = Pool(tls, proxy)
                self._pools[tls, proxy] = revision, pool
            return pool

    def close(self) -> None:
        with self._lock:
            for _, pool in self._pools.values():
                pool.close()
            self._pools.clear()


class Transport(httpx.BaseTransport):
    """For one request and its redirects. Replies come out unpacked, and no larger than `limit`."""

    def __init__(self, home: httpx.URL, tls: Tls, limit: int | None) -> None:
        self._home = origin(home)
        self._tls = tls
        self._limit = limit

    def handle_request(self, request: httpx.Request) -> httpx.Response:
        connections = current_environment().shared(Connections)
        pool = connections.pool(self._tls_for(request.url), proxy_for(request.url))
        show_request(request)
        transport, start = pool.borrow(), time.monotonic()
        try:
            response = transport.handle_request(request)
        except BaseException:
            pool.give_back(transport)
            raise
        show_response(response, time.monotonic() - start)
        # Without the header, the client does not unpack the body a second time.
        encoding = response.headers.pop("content-encoding", "")
        if encoding and request.method != "HEAD":
            response.headers.pop("content-length", None)
        packed = cast(httpx.SyncByteStream, response.stream)
        response.stream = _Body(packed, encoding, self._limit, lambda: pool.give_back(transport))
        return response

    def _tls_for(self, url: httpx.URL) -> Tls | None:
        if url.scheme != "https":
            return None
        return self._tls if origin(url) == self._home else self._tls.anonymous()


class _Body(httpx.SyncByteStream):
    def __init__(
        self,
        packed: httpx.SyncByteStream,
        encoding: str,
        limit: int | None,
        when_closed: Callable[[], None],
    ) -> None:
        self._packed = packed
        self._encoding = encoding
        self._limit = limit
        self._when_closed = when_closed

    def __iter__(self) -> Iterator[bytes]:
        size = 0
        for chunk in unpacked(self._packed, self._encoding):
            size += len(chunk)
            if self._limit is not None and size > self._limit:
                raise ToolError(
                    f"the reply is larger than the limit of {self._limit:,} bytes (`max_bytes`)"
                )
            yield chunk

    def close(self) -> None:
        self._packed.close()
        self._when_closed()

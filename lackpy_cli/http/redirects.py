"""What may follow a redirect or a next-page link to another address."""

from http import HTTPStatus

import httpx

from lackpy_cli.errors import OutcomeUnknown, ToolError
from lackpy_cli.http.messages import origin, parse_url, request

PUBLIC_HEADERS = ("host", "accept", "accept-encoding", "user-agent", "range", "content-length")
"""All that another origin gets. httpx withholds only Authorization, but any header may be a key."""


class RedirectRules:
    """The event hooks for one request and its redirects, which httpx follows."""

    def __init__(self, first: httpx.Request) -> None:
        self._first = first
        self._previous = first
        self._left_home = False
        self.followed = False

    def before_request(self, outgoing: httpx.Request) -> None:
        if outgoing is self._first:
            return
        self.followed = True
        parse_url(str(outgoing.url))
        if origin(outgoing.url) != origin(self._previous.url):
            self._cross_origin(outgoing)
        elif not self._left_home:
            self._restore_cookies(outgoing)
        self._previous = outgoing

    def after_response(self, response: httpx.Response) -> None:
        if not response.has_redirect_location:
            return
        method, status = response.request.method, response.status_code
        if status == HTTPStatus.FOUND and method != "POST":
            # httpx would go on with a GET, and a DELETE that did nothing would seem to succeed.
            response.status_code = HTTPStatus.TEMPORARY_REDIRECT
        elif status == HTTPStatus.MOVED_PERMANENTLY and method == "POST":
            # Here too httpx would go on with a GET. But some servers answer so after acting, so
            # the POST cannot be repeated either.
            raise OutcomeUnknown(
                f"{origin(response.url)} says that the address has moved, so the POST probably "
                "did nothing (outcome unknown)",
                hint=f"use {response.headers['location']}",
                status=status,
            )

    def _cross_origin(self, outgoing: httpx.Request) -> None:
        self._left_home = True
        _refuse_body(outgoing.read(), outgoing.url)
        kept = list(PUBLIC_HEADERS)
        if origin(outgoing.url) == origin(self._first.url):
            kept.append("cookie")  # Only those that a server set on the way.
        for name in list(outgoing.headers):
            if name not in kept:
                del outgoing.headers[name]

    def _restore_cookies(self, outgoing: httpx.Request) -> None:
        """httpx keeps only the cookies that a redirect set. Those win over ours of that name."""
        cookies = {}
        for headers in (self._first.headers, outgoing.headers):
            for pair in headers.get("cookie", "").split(";"):
                if pair.strip():
                    cookies[pair.partition("=")[0].strip()] = pair.strip()
        if cookies:
            outgoing.headers["Cookie"] = "; ".join(cookies.values())


def readdressed(original: httpx.Request, url: httpx.URL) -> httpx.Request:
    """The same request for the address of a further page."""
    names = set(original.headers) - {"host", "content-length"}
    if origin(url) != origin(original.url):
        _refuse_body(original.content, url)
        names &= set(PUBLIC_HEADERS)
    headers = {name: value for name, value in original.headers.items() if name in names}
    return request(original.method, url, headers, content=original.content or None)


def _refuse_body(body: bytes, url: httpx.URL) -> None:
    """A body may hold a credential, or data that was meant for the first server alone."""
    if body:
        raise ToolError(
            f"the server sends the body on to {origin(url)}",
            hint="use that address if you trust it",
        )

"""A small Language Server Protocol client: JSON-RPC over a child's pipes."""

import json
import math
import os
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from lackpy_cli.call.context import current_call
from lackpy_cli.call.secrets import excerpt
from lackpy_cli.call.threads import Task, within
from lackpy_cli.errors import ToolError
from lackpy_cli.providers.processes import GRACE_SECONDS, MAX_OUTPUT_BYTES, Child, Launch

CAPABILITIES = {
    "general": {"positionEncodings": ["utf-32", "utf-16"]},
    "window": {"workDoneProgress": True},
    "textDocument": {
        "hover": {"contentFormat": ["plaintext", "markdown"]},
        "documentSymbol": {"hierarchicalDocumentSymbolSupport": True},
        "publishDiagnostics": {"versionSupport": True},
        "diagnostic": {},
    },
}
METHOD_NOT_FOUND = -32601
TRY_AGAIN = (-32801, -32802)
OWN_TOKEN = "lackpy"
"""Progress under this token is that of our own question, and says nothing of the project."""
PAUSE_SECONDS = 0.25
"""A server may rest this long between two stages of its work, or before the first."""
T = TypeVar("T")

SHARE_OF_TIMEOUT = 0.7
"""The rest of a call's time is kept for the answer itself."""
MAX_TRIES = 3
# Some servers never give a sign of having read the project, so the wait for one is short.
SIGN_SECONDS, SIGN_SECONDS_FOR_WHOLE_PROJECT = 3, 10
YOUNG_SECONDS = 60


class ServerEnded(ToolError):
    """The server ended before it answered."""


class Activity:
    """Whether the server has read the project yet. Until then it answers from a part of it.

    The protocol has no message for that. The signs are the progress that the server reports, and
    its first diagnostics, which it sends only once it knows the project's files.
    """

    def __init__(self) -> None:
        self.started = time.monotonic()
        self.has_read_project = False
        self.stages_begun = 0
        self._running: dict[str | int, str] = {}
        self._last_busy = self.started

    def start(self) -> None:
        """Note that the server is initialized, and may now begin its work."""
        self.started = self._last_busy = time.monotonic()

    def announce(self, token: str | int) -> None:
        """Note a stage of work, whose `begin` may come well after this."""
        self._running[token] = "at work"
        self.stages_begun += 1

    def report(self, token: str | int, value: Any) -> None:
        match value:
            case {"kind": "begin"}:
                self.announce(token)
                self._running[token] = str(value.get("title") or "at work")
            case {"kind": "end"}:
                self._last_busy = time.monotonic()
                self.has_read_project = True
                self._running.pop(token, None)

    @property
    def work(self) -> str | None:
        """What the server says that it is doing."""
        return next(iter(list(self._running.values())), None)

    @property
    def is_at_rest(self) -> bool:
        return not self._running and time.monotonic() > self._last_busy + PAUSE_SECONDS

    @property
    def age(self) -> float:
        return time.monotonic() - self.started


class Client:
    def __init__(self, launch: Launch) -> None:
        self.root: Path = launch.cwd
        self.published: dict[str, dict[str, Any]] = {}
        """The latest diagnostics that the server sent for each URI, and when they came."""
        self.activity = Activity()
        self._child = Child(launch)
        self._news = threading.Condition()
        self._replies: dict[int, dict[str, Any]] = {}
        self._count = 0
        self._reading = True
        Task(self._read)
        folders = [{"uri": self.root.as_uri(), "name": self.root.name}]
        opening = {
            "processId": os.getpid(),
            "rootUri": self.root.as_uri(),
            "workspaceFolders": folders,
            "capabilities": CAPABILITIES,
        }
        try:
            self.capabilities: dict[str, Any] = self.request("initialize", opening)["capabilities"]
        except BaseException:
            self._child.stop()
            raise
        self.notify("initialized", {})
        self.activity.start()

    @property
    def alive(self) -> bool:
        # The end of its output may be seen late, or never if a child of its own holds the pipe.
        return self._reading and self._child.running

    def notify(self, method: str, params: Any) -> None:
        self._send({"method": method} | ({} if params is None else {"params": params}))

    def request(self, method: str, params: Any) -> Any:
        with self._news:
            number = self._count = self._count + 1
        self._send(
            {"id": number, "method": method} | ({} if params is None else {"params": params})
        )
        self.wait_until(lambda: number in self._replies)
        reply = self._replies.pop(number)
        if error := reply.get("error"):
            if error.get("code") not in TRY_AGAIN:
                raise ToolError(f"the language server says: {excerpt(str(error.get('message')))}")
            current_call().sleep(0.05)
            return self.request(method, params)
        return reply.get("result")

    def wait_until(self, ready: Callable[[], object]) -> None:
        """Block until `ready()`. It may turn true with time alone, so it is also polled."""
        call = current_call()
        with call.on_cancel(self._wake), self._news:
            while not ready():
                call.check()
                if not self.alive:
                    break
                self._news.wait(0.05)
            else:
                return
        report = self._child.exit_report()
        if not ready():  # Its last message may have been read only now.
            raise ServerEnded(report)

    def close(self) -> None:
        with suppress(ToolError):
            within(GRACE_SECONDS, lambda: self.request("shutdown", None))
            self.notify("exit", None)
        self._child.stop(GRACE_SECONDS)

    def _send(self, message: dict[str, Any]) -> None:
        body = json.dumps({"jsonrpc": "2.0", **message}).encode()
        self._child.send(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))

    def _wake(self) -> None:
        with self._news:
            self._news.notify_all()

    def _read(self) -> None:
        length = 0
        try:
            with self._child.stdout as stream:
                while (line := stream.readline(4096)) and length <= MAX_OUTPUT_BYTES:
                    if line.lower().startswith(b"content-length:"):
                        length = int(line.partition(b":")[2])
                    elif length and line.isspace():
                        self._take(json.loads(stream.read(length)))
                        length = 0
        finally:
            self._reading = False
            self._wake()

    def _take(self, message: dict[str, Any]) -> None:
        match message:
            case {"id": number, "method": "workspace/configuration", "params": {"items": items}}:
                Task(lambda: self._send({"id": number, "result": [None] * len(items)}))
            case {"id": number, "method": method}:
                if method == "window/workDoneProgress/create":
                    self.activity.announce(message["params"]["token"])
                known = method.startswith(("client/", "window/"))
                refusal = {"error": {"code": METHOD_NOT_FOUND, "message": "not supported"}}
                Task(lambda: self._send({"id": number} | ({"result": None} if known else refusal)))
            case {"id": number}:
                self._replies[number] = message
            case {"method": "textDocument/publishDiagnostics", "params": params}:
                self.published[params["uri"]] = params | {"received": time.monotonic()}
                self.activity.has_read_project = True
            case {"method": "$/progress", "params": {"token": token, "value": value}}:
                if token != OWN_TOKEN:
                    self.activity.report(token, value)
        self._wake()


def when_indexed(client: Client, ask: Callable[[], T], *, whole_project: bool = False) -> T:
    """Return what `ask` gives once the server is at rest, or else warn that it may be partial.

    `whole_project` says that any file of the project may add to the answer.
    """
    call, activity = current_call(), client.activity
    give_up = time.monotonic() + (call.remaining() or math.inf) * SHARE_OF_TIMEOUT
    wait_for_sign = SIGN_SECONDS_FOR_WHOLE_PROJECT if whole_project else SIGN_SECONDS
    # A server that gives diagnostics on request publishes none, so they can be no sign.
    publishes = client.capabilities.get("diagnosticProvider") is None

    def awaits_sign(seconds: float) -> bool:
        return publishes and not activity.has_read_project and activity.age < seconds

    def can_ask() -> bool:
        return (
            activity.is_at_rest and not awaits_sign(wait_for_sign)
        ) or time.monotonic() > give_up

    for _ in range(MAX_TRIES):
        client.wait_until(can_ask)
        work, stages, was_silent = activity.work, activity.stages_begun, awaits_sign(YOUNG_SECONDS)
        answer = ask()
        # What it began meanwhile, or a first sign only now, shows that it was asked too soon.
        began = activity.stages_begun != stages or (was_silent and activity.has_read_project)
        if not began or time.monotonic() > give_up:
            break
    if work := work or activity.work:
        call.warn(
            f"the language server is still busy ({excerpt(work, 100)}), so the answer may be "
            "incomplete; raise `timeout` to wait for it"
        )
    elif whole_project and was_silent:
        call.warn(
            "the language server has just started, and has not said that it has read the project, "
            "so the answer may be incomplete"
        )
    return answer

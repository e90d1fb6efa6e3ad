"""A small Language Server Protocol client: JSON-RPC over a child's pipes."""

import json
import os
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from lackpy_cli.call.context import current_call
from lackpy_cli.call.secrets import excerpt
from lackpy_cli.call.threads import Task, within
from lackpy_cli.errors import ToolError
from lackpy_cli.providers.lsp.activity import Activity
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


class ServerEnded(ToolError):
    """The server ended before it answered."""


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
        """`ready` may also turn true with time, so it is polled between messages."""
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

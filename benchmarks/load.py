"""One light MCP client for every server, so that the servers are what is measured."""

import contextlib
import json
import socket
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection

REVISION = "2025-06-18"


class Client:
    def __init__(self, port, token=None):
        self._link = HTTPConnection("127.0.0.1", port, timeout=60)
        self._headers = {
            "Content-Type": "application/json",
            "Accept": "application/json, text/event-stream",
        }
        if token:
            self._headers["Authorization"] = f"Bearer {token}"
        hello = {"protocolVersion": REVISION, "capabilities": {}}
        self.ask("initialize", hello | {"clientInfo": {"name": "load", "version": "1"}})
        self._headers["MCP-Protocol-Version"] = REVISION
        self._post({"method": "notifications/initialized"})

    def ask(self, method, params):
        return json.loads(self._post({"id": 1, "method": method, "params": params}))["result"]

    def echo(self, text):
        """Seconds for one call, whose answer must be this caller's own."""
        start = time.perf_counter()
        result = self.ask("tools/call", {"name": "echo", "arguments": {"text": text}})
        if json.loads(result["content"][0]["text"]) != {"text": text}:
            raise SystemExit(f"asked for {text}, and got {result}")
        return time.perf_counter() - start

    def close(self):
        self._link.close()

    def _post(self, message):
        body = json.dumps({"jsonrpc": "2.0", **message}).encode()
        self._link.request("POST", "/mcp", body, self._headers)
        reply = self._link.getresponse()
        if session := reply.getheader("Mcp-Session-Id"):
            self._headers["Mcp-Session-Id"] = session
        return reply.read()


def crowd(port, clients, calls, token=None):
    """The seconds that each of `calls` calls took, made by `clients` clients at once."""

    def work(number):
        with contextlib.closing(Client(port, token)) as client:
            return [client.echo(f"{number}-{call}") for call in range(calls // clients)]

    with ThreadPoolExecutor(clients) as pool:
        return [seconds for taken in pool.map(work, range(clients)) for seconds in taken]


@contextlib.contextmanager
def serving(argv, token=None, echoes=True):
    """The process, its port, and the seconds to its first answer. PORT in `argv` is filled in."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    argv = [str(item).replace("PORT", str(port)) for item in argv]
    start = time.perf_counter()
    with open("server.log", "a") as log, subprocess.Popen(argv, stdout=log, stderr=log) as server:
        try:
            while server.poll() is None:
                with contextlib.suppress(ConnectionRefusedError):
                    with contextlib.closing(Client(port, token)) as client:
                        if echoes:
                            client.echo("first")
                    break
                time.sleep(0.005)
            else:
                raise SystemExit(f"{argv} did not start")
            yield server, port, time.perf_counter() - start
        finally:
            server.kill()

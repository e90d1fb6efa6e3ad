"""What the tests share: a project folder, a web server on loopback, and real counterparts."""

import json
import os
import shutil
import socket
import subprocess
import sys
import textwrap
import threading
import time
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import psutil
import pytest

from lackpy_cli import LackpyService
from lackpy_cli.text import yamltext

ROOT = Path(__file__).parents[1]
SERVERS = ROOT / "tests" / "servers"
LACKPY = [sys.executable, "-m", "lackpy_cli"]
SECRET = "hunter2/+ zQ9"

markers_in_force = {"external"}
"""Those of the test that is running, which conftest.py sets. A script needs none."""


def require_marker(name):
    """An unmarked test would run in the quick tier, on a machine that may lack what it needs."""
    assert name in markers_in_force, f"mark this test with @pytest.mark.{name}"


def lacking(reason):
    """CI installs everything, so there a missing counterpart is a failure."""
    (pytest.fail if os.environ.get("LACKPY_TEST_EVERYTHING") else pytest.skip)(reason)


def program(name):
    """A program from outside the project."""
    require_marker("external")
    folders = [Path(sys.executable).parent, *Path("/usr/lib/postgresql").glob("*/bin"), "/usr/sbin"]
    path = os.pathsep.join([os.environ["PATH"], *map(str, folders)])
    return shutil.which(name, path=path) or lacking(f"{name} is not installed")


def node_modules():
    return Path(program("mcp-server-everything")).parents[1]


def data(name):
    """Third-party documents and task sets, which are not part of the repository."""
    require_marker("external")
    path = Path(os.environ.get("LACKPY_TEST_DATA", ROOT.parent / "shared")) / name
    return path if path.exists() else pytest.skip(f"the test data {name} is absent")


def eventually(condition, seconds=20):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return value


def is_running(pid):
    try:
        return psutil.Process(int(pid)).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def tool(name, provider, config, args=(), **rest):
    args = [{"name": arg} if isinstance(arg, str) else arg for arg in args]
    declared = {"name": name, "provider": provider, "provider_config": config, "args": args}
    return declared | {"description": name, "grade_w": 1} | rest


def source(name, provider, config, **rest):
    return {"name": name, "provider": provider, "provider_config": config} | rest


def optional(name, kind="str"):
    return {"name": name, "type": kind, "required": False}


@dataclass
class Done:
    code: int
    raw: bytes
    err: str

    @property
    def out(self):
        return self.raw.decode()

    @property
    def json(self):
        return json.loads(self.raw)


class Project:
    def __init__(self, folder):
        self.folder = folder
        self.services = []
        self.children = []
        self.command = LACKPY

    def write(self, name, content):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if not isinstance(content, bytes):
            content = (
                textwrap.dedent(content) if isinstance(content, str) else yamltext.dump(content)
            ).encode()
        path.write_bytes(content)
        return path

    def declare(self, *tools, **rest):
        return self.write("lackpy.yaml", {"version": 1, "tools": list(tools), **rest})

    def mount(self, *sources, **rest):
        return self.declare(sources=list(sources), **rest)

    def run(self, *args, code=0, stdin="", env=None, **options):
        done = subprocess.run(
            [*self.command, *map(str, args)],
            input=stdin.encode(),
            capture_output=True,
            env=os.environ | (env or {}),
            timeout=900,
            **options,
        )
        result = Done(done.returncode, done.stdout, done.stderr.decode())
        assert "Traceback" not in result.err and "LACKPY_DEBUG" not in result.err, result.err
        assert code is None or result.code == code, result
        return result

    def start(self, *args, env=None, **options):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        self.children.append(
            subprocess.Popen(
                [*LACKPY, *map(str, args)], env=os.environ | (env or {}), **pipes | options
            )
        )
        return self.children[-1]

    def service(self, **options):
        self.services.append(LackpyService(**options))
        return self.services[-1]

    def call(self, name, /, **args):
        return self.service().toolbox.require(name)(**args)

    def names(self, *flags):
        return [
            each["name"]
            for each in self.run("tools", "list", *flags).json
            if each["provider"] != "builtin"
        ]

    def problems(self, *flags):
        return [
            (each["line"], each["code"])
            for each in self.run("validate", "--format", "json", *flags, code=None).json
        ]

    def close(self):
        for service in self.services:
            service.close()
        for child in self.children:
            child.kill()
            child.wait()


@dataclass
class Seen:
    method: str
    target: str
    headers: object
    body: bytes
    connection: socket.socket

    @property
    def path(self):
        return urlsplit(self.target).path

    @property
    def query(self):
        return parse_qs(urlsplit(self.target).query, keep_blank_values=True)

    @property
    def json(self):
        return json.loads(self.body)


@dataclass
class Answer:
    body: object = b""
    status: int = 200
    headers: dict | None = None


class Web:
    """`answer(request)` gives a JSON value, an Answer, or a function that takes the socket."""

    def __init__(self):
        self.seen = []
        self.answer = lambda request: {"ok": True}
        web = self

        class Handler(BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"
            disable_nagle_algorithm = True

            def __getattr__(self, name):
                if not name.startswith("do_"):
                    raise AttributeError(name)
                return lambda: web._serve(self)

            def log_message(self, *args):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler, bind_and_activate=False)
        self._server.request_queue_size = 512
        self._server.handle_error = lambda *args: None
        self._server.server_bind()
        self._server.server_activate()
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()

    def answers(self, *replies):
        """These in turn, and the last from then on."""
        pending = list(replies)
        self.answer = lambda request: pending.pop(0) if pending[1:] else pending[0]

    def _serve(self, handler):
        body = handler.rfile.read(int(handler.headers.get("content-length", 0)))
        self.seen.append(
            request := Seen(
                handler.command, handler.path, handler.headers, body, handler.connection
            )
        )
        answer = self.answer(request)
        if callable(answer):
            handler.close_connection = True
            return answer(handler.connection)
        answer = answer if isinstance(answer, Answer) else Answer(answer)
        body = answer.body if isinstance(answer.body, bytes) else json.dumps(answer.body).encode()
        handler.send_response(answer.status)
        for name, value in (
            {"Content-Type": "application/json", "Content-Length": len(body)}
            | (answer.headers or {})
        ).items():
            handler.send_header(name, str(value))
        handler.end_headers()
        return handler.wfile.write(b"" if handler.command == "HEAD" else body)

    def close(self):
        self._server.shutdown()
        self._server.server_close()

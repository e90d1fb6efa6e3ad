"""Child processes: the one way to start them, and the one way to end them."""

import atexit
import os
import shlex
import shutil
import signal
import subprocess
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import IO, Any, Generic, NamedTuple, Protocol, TypeVar, cast

from lackpy_cli.core.call.secrets import excerpt, is_secret_name, remember
from lackpy_cli.core.call.templates import fill
from lackpy_cli.core.call.threads import Task
from lackpy_cli.core.errors import ToolError, explain
from lackpy_cli.core.spec.specs import SourceSpec
from lackpy_cli.core.text.values import to_text

MAX_OUTPUT_BYTES = 64 * 2**20
GRACE_SECONDS = 0.5
KEPT_OF_STDERR = 2**16

_running: set["Child"] = set()


class Launch(NamedTuple):
    argv: list[str]
    cwd: Path
    env: dict[str, str]
    """What is added to lackpy's own environment."""

    @classmethod
    def of(cls, argv: list[str], folder: Path, cwd: Path, env: Mapping[str, Any]) -> "Launch":
        """A program named by a path is looked for from the manifest's `folder`."""
        if not argv:
            raise ToolError("the command is empty")
        variables = {name: to_text(value) for name, value in env.items()}
        for name in filter(is_secret_name, variables):
            remember(variables[name])
        program = str(folder / os.path.expanduser(argv[0])) if "/" in argv[0] else argv[0]
        return cls([program, *argv[1:]], cwd, variables)

    @classmethod
    def of_server(cls, source: SourceSpec, cwd: Path) -> "Launch":
        """From `command`, `args` and `env`, as a desktop client's file has them."""
        config = source.provider_config
        command = config["command"]
        if isinstance(command, str):
            command = [command] if "args" in config else shlex.split(command)
        argv = [to_text(item) for item in fill([*command, *config.get("args", ())])]
        return cls.of(argv, source.folder, cwd, fill(config.get("env", {})))

    def check(self) -> None:
        if not self.cwd.is_dir():
            raise ToolError(f"the folder to run in, {self.cwd}, does not exist")
        if not shutil.which(self.argv[0], path=self.env.get("PATH")):
            raise ToolError(f'"{self.argv[0]}" is not an executable; install it, or check PATH')


class Child:
    """A process in a group of its own, on pipes of its own: it never sees lackpy's streams."""

    def __init__(self, launch: Launch) -> None:
        launch.check()
        pipe = subprocess.PIPE
        try:
            self.process = subprocess.Popen(
                launch.argv,
                cwd=launch.cwd,
                env=os.environ | launch.env,
                stdin=pipe,
                stdout=pipe,
                stderr=pipe,
                start_new_session=True,
            )
        except OSError as error:
            raise ToolError(f"cannot run {explain(error)}") from None
        _running.add(self)
        self.name = Path(launch.argv[0]).name
        self.stdout = cast(IO[bytes], self.process.stdout)
        self._stdin = cast(IO[bytes], self.process.stdin)
        self._writing = threading.Lock()
        self._stderr = b""
        self._listener = Task(self._listen)

    def send(self, data: bytes, *, last: bool = False) -> None:
        """A child that has stopped reading shows that by its exit, not here."""
        with self._writing, suppress(OSError, ValueError):
            try:
                self._stdin.write(data)
                self._stdin.flush()
            finally:
                if last:
                    self._stdin.close()

    def last_words(self) -> str:
        """How it ended, with the end of its stderr."""
        self._exits_within(GRACE_SECONDS)
        self._listener.wait(GRACE_SECONDS)
        code = self.process.returncode
        ending = "closed its output" if code is None else f"exited with code {code}"
        ending = f"was killed by signal {-code}" if code and code < 0 else ending
        said = excerpt(self._stderr.decode(errors="replace"), KEPT_OF_STDERR)[-2000:]
        return f"{self.name} {ending}" + (f": {said}" if said else "")

    def stop(self, patience: float = 0) -> None:
        """End the whole group: by closing stdin for `patience` seconds, then SIGTERM, SIGKILL."""
        if self not in _running:
            return
        Task(lambda: self.send(b"", last=True))
        self._exits_within(patience)
        for number in (signal.SIGTERM, signal.SIGKILL):
            with suppress(OSError):
                os.killpg(self.process.pid, number)
            self._exits_within(GRACE_SECONDS)
        self.disown()

    def disown(self) -> None:
        _running.discard(self)

    def _exits_within(self, seconds: float) -> None:
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(seconds)

    def _listen(self) -> None:
        with cast(IO[bytes], self.process.stderr) as stream:
            while chunk := os.read(stream.fileno(), KEPT_OF_STDERR):
                self._stderr = (self._stderr + chunk)[-KEPT_OF_STDERR:]


@atexit.register
def _stop_stragglers() -> None:
    for child in list(_running):
        with suppress(OSError):
            os.killpg(child.process.pid, signal.SIGKILL)


class _Connection(Protocol):
    @property
    def alive(self) -> bool: ...

    def close(self) -> None: ...


Connection = TypeVar("Connection", bound=_Connection)


class Servers(Generic[Connection]):
    """A connection for each source, opened on first use and again after a crash."""

    def __init__(self, connect: Callable[[SourceSpec], Connection]) -> None:
        self._connect = connect
        self._open: dict[str, Connection] = {}
        self._locks: dict[str, threading.Lock] = {}

    def get(self, source: SourceSpec) -> Connection:
        key = source.server_key
        with self._locks.setdefault(key, threading.Lock()):
            if key not in self._open or not self._open[key].alive:
                self.release(source)
                self._open[key] = self._connect(source)
            return self._open[key]

    def peek(self, source: SourceSpec) -> Connection | None:
        return self._open.get(source.server_key)

    def release(self, source: SourceSpec) -> None:
        if connection := self._open.pop(source.server_key, None):
            connection.close()

    def close(self) -> None:
        connections, self._open = self._open, {}
        for task in [Task(connection.close) for connection in connections.values()]:
            task.result()

"""Secrets that a profile takes from a command or a file. None is read until a tool needs it."""

import os
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from lackpy_cli.call.context import current_call
from lackpy_cli.call.environment import Environment
from lackpy_cli.call.secrets import URL_PASSWORD, excerpt, remember
from lackpy_cli.call.templates import fill, variables
from lackpy_cli.errors import ToolError, explain

COMMAND_SECONDS = 60
KEEP_SECONDS = 300
"""A command's answer is often a token that expires, so a server asks again now and then."""
MAX_BYTES = 2**20


class Secret:
    """A variable whose value is made from a template, in the environment where it is declared."""

    def __init__(self, name: str, template: Any, folder: Path, environment: Environment) -> None:
        self.name = name
        self._template = template
        self._folder = folder
        self._environment = environment
        self.declaration = repr((type(self).__name__, template, folder))

    def read(self) -> str:
        """Raises ToolError."""
        with self._environment.active():
            try:
                value = self._fetch()
            except ToolError as error:
                raise ToolError(f"cannot read {self.name}: {error.message}", error.hint) from error
            except OSError as error:
                raise ToolError(f"cannot read {self.name}: {explain(error)}") from error
            for text in (value, *URL_PASSWORD.findall(value)):
                remember(text)
        return value

    def identity(self) -> str:
        """Differs between two secrets that come from different places. Reads no secret."""
        plain = dict(self._environment.variables)
        used = [plain.get(name) for name in variables(self._template)]
        return f"{self.declaration} {used}"

    def _fetch(self) -> str:
        """Text that holds another secret, such as an address with a password."""
        return str(fill(self._template))


class FileSecret(Secret):
    """Read at each use, since whoever mounts such a file replaces it when the secret rotates."""

    def identity(self) -> str:
        changed = 0
        with suppress(OSError, ToolError), self._environment.active():
            changed = self._path().stat().st_mtime_ns
        return f"{super().identity()} {changed}"

    def _fetch(self) -> str:
        with self._path().open("rb") as file:
            return _as_secret(file.read(MAX_BYTES + 1), str(self._path()))

    def _path(self) -> Path:
        return self._folder / Path(fill(self._template)).expanduser()


class CommandSecret(Secret):
    def __init__(self, name: str, template: Any, folder: Path, environment: Environment) -> None:
        super().__init__(name, template, folder, environment)
        self._lock = threading.Lock()
        self._value = ""
        self._expiry = 0.0

    def _fetch(self) -> str:
        # Calls that run side by side must not each ask for a passphrase.
        with self._lock:
            if not self._value or time.monotonic() > self._expiry:
                self._value = self._run()
                self._expiry = time.monotonic() + KEEP_SECONDS
            return self._value

    def _run(self) -> str:
        import subprocess

        program, *arguments = fill(self._template)
        argv = [os.path.expanduser(program), *arguments]
        inherited = dict(self._environment.variables)
        for name in self._environment.private:
            inherited.pop(name, None)
        seconds = min(COMMAND_SECONDS, current_call().remaining() or COMMAND_SECONDS)
        try:
            # It keeps the terminal, to ask for a passphrase, but not stdin, which may carry MCP.
            done = subprocess.run(
                argv,
                cwd=self._folder,
                env=inherited,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=seconds,
            )
        except subprocess.TimeoutExpired:  # Not chained: it holds the output.
            hint = "run it yourself to see what it waits for"
            raise ToolError(f"{argv[0]} gave no answer in {seconds:.0f} s", hint) from None
        if done.returncode != 0:
            # What it printed on stdout may be the secret, so only stderr is shown.
            reason = excerpt(done.stderr.decode(errors="replace"), 500) or "it gave no reason"
            raise ToolError(f"{argv[0]} exited with code {done.returncode}: {reason}")
        return _as_secret(done.stdout, f"the output of {argv[0]}")


def _as_secret(data: bytes, origin: str) -> str:
    if len(data) > MAX_BYTES:
        raise ToolError(f"{origin} is larger than 1 MiB", "it must hold the secret alone")
    try:
        text = data.decode("utf-8-sig").strip()
    except UnicodeDecodeError:
        raise ToolError(f"{origin} is not UTF-8", "save it as UTF-8") from None
    if not text:
        raise ToolError(f"{origin} is empty")
    return text

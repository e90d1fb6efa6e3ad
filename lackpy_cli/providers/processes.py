"""Child processes: the one way to start them, and the one way to end them."""

import io
import os
import shlex
import shutil
import signal
import subprocess
import threading
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any, cast

from lackpy_cli import verbose
from lackpy_cli.call.environment import current_environment
from lackpy_cli.call.secrets import excerpt, mask, remember
from lackpy_cli.call.templates import fill, placeholders, read_mentioned
from lackpy_cli.call.threads import Task
from lackpy_cli.errors import ToolError, explain
from lackpy_cli.spec.names import matches
from lackpy_cli.spec.settings import read_settings
from lackpy_cli.spec.specs import SourceSpec, ToolSpec
from lackpy_cli.system import processes
from lackpy_cli.text.credentials import MASK, is_credential_field, is_secret_name
from lackpy_cli.text.values import to_text

MAX_OUTPUT_BYTES = 64 * 2**20
GRACE_SECONDS = 0.5
KEPT_OF_STDERR = 2**16
SHOWN_OF_STDERR = 2000

# What a program needs in order to run and to reach the network: the path, home, locale, temporary
# folder, proxies and certificates. A server is often a third party's, so it inherits no more.
HARMLESS_VARIABLES = (
    *("PATH", "HOME", "USER", "LOGNAME", "SHELL", "TERM", "VIRTUAL_ENV"),
    *("XDG_*_HOME", "XDG_*_DIRS", "XDG_RUNTIME_DIR", "LACKPY_CACHE_DIR"),
    *("LANG", "LANGUAGE", "LC_ALL", "LC_COLLATE", "LC_CTYPE", "LC_MESSAGES", "LC_MONETARY"),
    *("LC_NUMERIC", "LC_TIME", "TZ", "TMPDIR", "TMP", "TEMP"),
    *("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY"),
    *("http_proxy", "https_proxy", "all_proxy", "no_proxy"),
    *("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"),
    "NODE_EXTRA_CA_CERTS",
)


@dataclass(frozen=True, kw_only=True)
class ProcessSettings:
    """The settings of every provider that starts a program."""

    env: dict[str, Any] = field(default_factory=dict)
    inherit_env: bool | list[str] | None = None
    """None gives a tool's command every variable, and a source's server the harmless ones."""


@dataclass(frozen=True, kw_only=True)
class ServerSettings(ProcessSettings):
    """The settings of a source whose server lackpy starts."""

    command: str | list[str | float] | None = None
    args: list[str | float] | None = None

    def argv(self) -> list[str | float]:
        """Return the templates. `command` is a list, a line, or a program that `args` follow."""
        if not isinstance(self.command, str):
            return [*(self.command or ()), *(self.args or ())]
        if self.args is not None:
            return [self.command, *self.args]  # The program's path may then hold a space.
        try:
            return [*shlex.split(self.command)]
        except ValueError as error:
            message = "`command` has a quote that is not closed"
            raise ToolError(message, "write it as a list") from error


@dataclass(frozen=True)
class Launch:
    """How to start a program."""

    argv: list[str]
    cwd: Path
    env: dict[str, str | None]
    """What is laid over the inherited variables. None withholds one."""
    inherit_env: bool | list[str] = True

    @classmethod
    def of(
        cls,
        spec: ToolSpec | SourceSpec,
        argv: list[str],
        cwd: Path,
        args: Mapping[str, Any] | None = None,
    ) -> "Launch":
        """Apply the spec's `env` and `inherit_env`. A relative program starts at its folder."""
        if not argv:
            raise ToolError("the command is empty", "name a program")
        program = argv[0]
        if "/" in program:
            program = str(spec.folder / os.path.expanduser(program))
        settings = read_settings(ProcessSettings, spec.provider_config)
        declared = spec.arg_names if isinstance(spec, ToolSpec) else ()
        env = _configured_variables(settings.env, declared, args or {})
        inherited = settings.inherit_env
        if inherited is None and isinstance(spec, SourceSpec):
            names = current_environment().variables
            inherited = [name for name in names if matches(name, HARMLESS_VARIABLES)]
        return cls([program, *argv[1:]], cwd, env, True if inherited is None else inherited)

    @classmethod
    def of_server(cls, source: SourceSpec, cwd: Path) -> "Launch":
        argv = read_settings(ServerSettings, source.provider_config).argv()
        return cls.of(source, [to_text(item) for item in fill(argv)], cwd)

    def command_line(self) -> str:
        """Return it masked word by word, since quoting could disguise a secret."""
        words = mask(self.argv)
        for index, option in enumerate(self.argv[:-1]):
            if option.startswith("-") and "=" not in option and is_credential_field(option):
                words[index + 1] = MASK
        return shlex.join(words)

    def executable(self) -> str:
        """Return the program's file. Raises ToolError if it could not be started."""
        if not self.cwd.is_dir():
            raise ToolError(f"the folder to run in, {self.cwd}, does not exist")
        # lackpy's own PATH finds the program even when the program is not to see that PATH.
        search = self.env.get("PATH") or current_environment().variables.get("PATH", os.defpath)
        if found := shutil.which(self.argv[0], path=search):
            return os.path.abspath(found)
        raise ToolError(f'"{self.argv[0]}" is not an executable', "install it, or check PATH")

    def variables(self) -> dict[str, str]:
        """Return the program's whole environment."""
        environment = current_environment()
        names = self.inherit_env or []
        if names is True:
            # A profile's secrets are not listed, and are read only for a command that names them.
            names = [*environment.variables, *read_mentioned(" ".join(self.argv))]
        variables: dict[str, str | None] = {}
        for name in names:
            if name not in environment.private and name not in self.env:
                variables[name] = environment.variables.get(name)
        variables |= self.env
        return {name: value for name, value in variables.items() if value is not None}


def _configured_variables(
    templates: dict[str, Any], declared: Collection[str], args: Mapping[str, Any]
) -> dict[str, str | None]:
    variables: dict[str, str | None] = {}
    for name, value in fill(templates, declared, args).items():
        if value is None:
            variables[name] = None
            continue
        variables[name] = to_text(value)
        # A caller's argument is never a secret: it would be masked in everyone's messages.
        from_caller = set(placeholders(templates[name])) & set(declared)
        if is_secret_name(name) and not from_caller:
            remember(to_text(value))
    return variables


class Child:
    """A process in a group of its own, on pipes of its own: it never sees lackpy's streams."""

    def __init__(self, launch: Launch, on_stderr: Callable[[bytes], object] | None = None) -> None:
        """`on_stderr` gets each chunk of stderr as it comes, unmasked, on another thread."""
        self._on_stderr = on_stderr
        argv, variables = launch.argv, launch.variables()
        executable = launch.executable()
        if "PATH" not in variables:
            argv = [executable, *argv[1:]]
        verbose.sent(launch.command_line())
        try:
            self.process = subprocess.Popen(
                argv,
                cwd=launch.cwd,
                env=variables,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                start_new_session=True,
            )
        except OSError as error:
            raise ToolError(f"cannot run {explain(error)}") from error
        processes.end_with_us(self.process.pid, group=True)
        self.name = Path(launch.argv[0]).name
        self.stdout = cast(io.BufferedReader, self.process.stdout)
        self._stdin = cast(IO[bytes], self.process.stdin)
        self._writing = threading.Lock()
        self._owned = True
        self._stderr = b""
        self._stderr_reader = Task(self._read_stderr)

    @property
    def running(self) -> bool:
        return self.process.poll() is None

    def send(self, data: bytes, *, last: bool = False) -> None:
        """Write to its stdin. A failure is ignored, since the child's exit will tell the cause."""
        with self._writing, suppress(OSError, ValueError):
            try:
                self._stdin.write(data)
                self._stdin.flush()
            finally:
                if last:
                    self._stdin.close()

    def drain_stderr(self) -> None:
        """Wait a moment for the last of its stderr, which a process that it left may hold open."""
        self._stderr_reader.wait(GRACE_SECONDS)

    def exit_report(self) -> str:
        """Return how it ended, with the end of its stderr."""
        self._wait(GRACE_SECONDS)
        self.drain_stderr()
        code = self.process.returncode
        if code is None:
            report = f"{self.name} closed its output"
        elif code < 0:
            report = f"{self.name} was killed by signal {-code}"
        else:
            report = f"{self.name} exited with code {code}"
        if said := excerpt(self._stderr.decode(errors="replace"), KEPT_OF_STDERR):
            report += f": {said[-SHOWN_OF_STDERR:]}"
        return report

    def stop(self, grace: float = 0) -> None:
        """End the whole group: by closing stdin for `grace` seconds, then SIGTERM, SIGKILL."""
        if not self._owned:
            return
        Task(lambda: self.send(b"", last=True))  # A write in progress would block this thread.
        self._wait(grace)
        for number in (signal.SIGTERM, signal.SIGKILL):
            with suppress(OSError):
                os.killpg(self.process.pid, number)
            self._wait(GRACE_SECONDS)
        self.disown()

    def disown(self) -> None:
        """Leave whatever remains of the group running."""
        self._owned = False
        processes.forget(self.process.pid)

    def _wait(self, seconds: float) -> None:
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(seconds)

    def _read_stderr(self) -> None:
        with cast(IO[bytes], self.process.stderr) as stream:
            while chunk := os.read(stream.fileno(), KEPT_OF_STDERR):
                self._stderr = (self._stderr + chunk)[-KEPT_OF_STDERR:]
                if self._on_stderr:
                    self._on_stderr(chunk)

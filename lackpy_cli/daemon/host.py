"""A process that keeps one object, such as a provider with its server, and takes calls to it."""

import copy
import itertools
import os
import pickle
import queue
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from types import SimpleNamespace
from typing import Any

from lackpy_cli import verbose
from lackpy_cli.call.context import CallContext
from lackpy_cli.call.environment import Advance, Environment, Notices
from lackpy_cli.call.secrets import mask, remember
from lackpy_cli.call.threads import Task
from lackpy_cli.daemon.background import ControlChannel
from lackpy_cli.daemon.channel import Channel
from lackpy_cli.daemon.proxies import SecretsRead
from lackpy_cli.daemon.remote import HostReply, HostRequest, HostSetup
from lackpy_cli.errors import LackpyError, ToolError, explain
from lackpy_cli.profiles import ProfileVariables, Secret

WIND_DOWN_SECONDS = 2
"""How long work may go on once its command has gone, before the host stops waiting for it."""
EXIT_SECONDS = 8


class _Command(Notices):
    """The command at the other end of a connection. It may go at any time."""

    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self._sending = threading.Lock()
        self._asking = threading.Lock()
        self._answers: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        self._step_numbers = itertools.count()

    def send(self, message: object) -> None:
        data = pickle.dumps(message)
        with self._sending, suppress(OSError):
            self._channel.send(data)

    def warn(self, message: str) -> None:
        self.send(("warn", message))

    def tell(self, message: str) -> None:
        self.send(("tell", message))

    def confirm(self, question: str) -> bool:
        return self.ask(("confirm", question)) is True

    def progress(self, done: float, total: float | None, message: str | None) -> None:
        self.send(("progress", done, total, message))

    @contextmanager
    def working(self, label: str) -> Iterator[Advance]:
        number = next(self._step_numbers)
        self.send(("step begins", number, label))
        try:
            yield lambda done, total: self.send(("step advances", number, done, total))
        finally:
            self.send(("step ends", number))

    def listen_until_gone(self) -> None:
        with suppress(OSError):
            while True:
                self._answers.put(self._channel.receive())
        self._answers.put(None)

    def ask(self, question: object) -> Any:
        with self._asking:
            self.send(question)
            answer = self._answers.get()
            if answer is None:
                self._answers.put(None)  # For the next to ask.
                raise ToolError("the call was cancelled")
        if isinstance(value := pickle.loads(answer), LackpyError):
            raise value
        return value


class _AskedSecret(Secret):
    """A secret that the command reads for the host: a password manager may need its terminal."""

    def __init__(self, name: str, identity: str, command: _Command) -> None:
        self._name = name
        self._identity = identity
        self._command = command

    def read(self) -> str:
        value = str(self._command.ask(("read secret", self._name)))
        remember(value)
        return value

    def identity(self) -> str:
        return self._identity


class ObjectHost:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._environment: Environment | None = None
        self._object: Any = None

    def serve(self, channel: Channel) -> None:
        """Answer one call. When its command hangs up, for whatever reason, cancel the call."""
        with channel, suppress(OSError):
            channel.send("listening")
            request: HostRequest = pickle.loads(channel.receive())
            command = _Command(channel)
            context = CallContext(
                request.timeout,
                caller=request.caller,
                settings=request.settings,
                headers=request.headers,
                progress=command.progress if request.wants_progress else None,
                tool_call=SimpleNamespace(native={}),
            )
            work = Task(partial(self._answer, request, command, context))
            command.listen_until_gone()
            if not work.wait(0):
                context.cancel()
                work.wait(WIND_DOWN_SECONDS)

    def close(self) -> None:
        if self._environment:
            with self._environment.active():
                if hasattr(self._object, "close"):
                    self._object.close()
            self._environment.close()

    def _answer(self, request: HostRequest, command: _Command, context: CallContext) -> None:
        secrets = []
        value = failure = None
        try:
            environment = _for_command(self._prepare(request.setup), request.setup, command)
            for secret in request.secrets:
                environment.secrets.remember(secret)
            try:
                with environment.active(), context.active():
                    value = getattr(self._object, request.method)(*request.args, **request.keywords)
            finally:
                secrets = environment.secrets.known()
        except (Exception, SystemExit) as error:
            failure = _picklable(error)
        gathered = context.tool_call.native, context.warnings, context.files
        try:
            command.send(HostReply(value, failure, *gathered, secrets))
        except Exception as error:  # The value is one that pickle cannot write.
            command.send(HostReply(None, _picklable(error), {}, [], {}, secrets))

    def _prepare(self, setup: HostSetup) -> Environment:
        with self._lock:
            if self._environment is None:
                os.chdir(setup.directory)
                environment = Environment(setup.variables, setup.directory)
                environment.profile, environment.private = setup.profile, setup.private
                with environment.active():
                    self._object = setup.make()
                self._environment = environment
            return self._environment


def _picklable(error: BaseException) -> LackpyError:
    """Return the error, or a ToolError with its words if the command could not rebuild it."""
    if not isinstance(error, LackpyError):
        return ToolError(mask(explain(error)))
    try:
        pickle.loads(pickle.dumps(error))
    except Exception:
        return ToolError(error.message, error.hint, getattr(error, "status", None))
    return error


def _for_command(shared: Environment, setup: HostSetup, command: _Command) -> Environment:
    """Return the host's environment, with this command's notices, secrets and `--verbose`."""
    environment = copy.copy(shared)
    environment.notices = command
    values = {name: value for name, value in shared.variables.items() if name != verbose.VARIABLE}
    if verbose.VARIABLE in setup.variables:
        values[verbose.VARIABLE] = setup.variables[verbose.VARIABLE]
    variables = environment.variables = ProfileVariables(values, hints=setup.hints)
    for name, identity in setup.on_demand.items():
        variables.secrets[name] = _AskedSecret(name, identity, command)
    variables.exported_to = shared.shared(SecretsRead)
    return environment


def main() -> None:
    control = ControlChannel()
    control.announce()
    host = ObjectHost()
    calls: list[Task[None]] = []
    while caller := control.next_caller():
        calls = [call for call in calls if not call.wait(0)]
        calls.append(Task(partial(host.serve, caller)))
    for call in calls:
        call.wait(None)
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    signal.alarm(EXIT_SECONDS)  # The system ends this process by then, whatever it is stuck in.
    host.close()


if __name__ == "__main__":
    main()

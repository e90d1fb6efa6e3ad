"""The command's side of a call to a host, and the records that the two exchange.

They are pickled, which is safe because both ends are the same lackpy and the same user.
"""

import pickle
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple

from lackpy_cli.call.context import Caller, CallSettings, current_call
from lackpy_cli.call.environment import Advance, Environment, current_environment
from lackpy_cli.call.notices import tell, warn, working
from lackpy_cli.daemon import background, handover
from lackpy_cli.daemon.channel import Channel, reach
from lackpy_cli.daemon.code import installed_packages
from lackpy_cli.errors import ApprovalDenied, LackpyError, OutcomeUnknown
from lackpy_cli.profiles import ProfileVariables
from lackpy_cli.system import cache

START_SECONDS = 60


class HostSetup(NamedTuple):
    """How a new host makes its object, and the environment that it runs in."""

    make: Callable[[], Any]
    variables: dict[str, str]
    directory: Path
    profile: str | None
    private: set[str]
    on_demand: dict[str, str]
    """A profile's secrets, each with where it comes from. The host asks the command for one."""
    hints: dict[str, str]

    @classmethod
    def of(cls, make: Callable[[], Any], environment: Environment) -> "HostSetup":
        variables = environment.variables
        on_demand, hints = {}, {}
        if isinstance(variables, ProfileVariables):
            on_demand = {name: secret.identity() for name, secret in variables.secrets.items()}
            hints = variables.hints
        directory, profile = environment.directory, environment.profile
        return cls(make, dict(variables), directory, profile, environment.private, on_demand, hints)


class HostRequest(NamedTuple):
    """One call of a method, with the context that it inherits."""

    setup: HostSetup
    method: str
    args: tuple[Any, ...]
    keywords: dict[str, Any]
    timeout: float | None
    caller: Caller | None
    settings: CallSettings
    headers: Mapping[str, str]
    wants_progress: bool
    secrets: list[str]


class HostReply(NamedTuple):
    """How the call ended, and what its context gathered."""

    value: Any
    error: LackpyError | None
    native: dict[str, Any]
    warnings: list[str]
    files: dict[str, list[str]]
    secrets: list[str]


class NoHost(Exception):
    """Nothing was sent, so the caller may do the work itself."""


class HostClient:
    def __init__(self, label: str, identity: str, version: str, setup: HostSetup) -> None:
        """Commands with one `identity` share a host, which is replaced when `version` changes."""
        self._label = label
        # The broker sees only digests, since what they are made from may be secret.
        self._key = cache.digest(identity, repr(handover.process_identity()))
        self._version = cache.digest(version, cache.build(), installed_packages())
        self._setup = setup

    def call(self, if_absent: str, method: str, /, *args: Any, **keywords: Any) -> Any:
        """Call a method of the host's object. Raises NoHost, or else sends it exactly once."""
        channel = reach(self._key, self._version, self._label, if_absent, self._start)
        if channel is None:
            raise NoHost
        call = current_call()
        with channel, call.on_cancel(channel.hang_up):
            try:
                channel.set_timeout(START_SECONDS)
                channel.receive()  # The host is listening.
            except OSError as error:
                call.check()
                raise NoHost from error
            try:
                channel.set_timeout(None)
                channel.send(pickle.dumps(self._request(method, args, keywords)))
                reply = _await_reply(channel)
            except OSError as error:
                call.check()
                raise OutcomeUnknown(
                    f"the daemon's process for {self._label} was lost, outcome unknown",
                    "the call may still have happened, so it was not repeated",
                ) from error
        return _result_of(reply)

    def _start(self, control: Channel) -> None:
        background.start("lackpy_cli.daemon.host", [control.fileno()], self._setup.variables)

    def _request(self, method: str, args: tuple[Any, ...], keywords: dict[str, Any]) -> HostRequest:
        call = current_call()
        # The host masks what it says, so it is told of the secrets that are in its variables.
        values = "\0".join(self._setup.variables.values())
        secrets = [secret for secret in current_environment().secrets.known() if secret in values]
        return HostRequest(
            self._setup,
            method,
            args,
            keywords,
            call.remaining(),
            call.caller,
            call.settings,
            call.headers,
            call.progress is not None,
            secrets,
        )


def _await_reply(channel: Channel) -> HostReply:
    """Return the reply. Until it comes, show the host's notices and answer its questions."""
    call = current_call()
    steps: dict[int, tuple[ExitStack, Advance]] = {}
    with ExitStack() as unfinished_steps:
        while True:
            match pickle.loads(channel.receive()):
                case HostReply() as reply:
                    return reply
                case ("warn", message):
                    warn(message)
                case ("tell", message):
                    tell(message)
                case ("progress", done, total, message) if call.progress:
                    call.progress(done, total, message)
                case ("step begins", number, label):
                    step = unfinished_steps.enter_context(ExitStack())
                    steps[number] = step, step.enter_context(working(label))
                case ("step advances", number, done, total):
                    steps[number][1](done, total)
                case ("step ends", number):
                    steps.pop(number)[0].close()
                case ("read secret", name):
                    channel.send(pickle.dumps(call.variables[name]))
                case ("confirm", question):
                    try:
                        channel.send(pickle.dumps(call.confirm(question)))
                    except ApprovalDenied as error:
                        channel.send(pickle.dumps(error))


def _result_of(reply: HostReply) -> Any:
    """Copy what the host's context gathered into this one, and return or raise as the call did."""
    call = current_call()
    for secret in reply.secrets:
        call.add_secret(secret)
    for protocol, native in reply.native.items():
        call.keep_native(protocol, native)
    for message in reply.warnings:
        call.add_warning(message)
    for kind, paths in reply.files.items():
        for path in paths:
            call.note_file(path, modified=kind == "modified")
    if reply.error:
        raise reply.error
    return reply.value

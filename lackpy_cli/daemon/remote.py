"""The command's side of a call to a host. To the caller it is like a call in this process."""

import pickle
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack
from typing import Any

from lackpy_cli.call.context import current_call
from lackpy_cli.call.environment import Advance, current_environment
from lackpy_cli.call.notices import tell, warn, working
from lackpy_cli.daemon import background, handover
from lackpy_cli.daemon.channel import Channel, reach
from lackpy_cli.daemon.messages import Callback, Failure, Reply, Request, Setup
from lackpy_cli.errors import ApprovalDenied, ToolError
from lackpy_cli.system import cache

START_SECONDS = 60


class NoHost(Exception):
    """Nothing was sent, so the caller may do the work itself."""


class Host:
    def __init__(self, label: str, identity: str, version: str, setup: Setup) -> None:
        """Commands with one `identity` share a host, which is replaced when `version` changes."""
        self._label = label
        # The daemon sees only digests, since what they are made from may be secret.
        self._key = cache.digest(identity, repr(handover.process_identity()))
        self._version = cache.digest(version, cache.build())
        self._setup = setup

    def call(self, if_absent: str, method: str, /, *args: Any, **keywords: Any) -> Any:
        """Raises NoHost, or else the request is sent exactly once."""
        channel = reach(self._key, self._version, self._label, if_absent, self._start)
        if channel is None:
            raise NoHost
        call = current_call()
        with channel, call.on_cancel(channel.hang_up), _Conversation(channel) as conversation:
            request = pickle.dumps(self._request(conversation, method, args, keywords))
            try:
                channel.set_timeout(START_SECONDS)
                channel.receive()  # The host is listening.
            except OSError as error:
                call.check()
                raise NoHost from error
            try:
                channel.set_timeout(None)
                channel.send(request)
                reply = conversation.follow()
            except OSError as error:
                call.check()
                raise ToolError(
                    f"the daemon's process for {self._label} was lost, outcome unknown",
                    "the call may still have happened, so it was not repeated",
                ) from error
        return self._result(reply)

    def _start(self, control: Channel) -> None:
        background.start("lackpy_cli.daemon.host", [control.fileno()], self._setup.variables)

    def _request(
        self,
        conversation: "_Conversation",
        method: str,
        args: tuple[Any, ...],
        keywords: dict[str, Any],
    ) -> Request:
        call = current_call()
        return Request(
            self._setup,
            method,
            [conversation.sendable(value) for value in args],
            {name: conversation.sendable(value) for name, value in keywords.items()},
            call.remaining(),
            call.caller,
            call.settings,
            call.headers,
            call.progress is not None,
            self._secrets_to_share(),
        )

    def _secrets_to_share(self) -> list[str]:
        """The host masks what it says. It is told only of secrets that are in its variables."""
        values = "\0".join(self._setup.variables.values())
        return [secret for secret in current_environment().secrets.known() if secret in values]

    def _result(self, reply: Reply) -> Any:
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
        if reply.failure:
            raise reply.failure.error()
        return reply.value


class _Conversation(AbstractContextManager["_Conversation"]):
    """Acts on what the host says during a call: notices, progress and callbacks."""

    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self._functions: list[Callable[..., Any]] = []
        self._steps: dict[int, tuple[ExitStack, Advance]] = {}

    def sendable(self, argument: Any) -> Any:
        if not callable(argument):
            return argument
        self._functions.append(argument)
        return Callback(len(self._functions) - 1)

    def follow(self) -> Reply:
        while True:
            match pickle.loads(self._channel.receive()):
                case Reply() as reply:
                    return reply
                case ("warn", message):
                    warn(message)
                case ("tell", message):
                    tell(message)
                case ("progress", done, total, message):
                    if progress := current_call().progress:
                        progress(done, total, message)
                case ("step begins", number, label):
                    step = ExitStack()
                    self._steps[number] = step, step.enter_context(working(label))
                case ("step advances", number, done, total):
                    self._steps[number][1](done, total)
                case ("step ends", number):
                    self._steps.pop(number)[0].close()
                case ("read secret", name):
                    self._channel.send(pickle.dumps(current_environment().variables[name]))
                case ("confirm", question):
                    self._channel.send(pickle.dumps(_confirmed(question)))
                case ("call back", number, args):
                    self._channel.send(pickle.dumps(self._functions[number](*args)))

    def __exit__(self, *details: object) -> None:
        for step, _ in reversed(self._steps.values()):
            step.close()


def _confirmed(question: str) -> bool | Failure:
    try:
        return current_call().confirm(question)
    except ApprovalDenied as error:
        return Failure.of(error)

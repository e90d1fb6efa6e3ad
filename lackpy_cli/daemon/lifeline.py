"""A member's connection to the daemon. Callers arrive over it, and its end is the member's cue
to finish its work and exit. So no member outlives a daemon, even one that was killed."""

import os
import sys
from collections.abc import Mapping
from contextlib import suppress

from lackpy_cli.daemon.client import python_command
from lackpy_cli.system.posix import background
from lackpy_cli.system.posix.channel import Channel


def module_command(module: str, *descriptors: int) -> list[str]:
    # With -P, a file in the user's folder cannot stand in for a module of the same name.
    return [*python_command(), "-P", "-m", module, *map(str, descriptors)]


def start_member(
    module: str, lifeline: Channel, variables: Mapping[str, str], *, same_session: bool = False
) -> None:
    argv = module_command(module, lifeline.fileno())
    background.start_detached(argv, variables, [lifeline.fileno()], same_session=same_session)


class Lifeline:
    """The member's end, which `start_member` named on its command line."""

    def __init__(self) -> None:
        self.channel = Channel(int(sys.argv[1]))
        self.channel.set_timeout(None)
        background.settle()

    def announce(self) -> None:
        """Say that callers would now be served without delay."""
        self._say(("ready", os.getpid()))

    def resign(self) -> None:
        """Ask to be sent no more callers."""
        self._say(("resign", os.getpid()))

    def next_caller(self) -> Channel | None:
        """None once there will be no more."""
        try:
            _, files = self.channel.receive_with_files()
        except OSError:
            return None
        if not files:  # This process has as many open as it may.
            return None
        caller = Channel(files[0])
        caller.set_timeout(None)
        return caller

    def _say(self, message: tuple[str, int]) -> None:
        with suppress(OSError):
            self.channel.send(message)

"""Start a process that outlives the command, and that process's connection to the broker."""

import os
import signal
import subprocess
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress

from lackpy_cli.daemon.channel import Channel
from lackpy_cli.daemon.handover import python_command


def start(
    module: str,
    files: Sequence[int],
    variables: Mapping[str, str],
    *args: str,
    same_session: bool = False,
) -> None:
    """Run `module`, with the numbers of `files` and then `args` as its arguments.

    It gets no other file, so it keeps no pipe or terminal of the command open.
    """
    process = subprocess.Popen(
        # With -P, a file in the user's folder cannot stand in for a module of the same name.
        [*python_command(), "-P", "-m", module, *map(str, files), *args],
        env=variables,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        pass_fds=files,
        start_new_session=not same_session,
        process_group=0 if same_session else None,
    )
    process.returncode = 0  # Nobody is to wait for it, or to warn that it still runs.


def detach() -> None:
    """Keep no folder busy, and let the usual signals end this process."""
    os.chdir("/")
    for number in (signal.SIGINT, signal.SIGQUIT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.SIG_DFL)


class ControlChannel:
    """A background process's connection to the broker, over which its callers arrive.

    Its end tells the process to finish its work and exit. So none outlives the broker, even one
    that was killed.
    """

    def __init__(self) -> None:
        self.channel = Channel(int(sys.argv[1]))
        self.channel.set_timeout(None)
        detach()

    def announce(self) -> None:
        """Say that callers would now be served without delay."""
        self._say(("ready", os.getpid()))

    def retire(self) -> None:
        """Ask to be sent no more callers."""
        self._say(("retire", os.getpid()))

    def next_caller(self) -> Channel | None:
        """Wait for the next caller. Returns None once there will be no more."""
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

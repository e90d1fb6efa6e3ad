"""What reaches a command from its terminal: signals that ask it to stop, and typed answers."""

import os
import signal
import termios
import time
from collections.abc import Callable
from types import FrameType

ECHO_SECONDS = 0.25
"""One Ctrl-C may arrive twice: from the terminal, and passed on by the daemon's client."""


class StopSignals:
    """Turns each into KeyboardInterrupt, so that work unwinds and children are stopped."""

    def __init__(self) -> None:
        self.received: signal.Signals | None = None
        """The first one."""
        self._quiet_until = 0.0
        _handle_with(self._interrupt)

    def limit_exit_to(self, seconds: int) -> None:
        """Have a further signal let cleaning up go on, but only for so long."""
        _handle_with(lambda number, frame: signal.alarm(seconds))

    def _interrupt(self, number: int, frame: FrameType | None) -> None:
        if time.monotonic() < self._quiet_until:
            return
        self._quiet_until = time.monotonic() + ECHO_SECONDS
        self.received = self.received or signal.Signals(number)
        raise KeyboardInterrupt


def _handle_with(handler: Callable[[int, FrameType | None], object]) -> None:
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) is not signal.SIG_IGN:  # As under `nohup`.
            signal.signal(number, handler)


def discard_typed_ahead(descriptor: int) -> None:
    """Drop pending input: what was typed before a question was shown is no answer to it."""
    termios.tcflush(descriptor, termios.TCIFLUSH)


def read_line(descriptor: int) -> str:
    """Read one line straight from a terminal, so that no input is left in a buffer."""
    return os.read(descriptor, 4096).decode(errors="replace")

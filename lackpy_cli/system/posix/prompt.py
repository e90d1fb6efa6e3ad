"""Read an answer from the terminal."""

import os
import termios


def discard_typed_ahead(descriptor: int) -> None:
    """What was typed before a question was shown is no answer to it."""
    termios.tcflush(descriptor, termios.TCIFLUSH)


def read_line(descriptor: int) -> str:
    """A terminal gives one line for each read, so nothing is left over in a buffer of ours."""
    return os.read(descriptor, 4096).decode(errors="replace")

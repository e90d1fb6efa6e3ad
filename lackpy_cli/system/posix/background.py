"""Processes that outlive the command that starts them, and the socket by which they are found."""

import fcntl
import os
import signal
import socket
import subprocess
from collections.abc import Mapping, Sequence

MAX_SOCKET_PATH = 100  # macOS allows 103 bytes, and Linux 107.


def start_detached(
    argv: Sequence[str], variables: Mapping[str, str], files: Sequence[int], *, same_session: bool
) -> None:
    """It gets `files` and no others, so it keeps no pipe or terminal of the command open."""
    process = subprocess.Popen(
        argv,
        env=variables,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        pass_fds=files,
        start_new_session=not same_session,
        process_group=0 if same_session else None,
    )
    process.returncode = 0  # Nobody is to wait for it, or to warn that it still runs.


def settle() -> None:
    """For a detached process: keep no folder busy, and let the usual signals end it."""
    os.chdir("/")
    for number in (signal.SIGINT, signal.SIGQUIT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.SIG_DFL)


def end_within(seconds: int) -> None:
    """Have the system end this process by then, whatever it is stuck in."""
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    signal.alarm(seconds)


def try_lock(path: str) -> int | None:
    """A descriptor that holds the lock until its last copy is closed; None if another has it."""
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        os.close(descriptor)
        return None
    return descriptor


def listen(path: str) -> socket.socket:
    listener = socket.socket(socket.AF_UNIX, socket.SOCK_STREAM)
    listener.bind(path)
    os.chmod(path, 0o600)
    listener.listen(socket.SOMAXCONN)
    return listener

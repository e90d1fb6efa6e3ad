"""What a command's process hands over, so that a worker of the fork server can act in its place."""

from __future__ import annotations

import os
import signal
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, NoReturn

# Python and its libraries read these as they load, so a worker cannot take them over later.
STARTUP_PREFIXES = ("PYTHON", "LC_", "LD_", "DYLD_", "OPENSSL_", "MALLOC_")
STARTUP_NAMES = ("LANG", "LANGUAGE", "HOME")
PACKAGE = os.path.dirname(os.path.dirname(__file__))

FORWARDED_SIGNALS: tuple[int, ...] = (
    signal.SIGHUP,
    signal.SIGINT,
    signal.SIGQUIT,
    signal.SIGTERM,
    signal.SIGUSR1,
    signal.SIGUSR2,
    signal.SIGALRM,
)


def startup_variables() -> dict[str, str]:
    return {
        name: os.environ[name]
        for name in os.environ
        if name.startswith(STARTUP_PREFIXES) or name in STARTUP_NAMES
    }


def python_command() -> list[str]:
    """Return the interpreter and its options, such as the -E of pipx's launchers."""
    options = sys.orig_argv[1 : len(sys.orig_argv) - len(sys.argv)]
    return [sys.executable, *(option for option in options if option not in ("-m", "-c"))]


def process_identity() -> list[Any]:
    """Return what a worker cannot take over, and so must share with its command from the start.

    A command in a sandbox or under a limit must not escape by handing its work to one outside.
    """
    found: list[Any] = [PACKAGE, python_command(), os.getpriority(os.PRIO_PROCESS, 0)]
    found += [os.getegid(), sorted(os.getgroups())]
    if os.path.exists("/proc/self/ns"):  # Linux
        for name in ("mnt", "net", "pid", "user"):
            if os.path.lexists(f"/proc/self/ns/{name}"):
                found.append(os.readlink(f"/proc/self/ns/{name}"))
        found += [_read("/proc/self/cgroup"), _read("/proc/self/limits")]
        for line in _read("/proc/self/status").splitlines():
            if line.startswith((b"CapEff", b"NoNewPrivs", b"Seccomp", b"Cpus_allowed:")):
                found.append(line)
    return found


def _read(path: str) -> bytes:
    try:
        with open(path, "rb", buffering=0) as file:
            return file.read()
    except OSError:
        return b""


def terminal_session() -> int | None:
    """Return the session of this process, if that has a terminal.

    Only its members can use /dev/tty.
    """
    try:
        os.close(os.open("/dev/tty", os.O_RDONLY | os.O_NONBLOCK))
    except OSError:
        return None
    return os.getsid(0)


def umask() -> int:
    mask = os.umask(0o077)
    os.umask(mask)
    return mask


def process_state() -> tuple[dict[str, Any], list[int]]:
    """Return a description for the worker to take over, and the open files that go with it.

    The first file is the working directory, for the caller to close.
    """
    inherited = _inherited_files()
    if inherited[:3] != [0, 1, 2]:
        raise OSError("a standard stream is closed")
    state = {
        "variables": dict(os.environb),
        "umask": umask(),
        "descriptors": inherited,
        "group": os.getpgrp() if terminal_session() else None,
        "ignored": [int(number) for number in FORWARDED_SIGNALS if _is_ignored(number)],
    }
    return state, [os.open(".", os.O_RDONLY), *inherited]


def _inherited_files() -> list[int]:
    """Return every inherited descriptor: a shell passes `<(command)` as /dev/fd/63."""
    found = []
    for number in sorted(map(int, os.listdir("/dev/fd"))):
        try:
            if os.get_inheritable(number):
                found.append(number)
        except OSError:
            continue  # The listing's own descriptor, which is closed by now.
    return found


def _is_ignored(number: int) -> bool:
    return signal.getsignal(number) == signal.SIG_IGN


def forward_signals(pid: int) -> None:
    def forward(number: int, frame: object) -> None:
        try:
            os.kill(pid, number)
        except ProcessLookupError:
            return  # It has just ended.

    for number in FORWARDED_SIGNALS:
        if not _is_ignored(number):
            signal.signal(number, forward)


def exit_as(code: int) -> NoReturn:
    """End as another process did: with its exit code or, if that is negative, by its signal."""
    if code < 0:
        if -code != signal.SIGKILL:
            signal.signal(-code, signal.SIG_DFL)
        os.kill(os.getpid(), -code)
    os._exit(code)

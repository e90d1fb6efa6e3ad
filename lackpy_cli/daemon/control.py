"""Start the daemon, stop it, and ask how it is."""

import fcntl
import os
import socket
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from lackpy_cli.daemon import address, background, client, handover
from lackpy_cli.daemon.broker import STOP_SECONDS
from lackpy_cli.daemon.channel import ANSWER_SECONDS, START_AND_WAIT, connect
from lackpy_cli.errors import LackpyError

START_SECONDS = 60
MAX_SOCKET_PATH = 100  # macOS allows 103 bytes, and Linux 107.


def status() -> dict[str, Any] | None:
    """Return the broker's report, or None if no daemon runs."""
    try:
        with connect() as channel:
            channel.send({"do": "status"})
            report: dict[str, Any] = channel.receive()
            return report
    except TimeoutError as error:
        raise _not_answering() from error
    except OSError:
        return None


def start(idle_seconds: int) -> bool:
    """Returns once commands are quick. False if a daemon was running already."""
    _prepare_folder()
    started = False
    deadline = time.monotonic() + START_SECONDS
    while status() is None:
        if started or time.monotonic() > deadline:
            raise LackpyError("the daemon did not start", "commands still work without it")
        started = _start_broker(idle_seconds)
        time.sleep(0.02)
    if fork_server := client.reach_fork_server(START_AND_WAIT):
        # The fork server answers an empty offer, by hanging up, only once it has loaded.
        with fork_server, suppress(OSError):
            fork_server.set_timeout(START_SECONDS)
            fork_server.stop_sending()
            fork_server.receive()
    return started


def stop() -> list[str] | None:
    """Stop the daemon.

    Returns the processes that are still at work, or None if none was running.
    """
    try:
        with connect() as channel:
            channel.set_timeout(STOP_SECONDS + ANSWER_SECONDS)
            channel.send({"do": "stop"})
            busy: list[str] = channel.receive()
            with suppress(OSError):
                channel.receive()  # Ends as the daemon does.
    except TimeoutError as error:
        raise _not_answering() from error
    except OSError:
        return None
    return busy


def _not_answering() -> LackpyError:
    return LackpyError(
        "the daemon does not answer", f"delete {address.folder()} to have commands pass it by"
    )


def _start_broker(idle_seconds: int) -> bool:
    """Start the broker, which inherits the lock. Returns False if another command holds that."""
    path = address.socket_path()
    lock = os.open(f"{path}.lock", os.O_RDWR | os.O_CREAT, 0o600)
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        Path(path).unlink(missing_ok=True)  # Left by a daemon that was killed.
        with socket.socket(socket.AF_UNIX) as listener:
            listener.bind(path)
            os.chmod(path, 0o600)
            listener.listen(socket.SOMAXCONN)
            files, variables = [listener.fileno(), lock], handover.startup_variables()
            background.start("lackpy_cli.daemon.broker", files, variables, str(idle_seconds))
    except BlockingIOError:
        return False
    finally:
        os.close(lock)
    return True


def _prepare_folder() -> None:
    folder = Path(address.folder())
    folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    if folder.is_symlink() and not folder.exists():
        folder.unlink(missing_ok=True)  # Temporary folders go at a restart.
    if len(os.fsencode(folder / "socket")) <= MAX_SOCKET_PATH:
        folder.mkdir(mode=0o700, exist_ok=True)
    elif not folder.is_symlink():
        short = tempfile.mkdtemp(prefix="lackpy-", dir="/tmp")  # TMPDIR may be long as well.
        try:
            folder.symlink_to(short)
        except FileExistsError:
            os.rmdir(short)
    if not address.is_private(str(folder)):
        raise LackpyError(
            f"{folder} is not private to this user", "delete it, or choose another LACKPY_CACHE_DIR"
        )

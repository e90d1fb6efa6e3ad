"""Start the daemon, stop it, and ask how it is."""

import os
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from lackpy_cli.daemon import address, client
from lackpy_cli.daemon.broker import STOP_SECONDS
from lackpy_cli.daemon.lifeline import module_command
from lackpy_cli.errors import LackpyError
from lackpy_cli.system.posix import background
from lackpy_cli.system.posix.channel import is_private

START_SECONDS = 60


def status() -> dict[str, Any] | None:
    """None if no daemon runs."""
    try:
        with address.connect() as channel:
            channel.send({"do": "status"})
            report: dict[str, Any] = channel.receive()
            return report
    except TimeoutError:
        raise _not_answering() from None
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
    if launcher := client.reach_launcher(address.START_AND_WAIT):
        # The launcher answers an empty offer, by hanging up, only once it has loaded.
        with launcher, suppress(OSError):
            launcher.set_timeout(START_SECONDS)
            launcher.stop_sending()
            launcher.receive()
    return started


def stop() -> list[str] | None:
    """The members that are still finishing a command's work; None if no daemon was running."""
    try:
        with address.connect() as channel:
            channel.set_timeout(STOP_SECONDS + address.ANSWER_SECONDS)
            channel.send({"do": "stop"})
            busy: list[str] = channel.receive()
            with suppress(OSError):
                channel.receive()  # Ends as the daemon does.
    except TimeoutError:
        raise _not_answering() from None
    except OSError:
        return None
    return busy


def _not_answering() -> LackpyError:
    return LackpyError(
        "the daemon does not answer", f"delete {address.folder()} to have commands pass it by"
    )


def _start_broker(idle_seconds: int) -> bool:
    """False if another command is starting one. The lock passes to the daemon for its life."""
    path = address.socket_path()
    lock = background.try_lock(f"{path}.lock")
    if lock is None:
        return False
    try:
        Path(path).unlink(missing_ok=True)  # Left by a daemon that was killed.
        with background.listen(path) as listener:
            files = [listener.fileno(), lock]
            argv = [*module_command("lackpy_cli.daemon.broker", *files), str(idle_seconds)]
            background.start_detached(argv, client.startup_variables(), files, same_session=False)
    finally:
        os.close(lock)
    return True


def _prepare_folder() -> None:
    folder = Path(address.folder())
    folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    if folder.is_symlink() and not folder.exists():
        folder.unlink(missing_ok=True)  # Temporary folders go at a restart.
    if len(os.fsencode(folder / "socket")) <= background.MAX_SOCKET_PATH:
        folder.mkdir(mode=0o700, exist_ok=True)
    elif not folder.is_symlink():
        short = tempfile.mkdtemp(prefix="lackpy-", dir="/tmp")  # TMPDIR may be long as well.
        try:
            folder.symlink_to(short)
        except FileExistsError:
            os.rmdir(short)
    if not is_private(str(folder)):
        raise LackpyError(
            f"{folder} is not private to this user", "delete it, or choose another LACKPY_CACHE_DIR"
        )

"""Files: writes that happen whole or not at all, locks, and whether two paths are one file."""

import fcntl
import os
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

MAX_DOCUMENT_BYTES = 32 * 2**20


@contextmanager
def _staged(path: Path, data: bytes, mode: int) -> Iterator[Path]:
    """Write a copy beside `path`, with the owner and mode of the file that it will replace."""
    path.parent.mkdir(parents=True, exist_ok=True)
    staged = path.with_name(f".lackpy-{os.urandom(6).hex()}.tmp")
    try:
        with open(staged, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            if path.exists():
                _copy_ownership(path.stat(), file.fileno())
            file.write(data)
        yield staged
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.path.relpath(path)) from error
    finally:
        staged.unlink(missing_ok=True)


def _copy_ownership(original: os.stat_result, descriptor: int) -> None:
    """Give an open file the owner, group and mode of another, as far as this user may."""
    # Only root may give a file away, but anyone may choose among their own groups.
    with suppress(OSError):
        os.fchown(descriptor, -1, original.st_gid)
        os.fchown(descriptor, original.st_uid, -1)
    os.fchmod(descriptor, original.st_mode)  # Last, since a change of owner clears setuid.


def write_file(path: Path, data: bytes, mode: int = 0o666) -> None:
    path = path.resolve()
    with _staged(path, data, mode) as staged:
        staged.replace(path)


def create_file(path: Path, data: bytes) -> None:
    """Raises FileExistsError rather than overwrite."""
    with _staged(path, data, 0o666) as staged:
        os.link(staged, path)


def rewrite_files(contents: Mapping[Path, bytes]) -> None:
    """Replace all of these files or none of them."""
    with ExitStack() as stack:
        steps = []
        for name, data in contents.items():
            path = name.resolve()
            new = stack.enter_context(_staged(path, data, 0o666))
            old = stack.enter_context(_staged(path, path.read_bytes(), 0o666))
            steps.append((path, new, old))
        try:
            for path, new, _ in steps:
                new.replace(path)
        except BaseException:
            for path, new, old in steps:
                if not new.exists():
                    old.replace(path)
            raise


@contextmanager
def folder_locked(folder: Path) -> Iterator[None]:
    """Lock a folder, for files that are replaced and so cannot hold a lock themselves.

    It waits for other processes that lock the folder. A missing one, or one on NFS, stays unlocked.
    """
    with ExitStack() as stack:
        with suppress(OSError):
            descriptor = os.open(folder, os.O_RDONLY)
            stack.callback(os.close, descriptor)
            fcntl.flock(descriptor, fcntl.LOCK_EX)
            # Closing would not unlock it while a child that was just forked has a copy.
            stack.callback(fcntl.flock, descriptor, fcntl.LOCK_UN)
        yield


@contextmanager
def held_exclusively(path: Path) -> Iterator[BinaryIO]:
    """Open and lock the file, created if need be, for reading and appending.

    Raises BlockingIOError while another process holds it.
    """
    with open(path, "a+b", 0, opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        try:
            _sync_folder(path.parent)
            yield file
        finally:
            fcntl.flock(file, fcntl.LOCK_UN)


def _sync_folder(folder: Path) -> None:
    """Have a new file's name survive a power cut, on the file systems that can."""
    with suppress(OSError), ExitStack() as stack:
        descriptor = os.open(folder, os.O_RDONLY)
        stack.callback(os.close, descriptor)
        os.fsync(descriptor)


def is_same_file(one: Path, other: Path) -> bool:
    """By identity, since a volume may ignore letter case and a file may have several names.

    Two files that are yet to be made count as one if their names differ only in case.
    """
    try:
        return one.samefile(other)
    except OSError:
        if os.path.exists(one) or os.path.exists(other):
            return False
        return one.name.casefold() == other.name.casefold() and is_same_file(
            one.parent, other.parent
        )


def is_within(path: Path, place: Path) -> bool:
    """Whether `path` is `place` or lies in it, by the rule of `is_same_file`."""
    return any(is_same_file(each, place) for each in (path, *path.parents))

"""A file that several processes add lines to, and that never makes a writer wait."""

import errno
import os
import resource
import select
import stat
from contextlib import suppress
from pathlib import Path

# Left free for the lines of other calls that are under way.
SPARE_BYTES = 2**20


class AppendOnlyFile:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._descriptor = self._open()
        self._opened = os.fstat(self._descriptor)

    def write(self, data: bytes) -> int:
        """Returns how much was written. Raises OSError."""
        self._follow_rotation()
        return os.write(self._descriptor, data)

    def require_room(self, size: int) -> None:
        """Raises the OSError that a write of this size would meet, without writing."""
        self.write(b"")  # A device that takes nothing says so even to this.
        status = os.fstat(self._descriptor)
        if not stat.S_ISREG(status.st_mode):
            waiting = select.poll()
            waiting.register(self._descriptor, select.POLLOUT)
            if [events for _, events in waiting.poll(0)] != [select.POLLOUT]:
                raise OSError(errno.EPIPE, "nobody is reading it")
            return
        limit, _ = resource.getrlimit(resource.RLIMIT_FSIZE)
        if limit != resource.RLIM_INFINITY and status.st_size + size > limit:
            raise OSError(errno.EFBIG, os.strerror(errno.EFBIG))
        disk = os.fstatvfs(self._descriptor)
        # Some file systems report no size at all.
        if disk.f_blocks and disk.f_bavail * disk.f_frsize < size + SPARE_BYTES:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    def close(self) -> None:
        os.close(self._descriptor)

    def _open(self) -> int:
        return os.open(self._path, os.O_WRONLY | os.O_APPEND | os.O_CREAT | os.O_NONBLOCK, 0o600)

    def _follow_rotation(self) -> None:
        """Once the file is renamed or deleted, lines go to a new one of the same name."""
        with suppress(FileNotFoundError):
            if os.path.samestat(os.stat(self._path), self._opened):
                return
        old, self._descriptor = self._descriptor, self._open()
        self._opened = os.fstat(self._descriptor)
        os.close(old)

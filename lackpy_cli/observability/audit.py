"""The audit link: one line of JSON for every call, written when the call ends."""

import datetime
import errno
import fcntl
import glob
import json
import os
import resource
import select
import stat
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

from lackpy_cli.call.context import current_call
from lackpy_cli.call.environment import current_environment
from lackpy_cli.call.secrets import mask
from lackpy_cli.catalog.tool import Proceed, ToolCall
from lackpy_cli.errors import AccessDenied, ApprovalDenied, UsageError, explain
from lackpy_cli.program.approval import AwaitingApproval
from lackpy_cli.program.concealing import names_credential
from lackpy_cli.program.plan import Plan
from lackpy_cli.program.unknown import readable
from lackpy_cli.text.credentials import MASK
from lackpy_cli.text.values import to_json

PENDING = ".pending-"
_READ_NO_LINK = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK
MAX_UNWRITTEN_BYTES = 16 * 2**20
_ROOM_FOR_OUTCOME = 64
# Left free for the lines of other calls that are under way.
SPARE_BYTES = 2**20


class _Subject(NamedTuple):
    """The call that a line is about."""

    id: str
    parent: str | None
    tool: str
    args: Mapping[str, Any]
    alias_of: str = ""


class _AppendOnlyFile:
    """A file that several processes add lines to, and that never makes a writer wait."""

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
        """Open the file anew if it was renamed or deleted."""
        with suppress(FileNotFoundError):
            if os.path.samestat(os.stat(self._path), self._opened):
                return
        old, self._descriptor = self._descriptor, self._open()
        self._opened = os.fstat(self._descriptor)
        os.close(old)


class _PendingLines:
    """Each change under way has its line in a file beside the audit file, in case of a kill.

    Its process holds a lock on that file, so one that can be locked was left behind.
    """

    def __init__(self, audit_file: Path) -> None:
        self._start = f"{audit_file}{PENDING}"

    @contextmanager
    def keeping(self, call_id: str, line: bytes) -> Iterator[None]:
        path = Path(self._start + call_id)
        with ExitStack() as stack:
            with suppress(OSError):  # The folder may take no new file, though the audit file works.
                descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
                stack.callback(os.close, descriptor)
                stack.callback(path.unlink, missing_ok=True)
                fcntl.flock(descriptor, fcntl.LOCK_EX)
                os.write(descriptor, line)
            yield

    def move_abandoned_to(self, audit_file: _AppendOnlyFile) -> None:
        for name in glob.glob(f"{glob.escape(self._start)}*"):
            # In a folder that others write to, a file of this name may be forged, or be a link.
            with suppress(OSError), open(os.open(name, _READ_NO_LINK), "rb") as file:
                if os.fstat(file.fileno()).st_uid != os.geteuid():
                    continue
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                # An empty one is not locked yet, and one that is gone has just had its real line.
                if os.path.exists(name) and (line := file.read()):
                    audit_file.require_room(len(line))
                    audit_file.write(line)
                    os.unlink(name)


class Audit:
    def __init__(self, path: Path) -> None:
        try:
            self._file = _AppendOnlyFile(path.absolute())
        except OSError as error:
            hint = "give --audit a file that can be written"
            raise UsageError(f"cannot open the audit file {explain(error)}", hint) from error
        self._unwritten = bytearray()
        """Lines that the file has not taken yet. They go first once it does."""
        self._lock = threading.Lock()
        self._pending = _PendingLines(path.resolve()) if path.is_file() else None
        if self._pending:
            self._pending.move_abandoned_to(self._file)

    def __call__(self, call: ToolCall, proceed: Proceed) -> Any:
        began, start = datetime.datetime.now(datetime.UTC), time.perf_counter()
        parent = call.parent.id if call.parent else None
        subject = _Subject(call.id, parent, call.tool.spec.name, call.args, call.tool.alias_of)
        failure: BaseException | None = None
        until_written = ExitStack()
        try:
            # Reads go on while the file is out of order, for as long as their lines can be kept.
            if not call.tool.spec.read_only or len(self._unwritten) > MAX_UNWRITTEN_BYTES:
                line = _line(subject, began, "unknown", 0)
                self._require_room(len(line) + _ROOM_FOR_OUTCOME)
                if self._pending and not is_rehearsal():
                    until_written.enter_context(self._pending.keeping(call.id, line))
            return proceed(call)
        except BaseException as error:
            failure = error
            raise
        finally:
            with until_written:
                if not isinstance(failure, AwaitingApproval):
                    seconds = time.perf_counter() - start
                    self._append(_line(subject, began, outcome_of(failure), seconds))

    def note_denial(self, plan: Plan) -> None:
        """Write a line for each change of a refused plan, since those never enter the chain."""
        now, parent = datetime.datetime.now(datetime.UTC), current_call().tool_call
        for call in plan:
            subject = _Subject(os.urandom(8).hex(), parent and parent.id, call.tool, call.args)
            self._append(_line(subject, now, "denied", 0))

    def close(self) -> None:
        with self._lock:
            with suppress(OSError):
                self._flush()
            # The log is the last place left for them.
            for line in self._unwritten.decode().splitlines():
                current_environment().notices.warn(f"not in the audit file: {line}")
            self._file.close()

    def _require_room(self, size: int) -> None:
        with self._lock:
            try:
                self._flush()
                self._file.require_room(size)
            except OSError as error:
                raise AccessDenied(
                    f"the call was not made, since it cannot be audited ({error.strerror})",
                    "the file of --audit must take writes",
                ) from error

    def _append(self, line: bytes) -> None:
        with self._lock:
            was_in_order = not self._unwritten
            if len(self._unwritten) <= 2 * MAX_UNWRITTEN_BYTES:
                self._unwritten += line
            try:
                self._flush()
            except OSError as error:
                if was_in_order:
                    current_environment().notices.warn(
                        f"the audit file cannot be written ({error.strerror}); "
                        "changes are refused until it can"
                    )

    def _flush(self) -> None:
        while self._unwritten:
            del self._unwritten[: self._file.write(bytes(self._unwritten))]


def is_rehearsal() -> bool:
    return bool(current_call().settings.get("rehearsal"))


def outcome_of(error: BaseException | None) -> str:
    """Return how a call ended, in one word."""
    # A rehearsal stops a saved program on purpose, by something that is not an Exception.
    if error is None or (is_rehearsal() and not isinstance(error, Exception)):
        return "ok"
    if isinstance(error, AwaitingApproval):
        return "asked"
    return "denied" if isinstance(error, AccessDenied | ApprovalDenied) else "error"


def _line(call: _Subject, began: datetime.datetime, outcome: str, seconds: float) -> bytes:
    caller = current_call().caller
    # Masked when the call has ended, since only then are the credentials that it used known.
    tool, args = mask([call.tool, _without_passwords(readable(to_json(call.args)))])
    record = {
        "time": began.isoformat(timespec="milliseconds"),
        "id": call.id,
        "parent": call.parent,
        "caller": caller and caller.subject,
        "tool": tool,
        "args": args,
        "outcome": outcome,
        "duration_ms": round(seconds * 1000, 2),
    }
    if call.alias_of:
        record["alias_of"] = call.alias_of
    if is_rehearsal():
        record["rehearsal"] = True
    text = json.dumps(record)
    if caller and caller.token:
        text = text.replace(caller.token, MASK)
    return f"{text}\n".encode()


def _without_passwords(value: Any) -> Any:
    """Mask the arguments that are named like credentials: a caller's own is not kept either."""
    if isinstance(value, list):
        return [_without_passwords(item) for item in value]
    if not isinstance(value, dict):
        return value
    return {k: MASK if names_credential(k) else _without_passwords(v) for k, v in value.items()}

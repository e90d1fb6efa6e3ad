"""The audit link: one line of JSON for every call, written when the call ends."""

import datetime
import json
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from lackpy_cli.call.context import current_call
from lackpy_cli.call.environment import current_environment
from lackpy_cli.call.secrets import MASK, is_credential_parameter, mask
from lackpy_cli.catalog.tool import Proceed, ToolCall
from lackpy_cli.errors import AccessDenied, UsageError, explain
from lackpy_cli.observability.outcomes import AwaitingApproval, is_rehearsal, outcome_of
from lackpy_cli.system.posix.appending import AppendOnlyFile
from lackpy_cli.text.values import to_json

MAX_UNWRITTEN_BYTES = 16 * 2**20
_ROOM_FOR_OUTCOME = 64


class Audit:
    def __init__(self, path: Path) -> None:
        try:
            self._file = AppendOnlyFile(path.absolute())
        except OSError as error:
            hint = "give --audit a file that can be written"
            raise UsageError(f"cannot open the audit file {explain(error)}", hint) from None
        self._unwritten = bytearray()
        """Lines that the file has not taken yet. They go first once it does."""
        self._lock = threading.Lock()

    def __call__(self, call: ToolCall, proceed: Proceed) -> Any:
        began, start = datetime.datetime.now(datetime.UTC), time.perf_counter()
        failure: BaseException | None = None
        try:
            # Reads go on while the file is out of order, for as long as their lines can be kept.
            if not call.tool.spec.read_only or len(self._unwritten) > MAX_UNWRITTEN_BYTES:
                self._require_room(len(_line(call, began, "denied", 0)) + _ROOM_FOR_OUTCOME)
            return proceed(call)
        except BaseException as error:
            failure = error
            raise
        finally:
            if not isinstance(failure, AwaitingApproval):
                self._append(_line(call, began, outcome_of(failure), time.perf_counter() - start))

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
                    "tell whoever runs this server",
                ) from None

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


def _line(call: ToolCall, began: datetime.datetime, outcome: str, seconds: float) -> bytes:
    caller = current_call().caller
    # Masked when the call has ended, since only then are the credentials that it used known.
    tool, args = mask([call.tool.spec.name, _without_passwords(to_json(call.args))])
    record = {
        "time": began.isoformat(timespec="milliseconds"),
        "id": call.id,
        "parent": call.parent and call.parent.id,
        "caller": caller and caller.subject,
        "tool": tool,
        "args": args,
        "outcome": outcome,
        "duration_ms": round(seconds * 1000, 2),
    }
    if call.tool.alias_of:
        record["alias_of"] = call.tool.alias_of
    if is_rehearsal():
        record["rehearsal"] = True
    text = json.dumps(record)
    if caller and caller.token:
        text = text.replace(caller.token, MASK)
    return f"{text}\n".encode()


def _without_passwords(value: Any) -> Any:
    """A caller's own credential is no secret of ours, but it must not be kept on our disk."""
    if isinstance(value, list):
        return [_without_passwords(item) for item in value]
    if not isinstance(value, dict):
        return value
    kept = {}
    for name, item in value.items():
        # A bare `key` is far more often a record's.
        is_credential = is_credential_parameter(name) and name.lower() != "key"
        kept[name] = MASK if is_credential else _without_passwords(item)
    return kept

"""The journal of `apply`: a line before each change and a line after it, so that none is repeated.

Each line is on the disk before the next step is taken. A change with a line before it and none
after may or may not have been made. The reads are kept too, since a program that goes on after a
crash must see the world as it saw it before.
"""

import json
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, BinaryIO

from lackpy_cli.errors import ApprovalDenied, ProgramError, explain
from lackpy_cli.program.plan import Step
from lackpy_cli.program.unknown import NOT_KEPT, map_texts, marker
from lackpy_cli.system.files import held_exclusively
from lackpy_cli.text.credentials import MASK
from lackpy_cli.text.values import to_json

FORMAT_VERSION = 1
_LINE_START = b'{"format_version": 1, "plan": "'


def journal_beside(plan: Path) -> Path:
    """By the plan's real name, so that a link to it finds the same journal."""
    return Path(f"{plan.resolve()}.journal")


class Journal:
    """What one plan's runs have done. A file may hold the lines of several plans."""

    def __init__(self, file: BinaryIO, name: str, plan_id: str) -> None:
        self.name = name
        self.steps: list[Step] = []
        """Those of the last run, up to its last change."""
        self.finished = False
        self.files: dict[str, str | None] = {}
        """The digest of each file as a change left it."""
        self._file = file
        self._plan_id = plan_id
        self._load()

    @classmethod
    @contextmanager
    def open(cls, path: Path, plan_id: str) -> Iterator["Journal"]:
        """Raises ApprovalDenied if it cannot be kept, or while another process has it."""
        name = os.path.relpath(path)
        with ExitStack() as stack:
            try:
                if path.exists() and not path.is_file():
                    raise OSError(f"{name} is not a file")
                path.parent.mkdir(parents=True, exist_ok=True)
                journal = cls(stack.enter_context(held_exclusively(path)), name, plan_id)
            except BlockingIOError as error:
                reason = f"another `lackpy apply` is at work on {name}"
                raise ApprovalDenied(reason, "this one changed nothing") from error
            except OSError as error:
                reason = f"the journal cannot be kept ({explain(error)}), so nothing was changed"
                raise ApprovalDenied(reason, "name another place with --journal") from error
            yield journal

    @property
    def is_under_way(self) -> bool:
        return bool(self.steps) and not self.finished

    def _load(self) -> None:
        self._file.seek(0)
        *lines, torn = self._file.read().split(b"\n")
        for number, line in enumerate(lines, 1):
            try:
                self._take(json.loads(line))
            except (ValueError, LookupError, TypeError) as error:
                raise self._unreadable(number) from error
        # A crash cut this line short. Without it, its change counts as not begun or not ended.
        if not _LINE_START.startswith(torn[: len(_LINE_START)]):
            raise self._unreadable(len(lines) + 1)
        if torn:
            self._file.truncate(self._file.tell() - len(torn))
        while self.steps and not self.steps[-1].changes:
            self.steps.pop()

    def _unreadable(self, number: int) -> ApprovalDenied:
        return ApprovalDenied(
            f"line {number} of {self.name} is not a line of a journal, so nothing was changed",
            "restore the journal, or name the right file with --journal",
        )

    def _take(self, entry: dict[str, Any]) -> None:
        if entry["format_version"] != FORMAT_VERSION:
            raise ValueError("it is of a later release")
        if entry["plan"] != self._plan_id:
            return
        self.finished = entry.get("finished", False)
        if self.finished:
            return
        if entry["step"] > len(self.steps):
            raise ValueError("a line is missing")
        # A line replaces what came at or after its place: its own first half, or an earlier try.
        self.steps[entry["step"] :] = [_step(entry)]
        self.files |= entry.get("files", {})

    def write(self, entries: Sequence[Mapping[str, Any]]) -> None:
        """Raises ProgramError unless they are on the disk."""
        head = {"format_version": FORMAT_VERSION, "plan": self._plan_id}
        data = "".join(json.dumps({**head, **entry}, default=to_json) + "\n" for entry in entries)
        try:
            unwritten = memoryview(data.encode())
            while unwritten:
                unwritten = unwritten[self._file.write(unwritten) :]
            os.fsync(self._file.fileno())
        except OSError as error:
            raise ProgramError(f"{self.name} cannot be written: {explain(error)}") from error


def _step(entry: dict[str, Any]) -> Step:
    def unmasked(value: Any) -> Any:
        return map_texts(value, lambda text: text.replace(MASK, marker(NOT_KEPT)))

    record = entry | {"args": unmasked(entry["args"])}
    if entry.get("masked"):
        record["result"] = marker(NOT_KEPT) if entry["bytes"] else unmasked(entry["result"])
    step = Step.from_record(record)
    step.overwrites = [Path(name) for name in entry.get("overwrites", ())]
    return step

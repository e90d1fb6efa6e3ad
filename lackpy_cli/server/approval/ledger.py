"""What replicas must agree on about approvals, kept as small files in a folder that they share."""

import asyncio
import json
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from lackpy_cli.errors import LackpyError, explain
from lackpy_cli.system.cache import digest
from lackpy_cli.system.files import write_file
from lackpy_cli.text.values import to_json

KEEP_SECONDS = 3600
"""Far longer than an approval lasts, so that clocks that disagree cannot revive a used one."""
SWEEP_SECONDS = 60
POLL_SECONDS = 0.05
_SWEPT = (".used", ".asked", ".answer", ".run")


class Ledger:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._next_sweep = 0.0

    def use_once(self, approval: str) -> bool:
        """Mark an approval as used. Returns False if it already was, here or on another replica."""
        with self._writing():
            try:
                # Of two processes that create one file this way, exactly one succeeds.
                self._path(approval, ".used").touch(0o600, exist_ok=False)
            except FileExistsError:
                return False
        return True

    def keep_run(self, approval: str, run: Any) -> None:
        """Keep what a program has done so far, for whichever replica gets the next answer."""
        with self._writing():
            write_file(
                self._path(approval, ".run"), json.dumps(run, default=to_json).encode(), 0o600
            )

    def take_run(self, approval: str) -> Any:
        """What `keep_run` kept, or None where this folder is not the one that has it."""
        path = self._path(approval, ".run")
        with self._writing(), suppress(FileNotFoundError):
            run = json.loads(path.read_bytes())
            path.unlink()
            return run
        return None

    async def wait_for_answer(self, question: str) -> Any:
        """Return the answer, once some replica has delivered it."""
        asked, answer = self._path(question, ".asked"), self._path(question, ".answer")
        with self._writing():
            asked.touch(0o600)
        try:
            while not answer.exists():
                await asyncio.sleep(POLL_SECONDS)
            return json.loads(answer.read_bytes())
        finally:
            asked.unlink(missing_ok=True)
            answer.unlink(missing_ok=True)

    def deliver_answer(self, question: str, answer: Any) -> None:
        """Only the first answer counts, and one to no open question is dropped."""
        with suppress(OSError):
            self._path(question, ".asked").unlink()
            write_file(self._path(question, ".answer"), json.dumps(answer).encode(), 0o600)

    def _path(self, name: str, suffix: str) -> Path:
        return self._folder / (digest(name) + suffix)

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._sweep()
            yield
        except OSError as error:
            raise LackpyError(
                f"the server cannot keep track of approvals: {explain(error)}",
                "give it an --approvals folder that it can write",
            ) from error

    def _sweep(self) -> None:
        now = time.time()
        if now < self._next_sweep:
            return
        self._next_sweep = now + SWEEP_SECONDS
        for entry in os.scandir(self._folder):
            with suppress(FileNotFoundError):  # Another replica sweeps too.
                if entry.name.endswith(_SWEPT) and entry.stat().st_mtime < now - KEEP_SECONDS:
                    os.unlink(entry)

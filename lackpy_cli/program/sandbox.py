"""Run a program in pydantic-monty, an interpreter whose only way out is a tool call."""

import atexit
import datetime
import os
import signal
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cache, partial
from typing import Any, NamedTuple

import pydantic_monty as monty

from lackpy_cli.core.call.context import current_call
from lackpy_cli.core.call.secrets import excerpt
from lackpy_cli.core.call.threads import Task
from lackpy_cli.core.errors import ProgramError, ToolError, UsageError
from lackpy_cli.core.spec.specs import ToolSpec
from lackpy_cli.core.text.values import to_result
from lackpy_cli.program.dialect import HOST_CALL, Translation, translate
from lackpy_cli.program.library import FUNCTIONS
from lackpy_cli.program.signatures import by_name, means_left_out

MAX_SECONDS = 10
MAX_MEMORY = 256 * 2**20
MAX_CALLS = 1000
MAX_PRINTED = 2**20
MAX_WORKERS = 256
_PROGRAM_FILE = "<python-input-1>"
_LIMITS: monty.ResourceLimits = {
    "max_feed_duration_secs": MAX_SECONDS,
    "max_total_sleep_secs": MAX_SECONDS,
    "max_memory": MAX_MEMORY,
    "max_suspensions": 10 * MAX_CALLS,
}
_starting = threading.Lock()


class Moment(NamedTuple):
    """A clock and a random seed, pinned so that a run repeats its rehearsal."""

    time: datetime.datetime
    seed: int


@cache
def _pool() -> monty.Monty:
    pool = monty.Monty(max_processes=MAX_WORKERS).__enter__()
    atexit.register(pool.__exit__, None, None, None)
    return pool


def run_sandboxed(
    code: str,
    specs: Mapping[str, ToolSpec],
    call: Callable[[str, dict[str, Any]], Any],
    variables: Mapping[str, Any],
    *,
    moment: Moment | None = None,
    printed: Callable[[str], object] = lambda text: None,
) -> Any:
    """The value of the last expression. Of what `call` raises, a program can catch tool errors."""
    policy: monty.OSPolicy = {}
    if moment:
        policy = {"datetime": moment.time, "random_start": {"seed": moment.seed}}
    try:
        translation = translate(code, specs, variables)
    except RecursionError:
        raise ProgramError("the program is nested too deeply") from None
    room = MAX_PRINTED

    def relay(stream: str, text: str) -> None:
        nonlocal room
        if room > 0:
            printed(text[:room])
        room -= len(text)

    with _starting:
        pool = _pool()
    try:
        with pool.checkout(limits=_LIMITS, os_policy=policy) as session:
            session.feed_run(translation.prelude)
            options: Any = {"inputs": dict(variables), "print_callback": relay}
            start = partial(session.feed_start, translation.code, **options)
            return to_result(_drive(start, session.worker_pid, specs, call))
    except monty.MontyError as error:
        raise _explained(error, translation) from None


def _stoppably(advance: Callable[[], Any], worker: int | None) -> Any:
    """A wait for the sandbox is deaf to signals and cancellation, so another thread does it."""

    def kill() -> None:
        with suppress(ProcessLookupError):
            if worker and not task.wait(0):
                os.kill(worker, signal.SIGKILL)

    task = Task(advance)
    try:
        with current_call().on_cancel(kill):
            return task.result()
    finally:
        kill()


def _drive(
    advance: Callable[[], Any],
    worker: int | None,
    specs: Mapping[str, ToolSpec],
    call: Callable[..., Any],
) -> Any:
    calls = 0
    while not isinstance(step := _stoppably(advance, worker), monty.MontyComplete):
        if isinstance(step, monty.NameLookupSnapshot):
            advance = step.resume
            continue
        asked = getattr(step, "function_name", "await")
        if asked != HOST_CALL or step.args[0] not in {*specs, *FUNCTIONS}:
            raise ProgramError(f"{asked} is not available in the sandbox: use the kit's tools")
        if (calls := calls + 1) > MAX_CALLS:
            raise ProgramError(f"the program was stopped at its limit of {MAX_CALLS:,} tool calls")
        name, positional, named = step.args
        try:
            if name not in specs:
                advance = partial(
                    step.resume, {"return_value": FUNCTIONS[name](*positional, **named)}
                )
                continue
            args = by_name(specs[name], positional, named)
            blank = {a.name for a in specs[name].args if means_left_out(a, args.get(a.name))}
            answer = {"return_value": call(name, {k: args[k] for k in args if k not in blank})}
        except UsageError as error:
            answer = {"exception": ValueError(str(error))}
        except ToolError as error:
            answer = {"exception": RuntimeError(str(error))}
        advance = partial(step.resume, answer)
    return step.output


def _explained(error: monty.MontyError, translation: Translation) -> ProgramError:
    if not isinstance(error, monty.MontyRuntimeError | monty.MontySyntaxError):
        limit = f"{MAX_SECONDS} s and {MAX_MEMORY // 2**20} MiB"
        return ProgramError(f"the sandbox stopped the program (its limits are {limit}): {error}")
    frames = [frame for frame in error.traceback() if frame.filename == _PROGRAM_FILE]
    line = translation.lines.get(frames[-1].line) if frames else None
    return ProgramError(excerpt(error.display("type-msg").removeprefix("RuntimeError: ")), line)

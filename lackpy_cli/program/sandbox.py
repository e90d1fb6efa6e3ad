"""Run a program in pydantic-monty, an interpreter whose only way out is its host."""

import atexit
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cache, partial
from typing import Any, Protocol

import pydantic_monty as monty

from lackpy_cli.call.context import current_call
from lackpy_cli.call.secrets import excerpt
from lackpy_cli.call.threads import Task
from lackpy_cli.errors import ProgramError, ToolError, UsageError
from lackpy_cli.program.check import HOST_FUNCTIONS
from lackpy_cli.program.dialect import HOST_CALL, Translation, Unknowns, translate
from lackpy_cli.program.instrument import HOST_SIGNAL, Signal
from lackpy_cli.program.plan import Moment
from lackpy_cli.program.signatures import by_name, means_left_out
from lackpy_cli.program.unknown import holds_unknown, readable
from lackpy_cli.spec.specs import ToolSpec
from lackpy_cli.system import processes
from lackpy_cli.text.values import to_result

MAX_SECONDS = 10
MAX_SLEEP_SECONDS = 60
MAX_MEMORY = 256 * 2**20
MAX_CALLS = 1000
MAX_PRINTED = 2**20
MAX_WORKERS = 256
_PROGRAM_FILE = "<python-input-1>"
_LIMITS: monty.ResourceLimits = {
    "max_feed_duration_secs": MAX_SECONDS,
    "max_memory": MAX_MEMORY,
    "max_suspensions": 10 * MAX_CALLS,
}
_starting = threading.Lock()


class Undecided(ProgramError):
    """A value that is not yet known must decide what the program does next."""


class NotYetRead(BaseException):
    """From a copy's host: give up this item of the loop, and go on to the next."""


Fork = Callable[["Host"], object]
"""Runs a throwaway copy of the paused sandbox, under another host."""


class Host(Protocol):
    def call(self, name: str, args: dict[str, Any]) -> Any:
        """Of what this raises, a program can catch ToolError and UsageError alone."""

    def signal(self, signal: Signal, fork: Fork) -> int: ...

    def sleep(self, seconds: float) -> None: ...


@cache
def _started_pool() -> monty.Monty:
    pool = monty.Monty(max_processes=MAX_WORKERS).__enter__()
    atexit.register(pool.__exit__, None, None, None)
    return pool


def _pool() -> monty.Monty:
    with _starting:
        return _started_pool()


def run_sandboxed(
    code: str,
    specs: Mapping[str, ToolSpec],
    host: Host,
    variables: Mapping[str, Any],
    *,
    moment: Moment | None,
    unknowns: Unknowns,
    printed: Callable[[str], object],
) -> Any:
    """The value of the last expression. Raises ProgramError."""
    policy: monty.OSPolicy = {"sleep": "call_host"}
    if moment:
        policy |= {"datetime": moment.time, "random_start": {"seed": moment.seed}}
    try:
        translation = translate(code, specs, variables, unknowns)
    except RecursionError as error:
        raise ProgramError("the program is nested too deeply") from error
    room = MAX_PRINTED

    def relay(stream: str, text: str) -> None:
        nonlocal room
        if room > 0:
            printed(text[:room])
        room -= len(text)

    try:
        with _pool().checkout(limits=_LIMITS, os_policy=policy) as session:
            session.feed_run(translation.prelude)
            options: Any = {"inputs": dict(variables), "print_callback": relay}
            start = partial(session.feed_start, translation.code, **options)
            return to_result(_plain(_Driver(session, policy, specs, host).run(start)))
    except monty.MontyError as error:
        raise _explained(error, translation) from None  # Its text is not masked.


class _Driver:
    """Advances one sandbox, and answers what it asks for each time that it pauses."""

    def __init__(
        self,
        session: monty.MontySession,
        policy: monty.OSPolicy,
        specs: Mapping[str, ToolSpec],
        host: Host,
    ) -> None:
        self._worker = session.worker_pid
        self._policy = policy
        self._specs = specs
        self._host = host
        self._calls = 0
        self._slept = 0.0

    def run(self, advance: Callable[[], Any]) -> Any:
        with processes.ending_with_us(self._worker):
            while not isinstance(paused := self._stoppably(advance), monty.MontyComplete):
                if isinstance(paused, monty.NameLookupSnapshot):
                    advance = paused.resume
                else:
                    advance = partial(paused.resume, self._answer(paused))
        return paused.output

    def _stoppably(self, advance: Callable[[], Any]) -> Any:
        """A wait for the sandbox is deaf to signals and cancellation, so another thread does it."""

        def kill() -> None:
            if not task.wait(0):
                processes.kill(self._worker)

        task = Task(advance)
        try:
            with current_call().on_cancel(kill):
                return task.result()
        finally:
            kill()

    def _answer(self, paused: Any) -> dict[str, Any]:
        try:
            return {"return_value": self._serve(paused)}
        except UsageError as error:
            return {"exception": ValueError(str(error))}
        except ToolError as error:
            return {"exception": RuntimeError(str(error))}
        except NotYetRead:
            # Programs seldom catch this one, and it comes for no other reason in the sandbox.
            return {"exception": KeyboardInterrupt()}

    def _serve(self, paused: Any) -> Any:
        asked = getattr(paused, "function_name", "await")
        match asked, getattr(paused, "args", ()):
            case "time.sleep", [int() | float() as seconds]:
                return self._sleep(seconds)
            case _, [str(name), list(positional), dict(named)] if asked == HOST_CALL:
                return self._call(name, _plain(positional), _plain(named))
            case _, [str(signal)] if asked == HOST_SIGNAL and signal in list(Signal):
                return self._host.signal(Signal(signal), partial(self._fork, paused))
        raise ProgramError(f"{asked} is not available in the sandbox: use the kit's tools")

    def _call(self, name: str, positional: list[Any], named: dict[str, Any]) -> Any:
        if name not in self._specs:
            return _call_function(name, positional, named)
        self._calls += 1
        if self._calls > MAX_CALLS:
            raise ProgramError(f"the program was stopped at its limit of {MAX_CALLS:,} tool calls")
        spec = self._specs[name]
        args = by_name(spec, positional, named)
        for arg in spec.args:
            if arg.name in args and means_left_out(arg, args[arg.name]):
                del args[arg.name]
        return self._host.call(name, args)

    def _sleep(self, seconds: float) -> None:
        self._slept += seconds
        if self._slept > MAX_SLEEP_SECONDS:
            raise ProgramError(f"a program may sleep for {MAX_SLEEP_SECONDS} s in all")
        self._host.sleep(seconds)

    def _fork(self, paused: Any, host: Host) -> None:
        # Whatever goes wrong in the copy, the real sandbox will meet and report in its turn.
        with (
            suppress(monty.MontyError, ProgramError, TimeoutError),
            _pool().checkout(limits=_LIMITS, os_policy=self._policy) as session,
        ):
            copy: Any = session.load_snapshot(paused.dump(), print_callback=lambda *text: None)
            start = partial(copy.resume, {"return_value": True})
            _Driver(session, self._policy, self._specs, host).run(start)


def _call_function(name: str, positional: list[Any], named: dict[str, Any]) -> Any:
    if name not in HOST_FUNCTIONS:
        raise ProgramError(f"{name} is not available in the sandbox: use the kit's tools")
    try:
        return HOST_FUNCTIONS[name](*positional, **named)
    except TypeError as error:
        raise UsageError(f"{name}: {error}") from error


def _plain(value: Any) -> Any:
    """An instance of a program's own class, such as a dataclass, leaves as its fields."""
    if isinstance(value, monty.MontyClassProxy):
        value = value.attributes
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return value


def _explained(error: monty.MontyError, translation: Translation) -> ProgramError:
    if not isinstance(error, monty.MontyRuntimeError | monty.MontySyntaxError):
        limit = f"{MAX_SECONDS} s and {MAX_MEMORY // 2**20} MiB"
        return ProgramError(f"the sandbox stopped the program (its limits are {limit}): {error}")
    frames = [frame for frame in error.traceback() if frame.filename == _PROGRAM_FILE]
    line = translation.lines.get(frames[-1].line) if frames else None
    cause = error.exception()
    # A tool's failure is a RuntimeError, whose text says all that there is to say.
    text = error.display("msg" if type(cause) is RuntimeError else "type-msg")
    if holds_unknown(text):  # Raised for that very reason, or by an operation that met the marker.
        return Undecided(readable(error.display("msg")), line)
    return ProgramError(excerpt(readable(text)), line)

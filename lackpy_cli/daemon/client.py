"""Hand the command line to a worker of the fork server, and end as that worker does."""

import os
import sys

from lackpy_cli.daemon import address, handover
from lackpy_cli.daemon.channel import MAX_FILES, START_FOR_LATER, Channel, reach

FORK_SERVER = "lackpy_cli.cli.preloaded"

# These run for long or manage the daemon. The word may be a mere argument: that costs only speed.
PLAIN_COMMANDS = {"daemon", "serve", "login"}
# These find the user's shell among the ancestors of their process.
PLAIN_COMMANDS |= {"--install-completion", "--show-completion"}

LOST = "error: the process that ran this command was lost, outcome unknown; it was not repeated\n"


def hand_over() -> None:
    """Returns only if the command has not begun, so that the caller may run it."""
    if PLAIN_COMMANDS.intersection(sys.argv[1:]) or _is_watched():
        return
    try:
        channel = reach_fork_server(START_FOR_LATER)
        if channel is None:
            return
        with channel:
            worker = _offer(channel)
            handover.exit_as(_follow(channel, worker))
    except OSError:
        return


def _is_watched() -> bool:
    """Whether a debugger, a profiler or `-X importtime` is on. It would miss a worker's work."""
    options = " ".join(handover.python_command()[1:])
    times_imports = "importtime" in options or os.environ.get("PYTHONPROFILEIMPORTTIME")
    return bool(times_imports or sys.flags.verbose or sys.gettrace() or sys.getprofile())


def reach_fork_server(if_absent: str) -> Channel | None:
    """Connect to the fork server of the commands that have this interpreter, limits and session."""
    variables = handover.startup_variables()
    session = handover.terminal_session()
    key = [handover.process_identity(), sorted(variables.items()), session]

    def start(control: Channel) -> None:
        from lackpy_cli.daemon import background  # Slow to import, and seldom needed.

        own_cache = {"LACKPY_CACHE_DIR": address.folder()}  # For its warm-up runs.
        background.start(
            FORK_SERVER, [control.fileno()], variables | own_cache, same_session=session is not None
        )

    label = "commands" if session is None else f"commands of terminal session {session}"
    return reach(repr(key), "", label, if_absent, start)


def _offer(channel: Channel) -> int:
    """Describe this process. Gives the pid of a worker that is ready to act for it."""
    state, files = handover.process_state()
    try:
        if len(files) > MAX_FILES:
            raise OSError("too many open files to pass")
        python = {"argv": sys.argv, "orig_argv": sys.orig_argv, "path": sys.path}
        channel.send({"package": handover.PACKAGE, "process": state, "python": python}, files)
    finally:
        os.close(files[0])
    kind, pid = channel.receive()
    if kind != "ready":
        raise OSError("the worker ended before it was ready")
    return int(pid)


def _follow(channel: Channel, worker: int) -> int:
    """Tell the worker to begin, and give its exit code. From here on, nothing is tried again."""
    code = None
    try:
        handover.forward_signals(worker)
        channel.set_timeout(None)
        channel.send("begin")
        kind = "exiting"
        while kind == "exiting":  # Then "ended", once nothing of the command is left to do.
            kind, code = channel.receive()
    except OSError:
        pass
    if code is None:
        sys.stderr.write(LOST)
        return 1
    return int(code)

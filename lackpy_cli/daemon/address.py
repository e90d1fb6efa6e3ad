"""Where the daemon is, and how to ask it for one of its members. Imports almost nothing."""

from __future__ import annotations

import os
import time

from lackpy_cli.system.posix.channel import Channel, is_private

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

ANSWER_SECONDS = 5
"""A daemon that is silent for so long is passed by."""

# What to do when the member is not running yet.
START_AND_WAIT = "start and wait"
START_FOR_LATER = "start for later"
DO_NOT_START = "do not start"

# The daemon's answers.
CONNECTED = "connected"
ABSENT = "absent"
START_IT = "start it"
ASK_AGAIN = "ask again"


def folder() -> str:
    """In the cache folder, which is worked out here because platformdirs is slow to import."""
    cache = os.environ.get("LACKPY_CACHE_DIR")
    if not cache:
        cache = os.path.join(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "lackpy")
    return os.path.abspath(os.path.join(os.path.expanduser(cache), "daemon"))


def socket_path() -> str:
    """The folder is a link to one with a shorter name, where its own is too long for a socket."""
    place = folder()
    if os.path.islink(place):
        place = os.readlink(place)
    return os.path.join(place, "socket")


def is_wanted() -> bool:
    """Whether commands should try the daemon."""
    return os.environ.get("LACKPY_DAEMON") != "0" and os.path.exists(socket_path())


def connect() -> Channel:
    """Raises OSError unless this user's own daemon listens."""
    path = socket_path()
    # A command sends its variables, secrets among them, so it must know who is listening.
    if not is_private(os.path.dirname(path)):
        raise PermissionError(f"{os.path.dirname(path)} is not private to this user")
    return Channel.connect(path, ANSWER_SECONDS)


def reach(
    key: str, version: str, label: str, if_absent: str, start: Callable[[Channel], None]
) -> Channel | None:
    """A connection to the member that has this key, or None.

    A member of another `version` is replaced. When the daemon wants the member started, `start`
    gets the connection that is to be its lifeline.
    """
    request = {"do": "reach", "key": key, "version": version, "label": label}
    while True:
        try:
            channel = connect()
        except OSError:
            return None
        try:
            channel.send(request | {"if_absent": if_absent})
            answer = channel.receive()
            if answer == CONNECTED:
                return channel
            if answer == START_IT:
                start(channel)
        except OSError:
            answer = ABSENT
        channel.close()
        if answer == ABSENT or if_absent != START_AND_WAIT:
            return None
        if answer == ASK_AGAIN:
            time.sleep(0.02)

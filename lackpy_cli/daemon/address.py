"""Where the daemon is. Every command imports this first, so it imports nothing but `os`."""

import os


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


def is_private(folder: str) -> bool:
    """Whether this user owns the folder and nobody else can enter it."""
    status = os.stat(folder)
    return status.st_uid == os.geteuid() and not status.st_mode & 0o077

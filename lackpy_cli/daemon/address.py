"""Where the daemon is. Every command imports this first, so it imports nothing but `os`."""

import os


def folder() -> str:
    """Return the daemon's folder in the cache, without platformdirs, which is slow to import."""
    cache = os.environ.get("LACKPY_CACHE_DIR")
    if not cache:
        cache = os.path.join(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "lackpy")
    return os.path.abspath(os.path.join(os.path.expanduser(cache), "daemon"))


def socket_path() -> str:
    """Return the socket's path. If that would be too long, the folder links to a shorter one."""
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

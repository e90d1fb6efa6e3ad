"""Who owns a file."""

import os
from contextlib import suppress


def copy_ownership(original: os.stat_result, descriptor: int) -> None:
    """Give an open file the owner, group and mode of another, as far as this user may."""
    # Only root may give a file away, but anyone may choose among their own groups.
    with suppress(OSError):
        os.fchown(descriptor, -1, original.st_gid)
        os.fchown(descriptor, original.st_uid, -1)
    os.fchmod(descriptor, original.st_mode)  # Last, since a change of owner clears setuid.

"""Moved."""


def notice_quick_edits() -> None:
    """The python provider does this now."""

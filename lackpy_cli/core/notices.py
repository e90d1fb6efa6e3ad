"""Warnings and progress, which a caller may show or ignore."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager

from lackpy_cli.core.secrets import mask

Advance = Callable[[int, int], None]
"""Reports (done, total) of a long step."""


class Notices:
    """Where notices go: by default, the `lackpy` logger."""

    def warn(self, message: str) -> None:
        import logging

        logging.getLogger("lackpy").warning("%s", message)

    def tell(self, message: str) -> None:
        self.warn(message)

    @contextmanager
    def working(self, label: str) -> Iterator[Advance]:
        yield lambda done, total: None


_notices = Notices()


def send_notices_to(notices: Notices) -> None:
    global _notices
    _notices = notices


def warn(message: str) -> None:
    _notices.warn(mask(message))


def tell(message: str) -> None:
    _notices.tell(mask(message))


def working(label: str) -> AbstractContextManager[Advance]:
    return _notices.working(label)

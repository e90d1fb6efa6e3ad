"""Warnings and progress, which a caller may show or ignore."""

from contextlib import AbstractContextManager

from lackpy_cli.core.call.context import current_call
from lackpy_cli.core.call.environment import Advance, Notices, current_environment
from lackpy_cli.core.call.secrets import mask


def send_notices_to(notices: Notices) -> None:
    current_environment().notices = notices


def warn(message: str) -> None:
    """Tell the person, and have the call in progress pass it on to its program or agent."""
    message = mask(message)
    if current_call().add_warning(message):
        current_environment().notices.warn(message)


def tell(message: str) -> None:
    current_environment().notices.tell(mask(message))


def working(label: str) -> AbstractContextManager[Advance]:
    return current_environment().notices.working(label)

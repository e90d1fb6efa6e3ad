"""Warnings and progress, which a caller may show or ignore."""

from contextlib import AbstractContextManager

from lackpy_cli.call.context import CallContext, active_call
from lackpy_cli.call.environment import Advance, Notices, current_environment
from lackpy_cli.call.secrets import mask


def send_notices_to(notices: Notices) -> None:
    current_environment().notices = notices


def warn(message: str) -> None:
    (active_call() or CallContext()).warn(message)


def tell(message: str) -> None:
    current_environment().notices.tell(mask(message))


def working(label: str) -> AbstractContextManager[Advance]:
    return current_environment().notices.working(label)

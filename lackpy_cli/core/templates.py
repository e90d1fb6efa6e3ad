"""The released import path of `core.call.templates`."""

from lackpy_cli.core.call.templates import *  # noqa: F403

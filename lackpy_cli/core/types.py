"""The released import path of `core.spec.types`."""

from lackpy_cli.core.spec.types import *  # noqa: F403

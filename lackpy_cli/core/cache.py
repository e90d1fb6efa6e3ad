"""The released import path of `core.system.cache`."""

from lackpy_cli.core.system.cache import *  # noqa: F403

"""The released import path of `core.text.yamltext`."""

from lackpy_cli.core.text.yamltext import *  # noqa: F403

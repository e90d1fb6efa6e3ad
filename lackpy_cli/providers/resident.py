"""Moved."""

from lackpy_cli.daemon.warm import kept_warm as kept_warm

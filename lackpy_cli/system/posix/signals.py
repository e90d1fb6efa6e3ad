"""Moved."""

from lackpy_cli.system.terminal import StopSignals as StopSignals

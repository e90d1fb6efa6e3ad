"""Moved."""

from lackpy_cli.system.serving import Workers as Workers
from lackpy_cli.system.serving import allow_open_files as allow_open_files
from lackpy_cli.system.serving import on_stop_signal as on_stop_signal

"""Moved to `lackpy_cli.auth`."""

from lackpy_cli.auth import Auth as Auth
from lackpy_cli.auth import Target as Target
from lackpy_cli.auth import TokenAuth as TokenAuth
from lackpy_cli.auth import auth_for as auth_for

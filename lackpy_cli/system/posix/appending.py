"""Moved."""

from lackpy_cli.system.appending import AppendOnlyFile as AppendOnlyFile

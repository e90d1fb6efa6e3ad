"""Diagnostics from typescript-language-server, which are whole only when asked for this way.

It publishes syntax errors first and type errors later, and never says that it has finished.
"""

from collections.abc import Iterator
from typing import Any

from lackpy_cli.providers.lsp.client import Client

_COMMAND = "typescript.tsserverRequest"
_CHECKS = ("syntacticDiagnosticsSync", "semanticDiagnosticsSync", "suggestionDiagnosticsSync")
_SEVERITIES = {"error": 1, "warning": 2, "message": 3, "suggestion": 4}


def is_offered(client: Client) -> bool:
    commands = (client.capabilities.get("executeCommandProvider") or {}).get("commands", ())
    return _COMMAND in commands


def diagnostics(client: Client, uri: str) -> Iterator[dict[str, Any]]:
    """In the protocol's own shape."""
    for check in _CHECKS:
        params = {"command": _COMMAND, "arguments": [check, {"file": uri}]}
        for found in client.request("workspace/executeCommand", params)["body"]:
            start = {"line": found["start"]["line"] - 1, "character": found["start"]["offset"] - 1}
            severity = _SEVERITIES.get(found["category"], 1)
            yield {"range": {"start": start}, "severity": severity, "message": found["text"]}

"""Resolve a `--model` value to a model, and load it."""

import re
from pathlib import Path
from typing import Any

from lackpy_cli.call.context import current_call
from lackpy_cli.errors import UsageError
from lackpy_cli.planner.models.default import DEFAULT, hub_file, prepared_model

EMBEDDED = "embedded"
_SERVER_VARIABLES = {
    "openai": "OPENAI_BASE_URL",
    "ollama": "OLLAMA_HOST",
    "anthropic": "ANTHROPIC_BASE_URL",
}
_ON_HUB = re.compile(r"hf:(\w[\w.-]*/){2,}\w[\w.+-]*\.gguf")


def identify(choice: str | None) -> str:
    """A name for the model that changes whenever the model does. Loads nothing."""
    call = current_call()
    choice = choice or call.variables.get("LACKPY_MODEL") or EMBEDDED
    if choice == EMBEDDED:
        return f"{EMBEDDED}:{DEFAULT.repository}@{DEFAULT.revision}"
    if (is_remote(choice) and choice.partition(":")[2]) or _ON_HUB.fullmatch(choice):
        return choice
    if not choice.endswith(".gguf") or choice.startswith("hf:"):
        forms = "a .gguf file, hf:OWNER/REPO/FILE.gguf, openai:NAME, ollama:NAME or anthropic:NAME"
        raise UsageError(f'"{choice}" is not a model; give {forms}, or none for the embedded one')
    if not (path := call.directory / Path(choice).expanduser()).is_file():
        raise UsageError(f'the model file "{choice}" does not exist')
    # The file itself may be a link, which is kept: llama.cpp finds the other shards by its name.
    return f"file:{path.stat().st_ctime_ns}:{path.parent.resolve() / path.name}"


def is_remote(identity: str) -> bool:
    return identity.partition(":")[0] in _SERVER_VARIABLES


def server_of(identity: str) -> str:
    """The server that the user set for a remote model. On another, its name may be another's."""
    variable = _SERVER_VARIABLES.get(identity.partition(":")[0], "")
    return current_call().variables.get(variable, "")


def load(identity: str) -> Any:
    """A `remote.Chat` or a `local.LocalModel`. A model from the hub is downloaded on first use."""
    kind, _, name = identity.partition(":")
    if is_remote(identity):
        from lackpy_cli.planner.models import remote

        chat = {"openai": remote.OpenAI, "ollama": remote.Ollama, "anthropic": remote.Anthropic}
        return chat[kind](name, server_of(identity))
    from lackpy_cli.daemon.warm import kept
    from lackpy_cli.planner.models.local import LocalModel

    if kind == EMBEDDED:
        path = prepared_model()
    elif kind == "hf":
        path = hub_file(name)
    else:
        path = Path(name.partition(":")[2])
    return kept("the model", LocalModel, path, path.stat().st_ctime_ns)

"""A client's settings as templates: its placeholders in lackpy's spelling, and no secret left."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from lackpy_cli.text.credentials import (
    ISSUED_TOKEN,
    URL_PASSWORD,
    is_credential_field,
    is_credential_header,
    is_secret_variable,
    secrets_in_variable,
)

_PLACEHOLDER = re.compile(r"\$\{([^{}]+)\}")
_OWN_SPELLING = re.compile(r"([A-Za-z_]\w*)(:-.*)?", re.ASCII)
# Wider than what lackpy masks: moving a harmless value costs little, and a manifest is committed.
_ALSO_SECRET = re.compile(
    r"(?<![a-z])(pat|pass|pwd|auth|dsn|jwt|sig|cookie|credentials?)(?![a-z])", re.I
)
_NAMED_VALUE = re.compile(r"""(?P<name>[\w.-]+)(?:=|":\s*")(?P<value>[^\s&;"']+)""")
_HEADER = re.compile(r"(?P<name>[\w-]+):\s*(?!//)(?P<value>.+)")
_AFTER_SCHEME = re.compile(r"(?:Bearer|Basic|Token)\s+(?P<value>[\w.~+/=-]+)", re.IGNORECASE)
_WORD = re.compile(r"[\w-]{20,}={0,2}", re.ASCII)
_TOKEN_PREFIXES = ("ghp_", "gho_", "github_pat_", "glpat-", "sk-", "sk_", "xox", "ntn_", "eyJ")

Span = tuple[int, int, str]
"""Where a secret starts and ends in a text, and a word for what it is."""


class Variables:
    """Writes templates, and remembers the variables that they need."""

    def __init__(self, workspace: Path) -> None:
        self.moved: dict[str, str] = {}
        """The secrets taken out of the file, by the variable that stands for each."""
        self.asked: set[str] = set()
        """The variables for values that the client would have asked for."""
        self._editor_values = {
            "workspaceFolder": str(workspace),
            "workspaceRoot": str(workspace),
            "workspaceFolderBasename": workspace.name,
            "userHome": "${HOME}",
            "pathSeparator": os.sep,
            "/": os.sep,
        }

    def env(self, server: str, name: str, value: str) -> str:
        """A secret moves whole, to a variable of the name by which the server knows it."""
        is_secret = (
            _is_secret_setting(name)
            or any(secrets_in_variable(name, value))
            or any(_secrets_in(value))
        )
        if is_secret and value and not _PLACEHOLDER.search(value):
            return self._move(value, name, f"{server}_{name}")
        return self.text(server, value)

    def header(self, server: str, name: str, value: str) -> str:
        is_secret = is_credential_header(name) or _is_secret_setting(name)
        if is_secret and not _AFTER_SCHEME.fullmatch(value):
            return self._secret(server, name, value)
        return self.text(server, value)

    def argv(self, server: str, items: list[str]) -> list[str]:
        templates = []
        for previous, item in zip(["", *items], items, strict=False):
            after_option = re.fullmatch(r"--?[\w-]+", previous) and not item.startswith("-")
            if after_option and _is_secret_setting(previous):
                templates.append(self._secret(server, previous, item))
            else:
                templates.append(self.text(server, item))
        return templates

    def _secret(self, server: str, label: str, value: str) -> str:
        if not value or _PLACEHOLDER.search(value):
            return self.text(server, value)
        return self._move(value, _secret_name(server, label))

    def text(self, server: str, text: str) -> str:
        template, position = "", 0
        for start, end, label in sorted(_secrets_in(text), key=lambda span: (span[0], -span[1])):
            if start >= position:  # Not within one that is already moved.
                template += self._translated(text[position:start])
                template += self._move(text[start:end], _secret_name(server, label))
                position = end
        return template + self._translated(text[position:])

    def _translated(self, text: str) -> str:
        return _PLACEHOLDER.sub(self._placeholder, text.replace("\\{", "\\\\{"))

    def _placeholder(self, found: re.Match[str]) -> str:
        inside = found[1]
        if inside in self._editor_values:
            return self._editor_values[inside]
        if _OWN_SPELLING.fullmatch(inside.removeprefix("env:")):
            return f"${{{inside.removeprefix('env:')}}}"
        # `${input:api-key}`, and anything else that only the editor could fill in.
        name = _variable_name(inside.rpartition(":")[2])
        self.asked.add(name)
        return f"${{{name}}}"

    def _move(self, value: str, *names: str) -> str:
        """The first of the names that no other secret has, or the last with a number."""
        candidates = [*names, *(f"{names[-1]}_{n}" for n in range(2, len(self.moved) + 3))]
        name = next(
            name for name in map(_variable_name, candidates) if self.moved.get(name, value) == value
        )
        self.moved[name] = value
        return f"${{{name}}}"


def _is_secret_setting(name: str) -> bool:
    return is_secret_variable(name) or bool(_ALSO_SECRET.search(name)) or is_credential_field(name)


def _secrets_in(text: str) -> Iterator[Span]:
    """Those that are written out. A placeholder is none, whatever its name."""
    placeholders = [found.span() for found in _PLACEHOLDER.finditer(text)]
    for start, end, label in _candidates(text):
        if all(end <= opens or start >= closes for opens, closes in placeholders):
            yield start, end, label


def _candidates(text: str) -> Iterator[Span]:
    for found in URL_PASSWORD.finditer(text):
        yield *found.span(1), "password"
    for found in _AFTER_SCHEME.finditer(text):
        yield *found.span("value"), "token"
    for found in _NAMED_VALUE.finditer(text):
        if _is_secret_setting(found["name"]):
            yield *found.span("value"), found["name"]
    header = _HEADER.fullmatch(text)  # As `mcp-remote --header` takes it.
    if header and is_credential_header(header["name"]) and not _AFTER_SCHEME.search(text):
        yield *header.span("value"), header["name"]
    for found in ISSUED_TOKEN.finditer(text):
        yield *found.span(), "token"
    for found in _WORD.finditer(text):
        if _looks_like_a_token(found[0]):
            yield *found.span(), "token"


def _looks_like_a_token(word: str) -> bool:
    """A known prefix, or a long run that mixes digits with both cases, as no name does."""
    longest = max(re.split(r"[_-]", word), key=len)
    mixed = all(re.search(kind, longest) for kind in ("[0-9]", "[a-z]", "[A-Z]"))
    return word.startswith(_TOKEN_PREFIXES) or (mixed and len(longest) >= 20)


def _secret_name(server: str, label: str) -> str:
    """A name that says it is a secret's, so that lackpy masks its value."""
    name = f"{server}_{label}"
    return name if is_secret_variable(name) else f"{name}_secret"


def _variable_name(text: str) -> str:
    name = re.sub(r"[^A-Za-z0-9]+", "_", text).strip("_").upper()
    return name if name[:1].isalpha() else f"MCP_{name}"

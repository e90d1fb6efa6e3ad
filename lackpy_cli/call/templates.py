"""`${VARIABLE}` and `{argument}` in manifest text, filled in one pass."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from itertools import pairwise
from typing import Any, NamedTuple

from lackpy_cli.call import secrets
from lackpy_cli.call.environment import current_environment
from lackpy_cli.errors import ToolError
from lackpy_cli.text.credentials import introduces_credential, is_credential_field
from lackpy_cli.text.values import ABSENT, to_text

_TOKEN = re.compile(
    r"(?P<escape>\$\$\{|\\\{)"
    r"|\$\{(?P<variable>[A-Za-z_]\w*)(?::-(?P<fallback>(?:\$\{[^{}]*\}|[^}])*+))?\}"
    r"|\{(?P<argument>\w+)\}"
)
_WORD = re.compile(r"[A-Za-z_]\w*")


class UnsetVariable(KeyError):
    """A mapping of variables may raise this, to say how the missing one can be set."""

    def __init__(self, name: str, hint: str) -> None:
        super().__init__(name)
        self.hint = hint


class Slot(NamedTuple):
    """The place of an argument in a template."""

    name: str


def parse(template: str, declared: Collection[str] = ()) -> list[str | Slot]:
    """Split a template into text, with its variables filled in, and a slot for each argument."""
    parts: list[str | Slot] = []
    position = 0
    for token in _TOKEN.finditer(template):
        parts.append(template[position : token.start()])
        position = token.end()
        if token["escape"]:
            parts.append(token["escape"][1:])
        elif token["variable"]:
            parts.append(value := _read_variable(token))
            if introduces_credential(template[: token.start()]):
                secrets.remember(value)
        else:
            parts.append(Slot(token["argument"]) if token["argument"] in declared else token[0])
    parts.append(template[position:])
    return [part for part in parts if part]


def _read_variable(token: re.Match[str]) -> str:
    name = token["variable"]
    value, hint = "", "export it, or use --env-file"
    try:
        value = current_environment().variables[name]
    except UnsetVariable as unset:
        hint = unset.hint or hint
    except KeyError:
        pass
    if not value:
        if token["fallback"] is None:
            raise ToolError(f"the environment variable {name} is not set", hint)
        value = fill(token["fallback"])
    secrets.remember_variable(name, value)
    return value


def fill(
    template: Any, declared: Collection[str] = (), args: Mapping[str, Any] | None = None
) -> Any:
    """Fill every string in a JSON value. One whose arguments were all left out is ABSENT."""
    args = args or {}
    if isinstance(template, dict):
        _remember_credentials(template.items())
        filled = {key: fill(item, declared, args) for key, item in template.items()}
        return {key: item for key, item in filled.items() if item is not ABSENT}
    if isinstance(template, list):
        remember_option_values(template)
        items = [fill(item, declared, args) for item in template]
        return [item for item in items if item is not ABSENT]
    if not isinstance(template, str):
        return template
    parts = parse(template, declared)
    slots = [part.name for part in parts if isinstance(part, Slot)]
    if len(parts) == len(slots) == 1:
        return args.get(slots[0], ABSENT)
    if slots and all(args.get(name) is None for name in slots):
        return ABSENT
    return "".join(
        part if isinstance(part, str) else _text_of(args.get(part.name)) for part in parts
    )


def remember_option_values(argv: list[Any]) -> None:
    """Mask each variable that follows an option such as `--password`."""
    _remember_credentials(pair for pair in pairwise(argv) if _is_option(pair[0]))


def _is_option(item: Any) -> bool:
    return isinstance(item, str) and item.startswith("-") and "=" not in item


def _remember_credentials(named_templates: Iterable[tuple[Any, Any]]) -> None:
    """Mask each variable that is sent under a credential's name, whatever its own name is."""
    for name, template in named_templates:
        if isinstance(template, str) and "${" in template and is_credential_field(str(name)):
            for variable in variables(template):
                secrets.remember(current_environment().variables.get(variable, ""))


def _text_of(value: Any) -> str:
    return "" if value is None else to_text(value)


def strings_in(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from strings_in(item)


def _tokens(template: Any) -> Iterator[re.Match[str]]:
    return (token for text in strings_in(template) for token in _TOKEN.finditer(text))


def placeholders(template: Any) -> list[str]:
    """Return every `{name}` in a JSON value, declared or not. Reads no variable."""
    return [token["argument"] for token in _tokens(template) if token["argument"]]


def variables(template: Any) -> list[str]:
    """Return the name in every `${NAME}`, those inside fallbacks too. Reads no variable."""
    names = []
    for token in _tokens(template):
        if token["variable"]:
            names += [token["variable"], *variables(token["fallback"])]
    return names


def required_variables(template: Any) -> list[str]:
    """Return the names of the variables that have no fallback."""
    tokens = _tokens(template)
    return [
        token["variable"] for token in tokens if token["variable"] and token["fallback"] is None
    ]


def read_mentioned(text: str) -> dict[str, str]:
    """Return the variables whose names are words of `text`, such as a command line or a module.

    A profile's secret is read only for a tool that needs it, and this is how a program that
    takes it from its own environment is known to.
    """
    known = current_environment().variables
    return {word: known[word] for word in set(_WORD.findall(text)) if word in known}


def falls_back_to_nothing(template: Any) -> bool:
    """Whether an optional variable, such as `${TOKEN:-}`, is unset."""
    return any(t["fallback"] is not None and not _read_variable(t) for t in _tokens(template))


def literal_text(template: str, *, fallbacks: bool = False) -> str:
    """Return the text without variables, arguments and escapes. Reads no variable."""
    return _TOKEN.sub(
        lambda token: literal_text(token["fallback"] or "", fallbacks=True) if fallbacks else "",
        template,
    )


def escape(text: str) -> str:
    """Return a template that gives `text` and expands nothing."""
    return re.sub(r"\$?\{", lambda brace: "$${" if brace[0] == "${" else "\\{", text)

"""Tools as a program sees them: Python functions."""

import keyword
import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import partial
from typing import Any

from lackpy_cli.errors import UsageError
from lackpy_cli.spec.specs import ArgSpec, ToolSpec
from lackpy_cli.spec.types import JSON_TYPES, UNION, Type, allows_null, json_kinds, parse_type
from lackpy_cli.text.values import dumps, shorten

MAX_CHOICES = 12
MAX_DETAIL = 10
"""Each level of nesting takes two steps of detail: its fields' names, then their types too."""

_TYPE_NAMES = {kind: name for name, kind in JSON_TYPES.items()}
_SENTENCE_END = re.compile(r"(?<!e\.g\.)(?<!i\.e\.)(?<=[.!?])\s+(?=[A-Z])")


def python_name(argument: str) -> str:
    return f"{argument}_" if keyword.iskeyword(argument) else argument


def parameters(spec: ToolSpec) -> list[ArgSpec]:
    """The arguments in positional order: those that are required come first."""
    return sorted(spec.args, key=lambda arg: not arg.required)


def by_name(spec: ToolSpec, positional: Sequence[Any], named: Mapping[str, Any]) -> dict[str, Any]:
    """A Python call's arguments under their declared names."""
    order = parameters(spec)
    if len(positional) > len(order):
        raise UsageError(f"{spec.name} takes {len(order)} arguments, not {len(positional)}")
    args = {arg.name: value for arg, value in zip(order, positional, strict=False)}
    declared = {python_name(name): name for name in spec.arg_names}
    for written, value in named.items():
        name = declared.get(written, written)
        if name in args:
            raise UsageError(f'{spec.name} is given "{name}" twice')
        args[name] = value
    return args


def means_left_out(arg: ArgSpec, value: Any) -> bool:
    """As in Python, None stands for an optional argument that has no other use for it."""
    return value is None and not arg.required and not allows_null(arg.type)


def literal(value: Any) -> str:
    return dumps(value) if isinstance(value, str) else repr(value)


def call_text(name: str, args: Mapping[str, Any]) -> str:
    return f"{name}({', '.join(f'{python_name(k)}={literal(v)}' for k, v in args.items())})"


def one_line(text: str, limit: int) -> str:
    return shorten(" ".join(text.replace('"""', "'").split()), limit)


def first_sentence(text: str, limit: int = 120) -> str:
    paragraph = re.split(r"\n\s*\n", text.strip())[0]
    return one_line(_SENTENCE_END.split(paragraph)[0], limit)


def gist(spec: ToolSpec, limit: int) -> str:
    """Return the description's first sentence, passing over a title that only repeats the name."""
    title, _, rest = spec.description.strip().partition("\n")
    repeats_name = title.strip().lower().replace(" ", "_") in spec.name.lower()
    return first_sentence(rest if repeats_name and rest.strip() else spec.description, limit)


def signature(
    spec: ToolSpec, limit: int = 1500, result_limit: int | None = None, hidden: Collection[str] = ()
) -> str:
    """Return `name(arguments) -> result` on one line, with nested types spelled out.

    An object is written `{field: type, optional?: type}`, and an enum `"a"|"b"`. Outer levels are
    spelled out first, as far as fits in `limit` characters for the arguments and `result_limit`
    (by default half as many) for the result. Every argument but the `hidden` is named.
    """
    args = [partial(_parameter, spec, arg) for arg in parameters(spec.without_args(hidden))]
    result = partial(_result, spec)
    (returns,) = _fitted([result], limit // 2 if result_limit is None else result_limit)
    extra = [] if spec.extra_args is None else ["**more"]
    texts = _starred(_fitted(args, limit), spec, hidden)
    return f"{spec.name}({', '.join([*texts, *extra])}) -> {returns}"


def _starred(texts: list[str], spec: ToolSpec, hidden: Collection[str]) -> list[str]:
    """A hidden argument keeps its position, so a `*` says that those after it go by name."""
    at = next((n for n, arg in enumerate(parameters(spec)) if arg.name in hidden), len(texts))
    return [*texts[:at], "*", *texts[at:]] if texts[at:] else texts


def optional_headers(spec: ToolSpec) -> list[str]:
    """Return the arguments that few callers need, and that an API may have on every operation."""
    is_http = spec.provider in ("rest", "openapi")
    places = spec.provider_config.get("placement", {}) if is_http else {}
    optional = (arg.name for arg in spec.args if not arg.required)
    return [name for name in optional if places.get(name, {}).get("in") == "header"]


def abridged(spec: ToolSpec, text: str) -> list[str]:
    """Return the arguments that a signature's `text` does not spell out in full."""
    whole = {arg.name: re.escape(_parameter(spec, arg, MAX_DETAIL)) for arg in spec.args}
    return [name for name in whole if not re.search(f"[( ]{whole[name]}[,)]", text)]


def brief(spec: ToolSpec, width: int = 240) -> str:
    """Return the signature and the first sentence, on one line of about `width` characters.

    A signature that is too long loses its optional arguments' types, then the last of those.
    """
    sentence = gist(spec, width // 3)
    notes = " ".join(filter(None, ["" if spec.read_only else "[changes]", sentence]))
    comment = notes and f"  # {notes}"
    room = width - len(comment)
    hidden = optional_headers(spec)
    text = signature(spec, room // 2, 0, hidden)
    if len(text) > room:
        required = [f"{python_name(arg.name)}: {arg.type}" for arg in spec.args if arg.required]
        shown = spec.without_args(hidden).args
        optional = [f"{python_name(arg.name)}?" for arg in shown if not arg.required]
        for count in range(len(optional), -1, -1):
            args = _starred([*required, *optional[:count]], spec, hidden)
            args += ["..."] if optional[count:] else []
            if len(text := f"{spec.name}({', '.join(args)}) -> {spec.returns}") <= room:
                break
    return shorten(text, max(room, len(spec.name) + 8)) + comment


def definition(
    spec: ToolSpec,
    limit: int = 1500,
    text_limit: int = 300,
    result_limit: int | None = None,
    hidden: Collection[str] = (),
) -> str:
    """Return the signature as a `def`, with the tool's and its arguments' descriptions."""
    notes = [
        f"    {python_name(arg.name)}: {one_line(arg.description, text_limit // 2)}"
        for arg in parameters(spec)
        if arg.description and arg.name not in hidden
    ]
    text = "\n".join([one_line(spec.description, text_limit), *notes])
    return f'def {signature(spec, limit, result_limit, hidden)}:\n    """{text}"""'


def type_text(schema: Mapping[str, Any], limit: int) -> str:
    """Return one JSON Schema as a signature writes it, in the most detail that fits."""
    return _fitted([partial(_schema_text, dict(schema))], limit)[0]


def stubs(specs: Iterable[ToolSpec]) -> str:
    """Return the definitions of some tools as one text."""
    return "\n\n".join(map(definition, specs))


def _fitted(parts: Sequence[Callable[[int], str]], limit: int) -> list[str]:
    """Write each part in the most detail that fits, raising all of them one level at a time."""
    texts = [part(0) for part in parts]
    for detail in range(1, MAX_DETAIL + 1):
        for index, part in enumerate(parts):
            text = part(detail)
            if sum(map(len, texts)) - len(texts[index]) + len(text) <= limit:
                texts[index] = text
    return texts


def _parameter(spec: ToolSpec, arg: ArgSpec, detail: int) -> str:
    schema = arg.json_schema(spec.types)
    text = f"{python_name(arg.name)}: {_schema_text(schema, detail, optional=not arg.required)}"
    if arg.required:
        return text
    return f"{text} = {shorten(literal(schema.get('default')), 60)}"


def _schema_text(schema: Any, detail: int, *, optional: bool = False) -> str:
    """An `optional` value's `| None` is left out, since leaving the value out says the same."""
    if not isinstance(schema, dict):
        return "Any"
    if choices := schema.get("enum") or ([schema["const"]] if "const" in schema else None):
        # A long enum is detail like any other, so it is whole only where there is room.
        shown = choices[: MAX_CHOICES * (1 + detail**2)]
        options = [*map(literal, shown), *(["..."] if len(shown) < len(choices) else [])]
    elif alternatives := schema.get("anyOf") or schema.get("oneOf"):
        options = [_schema_text(each, detail) for each in alternatives]
    else:
        options = [_kind_text(kind, schema, detail) for kind in sorted(json_kinds(schema))]
    options = sorted(dict.fromkeys(options), key=lambda option: option == "None")
    return "|".join(each for each in options if not optional or each != "None") or "Any"


def _kind_text(kind: str, schema: dict[str, Any], detail: int) -> str:
    if kind == "array" and schema.get("items"):
        return f"list[{_schema_text(schema['items'], detail)}]"
    if kind == "object" and detail and (properties := schema.get("properties")):
        if detail == 1:
            return f"{{{', '.join(map(_key, properties))}}}"
        fields = []
        for name, inner in properties.items():
            optional = name not in schema.get("required", ())
            text = _schema_text(inner, detail - 2, optional=optional)
            fields.append(f"{_key(name)}{'?' if optional else ''}: {text}")
        return f"{{{', '.join(fields)}}}"
    if kind == "object" and isinstance(values := schema.get("additionalProperties"), dict):
        return f"dict[str, {_schema_text(values, detail)}]"
    return _TYPE_NAMES.get(kind, "Any")


def _result(spec: ToolSpec, detail: int) -> str:
    """A named record is spelled out at its first use, as in `User{id: int}`."""
    spelled: set[str] = set()

    def text(kind: Type, detail: int) -> str:
        if kind.name == UNION:
            return "|".join(text(option, detail) for option in kind.params)
        if kind.params:
            return f"{kind.name}[{', '.join(text(param, detail) for param in kind.params)}]"
        if not detail or kind.name not in spec.types or kind.name in spelled:
            return kind.name
        spelled.add(kind.name)
        fields = [
            _key(name) if detail == 1 else f"{_key(name)}: {text(parse_type(inner), detail - 2)}"
            for name, inner in spec.types[kind.name].items()
        ]
        return f"{kind.name}{{{', '.join(fields)}}}"

    return text(parse_type(spec.returns), detail)


def _key(name: str) -> str:
    return name if name.isidentifier() else literal(name)

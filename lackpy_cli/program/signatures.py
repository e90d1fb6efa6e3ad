"""Tools as a program sees them: Python functions."""

import keyword
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from lackpy_cli.errors import UsageError
from lackpy_cli.spec.specs import ABSENT, ArgSpec, ToolSpec
from lackpy_cli.spec.types import allows_null, parse_type
from lackpy_cli.text.values import dumps, shorten

MAX_CHOICES = 12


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


def annotation(arg: ArgSpec) -> str:
    if not arg.enum or len(arg.enum) > MAX_CHOICES:
        return arg.type
    choices = f"Literal[{', '.join(map(literal, arg.enum))}]"
    return f"list[{choices}]" if parse_type(arg.type).present.name == "list" else choices


def header(spec: ToolSpec) -> str:
    def parameter(arg: ArgSpec) -> str:
        default = None if arg.default is ABSENT else arg.default
        ending = "" if arg.required else f" = {shorten(literal(default), 60)}"
        return f"{python_name(arg.name)}: {annotation(arg)}{ending}"

    return f"def {spec.name}({', '.join(map(parameter, parameters(spec)))}) -> {spec.returns}:"


def one_line(text: str, limit: int) -> str:
    return shorten(" ".join(text.replace('"""', "'").split()), limit)


def definition(spec: ToolSpec, limit: int = 300) -> str:
    notes = [
        f"    {python_name(arg.name)}: {one_line(arg.description, limit // 2)}"
        for arg in parameters(spec)
        if arg.description
    ]
    text = "\n".join([one_line(spec.description, limit), *notes])
    return f'{header(spec)}\n    """{text}"""'


def record_class(name: str, fields: Mapping[str, str]) -> str:
    if fields and all(key.isidentifier() for key in fields):
        lines = [f"    {key}: {kind}" for key, kind in fields.items()]
        return "\n".join([f"class {name}(TypedDict):", *lines])
    pairs = ", ".join(f"{literal(key)}: {kind}" for key, kind in fields.items())
    return f'{name} = TypedDict("{name}", {{{pairs}}})'


def stubs(specs: Iterable[ToolSpec]) -> str:
    """The records and signatures of some tools, as one Python text."""
    specs = list(specs)
    records = {name: fields for spec in specs for name, fields in spec.types.items()}
    return "\n\n".join(
        [*(record_class(*each) for each in records.items()), *map(definition, specs)]
    )

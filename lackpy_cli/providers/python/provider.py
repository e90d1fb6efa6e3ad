"""The `python` provider: one function as a tool, or a whole module as a source."""

import inspect
from collections.abc import Callable, Iterator
from types import ModuleType
from typing import Any

from lackpy_cli.core.call.templates import fill
from lackpy_cli.core.errors import ToolError, explain, suggest
from lackpy_cli.core.spec.provider import Finding
from lackpy_cli.core.spec.specs import SourceSpec, ToolSpec
from lackpy_cli.core.spec.types import json_kinds, type_schema
from lackpy_cli.providers.python.describe import annotations_of, describe, enum_class
from lackpy_cli.providers.python.modules import import_beside


class PythonProvider:
    name = "python"

    def available(self) -> bool:
        return True

    def resolve(self, spec: ToolSpec) -> Callable[..., Any]:
        function = _function(spec)
        parameters = _parameters(function).values()
        positional = [each for each in parameters if each.kind is each.POSITIONAL_ONLY]
        enums = {name: enum_class(hint) for name, hint in annotations_of(function).items()}

        def call(**args: Any) -> Any:
            for name, value in args.items():
                if (members := enums.get(name)) and value is not None:
                    args[name] = members(value)
            leading = [args.pop(each.name, each.default) for each in positional]
            return function(*(v for v in leading if v is not inspect.Parameter.empty), **args)

        return call

    def discover(self, source: SourceSpec) -> Iterator[ToolSpec]:
        module = _module(source)
        exported = getattr(module, "__all__", None)
        for name, value in vars(module).items():
            own = not name.startswith("_") and getattr(value, "__module__", "") == module.__name__
            public = own if exported is None else name in exported
            if public and callable(value) and inspect.isroutine(inspect.unwrap(value)):
                yield describe(name, value)

    def verify(self, spec: ToolSpec) -> Iterator[Finding]:
        """Compare the function's signature with the declaration."""
        function = _function(spec)
        parameters = _parameters(function)
        if not parameters and not inspect.isfunction(function):
            return
        actual = describe(spec.name, function)
        takes_any = any(each.kind is each.VAR_KEYWORD for each in parameters.values())
        real_args = {arg.name: arg for arg in actual.args}
        for index, arg in enumerate(spec.args):
            real = real_args.get(arg.name)
            if real is None and not takes_any:
                reason = f'the function has no parameter "{arg.name}"'
                yield _mismatch(("args", index, "name"), reason, suggest(arg.name, real_args))
            elif real and real.required and "default" not in arg.to_record() and not arg.required:
                reason = f'"{arg.name}" is optional here, but the function requires it'
                yield _mismatch(("args", index), reason, "give it a default, here or there")
            elif real and _disjoint(
                type_schema(arg.type, spec.types), type_schema(real.type, actual.types)
            ):
                reason = f'"{arg.name}" is {arg.type} here, but {real.type} in the function'
                yield _mismatch(("args", index, "type"), reason, "make them agree")
        misspelt = any(arg.name not in real_args for arg in spec.args) and not takes_any
        for name, real in real_args.items():
            if real.required and name not in spec.arg_names and not misspelt:
                reason = f'the function requires "{name}", which is not declared'
                yield _mismatch(("provider_config", "function"), reason, "add it to `args`")


def _mismatch(path: tuple[str | int, ...], message: str, hint: str) -> Finding:
    return Finding(path, "signature-mismatch", message, hint)


def _disjoint(declared: dict[str, Any], actual: dict[str, Any]) -> bool:
    given, taken = json_kinds(declared), json_kinds(actual)
    return bool(
        given and taken and not given & (taken | {"integer"} if "number" in taken else taken)
    )


def _parameters(function: Callable[..., Any]) -> dict[str, inspect.Parameter]:
    try:
        return dict(inspect.signature(function).parameters)
    except ValueError:
        return {}  # Some functions written in C have no signature.


def _module(spec: ToolSpec | SourceSpec) -> ModuleType:
    name = fill(spec.provider_config["module"]).removesuffix(".py").replace("/", ".")
    try:
        return import_beside(spec.folder, name)
    except (Exception, SystemExit) as error:
        missing = isinstance(error, ModuleNotFoundError)
        hint = f"; it must be in {spec.folder} or installed beside lackpy" if missing else ""
        raise ToolError(f'cannot import "{name}": {explain(error)}{hint}') from None


def _function(spec: ToolSpec) -> Callable[..., Any]:
    module, name = _module(spec.source or spec), spec.provider_config["function"]
    found: object = module
    for part in name.split("."):
        found = getattr(found, part, None)
    if not callable(found):
        known = [key for key, value in vars(module).items() if inspect.isroutine(value)]
        raise ToolError(
            f'module "{module.__name__}" has no function "{name}"; {suggest(name, known)}'
        )
    return found

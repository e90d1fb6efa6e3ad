"""The `python` provider: one function as a tool, or a whole module as a source."""

import inspect
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any

from lackpy_cli.call.environment import current_environment
from lackpy_cli.call.templates import fill, read_mentioned
from lackpy_cli.errors import ToolError, explain, suggest
from lackpy_cli.providers.python.describe import annotations_of, describe, enum_class
from lackpy_cli.providers.python.modules import (
    could_import,
    edits_seen,
    import_beside,
    note_imports,
)
from lackpy_cli.providers.scripts import filled_texts
from lackpy_cli.spec.provider import BaseProvider, Finding, Fingerprint
from lackpy_cli.spec.settings import read_settings
from lackpy_cli.spec.specs import SourceSpec, ToolSpec
from lackpy_cli.spec.types import json_kinds, type_schema
from lackpy_cli.system.files import is_same_file


@dataclass(frozen=True, kw_only=True)
class PythonSettings:
    """A source has the module, and each of its tools a function. A declared tool has both."""

    module: str = ""
    function: str = ""


class _Function:
    """Calls a function with checked JSON arguments, as its signature wants them."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function
        parameters = _parameters(function).values()
        self._positional = [each for each in parameters if each.kind is each.POSITIONAL_ONLY]
        self._enums = {name: enum_class(hint) for name, hint in annotations_of(function).items()}

    def call(self, args: dict[str, Any]) -> Any:
        for name, value in args.items():
            if (members := self._enums.get(name)) and value is not None:
                args[name] = members(value)
        leading = [args.pop(each.name, each.default) for each in self._positional]
        given = [value for value in leading if value is not inspect.Parameter.empty]
        return self.function(*given, **args)


class PythonProvider(BaseProvider):
    name = "python"

    def __init__(self) -> None:
        self._folders: set[Path] = set()

    def resolve(self, spec: ToolSpec) -> Callable[..., Any]:
        current = _Function(_function(spec))
        self._folders.add(folder := (spec.source or spec).folder)

        def call(**args: Any) -> Any:
            nonlocal current
            if (found := _function(spec)) != current.function:  # Its module was edited.
                current = _Function(found)
            try:
                return current.call(args)
            finally:
                note_imports(folder)

        return call

    def takes_bytes(self, spec: ToolSpec, name: str) -> bool:
        return True

    def fingerprint(self, source: SourceSpec) -> Fingerprint:
        return Fingerprint("", revision=edits_seen(source.folder))

    def discover(self, source: SourceSpec) -> Iterator[ToolSpec]:
        module = _module(source)
        exported = getattr(module, "__all__", None)
        for name, value in vars(module).items():
            if exported is None:
                defined_here = getattr(value, "__module__", "") == module.__name__
                public = defined_here and not name.startswith("_")
            else:
                public = name in exported
            if public and callable(value) and inspect.isroutine(inspect.unwrap(value)):
                yield describe(name, value)

    def named_paths(self, spec: ToolSpec | SourceSpec) -> Iterable[Path]:
        for text in filled_texts(_settings(spec).module):
            top = _module_name(text).partition(".")[0]
            yield from ((spec.folder / name).resolve() for name in (f"{top}.py", top))

    def runs_file(self, spec: ToolSpec | SourceSpec, file: Path) -> bool:
        """Whether the file is the module itself, or one that it could import."""
        packages = [path for path in self.named_paths(spec) if path.suffix != ".py"]
        is_named = any(is_same_file(file, path) for path in self.named_paths(spec))
        return is_named or could_import(spec.folder.resolve(), file, packages)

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

    def close(self) -> None:
        for folder in self._folders:
            note_imports(folder)  # An async function or a generator imports after it has returned.


def _settings(spec: ToolSpec | SourceSpec) -> PythonSettings:
    return read_settings(PythonSettings, spec.provider_config)


def _mismatch(path: tuple[str | int, ...], message: str, hint: str) -> Finding:
    return Finding(path, "signature-mismatch", message, hint)


def _disjoint(declared: dict[str, Any], actual: dict[str, Any]) -> bool:
    given, taken = json_kinds(declared), json_kinds(actual)
    if "number" in taken:
        taken.add("integer")
    return bool(given and taken and given.isdisjoint(taken))


def _parameters(function: Callable[..., Any]) -> dict[str, inspect.Parameter]:
    try:
        return dict(inspect.signature(function).parameters)
    except ValueError:
        return {}  # Some functions written in C have no signature.


def _module_name(text: str) -> str:
    """Return a module's dotted name. People also write it as a path."""
    return text.removesuffix(".py").replace("/", ".")


def _read_secrets_named_in(spec: ToolSpec | SourceSpec) -> None:
    """Read the profile's secrets whose names appear in the module, so that it finds them set."""
    if current_environment().profile:
        path = spec.folder / _module_name(fill(_settings(spec).module)).replace(".", "/")
        for file in (path.with_suffix(".py"), path / "__init__.py"):
            if file.is_file():
                read_mentioned(file.read_text(errors="replace"))


def _module(spec: ToolSpec | SourceSpec) -> ModuleType:
    name = _module_name(fill(_settings(spec).module))
    try:
        return import_beside(spec.folder, name)
    except (Exception, SystemExit) as error:
        hint = ""
        if isinstance(error, ModuleNotFoundError):
            hint = f"it must be in {spec.folder} or installed beside lackpy"
        raise ToolError(f'cannot import "{name}": {explain(error)}', hint) from error


def _function(spec: ToolSpec) -> Callable[..., Any]:
    _read_secrets_named_in(spec.source or spec)
    module, name = _module(spec.source or spec), _settings(spec).function
    found: object = module
    for part in name.split("."):
        found = getattr(found, part, None)
    if not callable(found):
        known = [key for key, value in vars(module).items() if inspect.isroutine(value)]
        raise ToolError(
            f'module "{module.__name__}" has no function "{name}"', suggest(name, known)
        )
    return found

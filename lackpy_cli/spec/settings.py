"""A `provider_config`: how it becomes a typed record, and how one is laid over another."""

from collections.abc import Mapping
from dataclasses import MISSING, fields, is_dataclass
from types import UnionType
from typing import Any, TypeVar, get_args, get_origin

from lackpy_cli.errors import ToolError

Record = TypeVar("Record")

# In a `body` null is something to send, and in `env` it withholds a variable.
_NULL_IS_SENT, _NULL_WITHHOLDS = "body", "env"


def read_settings(record: type[Record], config: Mapping[str, Any]) -> Record:
    """Return `config` as an instance of the dataclass `record`. Templates in it stay unfilled.

    A key that is absent or null takes the field's default. The field `in_` reads the key `in`.
    Types are not checked, and other keys are ignored: the provider's JSON Schema has done that.
    """
    values = {}
    for field in fields(record):  # type: ignore[arg-type]
        key = field.name.removesuffix("_")
        if config.get(key) is not None:
            values[field.name] = _read_value(field.type, config[key])
        elif field.default is MISSING and field.default_factory is MISSING:
            # A spec that was made in Python has met no schema.
            raise ToolError(f"the setting `{key}` is missing", "add it to provider_config")
    return record(**values)


def _read_value(kind: Any, value: Any) -> Any:
    """Turn a mapping into a record where `kind` is `R`, `R | other` or `dict[str, R]`."""
    if not isinstance(value, Mapping):
        return value
    for option in get_args(kind) if isinstance(kind, UnionType) else (kind,):
        if isinstance(option, type) and is_dataclass(option):
            return read_settings(option, value)
        if get_origin(option) in (dict, Mapping):
            return {key: _read_value(get_args(option)[1], item) for key, item in value.items()}
    return value


def merge_settings(base: dict[str, Any], over: dict[str, Any]) -> dict[str, Any]:
    """Merge `over` into `base`, deeply. Null removes a setting."""
    merged = _merge(base, over, inside_body=False)
    variables = [settings.get(_NULL_WITHHOLDS) for settings in (base, over)]
    if isinstance(merged.get(_NULL_WITHHOLDS), dict):
        merged[_NULL_WITHHOLDS] = {}
        for layer in variables:
            if isinstance(layer, dict):
                merged[_NULL_WITHHOLDS].update(layer)
    return merged


def _merge(base: Any, over: dict[str, Any], *, inside_body: bool) -> dict[str, Any]:
    if not isinstance(base, dict):
        base = {}
    merged = {}
    for key, value in (base | over).items():
        if isinstance(value, dict):
            in_body = inside_body or key == _NULL_IS_SENT
            merged[key] = _merge(base.get(key), value, inside_body=in_body)
        elif value is not None or (inside_body and base.get(key) is None):
            merged[key] = value
    return merged

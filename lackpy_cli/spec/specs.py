"""The records that describe tools, sources and kits."""

import os
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from lackpy_cli.spec.names import matches, to_pattern
from lackpy_cli.spec.settings import merge_settings
from lackpy_cli.spec.types import Records, allows_null, type_schema
from lackpy_cli.text.values import ABSENT as ABSENT


class Grade(NamedTuple):
    """How far a tool reaches (`w`) and its worst side effect (`d`), each from 0 to 3."""

    w: int
    d: int

    @property
    def read_only(self) -> bool:
        return self.w <= 1 and self.d <= 1

    @classmethod
    def highest(cls, grades: Iterable["Grade"]) -> "Grade":
        reaches, effects = zip(cls(0, 0), *grades, strict=True)
        return cls(max(reaches), max(effects))


class Origin(NamedTuple):
    """Where something is declared."""

    file: str
    line: int

    def __str__(self) -> str:
        return f"{os.path.relpath(self.file)}:{self.line}"


def _folder_of(origin: Origin | None) -> Path:
    return Path(origin.file).parent if origin else Path.cwd()


@dataclass(frozen=True)
class ArgSpec:
    name: str
    type: str = "str"
    description: str = ""
    required: bool = True
    default: Any = ABSENT
    enum: list[Any] | None = None
    schema: dict[str, Any] | None = None
    """JSON Schema keywords laid over those of `type`. A `default` here is shown, never sent."""

    def __post_init__(self) -> None:
        if self.default is not ABSENT:
            object.__setattr__(self, "required", False)
        if self.default is None and not allows_null(self.type):
            object.__setattr__(self, "default", ABSENT)

    def json_schema(self, records: Records) -> dict[str, Any]:
        schema = type_schema(self.type, records)
        if self.enum is not None:
            if "items" in schema and not any(isinstance(value, list) for value in self.enum):
                schema["items"] = {**schema["items"], "enum": self.enum}
            elif allows_null(self.type) and None not in self.enum:
                schema["enum"] = [*self.enum, None]
            else:
                schema["enum"] = self.enum
        schema |= self.schema or {}
        if self.description:
            schema["description"] = self.description
        if self.default is not ABSENT:
            schema["default"] = self.default
        return schema

    def to_record(self) -> dict[str, Any]:
        record = {
            "name": self.name,
            "type": self.type,
            "description": self.description,
            "required": self.required,
        }
        if self.default is not ABSENT:
            record["default"] = self.default
        if self.enum is not None:
            record["enum"] = self.enum
        if self.schema:
            record["schema"] = self.schema
        return record


@dataclass(frozen=True)
class SourceSpec:
    """A catalog that a provider discovers, and how it is mounted."""

    name: str
    provider: str
    provider_config: dict[str, Any] = field(default_factory=dict)
    description: str = ""
    include: list[str] | None = None
    exclude: list[str] = field(default_factory=list)
    rename: dict[str, str] = field(default_factory=dict)
    prefix: str = ""
    on_collision: str = "error"
    trust_hints: bool = False
    overrides: dict[str, dict[str, Any]] = field(default_factory=dict)
    origin: Origin | None = field(default=None, compare=False)
    declared: "SourceSpec | None" = field(default=None, compare=False, repr=False)
    """The source as the manifest has it, where this is one tool's view of it."""
    folder: Path = field(init=False)
    """What relative paths in `provider_config` start from."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "folder", _folder_of(self.origin))

    @property
    def server_key(self) -> str:
        """Equal for two sources that differ at most in how they are mounted and overridden."""
        config = (self.declared or self).provider_config
        return repr((self.name, self.provider, self.folder, config))

    def overrides_of(self, name: str) -> list[dict[str, Any]]:
        """Return the overrides that match a tool's original name, in order."""
        return [
            override
            for pattern, override in self.overrides.items()
            if matches(name, [to_pattern(pattern)])
        ]

    def for_tool(self, name: str) -> "SourceSpec":
        """Return the source with the `provider_config` that its overrides give one tool."""
        config = self.provider_config
        for override in self.overrides_of(name):
            if override.get("provider_config"):
                config = merge_settings(config, override["provider_config"])
        if config is self.provider_config:
            return self
        return replace(self, provider_config=config, declared=self)

    def to_record(self) -> dict[str, Any]:
        return {f.name: getattr(self, f.name) for f in fields(self) if f.init}

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> "SourceSpec":
        return cls(**{**record, "origin": record["origin"] and Origin(*record["origin"])})


@dataclass(frozen=True)
class ToolSpec:
    name: str
    provider: str
    provider_config: dict[str, Any] = field(default_factory=dict)
    description: str = ""
    args: list[ArgSpec] = field(default_factory=list)
    returns: str = "Any"
    grade_w: int = 3
    effects_ceiling: int | None = None
    types: dict[str, dict[str, str]] = field(default_factory=dict)
    """The record shapes that `args` and `returns` name."""
    examples: list[dict[str, str]] = field(default_factory=list)
    tests: list[dict[str, Any]] = field(default_factory=list)
    origin: Origin | None = field(default=None, compare=False)
    source: SourceSpec | None = field(default=None, repr=False)
    """The source that discovered this tool, if one did."""
    fixed: dict[str, Any] = field(default_factory=dict)
    """Templates for the arguments that are always sent, and that no caller sees or sets."""
    extra_args: dict[str, Any] | None = None
    """The JSON Schema of arguments that are not listed. None refuses them."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "effects_ceiling", self.grade.d)

    @property
    def grade(self) -> Grade:
        ceiling = self.grade_w if self.effects_ceiling is None else self.effects_ceiling
        return Grade(self.grade_w, ceiling)

    @property
    def read_only(self) -> bool:
        return self.grade.read_only

    @property
    def folder(self) -> Path:
        """What relative paths in `provider_config` start from."""
        return _folder_of(self.origin)

    @property
    def summary(self) -> str:
        """The first line of the description."""
        return self.description.strip().partition("\n")[0]

    @cached_property
    def arg_names(self) -> tuple[str, ...]:
        return tuple(arg.name for arg in self.args)

    @cached_property
    def input_schema(self) -> dict[str, Any]:
        """The one schema behind the flags, the argument check and the MCP listing."""
        return {
            "type": "object",
            "properties": {arg.name: arg.json_schema(self.types) for arg in self.args},
            "required": [arg.name for arg in self.args if arg.required],
            "additionalProperties": False if self.extra_args is None else self.extra_args,
        }

    def without_args(self, names: Collection[str]) -> "ToolSpec":
        if not names:
            return self
        return replace(self, args=[arg for arg in self.args if arg.name not in names])

    def to_listing(self) -> dict[str, Any]:
        """Return what callers may see: no configuration, so no secret."""
        return {
            "name": self.name,
            "provider": self.provider,
            "description": self.description,
            "args": [arg.to_record() for arg in self.args],
            "returns": self.returns,
            "grade_w": self.grade_w,
            "effects_ceiling": self.effects_ceiling,
        }

    def to_record(self) -> dict[str, Any]:
        private = ("provider_config", "types", "examples", "tests", "origin", "fixed", "extra_args")
        return self.to_listing() | {name: getattr(self, name) for name in private}

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> "ToolSpec":
        args = [ArgSpec(**arg) for arg in record["args"]]
        origin = record["origin"] and Origin(*record["origin"])
        return cls(**{**record, "args": args, "origin": origin})

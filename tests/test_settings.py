"""A provider_config as a typed record."""

from dataclasses import dataclass, field
from typing import Any

import pytest

from lackpy_cli.errors import ToolError
from lackpy_cli.spec.settings import read_settings


@dataclass(frozen=True)
class Place:
    in_: str = "query"


@dataclass(frozen=True)
class Settings:
    url: str
    timeout: float = 30
    place: Place | str | None = None
    places: dict[str, Place] = field(default_factory=dict)
    body: Any = None


def test_absent_and_null_keys_take_their_defaults():
    assert read_settings(Settings, {"url": "u", "timeout": None, "other": 1}) == Settings("u")


def test_mappings_become_records_where_the_type_names_one():
    config = {"url": "u", "place": {"in": "path"}, "places": {"a": {}}, "body": {"in": None}}
    expected = Settings("u", 30, Place("path"), {"a": Place()}, {"in": None})
    assert read_settings(Settings, config) == expected
    assert read_settings(Settings, {"url": "u", "place": "auto"}).place == "auto"


def test_a_missing_setting_is_named():
    with pytest.raises(ToolError, match="`url` is missing"):
        read_settings(Settings, {})

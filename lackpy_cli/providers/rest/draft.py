"""The former home of `configured_headers`."""

from collections.abc import Mapping
from typing import Any


def filled_headers(config: Mapping[str, Any]) -> dict[str, str]:
    from lackpy_cli.core.http.headers import configured_headers

    return configured_headers(config)

"""How one `provider_config` is laid over another: a tool's over `defaults`, say."""

from typing import Any

# In a `body` null is something to send, and in `env` it withholds a variable.
_NULL_IS_SENT, _NULL_WITHHOLDS = "body", "env"


def merge_settings(base: dict[str, Any], over: dict[str, Any]) -> dict[str, Any]:
    """A deep merge, in which null removes a setting."""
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

"""Choose among the media types that a document offers."""

from typing import Any

from lackpy_cli.providers.jsonschemas import mapping

Node = dict[str, Any]

JSON = "application/json"
JSON_PATCH = "application/json-patch+json"
MERGE_PATCH = "application/merge-patch+json"
FORM = "application/x-www-form-urlencoded"
MULTIPART = "multipart/form-data"


def bare(kind: str) -> str:
    """Without its parameters."""
    return kind.partition(";")[0].strip()


def preferred(content: Node) -> tuple[str, Node]:
    """The media type that carries structure best, and what the document says of it."""

    def rank(kind: str) -> int:
        kind = bare(kind)
        return [kind == JSON, "json" in kind, kind == FORM, kind == MULTIPART, True].index(True)

    kind = min(content, key=rank, default="")
    return kind, mapping(content.get(kind))

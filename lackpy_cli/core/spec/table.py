"""Many specs, each decoded only when it is asked for, so one call costs the same among 10,000."""

import json
from collections.abc import Iterable, Iterator, Mapping

from lackpy_cli.core.spec.specs import ToolSpec


class SpecTable(Mapping[str, ToolSpec]):
    def __init__(self, specs: Iterable[ToolSpec] = ()) -> None:
        self._entries: dict[str, ToolSpec | bytes] = {spec.name: spec for spec in specs}

    def __getitem__(self, name: str) -> ToolSpec:
        entry = self._entries[name]
        if isinstance(entry, bytes):
            entry = self._entries[name] = ToolSpec.from_record(json.loads(entry))
        return entry

    def __contains__(self, name: object) -> bool:
        return name in self._entries

    def __iter__(self) -> Iterator[str]:
        return iter(self._entries)

    def __len__(self) -> int:
        return len(self._entries)

    def encode(self) -> bytes:
        """A line of names, then a line of JSON for each spec."""
        lines = [list(self), *(spec.to_record() for spec in self.values())]
        return "\n".join(map(json.dumps, lines)).encode()

    @classmethod
    def decode(cls, data: bytes) -> "SpecTable":
        names, *records = data.split(b"\n")
        table = cls()
        table._entries = dict(zip(json.loads(names), records, strict=True))
        return table

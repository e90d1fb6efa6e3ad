"""Many specs, each decoded only when it is asked for, so one call costs the same among 10,000."""

import json
import zlib
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property

from lackpy_cli.spec.specs import ToolSpec

SPECS_PER_BLOCK = 100


class SpecTable(Mapping[str, ToolSpec]):
    def __init__(self, specs: Iterable[ToolSpec] = ()) -> None:
        self._specs = {spec.name: spec for spec in specs}

    def __getitem__(self, name: str) -> ToolSpec:
        return self._specs[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._specs)

    def __len__(self) -> int:
        return len(self._specs)

    @cached_property
    def records(self) -> list[str]:
        """A line of JSON for each spec."""
        return [json.dumps(spec.to_record()) for spec in self.values()]

    def encode(self) -> bytes:
        """Return a line that gives the names and size of each block, and then the blocks.

        A large table is compressed, since each command must read and verify all of it.
        """
        names = list(self)
        level = zlib.Z_BEST_SPEED if len(names) > SPECS_PER_BLOCK else zlib.Z_NO_COMPRESSION
        index, blocks = [], []
        for start in range(0, len(names), SPECS_PER_BLOCK):
            part = slice(start, start + SPECS_PER_BLOCK)
            blocks.append(zlib.compress("\n".join(self.records[part]).encode(), level))
            index.append(["\n".join(names[part]), len(blocks[-1])])
        return json.dumps(index).encode() + b"\n" + b"".join(blocks)

    @staticmethod
    def decode(data: bytes) -> "SpecTable":
        return _StoredTable(data)


class _Block:
    def __init__(self, names: str, packed: memoryview) -> None:
        self._names = names
        self._packed = packed

    @cached_property
    def names(self) -> list[str]:
        return self._names.split("\n")

    @cached_property
    def records(self) -> dict[str, bytes]:
        return dict(zip(self.names, zlib.decompress(self._packed).split(b"\n"), strict=True))

    def has(self, name: str) -> bool:
        # The search of the text spares splitting the names of every other block.
        return f"\n{name}\n" in f"\n{self._names}\n" and name in self.names


class _StoredTable(SpecTable):
    def __init__(self, data: bytes) -> None:
        super().__init__()
        self._blocks = []
        start = data.index(b"\n") + 1
        for names, size in json.loads(data[:start]):
            self._blocks.append(_Block(names, memoryview(data)[start : start + size]))
            start += size
        self._block_of: dict[str, _Block] | None = None
        """Made once every name has been asked for; one lookup is quicker without it."""

    def __getitem__(self, name: str) -> ToolSpec:
        if name not in self._specs:
            block = self._find(name)
            if block is None:
                raise KeyError(name)
            self._specs.setdefault(name, ToolSpec.from_record(json.loads(block.records[name])))
        return self._specs[name]

    def __contains__(self, name: object) -> bool:
        return isinstance(name, str) and (name in self._specs or self._find(name) is not None)

    def __iter__(self) -> Iterator[str]:
        if self._block_of is None:
            self._block_of = {name: block for block in self._blocks for name in block.names}
        return iter(self._block_of)

    def __len__(self) -> int:
        return sum(len(block.names) for block in self._blocks)

    def __bool__(self) -> bool:
        return bool(self._blocks)

    def _find(self, name: str) -> _Block | None:
        if self._block_of is not None:
            return self._block_of.get(name)
        return next((block for block in self._blocks if block.has(name)), None)

"""Unpack a compressed reply.

httpx's decoders take a cut-off stream for a whole one, drop all but the first member of a gzip
file, and unpack a chunk to any size. Each would give a wrong result or exhaust the memory.
"""

import zlib
from collections.abc import Iterable, Iterator

from lackpy_cli.errors import ToolError

STEP_BYTES = 2**20
MAX_PADDING_BYTES = 1024
_UNPACKED = ("gzip", "x-gzip", "deflate")
_UNSUPPORTED = ("br", "zstd", "compress")
_ANY_HEADER = zlib.MAX_WBITS | 32
_NO_HEADER = -zlib.MAX_WBITS


def unpacked(chunks: Iterable[bytes], content_encoding: str) -> Iterable[bytes]:
    """Other words in the header are ignored: some servers put a charset or "none" there."""
    for coding in reversed(content_encoding.lower().replace(",", " ").split()):
        if coding in _UNSUPPORTED:
            raise ToolError(
                f"the reply is compressed with {coding}, which lackpy cannot unpack",
                hint="leave Accept-Encoding out of `headers`",
            )
        if coding in _UNPACKED:
            chunks = _inflated(chunks)
    return chunks


def _inflated(chunks: Iterable[bytes]) -> Iterator[bytes]:
    member = None
    pending = b""
    try:
        for chunk in chunks:
            pending += chunk
            while pending:
                if member is None:
                    if len(pending) < 2 or _is_padding(pending):
                        break
                    member = zlib.decompressobj(_window(pending))
                yield member.decompress(pending, STEP_BYTES)
                pending = member.unconsumed_tail
                if member.eof:
                    pending, member = member.unused_data, None
        if member is not None:
            yield member.flush()
    except zlib.error as error:
        raise ToolError(f"the reply's compression is damaged: {error}") from error
    if not _is_padding(pending) or (member is not None and not member.eof):
        raise ToolError("the reply's compressed data is cut short", hint="try again")


def _is_padding(data: bytes) -> bool:
    """Some servers end with a line break or zeros after the last member, which loses nothing."""
    return len(data) <= MAX_PADDING_BYTES and not data.strip(b"\0\r\n")


def _window(start: bytes) -> int:
    """`deflate` should have a zlib header (RFC 1950), but some servers send the bare stream."""
    is_gzip = start.startswith(b"\x1f\x8b")
    is_zlib = start[0] & 0x0F == zlib.DEFLATED and int.from_bytes(start[:2]) % 31 == 0
    return _ANY_HEADER if is_gzip or is_zlib else _NO_HEADER

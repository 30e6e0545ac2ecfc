"""gzip and zstd, known by their first bytes, a chunk at a time so that a pipe stays live."""

import zlib
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain
from typing import Any

import zstandard

from fifg_stream.errors import InputError

CHUNK_BYTES = 1 << 21
_STEP_BYTES = 1 << 12  # zstd can grow this to 128 MiB
_FORMATS: dict[str, tuple[tuple[bytes, ...], Callable[[], Any]]] = {
    "gzip": ((b"\x1f\x8b",), partial(zlib.decompressobj, 16 + zlib.MAX_WBITS)),
    "zstd": ((b"\x28\xb5\x2f\xfd", b"\x50\x2a\x4d\x18"), lambda: zstandard.ZstdDecompressor().decompressobj()),
}


def peeked(chunks: Iterable[bytes], is_enough: Callable[[bytes], object]) -> tuple[bytes, Iterator[bytes]]:
    """The beginning, and the chunks again from the first."""
    rest, start = iter(chunks), b""
    while not is_enough(start) and (chunk := next(rest, None)) is not None:
        start += chunk
    return start, chain([start], rest)


def unpacked(chunks: Iterable[bytes], name: str) -> Iterator[bytes]:
    """The content. An empty chunk, which is how a pipe says that it is quiet, is passed on."""
    start, chunks = peeked(chunks, lambda start: len(start) >= 4 or b"\n" in start)
    for kind, (magic, opener) in _FORMATS.items():
        if start.startswith(magic):
            try:
                yield from _decompressed(chunks, opener)
            except (zlib.error, zstandard.ZstdError, EOFError) as error:
                raise InputError(f"{name}: its {kind} data is damaged ({error})") from error
            return
    yield from chunks


def _decompressed(chunks: Iterable[bytes], opener: Callable[[], Any]) -> Iterator[bytes]:
    stream = opener()
    for chunk in chunks:
        out = bytearray()
        for at in range(0, len(chunk), _STEP_BYTES):
            packed = chunk[at : at + _STEP_BYTES]
            while packed:
                stream = opener() if stream.eof else stream  # files may be joined end to end
                out += stream.decompress(packed)
                packed = stream.unused_data if stream.eof else b""
            while len(out) >= CHUNK_BYTES:
                yield bytes(memoryview(out)[:CHUNK_BYTES])
                del out[:CHUNK_BYTES]
        if out or not chunk:
            yield bytes(out)
    if not stream.eof:
        raise EOFError("it is cut short")

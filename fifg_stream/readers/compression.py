"""Decompresses gzip and zstd, which are known by their first bytes. Files may be joined end to end."""

import gzip
import io
import re
import zlib
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any, cast

import zstandard

from fifg_stream.readers.streams import CHUNK_BYTES, peek

_GZIP_MAGIC = b"\x1f\x8b"
_ZSTD_MAGICS = (b"\x28\xb5\x2f\xfd", b"\x50\x2a\x4d\x18")  # of an ordinary frame, and of a skippable one
_END_TEXT = b"end " * 64
_END_FRAME = zstandard.compress(_END_TEXT)


class DamagedData(Exception):
    """Compressed data that cannot be read. If it is only cut short, the exception's cause is an `EOFError`."""


def decompressed(chunks: Iterable[bytes], *, is_live: bool = False) -> Iterator[bytes]:
    """Yield the content of a stream, whether or not the stream is compressed.

    With `is_live`, yield whatever can be decompressed as soon as it arrives, and do not wait for a full chunk.
    """
    start, chunks = peek(chunks, lambda start: len(start) >= 4 or b"\n" in start)
    kind = "gzip" if start.startswith(_GZIP_MAGIC) else "zstd"
    try:
        if start.startswith(_GZIP_MAGIC):
            chunks = _read_gzip(chunks, is_live)
        elif start.startswith(_ZSTD_MAGICS):
            chunks = _read_zstd(chunks)
        yield from chunks
    except (EOFError, gzip.BadGzipFile, zlib.error, zstandard.ZstdError) as error:
        cause = "it is cut short" if isinstance(error, EOFError) else error
        raise DamagedData(f"its {kind} data is damaged ({cause})") from error


def _read_gzip(chunks: Iterable[bytes], is_live: bool) -> Iterator[bytes]:
    """Return the content of gzip data, in chunks.

    If one read gives `GzipFile` two joined files, it waits for more input before it decompresses the second. So live
    chunks are cut wherever a file may begin.
    """
    if is_live:
        chunks = (part for chunk in chunks for part in re.split(b"(%s)" % _GZIP_MAGIC, chunk))
    file = gzip.GzipFile(fileobj=cast(Any, _ChunkFile(chunks)), mode="rb")
    return iter(lambda: file.read1(CHUNK_BYTES) if is_live else file.read(CHUNK_BYTES), b"")


def _read_zstd(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """Yield the content of zstd data. Raise `EOFError` if the data is cut short.

    zstandard's reader takes data that is cut short for complete. So a small frame of our own is put after the data.
    That frame comes out as it went in only if the frame before it was whole.
    """
    source: Any = _ChunkFile(chain(chunks, [_END_FRAME]))
    reader = zstandard.ZstdDecompressor().stream_reader(source, CHUNK_BYTES, read_across_frames=True)
    try:
        while (piece := reader.read1(CHUNK_BYTES)) and source.chunk is not _END_FRAME:
            yield piece
    except zstandard.ZstdError as error:
        raise EOFError if source.chunk is _END_FRAME else error from None
    if piece != _END_TEXT:
        raise EOFError


class _ChunkFile:
    """Chunks of bytes as the file object that the decompressors read. `chunk` is the chunk that is being read."""

    def __init__(self, chunks: Iterable[bytes]) -> None:
        self._chunks = filter(None, chunks)
        self.chunk = b""
        self._unread = io.BytesIO()

    def read(self, size: int) -> bytes:
        """Return up to `size` bytes, all from one chunk, or no bytes at the end."""
        if self._unread.tell() == len(self.chunk):
            self.chunk = next(self._chunks, b"")
            self._unread = io.BytesIO(self.chunk)
        return self._unread.read(size)

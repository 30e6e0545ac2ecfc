"""Streams of bytes that come in chunks: looking at how one begins, cutting it into lines, and decompressing it.

An empty chunk is how a pipe says that it has no more for the moment, so `peek` and `whole_lines` pass such chunks on.
"""

import codecs
import gzip
import io
import re
import zlib
from collections.abc import Callable, Iterable, Iterator
from compression import zstd
from itertools import accumulate, chain
from pathlib import Path
from typing import Any, NamedTuple

from fifg_stream.errors import InputError

CHUNK_BYTES = 1 << 21
MAX_LINE_BYTES = 16 << 20
MAX_JSON_BYTES = 1 << 30  # of one JSON value, which may be an array of all the records, and is held in memory
TOO_MUCH_JSON = (
    f"a JSON value is longer than the limit of {MAX_JSON_BYTES >> 30} GiB: write each record on its own line"
)
NOT_UTF8 = "not UTF-8 text: save it as UTF-8, or name its --encoding (cp1252 or utf-16, say)"

_JSON_START = re.compile(rb"(\xef\xbb\xbf)?\s*[\[{]")
_GZIP_MAGIC = b"\x1f\x8b"
_ZSTD_MAGICS = (b"\x28\xb5\x2f\xfd", b"\x50\x2a\x4d\x18")  # of an ordinary frame, and of a skippable one


class Content(NamedTuple):
    """The decompressed bytes of an input. For a text format, each chunk is whole lines, as `whole_lines` gives them."""

    chunks: Iterator[bytes]
    path: Path | None  # the regular file that the bytes come from, or None for a pipe


def peek(chunks: Iterable[bytes], is_enough: Callable[[bytes], object]) -> tuple[bytes, Iterator[bytes]]:
    """Read until `is_enough` accepts the bytes so far. Return these bytes, and the whole stream from its start."""
    rest = iter(chunks)
    for start in accumulate(rest, initial=b""):
        if is_enough(start):
            break
    return start, chain([start], rest)


def whole_lines(chunks: Iterable[bytes], name: str, encoding: str | None = None) -> Iterator[bytes]:
    """For each chunk, yield the lines that it completes, as UTF-8 with no byte-order mark and with LF line ends.

    The input's lines may end in LF, CRLF or CR. `name` is the input's name, for messages. A line that begins
    as JSON does has a higher limit than any other.
    """
    unfinished = bytearray()
    byte_order_mark = codecs.BOM_UTF8  # only the first line can have one
    for chunk in _as_utf8(chunks, name, encoding) if encoding else chunks:
        last_lf = chunk.rfind(b"\n")
        cut = max(last_lf, chunk.rfind(b"\r", last_lf + 1, -1)) + 1  # a CR at the very end may be half of a CRLF
        lines = b""
        if cut or (chunk and unfinished.endswith(b"\r")):
            lines = b"".join([unfinished, memoryview(chunk)[:cut]]).removeprefix(byte_order_mark)
            unfinished, byte_order_mark = bytearray(), b""
        unfinished += memoryview(chunk)[cut:]
        if len(unfinished) > MAX_LINE_BYTES and not _JSON_START.match(unfinished):
            raise InputError(f"{name}: a line is longer than the limit of {MAX_LINE_BYTES >> 20} MiB")
        if len(unfinished) > MAX_JSON_BYTES:
            raise InputError(f"{name}: {TOO_MUCH_JSON}")
        yield _with_lf(lines)
    if unfinished:
        lines = b"".join([unfinished, b"\n"]).removeprefix(byte_order_mark)
        unfinished.clear()
        yield _with_lf(lines)


def _as_utf8(chunks: Iterable[bytes], name: str, encoding: str) -> Iterator[bytes]:
    decoder = codecs.getincrementaldecoder(encoding)()  # `codecs.iterdecode` would drop the empty chunks
    try:
        yield from (decoder.decode(chunk).encode() for chunk in chunks)
        yield decoder.decode(b"", final=True).encode()
    except UnicodeError as error:
        raise InputError(f"{name}: not {encoding} text ({getattr(error, 'reason', error)})") from None


def _with_lf(text: bytes) -> bytes:
    return text.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in text else text


class DamagedData(Exception):
    """Compressed data that cannot be read. If it is only cut short, the exception's cause is an `EOFError`."""


def decompressed(chunks: Iterable[bytes], *, is_live: bool = False) -> Iterator[bytes]:
    """Yield the content of a stream, whether or not the stream is compressed.

    gzip and zstd are known by their first bytes, and their files may be joined end to end. With `is_live`, yield
    whatever can be decompressed as soon as it arrives, and do not wait for a full chunk.
    """
    start, chunks = peek(chunks, lambda start: len(start) >= 4 or b"\n" in start)
    kind = "gzip" if start.startswith(_GZIP_MAGIC) else "zstd"
    try:
        yield from _read_joined(chunks, kind, is_live) if start.startswith((_GZIP_MAGIC, *_ZSTD_MAGICS)) else chunks
    except (EOFError, gzip.BadGzipFile, zlib.error, zstd.ZstdError) as error:
        cause = "it is cut short" if isinstance(error, EOFError) else error
        raise DamagedData(f"its {kind} data is damaged ({cause})") from error


def _read_joined(chunks: Iterable[bytes], kind: str, is_live: bool) -> Iterator[bytes]:
    """Return the content of gzip or zstd data, in chunks.

    If one read gives `GzipFile` two joined files, it waits for more input before it decompresses the second. So live
    chunks are cut wherever a file may begin.
    """
    if is_live and kind == "gzip":
        chunks = (part for chunk in chunks for part in re.split(b"(%s)" % _GZIP_MAGIC, chunk))
    source: Any = _ChunkFile(chunks)
    file = gzip.GzipFile(fileobj=source, mode="rb") if kind == "gzip" else zstd.ZstdFile(source)
    return iter(lambda: file.read1(CHUNK_BYTES) if is_live else file.read(CHUNK_BYTES), b"")


class _ChunkFile:
    """Chunks of bytes as the file object that the decompressors read."""

    def __init__(self, chunks: Iterable[bytes]) -> None:
        self._chunks = filter(None, chunks)
        self._chunk = b""
        self._unread = io.BytesIO()

    def read(self, size: int) -> bytes:
        """Return up to `size` bytes, all from one chunk, or no bytes at the end."""
        if self._unread.tell() == len(self._chunk):
            self._chunk = next(self._chunks, b"")
            self._unread = io.BytesIO(self._chunk)
        return self._unread.read(size)

"""Streams of bytes that come in chunks: looking at how one begins, and cutting one into whole lines of UTF-8.

An empty chunk is how a pipe says that it has no more for the moment, so every step passes empty chunks on.
"""

import codecs
from collections.abc import Callable, Iterable, Iterator
from itertools import accumulate, chain
from pathlib import Path
from typing import NamedTuple

from fifg_stream.errors import InputError

CHUNK_BYTES = 1 << 21
MAX_LINE_BYTES = 16 << 20
NOT_UTF8 = "not UTF-8 text: save it as UTF-8, or name its --encoding (cp1252 or utf-16, say)"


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

    The input's lines may end in LF, CRLF or CR. `name` is the input's name, for messages.
    """
    unfinished = b""
    byte_order_mark = codecs.BOM_UTF8  # only the first line can have one
    for chunk in _as_utf8(chunks, name, encoding) if encoding else chunks:
        text = unfinished + chunk
        last_lf = text.rfind(b"\n")
        cut = max(last_lf, text.rfind(b"\r", last_lf + 1, -1)) + 1  # a CR at the very end may be half of a CRLF
        unfinished = text[cut:]
        if len(unfinished) > MAX_LINE_BYTES:
            raise InputError(f"{name}: a line is longer than the limit of {MAX_LINE_BYTES >> 20} MiB")
        yield _with_lf(text[:cut].removeprefix(byte_order_mark))
        byte_order_mark = b"" if cut else byte_order_mark
    if unfinished:
        yield _with_lf(unfinished.removeprefix(byte_order_mark) + b"\n")


def _as_utf8(chunks: Iterable[bytes], name: str, encoding: str) -> Iterator[bytes]:
    decoder = codecs.getincrementaldecoder(encoding)()  # `codecs.iterdecode` would drop the empty chunks
    try:
        yield from (decoder.decode(chunk).encode() for chunk in chunks)
        yield decoder.decode(b"", final=True).encode()
    except UnicodeError as error:
        raise InputError(f"{name}: not {encoding} text ({getattr(error, 'reason', error)})") from None


def _with_lf(text: bytes) -> bytes:
    return text.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in text else text

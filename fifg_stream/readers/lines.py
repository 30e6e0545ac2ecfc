"""Bytes to runs of whole lines: UTF-8 with no byte-order mark, each ending in LF."""

import codecs
from collections.abc import Iterable, Iterator

from fifg_stream.errors import InputError

MAX_LINE_BYTES = 16 << 20
NOT_UTF8 = "not UTF-8 text: save it as UTF-8, or name its --encoding (cp1252 or utf-16, say)"


def whole_lines(chunks: Iterable[bytes], name: str, encoding: str | None = None) -> Iterator[bytes]:
    """A run for each chunk, however the chunks cut the lines, and whether those end in LF, CRLF or CR."""
    rest, mark = b"", codecs.BOM_UTF8
    for chunk in _as_utf8(chunks, name, encoding) if encoding else chunks:
        text = rest + chunk
        cut = max(last := text.rfind(b"\n"), text.rfind(b"\r", last + 1, -1)) + 1  # a last CR may be half of a CRLF
        rest = text[cut:]
        if len(rest) > MAX_LINE_BYTES:
            raise InputError(f"{name}: a line is longer than the limit of {MAX_LINE_BYTES >> 20} MiB")
        yield _with_lf(text[:cut].removeprefix(mark))
        mark = b"" if cut else mark
    if rest:
        yield _with_lf(rest.removeprefix(mark) + b"\n")


def _as_utf8(chunks: Iterable[bytes], name: str, encoding: str) -> Iterator[bytes]:
    decoder = codecs.getincrementaldecoder(encoding)()
    try:
        yield from (decoder.decode(chunk).encode() for chunk in chunks)
        yield decoder.decode(b"", final=True).encode()
    except UnicodeError as error:
        raise InputError(f"{name}: not {encoding} text ({getattr(error, 'reason', error)})") from None


def _with_lf(text: bytes) -> bytes:
    return text.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in text else text

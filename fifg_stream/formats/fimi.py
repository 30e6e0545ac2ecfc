"""FIMI text to baskets: one basket a line, its items separated by spaces or tabs."""

import codecs
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from fifg_stream.arrays import Bytes, Ids, Longs
from fifg_stream.errors import InputError
from fifg_stream.formats.assemble import as_sets
from fifg_stream.formats.tokens import Interner, Tokens, as_buffer
from fifg_stream.granulation.baskets import Baskets, Labels
from fifg_stream.granulation.position import position
from fifg_stream.jit import kernel, unsigned
from fifg_stream.parallel import ahead

MAX_LINE_BYTES = 16 << 20

_TAB, _LF, _SPACE = b"\t\n "
# Taking these as parts of labels would mine CSV, JSON or binary data without a word. Labels are one a line here.
_NOT_FIMI = re.compile(r"""[,;\x00\x1a\ufeff]|^[\[{]?"|[^\S\n]""", re.MULTILINE)
_NOTE_MARKS = ("#", "%", "@")


class _BadLine(Exception):
    def __init__(self, line: int, cause: str) -> None:
        super().__init__(cause)
        self.line = line


def read_fimi(chunks: Iterable[bytes], name: str, *, read_ahead: bool = False) -> Iterator[Baskets]:
    """A batch for each chunk, however the chunks cut the lines. An empty chunk gives an empty batch.

    Every basket before a bad line is given before the error is raised, since a pipe cannot be read again.
    """
    lines = baskets = 0
    for batch, bad, n_lines in (ahead if read_ahead else map)(_parse_until_bad, _whole_lines(chunks, name)):
        yield replace(batch, ends=batch.ends + position(baskets))
        if bad:
            raise InputError(f"{name}, line {lines + bad.line + 1}: {bad}")
        lines += n_lines
        baskets += len(batch)


def _whole_lines(chunks: Iterable[bytes], name: str) -> Iterator[bytes]:
    """Runs of whole lines, each ending in LF, whether the file's end in LF, CRLF or CR."""
    rest, mark = b"", codecs.BOM_UTF8
    for chunk in chunks:
        text = rest + chunk
        cut = max(last := text.rfind(b"\n"), text.rfind(b"\r", last + 1, -1)) + 1  # a last CR may be half of a CRLF
        rest = text[cut:]
        if len(rest) > MAX_LINE_BYTES:
            raise InputError(f"{name}: a line is longer than the limit of {MAX_LINE_BYTES >> 20} MiB")
        yield _with_lf(text[:cut].removeprefix(mark))
        mark = b"" if cut else mark
    if rest:
        yield _with_lf(rest.removeprefix(mark) + b"\n")


def _with_lf(text: bytes) -> bytes:
    return text.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in text else text


def _parse_until_bad(text: bytes) -> tuple[Baskets, _BadLine | None, int]:
    """Also the number of lines."""
    n_lines = int(np.count_nonzero(np.frombuffer(text, np.uint8) == _LF))
    try:
        return _parse(text), None, n_lines
    except _BadLine as bad:
        batch, earlier, _ = _parse_until_bad(b"".join(text.splitlines(keepends=True)[: bad.line]))
        return batch, earlier or bad, n_lines


def _parse(text: bytes) -> Baskets:
    offsets, line_of, starts, stops = _split(buffer := as_buffer(text), len(text))
    ids, _, raw = Interner(_LF).add(buffer, Tokens(starts, stops))

    def refusal(basket: int, cause: str) -> _BadLine:
        return _BadLine(int(line_of[basket]), cause)

    def first_holder(item: int) -> int:
        return int(np.searchsorted(offsets, np.argmax(ids == item), side="right")) - 1

    try:
        joined = raw.decode()
    except UnicodeDecodeError as error:
        cause = "not UTF-8 text (unpack a compressed file first, or save the file as UTF-8)"
        raise refusal(first_holder(raw.count(b"\n", 0, error.start)), cause) from None
    labels = joined.split("\n")[:-1]
    if match := _NOT_FIMI.search(joined):
        item = joined.count("\n", 0, match.start())
        cause = f"found {match[0]!r} in {labels[item][:40]!r}, but FIMI is bare items separated by spaces or tabs"
        raise refusal(first_holder(item), cause)
    if any(mark in joined for mark in _NOTE_MARKS):
        notes = np.array([label.startswith(_NOTE_MARKS) for label in labels])[ids[offsets[:-1]]]
        if notes.any():
            raise refusal(int(np.argmax(notes)), "it looks like a comment or a header, and FIMI has neither: remove it")
    offsets, items, problems = as_sets(offsets, Labels(labels, ids))
    if problems:
        raise refusal(min(problems), problems[min(problems)])
    return Baskets.numbered(offsets, items)


@kernel
def _split(text: Bytes, size: int) -> tuple[Longs, Ids, Ids, Ids]:
    """The non-blank lines as offsets into the words, the line number of each, and where each word starts and stops."""
    gaps, n_gaps = np.empty(size + 1, np.int32), 0
    for at in range(unsigned(size)):
        gaps[unsigned(n_gaps)] = at
        n_gaps += (text[at] == _SPACE) | (text[at] == _LF) | (text[at] == _TAB)
    offsets, line_of = np.empty(n_gaps + 2, np.int64), np.empty(n_gaps + 1, np.int32)
    starts, stops = np.empty(n_gaps + 1, np.int32), gaps  # each is written after it has been read
    offsets[0] = n_rows = n_words = row_start = line = start = 0
    for g in range(n_gaps):
        stop = gaps[g]
        starts[unsigned(n_words)], stops[unsigned(n_words)] = start, stop
        n_words, start, ends_line = n_words + (start < stop), stop + 1, text[unsigned(stop)] == _LF
        offsets[unsigned(n_rows + 1)], line_of[unsigned(n_rows)] = n_words, line
        n_rows, line = n_rows + (ends_line & (n_words > row_start)), line + ends_line
        row_start = n_words if ends_line else row_start
    return offsets[: n_rows + 1], line_of[:n_rows], starts[:n_words], stops[:n_words]

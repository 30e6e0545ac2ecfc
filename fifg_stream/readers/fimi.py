"""FIMI and SPMF text to baskets: one basket a line, its items separated by spaces or tabs."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from fifg_stream.model.arrays import Bytes, Ids, Longs
from fifg_stream.model.baskets import Baskets
from fifg_stream.model.labels import Labels
from fifg_stream.model.limits import as_basket_sets
from fifg_stream.parsing.tokens import Interner, Tokens, as_buffer
from fifg_stream.readers.lines import NOT_UTF8
from fifg_stream.readers.read_report import BLANK, ReadReport
from fifg_stream.runtime.jit import kernel, unsigned
from fifg_stream.runtime.parallel import prefetch_map

_TAB, _LF, _SPACE = b"\t\n "
# Taking these as parts of labels would mine CSV, JSON or binary data without a word. Labels are one a line here.
_NOT_FIMI = re.compile(r"""[,;\x00\x1a\ufeff]|^[\[{]?"|[^\S\n]""", re.MULTILINE)
_NOTE_MARKS = (b"#", b"%", b"@")
_ITEM_NAME = re.compile(r"@ITEM=([^=]+)=(.*)")


class _BadLine(Exception):
    def __init__(self, line: int, cause: str) -> None:
        super().__init__(cause)
        self.line = line


class _Run(NamedTuple):
    """Its lines are numbered from 0."""

    baskets: Baskets
    n_lines: int
    blanks: Longs
    notes: dict[int, bytes]
    bad: _BadLine | None = None


def read_fimi(runs: Iterable[bytes], report: ReadReport, *, read_ahead: bool = False) -> Iterator[Baskets]:
    """A batch for each run of lines.

    Every basket before a bad line is given before the error is raised, since a pipe cannot be read again.
    """
    first = 1
    for run in (prefetch_map if read_ahead else map)(_parse_until_bad, runs):
        report.skip(BLANK, first + run.blanks)
        for line, note in run.notes.items():
            if not note.startswith(b"@ITEM="):
                report.skip("a comment", [first + line])
            elif named := _ITEM_NAME.fullmatch(note.decode()):
                report.names[named[1].strip()] = named[2].strip()
        yield run.baskets
        if run.bad:
            raise report.refusal(str(run.bad), first + run.bad.line)
        first += run.n_lines


def _parse_until_bad(text: bytes) -> _Run:
    try:
        return _parse(text)
    except _BadLine as bad:
        run = _parse_until_bad(b"".join(text.splitlines(keepends=True)[: bad.line]))
        return run._replace(bad=run.bad or bad)


def _parse(text: bytes) -> _Run:
    text, notes = _without_notes(text)
    offsets, line_of, starts, stops = _split(buffer := as_buffer(text), len(text))
    ids, _, raw = Interner(_LF).add(buffer, Tokens(starts, stops))

    def refusal(basket: int, cause: str) -> _BadLine:
        return _BadLine(int(line_of[basket]), cause)

    def first_holder(item: int) -> int:
        return int(np.searchsorted(offsets, np.argmax(ids == item), side="right")) - 1

    try:
        joined = raw.decode()
    except UnicodeDecodeError as error:
        raise refusal(first_holder(raw.count(b"\n", 0, error.start)), NOT_UTF8) from None
    labels = joined.split("\n")[:-1]
    if match := _NOT_FIMI.search(joined):
        item = joined.count("\n", 0, match.start())
        cause = f"found {match[0]!r} in {labels[item][:40]!r}, but FIMI is bare items separated by spaces or tabs"
        raise refusal(first_holder(item), f"{cause} (for a table, pass --input-format csv)")
    offsets, items, problems = as_basket_sets(offsets, Labels(labels, ids))
    if problems:
        raise refusal(min(problems), problems[min(problems)])
    is_blank = np.ones(np.count_nonzero(buffer == _LF), np.bool_)
    is_blank[line_of] = is_blank[list(notes)] = False
    return _Run(Baskets.numbered(offsets, items), len(is_blank), np.flatnonzero(is_blank), notes)


def _without_notes(text: bytes) -> tuple[bytes, dict[int, bytes]]:
    """Comments and SPMF's headers become blank lines, and are returned by their line."""
    if not any(mark in text for mark in _NOTE_MARKS):
        return text, {}
    lines = text.split(b"\n")
    notes = {number: line.strip() for number, line in enumerate(lines) if line.lstrip().startswith(_NOTE_MARKS)}
    for number, note in notes.items():
        if note.startswith(b"@") and note.decode(errors="ignore").encode() != note:
            raise _BadLine(number, NOT_UTF8)
        lines[number] = b""
    return b"\n".join(lines), notes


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

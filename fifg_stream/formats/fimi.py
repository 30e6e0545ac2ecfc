"""FIMI text to baskets: one basket a line, its items separated by spaces or tabs."""

import codecs
import re
import secrets
from collections.abc import Iterable, Iterator

import numpy as np

from fifg_stream.arrays import Bytes, Ids, Longs
from fifg_stream.errors import InputError
from fifg_stream.formats.assemble import as_sets
from fifg_stream.granulation.baskets import Baskets, Labels
from fifg_stream.jit import kernel

MAX_LINE_BYTES = 16 << 20

_TAB, _LF, _SPACE = b"\t\n "
# Taking these as parts of labels would mine CSV, JSON or binary data without a word. Labels are one a line here.
_NOT_FIMI = re.compile(r"""[,;\x00\x1a\ufeff]|^[\[{]?"|[^\S\n]""", re.MULTILINE)
_NOTE_MARKS = ("#", "%", "@")
_HASH_SEED = secrets.randbits(63)  # unknown to whoever wrote the file, so its labels cannot be chosen to collide


class _BadLine(Exception):
    def __init__(self, line: int, cause: str) -> None:
        super().__init__(cause)
        self.line = line


def read_fimi(chunks: Iterable[bytes], name: str) -> Iterator[Baskets]:
    """A batch for each chunk, however the chunks cut the lines. An empty chunk gives an empty batch.

    Every basket before a bad line is given before the error is raised, since a pipe cannot be read again.
    """
    lines = baskets = 0
    for text in _whole_lines(chunks, name):
        if not lines:
            text = text.removeprefix(codecs.BOM_UTF8)
        batch, bad = _parse_until_bad(text, baskets)
        yield batch
        if bad:
            raise InputError(f"{name}, line {lines + bad.line + 1}: {bad}")
        lines += text.count(b"\n")
        baskets += len(batch)


def _whole_lines(chunks: Iterable[bytes], name: str) -> Iterator[bytes]:
    """Runs of whole lines, each ending in LF, whether the file's end in LF, CRLF or CR."""
    rest = b""
    for chunk in chunks:
        text = rest + chunk
        cut = max(text.rfind(b"\n"), text.rfind(b"\r", 0, -1)) + 1  # a last CR may be half of a CRLF
        rest = text[cut:]
        if len(rest) > MAX_LINE_BYTES:
            raise InputError(f"{name}: a line is longer than the limit of {MAX_LINE_BYTES >> 20} MiB")
        yield _with_lf(text[:cut])
    if rest:
        yield _with_lf(rest + b"\n")


def _with_lf(text: bytes) -> bytes:
    return text.replace(b"\r\n", b"\n").replace(b"\r", b"\n")


def _parse_until_bad(text: bytes, baskets_before: int) -> tuple[Baskets, _BadLine | None]:
    try:
        return _parse(text, baskets_before), None
    except _BadLine as bad:
        batch, earlier = _parse_until_bad(b"".join(text.splitlines(keepends=True)[: bad.line]), baskets_before)
        return batch, earlier or bad


def _parse(text: bytes, baskets_before: int) -> Baskets:
    offsets, ids, line_of, spelled = _tokenize(np.frombuffer(text, np.uint8), _HASH_SEED)

    def refusal(basket: int, cause: str) -> _BadLine:
        return _BadLine(int(line_of[basket]), cause)

    def first_holder(item: int) -> int:
        return int(np.searchsorted(offsets, np.argmax(ids == item), side="right")) - 1

    raw = spelled.tobytes()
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
    return Baskets.numbered(offsets, items, baskets_before)


@kernel
def _tokenize(text: Bytes, seed: int) -> tuple[Longs, Ids, Longs, Bytes]:
    """The non-blank lines as offsets and item ids, the line number of each, and the labels, each ended by LF."""
    most = len(text) // 2 + 1
    offsets, line_of, ids = np.empty(most + 1, np.int64), np.empty(most, np.int64), np.empty(most, np.int32)
    spelled, starts, hashes = np.empty(len(text), np.uint8), np.empty(most + 1, np.int64), np.empty(most, np.int64)
    table = np.zeros(1024, np.int32)  # open addressing; an id plus one, or 0 where free
    offsets[0] = starts[0] = n_rows = n_ids = n_labels = line = start = 0
    code = seed
    for at, byte in enumerate(text):
        if byte != _SPACE and byte != _LF and byte != _TAB:
            code = (code ^ byte) * 0x2545F4914F6CDD1D
            continue
        if start < at:
            code ^= code >> 32
            slot = code & (len(table) - 1)
            while table[slot] and not _spells(spelled, starts[table[slot] - 1], text, start, at):
                slot = (slot + 1) & (len(table) - 1)
            ids[n_ids] = table[slot] - 1 if table[slot] else n_labels
            n_ids += 1
            if not table[slot]:
                for k in range(at - start):
                    spelled[starts[n_labels] + k] = text[start + k]
                spelled[starts[n_labels] + at - start] = _LF
                starts[n_labels + 1], hashes[n_labels] = starts[n_labels] + at - start + 1, code
                n_labels += 1
                table[slot] = n_labels
                if 4 * n_labels > len(table):
                    table = _rehash(hashes[:n_labels], 4 * len(table))
        start, code = at + 1, seed
        if byte == _LF:
            offsets[n_rows + 1], line_of[n_rows] = n_ids, line
            n_rows += n_ids > offsets[n_rows]
            line += 1
    return offsets[: n_rows + 1], ids[:n_ids], line_of[:n_rows], spelled[: starts[n_labels]]


@kernel
def _spells(spelled: Bytes, label: int, text: Bytes, start: int, stop: int) -> bool:
    """Whether the label that starts at `spelled[label]` is `text[start:stop]`."""
    k = 0
    while start + k < stop and spelled[label + k] == text[start + k]:
        k += 1
    return start + k == stop and spelled[label + k] == _LF


@kernel
def _rehash(hashes: Longs, size: int) -> Ids:
    table = np.zeros(size, np.int32)
    for label, code in enumerate(hashes):
        slot = code & (size - 1)
        while table[slot]:
            slot = (slot + 1) & (size - 1)
        table[slot] = label + 1
    return table

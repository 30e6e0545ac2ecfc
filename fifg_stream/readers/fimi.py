"""Reads FIMI and SPMF text, which has one basket on each line, with spaces or tabs between its items."""

import re
from collections.abc import Iterator

import numpy as np

from fifg_stream.model.arrays import Bytes, Ids, Longs
from fifg_stream.model.baskets import Baskets
from fifg_stream.model.labels import LabelEncoder, Labels
from fifg_stream.model.limits import as_basket_sets
from fifg_stream.parsing.tokens import Interner, Tokens, as_buffer
from fifg_stream.readers.read_report import BLANK, COMMENT, ReadReport
from fifg_stream.readers.settings import ReadSettings
from fifg_stream.readers.streams import NOT_UTF8, Content
from fifg_stream.runtime.jit import kernel, unsigned
from fifg_stream.runtime.parallel import prefetch_map
from fifg_stream.text import plain_labels

_TAB, _LF, _SPACE = b"\t\n "
# Characters that a label cannot have, since CSV, JSON or binary data would otherwise be mined without a warning.
# The pattern is applied to a text that has one label on each line.
_NOT_FIMI = re.compile(r"""[,;\x00\x1a\ufeff]|^[\[{]?"|[^\S\n]""", re.MULTILINE)
_COMMENT_MARKS = (b"#", b"%", b"@")  # SPMF's headers begin with @


def read_fimi(content: Content, settings: ReadSettings, report: ReadReport) -> Iterator[Baskets]:
    """Yield a batch for each chunk of FIMI.

    At a bad line, yield every basket before it and then raise `InputError`, since a pipe cannot be read again.
    """
    map_chunks = prefetch_map if content.path else map  # reading ahead in a pipe would hold its baskets back
    first_line = 1
    for line_offsets, items, comments, problems in map_chunks(_parse, content.chunks):
        is_filled = np.diff(line_offsets) > 0
        n_good = min(problems, default=len(is_filled))  # the lines before the first bad one
        report.skip(BLANK, first_line + np.setdiff1d(np.flatnonzero(~is_filled), list(comments), assume_unique=True))
        for line, comment in comments.items():
            named = re.fullmatch("@ITEM=([^=]+)=(.*)", comment.decode(errors="replace"))
            if named and line < n_good:
                (label,) = plain_labels([named[1].strip()])
                report.names[label] = named[2].strip()
            elif not comment.startswith(b"@ITEM="):
                report.skip(COMMENT, [first_line + line])
        offsets = np.append(0, line_offsets[1 : n_good + 1][is_filled[:n_good]])
        yield Baskets.numbered(offsets, items[: offsets[-1]])
        if problems:
            raise report.refusal(problems[n_good], first_line + n_good)
        first_line += n_good


def _parse(text: bytes) -> tuple[Longs, Labels, dict[int, bytes], dict[int, str]]:
    """Parse whole lines, which are numbered from 0. Return `offsets`, `items`, `comments` and `problems`.

    Line n has `items[offsets[n]:offsets[n + 1]]`, and a blank line or a comment has none. `comments` and `problems` are
    keyed by line. `problems` may leave out some bad lines, but never the first.
    """
    text, comments = _without_comments(text)
    buffer = as_buffer(text)
    word_offsets, starts, stops = _split_words(buffer, len(text))
    ids, _, label_bytes = Interner(_LF).add(buffer, Tokens(starts, stops))
    label_text = label_bytes.decode(errors="replace")  # each distinct label in order of appearance, followed by LF
    labels = label_text.split("\n")[:-1]
    words = Labels(labels, ids)
    if ".0" in label_text:
        encoder = LabelEncoder()
        plain_ids = encoder.encode(plain_labels(labels))
        words = Labels(encoder.labels, plain_ids[ids])
    offsets, items, problems = as_basket_sets(word_offsets, words)

    def first_line_with(item: int) -> int:
        return int(np.searchsorted(word_offsets, np.argmax(ids == item), side="right")) - 1

    if match := _NOT_FIMI.search(label_text):
        item = label_text.count("\n", 0, match.start())
        problems[first_line_with(item)] = (
            f"found {match[0]!r} in {labels[item][:40]!r}, but FIMI is bare items separated by spaces or tabs "
            "(for a table, pass --input-format csv)"
        )
    try:
        label_bytes.decode()
    except UnicodeDecodeError as error:
        problems[first_line_with(label_bytes.count(b"\n", 0, error.start))] = NOT_UTF8
    for line, comment in comments.items():
        if comment.startswith(b"@") and comment.decode(errors="ignore").encode() != comment:
            problems[line] = NOT_UTF8
    return offsets, items, comments, problems


def _without_comments(text: bytes) -> tuple[bytes, dict[int, bytes]]:
    """Return the text with comments and SPMF's headers made blank, and each of these lines by its number."""
    if not any(mark in text for mark in _COMMENT_MARKS):
        return text, {}
    lines = text.split(b"\n")
    comments = {number: line.strip() for number, line in enumerate(lines) if line.lstrip().startswith(_COMMENT_MARKS)}
    for number in comments:
        lines[number] = b""
    return b"\n".join(lines), comments


@kernel
def _split_words(text: Bytes, size: int) -> tuple[Longs, Ids, Ids]:
    """Split the first `size` bytes of `text` into lines and words. Return `offsets`, `starts` and `stops`.

    Word w is `text[starts[w]:stops[w]]`. Line n has the words from `offsets[n]` up to `offsets[n + 1]`.

    The lengths of words and lines cannot be predicted, so the loops have no branches. Each step writes an entry, and
    keeps it by adding a condition (0 or 1) to the count. An entry that is not kept is overwritten by the next step.
    """
    gaps = np.empty(size + 1, np.int32)  # the place of each space, tab and LF
    n_gaps = n_lines = n_words = word_start = 0
    for at in range(unsigned(size)):
        gaps[unsigned(n_gaps)] = at
        n_gaps += (text[at] == _SPACE) | (text[at] == _LF) | (text[at] == _TAB)
    offsets = np.empty(n_gaps + 2, np.int64)
    offsets[0] = 0
    starts = np.empty(n_gaps + 1, np.int32)
    stops = gaps  # the array can be shared, since each entry is read before it is overwritten
    for gap in range(n_gaps):
        word_stop = gaps[gap]
        starts[unsigned(n_words)], stops[unsigned(n_words)] = word_start, word_stop
        n_words += word_start < word_stop
        word_start = word_stop + 1
        offsets[unsigned(n_lines + 1)] = n_words
        n_lines += text[unsigned(word_stop)] == _LF
    return offsets[: n_lines + 1], starts[:n_words], stops[:n_words]

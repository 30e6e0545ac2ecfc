"""Reads JSON Lines, in which each line is a record as on the transaction topic."""

from collections.abc import Iterator

import numpy as np

from fifg_stream.model.baskets import NO_TIME, Baskets
from fifg_stream.model.source import INDEX_BITS, position
from fifg_stream.readers.read_report import BLANK, ReadReport
from fifg_stream.readers.settings import ReadSettings
from fifg_stream.readers.streams import Content
from fifg_stream.records.reader import Record, RecordReader

_SHAPE_HINT = "JSON Lines has one basket on each line; --items-field says where a record of another shape has its items"


def read_jsonl(content: Content, settings: ReadSettings, report: ReadReport) -> Iterator[Baskets]:
    """Yield a batch for each chunk of JSON Lines. At a bad line, yield the baskets before it and raise `InputError`."""
    reader = RecordReader(settings.clock, settings.fields, stamped=False)
    first_line = 1
    for chunk in content.chunks:
        lines = list(map(bytes.strip, chunk.splitlines()))
        # A line's number serves as its record's offset.
        baskets, rejects = reader.read([Record(n, NO_TIME, line) for n, line in enumerate(lines, first_line) if line])
        if rejects:
            bad = rejects[0]
            yield baskets.between(0, baskets.count_up_to(position(bad.offset)))
            raise report.refusal(f"{bad.reason} ({_SHAPE_HINT})" if bad.is_wrong_shape else bad.reason, bad.offset)
        yield baskets
        is_filled = np.fromiter(map(bool, lines), np.bool_, len(lines))
        n_baskets = np.bincount(((baskets.ends - 1) >> INDEX_BITS) - first_line, minlength=len(lines))
        report.skip(BLANK, first_line + np.flatnonzero(~is_filled))
        report.skip("nothing sold", first_line + np.flatnonzero(is_filled & (n_baskets == 0)))
        first_line += len(lines)
    report.note(*reader.warnings())

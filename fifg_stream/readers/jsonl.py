"""Reads JSON Lines, in which each line is a record as on the transaction topic."""

from collections.abc import Iterator

from fifg_stream.model.baskets import NO_TIME, Baskets
from fifg_stream.model.source import position
from fifg_stream.readers.read_report import BLANK, ReadReport
from fifg_stream.readers.records import KeylessReader
from fifg_stream.readers.settings import ReadSettings
from fifg_stream.readers.streams import Content
from fifg_stream.records.reader import Record

_SHAPE_HINT = "JSON Lines has one basket on each line; --items-field says where a record of another shape has its items"


def read_jsonl(content: Content, settings: ReadSettings, report: ReadReport) -> Iterator[Baskets]:
    """Yield a batch for each chunk of JSON Lines. At a bad line, yield the baskets before it and raise `InputError`."""
    reader = KeylessReader(settings, report)
    first_line = 1
    for chunk in content.chunks:
        lines = list(map(bytes.strip, chunk.splitlines()))
        # A line's number serves as its record's offset.
        baskets, bad = reader.read([Record(n, NO_TIME, line) for n, line in enumerate(lines, first_line) if line])
        if bad:
            yield baskets.between(0, baskets.count_up_to(position(bad.offset)))
            raise report.refusal(f"{bad.reason} ({_SHAPE_HINT})" if bad.is_wrong_shape else bad.reason, bad.offset)
        yield baskets
        report.skip(BLANK, [n for n, line in enumerate(lines, first_line) if not line])
        first_line += len(lines)
    reader.finish()

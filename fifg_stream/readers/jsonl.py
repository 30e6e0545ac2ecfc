"""JSON Lines to baskets: each line is a record, as on the transaction topic."""

from collections.abc import Iterable, Iterator

import numpy as np

from fifg_stream.model.baskets import NO_TIME, Baskets
from fifg_stream.model.position import INDEX_BITS, position
from fifg_stream.readers.read_report import BLANK, ReadReport
from fifg_stream.readers.settings import ReadSettings
from fifg_stream.records.reader import Record, RecordReader

_SHAPES = "JSON Lines has one basket on each line; --items-field says where a record of another shape has its items"


def read_jsonl(runs: Iterable[bytes], reading: ReadSettings, report: ReadReport) -> Iterator[Baskets]:
    """A batch for each run of lines. Every basket before a bad line is given before the error is raised."""
    reader, first, timed, timeless = RecordReader(reading.clock, reading.fields, stamped=False), 1, 0, 0
    for run in runs:
        lines = list(map(bytes.strip, run.splitlines()))
        records = [Record(number, NO_TIME, line) for number, line in enumerate(lines, first) if line]
        baskets, rejects = reader.read(records)
        if rejects:
            yield baskets.between(0, baskets.count_up_to(position(rejects[0].offset)))
            reason = rejects[0].reason
            is_of_shape = reason.startswith(("not valid JSON", "a basket is", "an item is text"))
            raise report.refusal(f"{reason} ({_SHAPES})" if is_of_shape else reason, rejects[0].offset)
        yield baskets
        is_blank, is_used = np.fromiter(map(len, lines), np.int64, len(lines)) == 0, np.zeros(len(lines), np.bool_)
        is_used[(baskets.ends - 1 >> INDEX_BITS) - first] = True
        report.skip(BLANK, first + np.flatnonzero(is_blank))
        report.skip("nothing sold", first + np.flatnonzero(~is_blank & ~is_used))
        first += len(lines)
        with_times = 0 if baskets.times_ms is None else int(np.count_nonzero(baskets.times_ms != NO_TIME))
        timed, timeless = timed + with_times, timeless + len(baskets) - with_times
    if timed and timeless:
        report.note(f"Only {timed:,} of the baskets have a time, so they cannot be selected by time.")
    for warning in reader.warnings():
        report.note(warning)

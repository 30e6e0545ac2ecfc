from dataclasses import dataclass
from pathlib import Path

import pytest

from fifg_stream.model.columns import RECEIPT, SEGMENT, TIME
from fifg_stream.model.receipts import ONE_UNIT, quantities, sold
from fifg_stream.model.source import position
from fifg_stream.readers.files import find_inputs
from fifg_stream.readers.inputs import read_baskets
from fifg_stream.readers.read_report import ReadReport
from fifg_stream.readers.settings import ReadSettings


@dataclass
class Read:
    """What reading a file gave. The first three lists are of what was sold, and `said` is the summary."""

    baskets: list
    times: list
    segments: list
    names: dict
    said: str
    batches: list

    @property
    def ids(self):
        """The receipt id of every entry, whether or not it sold anything."""
        return [text for batch in self.batches for text in batch.labels(RECEIPT)]

    @property
    def quantities(self):
        """The net quantity of each item of every entry, in units."""
        entries = []
        for batch in self.batches:
            amounts = iter(quantities(batch).tolist())
            entries += [{item: next(amounts) / ONE_UNIT for item in items} for items in batch.as_lists()]
        return entries


@pytest.fixture
def read(caplog):
    """Return a function that saves text or bytes as a file and reads its baskets, `step` bytes at a time."""

    def call(content, name="sales.csv", step=1 << 21, **options):
        Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
        report = ReadReport(name)
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr("fifg_stream.readers.files.CHUNK_BYTES", step)
            patch.setattr("fifg_stream.readers.tables.delimited._HEAD_BYTES", max(step, 64))
            batches = list(read_baskets(find_inputs([Path(name)])[0], ReadSettings(**options), report))
        ends = [end for batch in batches for end in batch.ends.tolist()]
        assert ends == [position(number + 1) for number in range(len(ends))]
        caplog.clear()
        with caplog.at_level("INFO", "fifg_stream"):
            report.log()
        baskets = list(map(sold, batches))
        return Read(
            [basket for batch in baskets for basket in batch.as_lists()],
            [time for batch in baskets for time in batch.numbers(TIME).tolist()],
            [segment for batch in baskets for segment in batch.labels(SEGMENT)],
            report.names,
            "\n".join(caplog.messages),
            batches,
        )

    return call

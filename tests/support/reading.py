from dataclasses import dataclass
from pathlib import Path

import pytest

from fifg_stream.model.baskets import NO_TIME
from fifg_stream.model.source import position
from fifg_stream.readers.files import find_inputs
from fifg_stream.readers.inputs import read_baskets
from fifg_stream.readers.read_report import ReadReport
from fifg_stream.readers.settings import ReadSettings


@dataclass
class Read:
    """What reading a file gave. `said` is the summary that was logged."""

    baskets: list
    times: list
    segments: list
    names: dict
    said: str
    batches: list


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
        return Read(
            [basket for batch in batches for basket in batch.as_lists()],
            [t for b in batches for t in ([NO_TIME] * len(b) if b.times_ms is None else b.times_ms.tolist())],
            [segment for batch in batches for segment in batch.labels("segment")],
            report.names,
            "\n".join(caplog.messages),
            batches,
        )

    return call

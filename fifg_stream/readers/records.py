"""What the readers of JSON Lines and of Python dicts share. Both read their input as records that have no keys."""

from collections.abc import Sequence

import numpy as np

from fifg_stream.model.baskets import Baskets
from fifg_stream.model.columns import ACTION
from fifg_stream.model.receipts import Action
from fifg_stream.readers.read_report import ReadReport
from fifg_stream.readers.settings import ReadSettings
from fifg_stream.records.reader import Record, RecordReader
from fifg_stream.records.rejects import Reject


class KeylessReader:
    """Reads the records of one file or one Python iterable, and reports those that it passes over."""

    def __init__(self, settings: ReadSettings, report: ReadReport) -> None:
        if settings.fields.id_is_key:
            raise report.refusal("only Kafka's records have keys, so give --id-field the path of the receipt's id")
        self._reader = RecordReader(settings.clock, settings.fields, stamped=False)
        self._report = report

    def read(self, records: Sequence[Record]) -> tuple[Baskets, Reject | None]:
        """Return the entries that are not passed over, and the first reject. Offsets serve as line numbers."""
        entries, rejects, passed = self._reader.read_with_reasons(records)
        for reason, offsets in passed.items():
            self._report.skip(reason, np.unique(offsets))
        if passed:
            entries = entries.where(entries.numbers(ACTION) != Action.PASS)
            if (entries.numbers(ACTION) == Action.WHOLE).all():
                entries = entries.without(ACTION)
        return entries, next(iter(rejects), None)

    def finish(self) -> None:
        """Add to the report whatever suggests that an option is wrong or missing."""
        self._report.note(*self._reader.warnings(at_end=True))

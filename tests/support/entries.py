"""Reads records with the options that a user would give, and shows the entries plainly."""

import json
from typing import NamedTuple

from fifg_stream.model.receipts import ONE_UNIT, Action, quantities
from fifg_stream.options.loading import read_settings_of
from fifg_stream.records.reader import Record, RecordReader
from fifg_stream.records.rejects import NotABasket

NOW = 1_772_357_400_000  # 2026-03-01T09:30:00Z


class Seen(NamedTuple):
    action: str
    id: str = ""
    items: dict = {}  # noqa: RUF012
    segment: str = ""


class TableDecoder:
    """Decodes a record that starts with byte 0 by looking it up."""

    first_bytes = (0,)

    def __init__(self, table):
        self.table = table

    def decode(self, value):
        found = self.table.get(value, NotABasket("no such schema"))
        if isinstance(found, Exception):
            raise found
        return found


def reader_of(**options):
    settings = read_settings_of(options)
    return RecordReader(settings.clock, settings.fields)


def records_of(values, keys=None):
    """Return a record for each value. Bytes and None go as they are, and anything else as JSON."""
    encoded = [value if isinstance(value, bytes | None) else json.dumps(value).encode() for value in values]
    return [Record(n, NOW, value, keys[n] if keys else None) for n, value in enumerate(encoded)]


def seen(entries):
    amounts = iter((quantities(entries) / ONE_UNIT).tolist())
    columns = (
        entries.numbers("action").tolist(),
        entries.labels("receipt"),
        entries.as_lists(),
        entries.labels("segment"),
    )
    return [
        Seen(Action(action).name, receipt, {item: next(amounts) for item in items}, segment)
        for action, receipt, items, segment in zip(*columns, strict=True)
    ]


def outcomes(values, keys=None, **options):
    """Return, in order, a `Seen` for each entry and the reason for each reject."""
    entries, rejects = reader_of(**options).read(records_of(values, keys))
    by_end = [*zip(entries.ends.tolist(), seen(entries), strict=True), *((one.end, one.reason) for one in rejects)]
    return [outcome for _, outcome in sorted(by_end)]

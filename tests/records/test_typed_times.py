"""Times whose type says that they are times: msgpack timestamps, and what a schema's logical types decode to."""

import random
from datetime import UTC, date, datetime
from zoneinfo import ZoneInfo

import msgpack
import pytest

from fifg_stream.parsing.settings import FieldPaths, TimeFormat
from fifg_stream.records.decoders import Decoders
from fifg_stream.records.reader import Record, RecordReader
from tests.support.entries import NOW, TableDecoder, outcomes, records_of

HOUR = 3_600_000
formats = pytest.mark.parametrize("pattern", [None, "seconds", "%Y%m%d"])


@formats
def test_a_msgpack_timestamp_of_each_size(pattern):
    rng = random.Random(4)
    seconds = [rng.randrange(10**9, limit) for limit in (2**32, 2**34, 10**11) for _ in range(30)]
    stamps = [msgpack.Timestamp(second, rng.choice([0, rng.randrange(10**9)])) for second in seconds]
    assert {len(stamp.to_bytes()) for stamp in stamps} == {4, 8, 12}
    record = Record(0, -1, msgpack.packb({"baskets": [{"time": stamp, "items": []} for stamp in stamps]}))
    entries, _ = RecordReader(TimeFormat(format=pattern), FieldPaths(), stamped=False).read([record])
    assert entries.times_ms.tolist() == [stamp.to_unix_nano() // 10**6 for stamp in stamps]


@pytest.mark.parametrize(
    ("time", "reason"),
    [
        (msgpack.Timestamp(-5), "before 1980"),
        (msgpack.Timestamp(2**63 - 1), "a day past"),
        (msgpack.ExtType(5, bytes(4)), "neither ISO 8601"),
    ],
)
def test_a_bad_timestamp_is_rejected(time, reason):
    whole = msgpack.packb({"items": [], "time": time})
    bad, cut = outcomes([whole, whole[:-1]])
    assert (reason in bad, "not valid msgpack" in cut) == (True, True)


@formats
def test_a_time_with_no_zone_is_in_the_given_one(pattern):
    times = [datetime(2026, 3, 1, 9, 30, tzinfo=UTC), datetime(2026, 3, 1, 10, 30), date(2026, 3, 1)]
    table = {bytes([0, n]): {"items": [], "time": time} for n, time in enumerate(times)}
    time_format = TimeFormat(ZoneInfo("Europe/Paris"), pattern)
    entries, _ = RecordReader(time_format, FieldPaths(), decoders=Decoders(TableDecoder(table))).read(records_of(table))
    assert entries.times_ms.tolist() == [NOW, NOW, NOW - 10.5 * HOUR]

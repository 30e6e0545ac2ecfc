import base64
import json
import re
from datetime import UTC, timedelta, timezone

import msgpack
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fifg_stream.granulation.codec import decode, encode
from fifg_stream.granulation.granulator import SourceGranulator
from fifg_stream.granulation.granule import ClosedBy
from fifg_stream.granulation.settings import ColRule, GranuleSettings
from fifg_stream.model.source import position
from fifg_stream.parsing.settings import FieldPaths, TimeFormat
from fifg_stream.producers.synthetic import SyntheticFeed
from fifg_stream.records.reader import Record, RecordReader
from fifg_stream.records.rejects import reject_record
from fifg_stream.records.writer import pack_records
from tests.support.build import SOURCE, batch, random_baskets

NOW = 1_772_357_400_000  # 2026-03-01T09:30:00Z
both = pytest.mark.parametrize("dump", [lambda v: json.dumps(v).encode(), msgpack.packb], ids=["json", "msgpack"])


def read(values, zone=UTC, start=0):
    return RecordReader(TimeFormat(zone), FieldPaths()).read(
        [Record(offset, NOW, value) for offset, value in enumerate(values)], start
    )


def segments(baskets):
    return [baskets.labels("segment").names[i] for i in baskets.labels("segment").ids]


@both
def test_the_three_shapes(dump):
    full = {"items": ["oil"], "time": "2026-03-01T08:30:00Z", "segment": " leeds", "till": 4}
    baskets, rejects = read(map(dump, [["tea", "jam"], full, {"baskets": [[], full, {"items": [7], "segment": 12}]}]))
    assert baskets.as_lists() == [["tea", "jam"], ["oil"], [], ["oil"], ["7"]]
    assert baskets.times_ms.tolist() == [NOW, NOW - 3_600_000, NOW, NOW - 3_600_000, NOW]
    assert segments(baskets) == ["", "leeds", "", "leeds", "12"]
    assert baskets.ends.tolist() == [position(1), position(2), position(2, 1), position(2, 2), position(3)]
    assert rejects == []


@both
def test_items_are_trimmed_text(dump):
    baskets, _ = read([dump([7, "7", " 7 ", "007", "NA", "Tea", "tea", None, "", "  "])])
    assert baskets.as_lists() == [["7", "007", "NA", "Tea", "tea"]]


@pytest.mark.parametrize("time", ["2026-03-01T10:30:00", "2026-03-01 04:30:00-05:00", NOW, float(NOW), None])
def test_times(time):
    baskets, _ = read([json.dumps({"items": [], "time": time}).encode()], timezone(timedelta(hours=1)))
    assert baskets.times_ms.tolist() == [NOW]


def test_reading_resumes_inside_a_packed_record():
    baskets, rejects = read([b'{"baskets": [["a"], 1, ["b"], 2]}', b'["c"]'], start=position(0, 2))
    assert baskets.as_lists() == [["b"], ["c"]]
    assert baskets.ends.tolist() == [position(0, 3), position(2)]
    assert [(r.index, r.end, r.original) for r in rejects] == [(3, position(1), b"2")]


def nested(levels):
    return {"items": ["tea"], "note": json.loads("[" * (levels - 1) + "]" * (levels - 1))}


BAD_BASKETS = [
    (nested(101), "nested more than 100"),
    ({"things": ["tea"]}, "a basket is a list"),
    ({"items": "tea"}, "a basket is a list"),
    ([1, True], "not true or false"),
    ([1, 1.5], "not 1.5"),
    ([1, 2.0**53], "may have been rounded"),
    ([["tea"]], "not a list"),
    (["x" * 1001], "1,001 bytes"),
    (list(range(20_001)), "20,001 distinct items"),
    ({"items": [], "segment": ["a"]}, "a segment is text"),
    ({"items": [], "segment": "x" * 1001}, "segment's label"),
    ({"items": [], "time": NOW // 1000}, "before 1980"),
    ({"items": [], "time": NOW + 86_400_001}, "a day past"),
    ({"items": [], "time": "01/02/2026"}, "neither ISO 8601"),
    ({"items": [], "time": float("nan")}, "neither ISO 8601"),
    ({"items": [], "time": "20231101120000000000"}, "neither ISO 8601"),
    ({"items": [], "time": True}, "neither ISO 8601"),
]


@both
@pytest.mark.parametrize(("bad", "reason"), BAD_BASKETS, ids=[reason for _, reason in BAD_BASKETS])
def test_a_bad_basket_takes_no_other_with_it(dump, bad, reason):
    baskets, rejects = read(map(dump, [[1], bad, {"baskets": [["jam"], bad, ["oil"]]}]))
    assert baskets.as_lists() == [["1"], ["jam"], ["oil"]]
    assert [(r.offset, r.index, reason in r.reason) for r in rejects] == [(1, None, True), (2, 1, True)]
    assert [r.original for r in rejects] == [dump(bad)] * 2


@both
def test_nesting_up_to_the_limit_is_taken(dump):
    assert read([dump(nested(100))])[0].as_lists() == [["tea"]]


@both
def test_text_that_is_not_utf_8_costs_only_its_own_basket(dump):
    baskets, (reject,) = read([dump({"baskets": [["jam"], ["thX"], ["oil"]]}).replace(b"X", b"\xe9")])
    assert (baskets.as_lists(), reject.index) == ([["jam"], ["oil"]], 1)
    assert "not valid Unicode" in reject.reason


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-32"])
def test_json_that_is_not_utf_8_is_rejected(encoding):
    baskets, (reject,) = read(['["thé"]'.encode(encoding), '["thé"]'.encode("utf-8-sig")])
    assert (baskets.as_lists(), reject.reason[:14]) == ([["thé"]], "not valid JSON")


def test_a_byte_order_mark_passes_beside_text_that_is_not_utf_8():
    baskets, (reject,) = read([b'\xef\xbb\xbf{"baskets": [["th\xe9"], ["oil"]]}'])
    assert (baskets.as_lists(), reject.index) == ([["oil"]], 0)


def test_a_reject_says_whether_its_shape_is_wrong():
    wrong = [b"7", b"{}", b"[1.5]", b'{"baskets": [7]}']
    others = [b"", b"\x92", b"[" * 5000, b'["\\ud800"]', b'{"items": [], "segment": 1.5}', b'{"items": [], "time": 1}']
    assert [reject.is_wrong_shape for reject in read(wrong + others)[1]] == [True] * len(wrong) + [False] * len(others)


BAD_RECORDS = [
    (None, "tombstone"),
    (b"", "empty"),
    (b"\x00\x00\x00\x00\x01abc", "schema-registry"),
    (b"tea jam", "not valid JSON"),
    (b"[" * 100_000 + b"]" * 100_000, "nested more than 100"),
    (b"\x91" * 100_000, "not valid msgpack"),
    (b"\x82\xa5items\x90\xa1x" + b"\x91" * 100_000 + b"\x90", "nested more than 100"),
    (b"\x92\xa3tea", "not valid msgpack"),
    (b'["\\ud800"]', "not valid Unicode"),
    (b'{"items": [], "baskets": []}', "both"),
    (msgpack.packb({"baskets": [[]] * 65_537}), "limit of 65,536"),
]


@pytest.mark.parametrize(("value", "reason"), BAD_RECORDS, ids=[reason for _, reason in BAD_RECORDS])
def test_a_bad_record_is_rejected_with_its_reason_and_its_first_64_kib(value, reason):
    baskets, (reject,) = read([b'["tea"]', value, b'["jam"]'])
    assert baskets.as_lists() == [["tea"], ["jam"]]
    fields = json.loads(reject_record(reject, "sales", 3))
    assert reason in fields["reason"]
    assert (fields["topic"], fields["partition"], fields["offset"]) == ("sales", 3, 1)
    assert base64.b64decode(fields["original_base64"]) == (value or b"")[:65_536]


anything = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(-(2**63), 2**63)
    | st.floats()
    | st.text(max_size=3)
    | st.binary(max_size=2),
    lambda inner: st.lists(inner) | st.dictionaries(st.sampled_from(["items", "time", "segment", 1, b"x"]), inner),
)


@given(st.lists(anything), st.lists(st.binary(max_size=12)))
def test_every_entry_is_a_basket_or_a_reject(entries, noise):
    baskets, rejects = read([*noise, *map(msgpack.packb, entries), msgpack.packb({"baskets": entries})])
    ends = [*baskets.ends.tolist(), *(reject.end for reject in rejects)]
    assert len(ends) == len(set(ends)) == len(noise) + 2 * len(entries)


def plainly_read(value):
    """The baskets in a msgpack record whose times and segments are all good, by way of msgpack's own decoder."""
    try:
        value = msgpack.unpackb(value, strict_map_key=False, unicode_errors="surrogateescape")
    except ValueError:
        return []
    if type(value) is dict and type(value.get("baskets")) is list:
        entries = [] if "items" in value else value["baskets"]
    else:
        entries = [value]
    lists = [entry.get("items") if type(entry) is dict else entry for entry in entries]
    good = [items for items in lists if type(items) is list and {*map(type, items)} <= {str, int, type(None)}]
    labels = [[str(item).strip() for item in items if item is not None] for items in good]
    return [[*filter(None, dict.fromkeys(some))] for some in labels if not re.search("[\udc80-\udcff]", "".join(some))]


items = st.lists(
    st.sampled_from(["tea", " tea", "a long label, past eight", "x" * 40, "y" * 300, 7, -200, 2**40, None])
)
good_baskets = items | st.fixed_dictionaries({"items": items}, optional={"note": anything, "itemsx": items})
good_records = good_baskets | st.fixed_dictionaries({"baskets": st.lists(good_baskets)}, optional={"note": anything})


@pytest.mark.slow
@settings(max_examples=1500)
@given(good_records, st.lists(st.tuples(st.integers(1, 60), st.integers(0, 2), st.binary(max_size=2)), max_size=2))
def test_damaged_msgpack_gives_the_baskets_that_msgpacks_own_decoder_finds(record, edits):
    value = msgpack.packb(record)
    for at, length, other in edits:
        value = value[:at] + other + value[at + length :]
    try:
        expected = plainly_read(value)
    except TypeError:  # a list as a key, which only that decoder minds
        return
    assert read([b"\x91\x01", value, b"\x91\x02"])[0].as_lists() == [["1"], *expected, ["2"]]


@pytest.mark.parametrize("most", [5, 1000])
def test_a_reader_that_remembers_labels_reads_as_a_new_one_does(monkeypatch, most):
    monkeypatch.setattr("fifg_stream.records.vocabulary._MOST_VALUES", most)
    reader, granulator = (
        RecordReader(TimeFormat(), FieldPaths()),
        SourceGranulator(SOURCE, GranuleSettings(ColRule.for_size(20))),
    )
    sent, encoded = [], []
    for offset in range(40):
        sent += (some := random_baskets(7, offset, items=3 * offset + 3))
        record = Record(offset, NOW, msgpack.packb({"baskets": [*some, [1.5], [f" {some[0][0]}"]]}))
        sent.append(some[0][:1])
        baskets, (reject,) = reader.read([record])
        assert reject.reason == "an item is text or a whole number, not 1.5"
        encoded += map(encode, granulator.push(baskets))
    encoded += map(encode, granulator.close(ClosedBy.END))
    assert [basket for one in encoded for basket in decode(one).baskets.as_lists()] == sent


@pytest.mark.parametrize(("pack", "sizes"), [(1, [1] * 25), (10, [10, 10, 5]), (1000, [25])])
def test_packed_records_read_back(pack, sizes):
    baskets = random_baskets(25, 1)
    values, counted = zip(*pack_records([batch(baskets[:7]), batch(baskets[7:])], pack), strict=True)
    assert list(counted) == sizes
    assert read(values)[0].as_lists() == baskets


def test_times_and_segments_survive_packing():
    (feed,) = SyntheticFeed(100, 1, NOW).baskets()
    baskets, _ = read(value for value, _ in pack_records([feed], 30))
    assert (baskets.as_lists(), segments(baskets)) == (feed.as_lists(), segments(feed))
    assert baskets.times_ms.tolist() == feed.times_ms.tolist()


def test_a_pack_too_large_for_kafka_is_split():
    records = list(pack_records([batch([["x" * 1000]] * 2500)], 2500))
    assert sum(n for _, n in records) == 2500
    assert max(len(value) for value, _ in records) < (1 << 20) - 1000

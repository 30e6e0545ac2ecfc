"""A feed's own records, live and as JSON Lines."""

import json

import msgpack
import pytest

from fifg_stream.errors import InputError
from fifg_stream.model.baskets import NO_TIME
from fifg_stream.model.receipts import sold
from fifg_stream.options.loading import read_settings_of
from fifg_stream.parsing.settings import FieldPaths, TimeFormat
from fifg_stream.records.reader import Record, RecordReader
from fifg_stream.records.writer import pack_records
from tests.support.entries import Seen, seen

NOW = 1_772_357_400_000
FIELDS = FieldPaths("lines.sku", "lines.qty", {"time": "paid.at", "segment": "shop"})
ORDER = {
    "order": 1,
    "shop": "leeds",
    "paid": {"at": "2026-03-01T08:30:00Z"},
    "lines": [{"sku": "0042", "qty": 2}, {"sku": 7, "qty": "0,5"}, {"sku": "back", "qty": -1}, {"coupon": 5}],
}
RETURN = {"lines": [{"sku": "0042", "qty": -2}]}
both = pytest.mark.parametrize("dump", [lambda v: json.dumps(v).encode(), msgpack.packb], ids=["json", "msgpack"])


def live(values, fields=FIELDS, **time_format):
    return RecordReader(TimeFormat(**time_format), fields).read(
        [Record(n, NOW, value) for n, value in enumerate(values)]
    )


@both
def test_paths_pass_through_lists_and_a_return_is_passed_over(dump):
    baskets, rejects = live(map(dump, [ORDER, RETURN, {"lines": []}, {"baskets": [RETURN, ORDER, RETURN]}]))
    assert len(baskets) == 6
    baskets = sold(baskets)
    assert (baskets.as_lists(), rejects) == ([["0042", "7"], [], ["0042", "7"]], [])
    assert list(baskets.labels("segment")) == ["leeds", "", "leeds"]
    assert baskets.times_ms.tolist() == [NOW - 3_600_000, NOW, NOW - 3_600_000]


@both
@pytest.mark.parametrize(
    ("bad", "reason"),
    [
        ({"items": ["tea"]}, "no 'lines.sku'"),
        ({"lines": [{"id": 1}]}, "no 'lines.sku'"),
        ([ORDER, ORDER], "a list of baskets"),
        (["tea"], "no 'lines.sku'"),
        ({"lines": [{"sku": 1}]}, "'lines.qty' is missing"),
        ({"lines": [{"sku": 1, "qty": True}]}, "not a number"),
        ({"lines": [{"sku": [1, 2], "qty": 1}]}, "one 'lines.qty' for each item"),
        ({"lines": [{"sku": {"id": 1}, "qty": 1}]}, "not a map"),
        (ORDER | {"shop": ["a", "b"]}, "several values"),
    ],
)
def test_a_record_that_does_not_fit_is_rejected_as_it_was_sent(dump, bad, reason):
    baskets, rejects = live(map(dump, [bad, {"baskets": [ORDER, bad]}]))
    assert len(baskets) == 1
    assert [(r.index, reason in r.reason, r.original) for r in rejects] == [(i, True, dump(bad)) for i in (None, 1)]


@pytest.mark.parametrize("value", [b"\x81\x90\x90", b"\x92\xa3tea", b"\x91" * 5000 + b"\x90", b"7", b"[" * 5000])
def test_an_undecodable_record_is_rejected(value):
    assert [reject.original for reject in live([value])[1]] == [value]


def test_other_fields_leave_the_usual_shapes_alone():
    records = [b'["tea"]', b'{"items": ["jam"], "ts": 1772357399}', b'{"items": "oil"}', b"7"]
    baskets, rejects = live(records, FieldPaths(columns={"time": "ts"}), format="seconds")
    assert (baskets.as_lists(), baskets.times_ms.tolist(), len(rejects)) == ([["tea"], ["jam"]], [NOW, NOW - 1000], 2)


@both
@pytest.mark.parametrize("time", ["31/02/2026", {"$date": 5}, True, 7])
def test_a_time_that_does_not_fit_the_format_is_quoted_and_costs_only_its_basket(dump, time):
    entries = [{"items": [1], "time": time}, {"items": [2], "time": "01/03/2026 09:30"}]
    baskets, (reject,) = live([dump({"baskets": entries})], FieldPaths(), format="dmy")
    assert (baskets.times_ms.tolist(), reject.original) == ([NOW], dump(entries[0]))
    assert reject.reason.startswith(f"the time {str(time)!r} does not fit --time-format dmy")


@pytest.mark.parametrize("step", [7, 1000])
def test_json_lines_of_every_shape(read, step):
    text = (
        '["tea", 7]\r\n\r\n{"items": ["jam"], "time": "2026-03-01T09:30Z", "segment": "york"}\n{"baskets": [[], [1]]}'
    )
    found = read(text, "f.jsonl", step)
    assert (found.baskets, found.segments) == ([["tea", "7"], ["jam"], [], ["1"]], ["", "york", "", ""])
    assert found.times == [NO_TIME, NOW, NO_TIME, NO_TIME]
    assert "Skipped 1 line (blank): 2\nQuestions about a period will leave out the 3" in found.said


def test_json_lines_of_a_feeds_own_shape(read):
    found = read(
        "\n".join(map(json.dumps, [ORDER, RETURN])),
        "feed.log",
        fields=FieldPaths("lines.sku", "lines.qty", {"segment": "shpo"}),
    )
    assert found.baskets == [["0042", "7"]]
    assert "Skipped 1 line (nothing sold): 2\nNo record so far has 'shpo'" in found.said


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("[", "not valid JSON"),
        (json.dumps(ORDER), ".*--items-field"),
        ("[" * 5000 + "]" * 5000, "it is nested more than 100"),
    ],
    ids=["cut", "shape", "deep"],
)
def test_a_bad_line_is_refused_with_its_number(read, line, cause):
    with pytest.raises(InputError, match=f"f.jsonl, line 3: {cause}"):
        read(f'["tea"]\n\n{line}\n["jam"]\n', "f.jsonl")


def test_a_basket_with_no_time_is_replayed_with_none():
    records = [Record(0, NO_TIME, b'{"baskets": [["a"], {"items": ["b"], "time": 1772357300000}]}')]
    baskets, _ = RecordReader(TimeFormat(), FieldPaths(), stamped=False).read(records)
    again, _ = live([value for value, _ in pack_records([baskets], 1)], FieldPaths())
    assert again.times_ms.tolist() == [NOW, 1772357300000]


@pytest.mark.parametrize("step", [7, 1000])
def test_json_lines_drop_what_is_passed_over_and_say_why(read, step):
    sale = {"type": "sale", "no": 1, "sku": "tea"}
    lines = [sale, {"type": "cart"}, {"baskets": [sale, {}]}, sale | {"sku": None}, {"type": "void", "no": 1}]
    options = {"items_field": "sku", "id_field": "no", "lines": True, "only": "type=sale", "delete_when": "type=void"}
    found = read("\n".join(map(json.dumps, lines)), "f.jsonl", step, fields=read_settings_of(options).fields)
    assert [one for batch in found.batches for one in seen(batch)] == [Seen("LINE", "1", {"tea": 1})] * 2 + [
        Seen("VOID", "1")
    ]
    assert not any("sent" in batch.columns for batch in found.batches)
    assert "1 line (by --only): 2\nSkipped 1 line (in part: by --only): 3\nSkipped 1 line (no item): 4" in found.said


@pytest.mark.parametrize("options", [{"id_field": "@key"}, {"envelope": "debezium"}])
def test_a_file_has_no_keys(read, options):
    with pytest.raises(InputError, match="only Kafka's records have keys"):
        read("[]", "f.jsonl", fields=read_settings_of(options).fields)

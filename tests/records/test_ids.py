"""Receipts' ids, in our own shapes, at a path and in the Kafka key."""

import json
import random
from decimal import Decimal
from uuid import UUID

import msgpack
import pytest

from fifg_stream.errors import TransientError
from fifg_stream.model.baskets import NO_TIME
from fifg_stream.parsing.settings import FieldPaths, TimeFormat
from fifg_stream.records.decoders import Decoders
from fifg_stream.records.reader import RecordReader
from tests.support.entries import NOW, Seen, TableDecoder, outcomes, reader_of, records_of, seen

TEA = {"tea": 1}


@pytest.mark.parametrize("options", [{}, {"time_format": "dmy"}], ids=["walker", "fields"])
def test_an_id_is_its_text_without_outer_spaces(options):
    rng = random.Random(1)
    numbers = [sign * (2**bits + step) for bits in range(64) for step in (-1, 0) for sign in (1, -1)]
    texts = ["".join(rng.choices("a7 \n\x1f\x7fé\u2003", k=rng.randrange(5))) for _ in range(500)]
    ids = [*numbers, 2**64 - 1, *(10**n for n in range(19)), *texts, "x" * 40, "y" * 300, None]
    record = msgpack.packb({"baskets": [{"items": [], "receipt": one} for one in ids]})
    entries, rejects = reader_of(**options).read(records_of([record]))
    expected = ["" if one is None else str(one).strip() for one in ids]
    assert (list(entries.labels("receipt")), rejects) == (expected, [])
    assert entries.numbers("sent").tolist() == [NOW if one else NO_TIME for one in expected]


def test_a_signed_integer_that_is_not_negative_is_the_same_id():
    values = [b"\x82\xa5items\x90\xa7receipt" + number for number in (b"\xd0\x07", b"\xd3" + (7).to_bytes(8))]
    assert [one.id for one in outcomes(values)] == ["7", "7"]


@pytest.mark.parametrize(
    ("bad", "reason"), [(1.5, "not 1.5"), (True, "not true"), ({}, "not a map"), ("\ud800", "Unicode")]
)
def test_a_bad_id_costs_only_its_entry(bad, reason):
    first, rejected, last = outcomes([{"baskets": [{"items": ["tea"], "receipt": one} for one in (1, bad, "é")]}])
    assert (first, reason in rejected, last) == (Seen("WHOLE", "1", TEA), True, Seen("WHOLE", "é", TEA))


def test_a_feed_with_no_ids_has_no_more_columns():
    entries, _ = reader_of().read(records_of([["tea"], {"items": [], "receipt": None}]))
    assert (set(entries.columns), entries.line_columns) == ({"time", "segment"}, {})


def test_with_items_field_a_receipt_is_an_id_only_if_it_is_named():
    line = {"receipt": 7, "sku": "tea"}
    assert outcomes([line], items_field="sku") == [Seen("WHOLE", "", TEA)]
    assert outcomes([line], items_field="sku", id_field="receipt") == [Seen("WHOLE", "7", TEA)]


@pytest.mark.parametrize(
    "record", [["tea"], {"items": [], "receipt": 1}, {"items": [], "no": None}, {"items": [], "no": " "}]
)
def test_a_record_that_lacks_the_named_id_is_rejected(record):
    assert outcomes([record], id_field="no") == ["it has no 'no', which is where --id-field looks"]


def ids_of(keys, decoders=Decoders()):  # noqa: B008
    reader = RecordReader(TimeFormat(), FieldPaths(id="@key"), decoders=decoders)
    entries, rejects = reader.read(records_of([["tea"]] * len(keys), keys))
    assert rejects == []
    return list(entries.labels("receipt"))


def test_a_key_is_one_id_however_it_is_written():
    framed = {b"\0\0\0\0\1a": {"id": 7}, b"\0\0\0\0\2a": Decimal("7.00")}
    wrapped = json.dumps({"schema": {"type": "struct"}, "payload": {"id": 7}}).encode()
    keys = [b"7", b'"7"', b'{"id":7}', b'{ "id": "7" }', wrapped, (7).to_bytes(8), (7).to_bytes(4), *framed]
    assert ids_of(keys, Decoders(TableDecoder(framed))) == ["7"] * len(keys)
    assert len(set(ids_of([b'{"shop": 1, "no": 2}', b'{"no":2,"shop":1}']))) == 1
    assert ids_of(["Café 1".encode(), b"{1", (1 << 30).to_bytes(8)]) == ["Café 1", "{1", str(1 << 30)]


def test_different_keys_are_different_ids():
    rng = random.Random(2)
    keys = {rng.randbytes(rng.choice([1, 2, 3, 8, 16])) for _ in range(3000)}
    keys |= {b"a", b" a", b"a ", b"a\n", b" ", b'{"a": 1, "b": 23}', b'{"a": 12, "b": 3}'}
    assert len(set(ids_of(list(keys), Decoders(TableDecoder({}))))) == len(keys)


@pytest.mark.parametrize("key", [None, b"", b'{"id": null}', b'{"schema": null, "payload": null}'])
def test_a_record_with_no_key_is_rejected(key):
    assert (
        outcomes([["tea"], None], [key, key], id_field="@key")
        == ["it has no key, which is where --id-field @key looks"] * 2
    )


def test_a_packed_record_has_a_key_only_as_one_receipt_or_as_its_lines():
    one, two = {"baskets": [["tea"]]}, {"baskets": [["tea"], ["tea"]]}
    whole, rejected = outcomes([one, two], [b"1", b"2"], id_field="@key")
    assert (whole, "packed record" in rejected) == (Seen("WHOLE", "1", TEA), True)
    assert outcomes([two], [b"2"], id_field="@key", lines=True) == [Seen("LINE", "2", TEA)] * 2


def test_a_tombstone_voids_only_by_its_key():
    entries, _ = reader_of(id_field="@key").read(records_of([None], [b"7"]))
    assert (seen(entries), entries.times_ms.tolist()) == ([Seen("VOID", "7")], [NOW])
    assert "tombstone" in outcomes([None], [b"7"], id_field="order")[0]


def test_an_id_or_an_item_may_be_a_uuid_or_a_whole_decimal():
    uuid = UUID(int=5)
    table = {
        b"\0a": {"receipt": uuid, "items": [Decimal("7.0"), uuid, Decimal("1E+30")], "qty": [Decimal("0.5"), 1.5, 1]}
    }
    for paths in (FieldPaths(), FieldPaths(quantity="qty")):
        entries, _ = RecordReader(TimeFormat(), paths, decoders=Decoders(TableDecoder(table))).read(records_of(table))
        assert seen(entries) == [Seen("WHOLE", str(uuid), {"7": 1, str(uuid): 1, str(10**30): 1})]


@pytest.mark.parametrize("failing", [b"\0\0\0\0\1key", b"\0\0\0\0\2value"])
def test_a_registry_that_is_down_leaves_the_reader_as_it_was(failing):
    table = {b"\0\0\0\0\1key": 2, b"\0\0\0\0\2value": {"items": ["jam"]}}
    decoder = TableDecoder(table | {failing: TransientError("down")})
    reader = RecordReader(TimeFormat(), FieldPaths(columns={"segment": "shop"}, id="@key"), decoders=Decoders(decoder))
    records = records_of([{"items": ["tea"], "shop": "york"}, b"\0\0\0\0\2value"], [b"1", b"\0\0\0\0\1key"])
    for _ in range(5):
        with pytest.raises(TransientError):
            reader.read(records)
    assert reader.warnings(at_end=True) == []
    decoder.table = table
    assert seen(reader.read(records)[0]) == [Seen("WHOLE", "1", TEA, "york"), Seen("WHOLE", "2", {"jam": 1})]

"""Stores and granules that a released version wrote keep opening. Never write those files again."""

import json
import shutil
import struct
from itertools import accumulate, islice
from pathlib import Path

import msgpack
import pytest
import zstandard

from fifg_stream.granulation.codec import decode
from fifg_stream.model.source import Source
from fifg_stream.store.sqlite.database import open_store
from fifg_stream.store.sqlite.schema import FORMAT
from fifg_stream.store.sqlite.worker_state import cursors
from fifg_stream.store.sqlite.writer import StoreWriter
from tests.support import oracle
from tests.support.build import counts, granule

RELEASED = Path(__file__).parent / "released"
STORE = Path("fifg.db")
COUNTS = {("tea",): 4, ("jam",): 3, ("jam", "tea"): 3, ("oil",): 2}


@pytest.fixture(autouse=True)
def _format_1():
    """Offsets 5 to 10 of a partition, one of them a reject, and a file of two baskets."""
    shutil.copy(RELEASED / "format-1.sqlite", STORE)


def test_a_reader_gets_all_of_it_and_changes_nothing(fifg):
    before = STORE.read_bytes()
    assert counts(fifg.json("itemsets", "--min-count", 1)) == COUNTS
    status = fifg.json("status")
    assert (status["baskets"], status["granules"], status["rejects"]) == (6, 3, 1)
    assert [(gap["source"], gap["start"], gap["end"]) for gap in status["gaps"]] == [("sales[0]", [0, 0], [5, 0])]
    assert STORE.read_bytes() == before


def test_a_writer_upgrades_it_and_still_counts_nothing_twice(fifg, fimi):
    status = fifg.json("status")
    assert counts(fifg.json("run", fimi(["tea jam", "oil"]), "--min-count", 1, "--store", STORE)) == COUNTS
    assert fifg.json("status") | {"store_bytes": 0} == status | {"store_bytes": 0}
    source = Source("kafka:6f1d2c3a-0000-4000-8000-000000000001:0", "sales[0]")
    with open_store(STORE, write=True) as db:
        assert db.execute("PRAGMA user_version").fetchone() == (FORMAT,)
        assert [(cursor.topic, cursor.next_offset) for cursor in cursors(db)] == [("sales.granules", 4)]
        with (writer := StoreWriter(db)).transaction():
            assert writer.add([granule([["gin"]] * 12, 0, source)]) == 7


def sent():
    """The baskets of the granules and of the later stores. One line is a reject, and one a packed record."""
    records = [json.loads(line) for line in (RELEASED / "baskets.jsonl").read_text("utf-8").splitlines()]
    entries = [entry for record in records if isinstance(record, dict) for entry in record.get("baskets", [record])]
    return [(entry["items"], entry["time"], entry["segment"] or "") for entry in entries]


def released_granules():
    """In order, and then the first again as fuzzy-only."""
    return msgpack.unpackb((RELEASED / "granules-format-1.msgpack").read_bytes())


@pytest.mark.parametrize("version", range(2, FORMAT + 1))
def test_a_store_opens_whole_with_its_times_and_segments(fifg, fimi, version):
    shutil.copy(RELEASED / f"format-{version}.sqlite", STORE)
    chosen = [items for items, time, segment in sent() if time >= 1_772_409_600_000 and segment == "york"]
    for _ in ("as it is", "after a write"):
        printed = fifg.json("itemsets", "--min-count", 1)
        assert counts(printed) == oracle.count_all(items for items, _, _ in sent())
        assert any("green tea" in row.get("names", ()) for row in printed["itemsets"]) == (version >= 3)
        assert (
            counts(fifg.json("itemsets", "--min-count", 1, "--since", "2026-03-02", "--segment", "york"))
            == oracle.count_all(chosen)
            != {}
        )
        fifg.ok("run", fimi([]), "--store", STORE)


def test_granules_open_whole():
    *whole, fuzzy = map(decode, released_granules())
    found = [
        zip(one.baskets.as_lists(), one.baskets.times_ms.tolist(), one.baskets.labels("segment"), strict=True)
        for one in whole
    ]
    assert [basket for some in found for basket in some] == sent()
    assert (fuzzy.baskets, fuzzy.labels, fuzzy.counts.tolist()) == (None, whole[0].labels, whole[0].counts.tolist())


def test_granules_can_be_read_from_the_docs_alone():
    found, end = [], [0, 0]
    for fields in map(msgpack.unpackb, released_granules()[:-1]):
        assert (fields["format"], fields["start"]) == (1, end)
        n, end, items = fields["n"], fields["end"], zstandard.decompress(fields["baskets"]["items"])
        context = msgpack.unpackb(zstandard.decompress(fields["baskets"]["context"]))
        numbers = struct.unpack(f"<{len(items) // 2}H", items)
        labels = (fields["labels"][index] for index in numbers[n:])
        segments = [context["segment_labels"][index] for index in struct.unpack(f"<{n}H", context["segments"])]
        found += zip(
            [list(islice(labels, size)) for size in numbers[:n]], accumulate(context["times"]), segments, strict=True
        )
        assert sum(context["ends"]) == 65_536 * end[0] + end[1]
    assert found == sent()


TALLIES = {"baskets": 24, "duplicates": 1, "replaced": 1, "voided": 2, "passed_over": 2}


def test_granules_with_ids_voids_and_returns_come_to_the_same_baskets(fifg):
    with open_store(Path("new.db"), create=True) as db, (writer := StoreWriter(db)).transaction():
        writer.add(map(decode, msgpack.unpackb((RELEASED / "granules-format-2.msgpack").read_bytes())))
    assert fifg.json("status", "--store", "new.db").items() >= TALLIES.items()
    assert counts(fifg.json("itemsets", "--min-count", 1, "--store", "new.db")) == oracle.count_all(
        items for items, _, _ in sent()
    )


def test_the_receipts_of_a_store_are_still_found_by_their_ids(fifg, fimi):
    shutil.copy(RELEASED / "format-5.sqlite", STORE)
    assert fifg.json("status").items() >= TALLIES.items()
    again = [
        json.dumps({"items": items, "time": time, "segment": segment, "receipt": number})
        for number, (items, time, segment) in enumerate(sent())
    ]
    assert "Skipped 24 receipts (counted already)" in fifg.ok("run", fimi(again, "again.jsonl"), "--store", STORE).err

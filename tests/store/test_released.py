"""Stores that a released version wrote keep opening."""

import shutil
from pathlib import Path

import pytest

from fifg_stream.granulation.source import Source
from fifg_stream.store.database import open_store
from fifg_stream.store.following import cursors
from fifg_stream.store.schema import FORMAT
from fifg_stream.store.writer import StoreWriter
from tests.support.build import counts, granule

STORE = Path("fifg.db")
COUNTS = {("tea",): 4, ("jam",): 3, ("jam", "tea"): 3, ("oil",): 2}


@pytest.fixture(autouse=True)
def _format_1():
    """Offsets 5 to 10 of a partition, one of them a reject, and a file of two baskets."""
    shutil.copy(Path(__file__).parent / "released" / "format-1.sqlite", STORE)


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

import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fifg_stream.errors import GranuleError, InputError
from fifg_stream.model.source import INDEX_BITS, GapError, Source
from fifg_stream.store.sqlite.database import open_store
from fifg_stream.store.sqlite.summary import summarise
from fifg_stream.store.sqlite.writer import StoreWriter
from tests.support.build import granule, random_baskets, read_collection

PATH = Path("s.db")


@pytest.fixture
def db():
    with open_store(PATH, create=True) as connection:
        yield connection


def add(writer, *granules):
    with writer.transaction():
        return writer.add(granules)


def stored(db):
    found = read_collection(db, with_baskets=True)
    rows = found.baskets
    return [[found.labels[i] for i in rows.ids[rows.offsets[b] : rows.offsets[b + 1]]] for b in range(len(rows))]


@given(st.lists(st.tuples(st.integers(0, 40), st.integers(1, 25)), max_size=12))
def test_no_position_counts_twice_however_the_source_is_read_again(reads):
    baskets, mark = random_baskets(300, 1), 0
    with open_store(None, create=True) as db:
        for back, n in reads:
            first = max(mark - back, 0)
            assert add(StoreWriter(db), granule(baskets[first : first + n], first)) == max(first + n - mark, 0)
            mark = max(mark, first + n)
        assert stored(db) == baskets[:mark]


@given(st.lists(st.tuples(st.integers(0, 60), st.integers(1, 25), st.booleans()), max_size=12))
def test_each_position_is_counted_once_or_lies_in_a_gap_whatever_is_read_and_accepted(reads):
    seen, reached = set(), 0
    with open_store(None, create=True) as db:
        writer = StoreWriter(db)
        for first, n, fuzzy_only in reads:
            read = granule([[str(offset)] for offset in range(first, first + n)], first)
            read = read.fuzzy_only() if fuzzy_only else read
            try:
                add(writer, read)
            except GapError as error:
                with writer.transaction():
                    writer.ledger.accept(error.gap, 1)
                add(writer, read)
            seen |= set() if fuzzy_only else set(range(first, first + n))
            reached = max(reached, first + n)
        found = read_collection(db, with_baskets=False)
        counted = [int(found.labels[item]) for item in found.members.ids]
        missing = [o for gap in summarise(db).gaps for o in range(gap.start >> INDEX_BITS, gap.end >> INDEX_BITS)]
    assert sorted(counted + missing) == list(range(reached))
    assert seen <= set(counted)


def test_a_gap_is_refused(db):
    add(StoreWriter(db), granule([["tea"]] * 3))
    with pytest.raises(GranuleError, match="gap from offset 3 to 4"):
        add(StoreWriter(db), granule([["jam"]], first=4))
    assert stored(db) == [["tea"]] * 3


def test_a_fuzzy_only_granule_cannot_be_trimmed(db):
    add(StoreWriter(db), granule([["tea"]] * 3))
    with pytest.raises(GranuleError, match="cannot be trimmed"):
        add(StoreWriter(db), granule([["tea"]] * 5).fuzzy_only())


def test_labels_of_a_failed_transaction_are_forgotten(db):
    writer = StoreWriter(db)
    with pytest.raises(GranuleError):
        add(writer, granule([["tea"]]), granule([["tea"]], first=9))
    add(writer, granule([["jam"], ["tea"]]))
    assert stored(db) == [["jam"], ["tea"]]


def test_two_writers_share_one_dictionary(db):
    with open_store(PATH) as other:
        one, two = StoreWriter(db), StoreWriter(other)
        add(one, granule([["tea"]]))
        add(two, granule([["jam", "tea"]], source=Source("other", "other")))
        add(one, granule([["oil", "jam"]], first=1))
    assert stored(db) == [["tea"], ["jam", "tea"], ["oil", "jam"]]
    assert summarise(db).items == 3


def test_a_reader_neither_waits_for_a_writer_nor_sees_its_unfinished_work(db):
    writer = StoreWriter(db)
    add(writer, granule([["tea"]]))
    with writer.transaction(), open_store(PATH) as reader:
        writer.add([granule([["jam"]], first=1)])
        assert stored(reader) == [["tea"]]


def test_many_can_create_one_store_at_once():
    together = threading.Barrier(4, timeout=30)

    def create(path):
        together.wait()
        with open_store(path, create=True) as db:
            return db.execute("PRAGMA journal_mode").fetchone()[0]

    with ThreadPoolExecutor(4) as pool:
        assert {mode for n in range(30) for mode in pool.map(create, [Path(f"{n}.db")] * 4)} == {"wal"}


def test_a_newer_format_is_refused(db):
    db.execute("PRAGMA user_version = 99")
    with pytest.raises(InputError, match="store format 99"), open_store(PATH, create=True):
        pass


def test_other_files_are_refused_and_left_alone():
    with closing(sqlite3.connect("other.db")) as other:
        other.execute("CREATE TABLE sales (x)")
    Path("baskets.dat").write_text("tea jam\n" * 100)
    for path, cause in ((Path("other.db"), "not a granule store"), (Path("baskets.dat"), "not a database")):
        before = path.read_bytes()
        with pytest.raises(InputError, match=cause), open_store(path, create=True):
            pass
        assert path.read_bytes() == before


@pytest.mark.parametrize(
    "damage",
    [
        "UPDATE baskets SET items = x'00'",
        "DELETE FROM items WHERE id = 1",
        "DELETE FROM fuzzy_sets",
        "UPDATE fuzzy_sets SET counts = x'01000200'",
        "UPDATE granules SET n = 1",
    ],
)
def test_a_damaged_store_is_reported(db, damage):
    add(StoreWriter(db), granule([["tea", "jam"], ["tea"]]))
    db.execute(damage)
    with pytest.raises(GranuleError, match="damaged"):
        stored(db)

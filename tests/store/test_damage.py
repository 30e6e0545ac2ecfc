"""Damage to a store gives the same answers as before, or an error. It never gives other answers."""

import json
import random
import shutil
import sqlite3
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest

import fifg_stream
from fifg_stream.errors import FifgError, GranuleError
from fifg_stream.model.source import Gap
from fifg_stream.store.sqlite import worker_state
from fifg_stream.store.sqlite.database import open_store
from fifg_stream.store.sqlite.pruning import prune
from fifg_stream.store.sqlite.summary import granule_rows, store_position, summarise
from fifg_stream.store.sqlite.writer import StoreWriter, set_names
from tests.support.build import SOURCE, add_timed, random_baskets

STORE, SALES, COPY = Path("fifg.db"), Path("sales.jsonl"), Path("copy.jsonl")
MARCH_1_MS = 1_772_323_200_000
DAY_MS = 86_400_000
PAGE_BYTES = 4096
ROW_COUNT_AT = 4  # the low byte, in a page's header


def fill(granules=4, items=8):
    """Make a store that has rows in every table."""
    SALES.write_text(
        json.dumps({"items": ["p1", "crème"], "time": MARCH_1_MS + DAY_MS, "segment": "york", "receipt": 7}) + "\n"
    )
    COPY.write_text(SALES.read_text() + "\n")
    with open_store(STORE, create=True) as db:
        for day in range(granules):
            times_ms = [MARCH_1_MS + day * DAY_MS + hour * 3_600_000 for hour in range(6)]
            add_timed(db, random_baskets(6, day, items, longest=3), times_ms, ["york", "leeds"] * 3)
        prune(db, MARCH_1_MS + DAY_MS)
        writer = StoreWriter(db)
        with writer.transaction():
            set_names(db, {f"p{number}": f"product {number}" for number in range(items)})
            set_names(db, {"p0": "green tea"})
            writer.ledger.accept(Gap(SOURCE, writer.ledger.mark(SOURCE), None, "it was lost"), MARCH_1_MS)
            worker_state.set_cursor(db, worker_state.Cursor("id", "sales.granules", 7))
            worker_state.set_stop(db, worker_state.Stopped(MARCH_1_MS, "sales.granules", "a gap"))
        worker_state.set_result(db, MARCH_1_MS, "{}")
        worker_state.set_failed_round(db, MARCH_1_MS, "too many")
    with fifg_stream.open(STORE, write=True) as sales:
        sales.add(SALES).add(COPY)


def status():
    with open_store(STORE) as db:
        summary, reached = replace(summarise(db), store_bytes=0), store_position(db)
        with db.transaction():
            return summary, reached, list(granule_rows(db))


def itemsets(selection=None, **query):
    with fifg_stream.open(STORE) as sales:
        return sales.select(**selection or {}).itemsets(min_count=1, **query).to_json()


def after_adding_the_same_file():
    with fifg_stream.open(STORE, write=True) as sales:
        return sales.add(SALES).itemsets(min_count=1).to_json()


def after_sending_the_receipt_again_and_removing_its_file():
    with fifg_stream.open(STORE, write=True) as sales:
        sales.add([json.loads(SALES.read_text())]).remove(SALES)
        return sales.itemsets(min_count=1).to_json(), [replace(row, id="") for row in sales.files()]


QUESTIONS = {
    "status": status,
    "exact": itemsets,
    "fuzzy": lambda: itemsets({"since": "2026-03-03"}, measure="min"),
    "selected": lambda: itemsets({"since": "2026-03-03T02:00", "segment": "york"}),
    "written": after_adding_the_same_file,
    "matched": after_sending_the_receipt_again_and_removing_its_file,
}


def answers_of(content):
    """Return each question's answer from a store of these bytes, leaving out the questions that are refused."""
    STORE.write_bytes(content)
    answers = {}
    for name, ask in QUESTIONS.items():
        try:
            answers[name] = ask()
        except FifgError:
            continue
    return answers


def flipped(content, bit):
    changed = bytearray(content)
    changed[bit // 8] ^= 1 << bit % 8
    return changed


def bits_in_use(content, page):
    """Most of a small store is padding, so return the bits of a page's header and of its bytes that are not zero."""
    start = page * PAGE_BYTES
    used = [at for at in range(start, start + PAGE_BYTES) if content[at] or at < start + 8]
    return [8 * at + bit for at in used for bit in range(8)]


def test_no_flipped_bit_changes_an_answer():
    fill()
    content, rng = STORE.read_bytes(), random.Random(1)
    right, wrong, refusals = answers_of(content), [], 0
    assert right.keys() == QUESTIONS.keys()
    for page in range(len(content) // PAGE_BYTES):
        for bit in rng.sample(bits_in_use(content, page), 8):
            answers = answers_of(flipped(content, bit))
            wrong += [(bit, name) for name, answer in answers.items() if answer != right[name]]
            refusals += len(answers) < len(right)
    assert wrong == []
    assert refusals > 100


def test_no_row_is_lost_or_invented_when_a_pages_count_of_rows_changes():
    fill()
    content = STORE.read_bytes()
    right = answers_of(content)
    for start in range(PAGE_BYTES, len(content), PAGE_BYTES):
        for bit in (0, 3):
            answers = answers_of(flipped(content, 8 * (start + ROW_COUNT_AT) + bit))
            assert answers == {name: right[name] for name in answers}


@pytest.mark.parametrize(("old", "new"), [("crème", "brème"), ("green tea", "green sea")])
def test_a_changed_label_or_name_is_reported_with_the_remedy(fifg, old, new):
    fill()
    STORE.write_bytes(STORE.read_bytes().replace(old.encode(), new.encode()))
    outcome = fifg("itemsets", "--min-count", 1)
    assert outcome.failed(1, "the store is damaged")
    assert "Restore a backup" in outcome.err


def test_a_granule_is_not_given_the_baskets_of_another():
    with open_store(STORE, create=True) as db:
        for day, (item, shop) in enumerate([("tea", "york"), ("jam", "leeds")]):
            add_timed(db, [[item]], [MARCH_1_MS + day * DAY_MS], [shop])
        for table in ("fuzzy_sets", "baskets"):
            db.execute(f"DELETE FROM {table} WHERE granule = 2")
            db.execute(f"UPDATE {table} SET granule = 2")
    for selection in ({"since": "2026-03-02"}, {"since": "2026-03-02", "segment": "leeds"}):
        with pytest.raises(GranuleError, match="damaged"):
            itemsets(selection)


def test_an_upgraded_store_has_checksums(fifg, fimi):
    shutil.copy(Path(__file__).parent / "released" / "format-3.sqlite", STORE)
    fifg.ok("run", fimi([]), "--store", STORE)
    STORE.write_bytes(STORE.read_bytes().replace(b"0042", b"0043"))
    assert fifg("itemsets").failed(1, "the store is damaged")


def test_a_worker_of_an_earlier_version_cannot_write_past_the_checksums():
    shutil.copy(Path(__file__).parent / "released" / "format-3.sqlite", STORE)
    with closing(sqlite3.connect(STORE)) as earlier:
        assert earlier.execute("SELECT count(*) FROM sources").fetchone() == (1,)
        with open_store(STORE, write=True), pytest.raises(sqlite3.OperationalError, match="no such function"):
            earlier.execute("UPDATE sources SET mark = mark + 1")


def test_vacuum_and_a_users_own_table_are_not_damage():
    fill()
    content = STORE.read_bytes()
    right = answers_of(content)
    STORE.write_bytes(content)
    with closing(sqlite3.connect(STORE)) as db:
        db.executescript("CREATE TABLE prices (label, pence); CREATE INDEX by_size ON granules (n); VACUUM; ANALYZE")
    assert answers_of(STORE.read_bytes()) == right


def test_a_granule_that_has_lost_its_row_of_receipts_is_not_passed_over():
    fill()
    with open_store(STORE, write=True) as db:
        db.execute("DELETE FROM receipts")
    with pytest.raises(GranuleError, match="damaged"), fifg_stream.open(STORE, write=True) as sales:
        sales.add([json.loads(SALES.read_text())])

"""A store's chunks can be read by other threads and processes, and each gives the version that it was made from."""

import multiprocessing
import pickle
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path

import pytest

from fifg_stream.errors import FifgError
from fifg_stream.model.selection import Selection
from fifg_stream.questions.compare import ask_compare
from fifg_stream.questions.itemsets import ask_itemsets
from fifg_stream.questions.recommend import ask_recommend
from fifg_stream.questions.rules import ask_rules
from fifg_stream.questions.scope import Scope, StoreView
from fifg_stream.store.sqlite import reader
from fifg_stream.store.sqlite.database import open_store
from fifg_stream.store.sqlite.pruning import prune
from fifg_stream.store.sqlite.snapshot import SqliteStore
from tests.support.build import add_timed, random_baskets


@pytest.fixture
def db(monkeypatch):
    monkeypatch.setattr(reader, "CHUNK_ENTRIES", 3000)
    with open_store(Path("sales.db"), create=True) as db:
        for time in range(1, 41):
            baskets = random_baskets(100, time) + [["gin", "lime"]] * time
            add_timed(db, baskets, [time] * len(baskets), ["ab"[number % 2] for number in range(len(baskets))])
        yield db


def answers(db, executor):
    scope = Scope(StoreView(SqliteStore(db), executor=executor), Selection(since_ms=21, until_ms=41))
    tables = [
        ask_itemsets(scope, {"min_count": 160, "strictness": 0.5}).table,
        ask_itemsets(scope.reselected(Selection().only("segment", "a")), {"top": 5}).table,
        ask_rules(scope, {"min_count": 160}),
        ask_compare(scope, {"min_count": 160}),
        ask_recommend(scope, "gin", {}),
    ]
    assert all(map(len, tables))
    return [list(table.rows()) for table in tables]


@pytest.mark.parametrize(
    "new_pool",
    [lambda: ThreadPoolExecutor(2), lambda: ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))],
    ids=["threads", "a process"],
)
def test_a_pool_gives_the_same_answers(db, new_pool):
    passes = []
    with new_pool() as pool:
        assert answers(db, lambda *call: passes.append(call) or pool.map(*call)) == answers(db, map)
    assert len(passes) >= 5


def test_a_chunk_leaves_out_what_came_later_and_refuses_a_store_that_was_pruned(db):
    with SqliteStore(db).snapshot() as snapshot:
        source = snapshot.chunk_source(Selection())
        pickled, labels = pickle.dumps(source.split(3)), list(source.labels)
    add_timed(db, [["a new item"]], [41])
    read = [chunk() for chunk in pickle.loads(pickled)]
    assert (sum(one.n_baskets for one in read), read[0].labels) == (source.n_baskets, labels)
    prune(db, 2)
    with pytest.raises(FifgError, match="pruned while"):
        pickle.loads(pickled)[0]()


def test_each_thread_has_a_connection_and_a_temporary_store_has_only_one(db):
    with ThreadPoolExecutor(1) as pool, open_store(None, create=True) as temporary:
        theirs = pool.submit(lambda: db.connection).result()
        assert theirs is pool.submit(lambda: db.connection).result() is not db.connection
        with pytest.raises(FifgError, match="only by the thread that made it"):
            pool.submit(lambda: temporary.connection).result()


def test_chunks_hold_what_was_counted_even_inside_a_write_transaction(db):
    store = SqliteStore(db)
    with store.snapshot():
        pass
    add_timed(db, [["gin"]] * 10, [41] * 10)
    with db.transaction(write=True), store.snapshot() as snapshot:  # as when a generator given to `add` asks a question
        source = snapshot.chunk_source(Selection())
        assert sum(chunk().n_baskets for chunk in source.split(3)) == source.n_baskets

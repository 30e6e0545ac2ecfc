"""Plain lists to the product's types, and back."""

import random
from dataclasses import replace

import numpy as np

from fifg_stream.granulation.granulator import SourceGranulator
from fifg_stream.granulation.granule import ClosedBy, Granule
from fifg_stream.granulation.settings import ColRule, GranuleSettings
from fifg_stream.mining.chunks import ChunkedMiner
from fifg_stream.mining.miner import mine
from fifg_stream.model.arrays import offsets_of
from fifg_stream.model.baskets import Baskets
from fifg_stream.model.chunks import ChunkSource
from fifg_stream.model.labels import Labels
from fifg_stream.model.selection import Selection
from fifg_stream.model.source import Source, offset_and_index, position
from fifg_stream.options.mining import query_of
from fifg_stream.store.sqlite.database import open_store
from fifg_stream.store.sqlite.snapshot import SqliteStore
from fifg_stream.store.sqlite.writer import StoreWriter

SOURCE = Source("test:1", "test")


def labels(texts):
    number = {name: i for i, name in enumerate(sorted(set(texts), reverse=True))}
    return Labels(list(number), np.array([number[text] for text in texts], np.int32))


def batch(baskets, first=0):
    sets = [list(dict.fromkeys(basket)) for basket in baskets]
    return Baskets.numbered(offsets_of(list(map(len, sets))), labels([i for s in sets for i in s]), first)


def granule(baskets, first=0, source=SOURCE):
    return Granule.of(batch(baskets, first), source, position(first), position(first + len(baskets)), ClosedBy.END)


def add_timed(db, baskets, times_ms, segments=None):
    """As the store's next granule."""
    writer = StoreWriter(db)
    with writer.transaction():
        first, _ = offset_and_index(writer.ledger.mark(SOURCE) or 0)
        columns = {"time": np.array(times_ms, np.int64)} | ({"segment": labels(segments)} if segments else {})
        timed = replace(batch(baskets, first), columns=columns)
        writer.add([Granule.of(timed, SOURCE, position(first), position(first + max(len(baskets), 1)), ClosedBy.COL)])


def granulate(batches, rule=None, start=0):
    granulator = SourceGranulator(SOURCE, GranuleSettings(rule or ColRule.for_size()), start)
    return [closed for one in batches for closed in granulator.push(one)] + granulator.close(ClosedBy.END)


def read_collection(db, *, with_baskets):
    with SqliteStore(db).snapshot() as snapshot:
        return ChunkedMiner(snapshot.chunk_source(Selection(), with_baskets=with_baskets)).whole()


def mine_store(db, query, executor=map):
    with SqliteStore(db).snapshot() as snapshot:
        source = snapshot.chunk_source(Selection(), with_baskets=query.measure == "exact")
        return mine(ChunkedMiner(source, query.strictness, executor=executor), query)


def mine_granules(granules, query):
    """Lists of baskets, each made one granule, by way of a store."""
    with open_store(None, create=True) as db:
        writer, first = StoreWriter(db), 0
        with writer.transaction():
            for baskets in granules:
                first += writer.add([granule(baskets, first)])
        whole = read_collection(db, with_baskets=True)
    return mine(ChunkedMiner(ChunkSource.of(whole), query.strictness), query)


def random_baskets(n, seed, items=30, longest=6):
    rng = random.Random(seed)
    names, weights = [f"p{i}" for i in range(items)], [1 / (i + 2) for i in range(items)]
    return [sorted(set(rng.choices(names, weights, k=rng.randint(1, longest)))) for _ in range(n)]


def counts(printed):
    """The itemsets of `--format json` as {itemset: count}."""
    return {tuple(row["items"]): row["count"] for row in printed["itemsets"]}


def asking(**options):
    """The query that a user's options come to."""
    return query_of(options)

"""The baskets of a scope, as the shelves and collections that mining takes. For use inside a transaction."""

import sqlite3
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import lru_cache, partial
from itertools import pairwise
from typing import TypeVar

import numpy as np

from fifg_stream.errors import InputError
from fifg_stream.granulation.codec import UINT16
from fifg_stream.mining.counting import exact_count
from fifg_stream.model.arrays import Bools, Ids, Longs, offsets_of
from fifg_stream.model.chunks import ChunkSource
from fifg_stream.model.granule_set import GranuleSet
from fifg_stream.model.selection import Scope
from fifg_stream.store.sqlite.labels import LabelTable
from fifg_stream.store.sqlite.pruning import timeless_baskets
from fifg_stream.store.sqlite.unpacking import Context, read_context, read_granules

CHUNK_ENTRIES = 20_000_000  # items in baskets, with each basket as one more; mining takes about 30 bytes for each
_SLICE_BASKETS = 500_000
_SLICES_KEPT = 3
_SAMPLE = 64
_SCATTERED = "(id * 2654435761 >> 16)"  # or a chunk could hold every granule of one partition


Key = TypeVar("Key")


class Reader:
    def __init__(self, db: sqlite3.Connection) -> None:
        self.db = db
        self.labels: list[str] = []
        self._label_table = LabelTable(db)
        # Questions about each segment in turn go over the same few slices again and again.
        self._granules = lru_cache(_SLICES_KEPT)(partial(read_granules, db, self.labels, with_baskets=True))
        self._context = lru_cache(_SLICES_KEPT)(partial(read_context, db))

    def catch_up(self) -> "Reader":
        """Belongs at the start of a transaction, if the store may have changed. Labels are only ever added."""
        self._granules.cache_clear()
        self._context.cache_clear()
        self.labels += self._label_table.read_new()
        return self

    def totals(self, where: str) -> tuple[int, int]:
        """Baskets and granules."""
        baskets, granules = self.db.execute(f"SELECT total(n), count(*) FROM granules WHERE {where}").fetchone()
        return int(baskets), granules

    def check_timed(self) -> None:
        if timeless := timeless_baskets(self.db):
            raise InputError(
                f"{timeless:,} of the baskets have no time, so they cannot be chosen by it: "
                "they were added with none, as from a file with no --time-column"
            )

    def source(self, scope: Scope, n_baskets: int | None = None, *, with_baskets: bool = True) -> ChunkSource:
        """`n_baskets` spares it counting them."""
        if scope.is_timed:
            self.check_timed()
        if n_baskets is None:
            cut = sum(int(chosen.sum()) for _, _, chosen in self._slices(scope, scope.cut))
            n_baskets = self.totals(scope.whole)[0] + cut
        granules, room = self._room(scope)

        def chunk(k: int, n: int) -> GranuleSet:
            return self.read(scope.among(f"{_SCATTERED} % {n} = {k}"), with_baskets=with_baskets)

        return ChunkSource(
            self.labels,
            n_baskets,
            granules if n_baskets or scope.cut == "0" else 0,
            max(-(-n_baskets // room), 1),
            lambda n: [partial(chunk, k, n) for k in range(n)],
        )

    def read(self, scope: Scope, *, with_baskets: bool = True) -> GranuleSet:
        """The baskets may be left out unless asked for, and are if some granule has none."""
        whole = read_granules(self.db, self.labels, scope.whole, with_baskets)
        cut = [
            self._granules(where).taken(np.flatnonzero(chosen)) for where, _, chosen in self._slices(scope, scope.cut)
        ]
        return GranuleSet.joined([whole, *cut]) if cut else whole

    def segment_sizes(self, scope: Scope) -> Counter[str]:
        sizes = Counter[str]()
        for _, context, chosen in self._slices(scope, scope.overlapping):
            sizes += dict(zip(context.segments.names, np.bincount(context.segments.ids[chosen]).tolist(), strict=False))
        return sizes

    def read_by_segment(self, scope: Scope) -> dict[str, GranuleSet]:
        parts = defaultdict(list)
        for where, context, chosen in self._slices(scope, scope.overlapping):
            granules = self._granules(where)
            for segment, baskets in _grouped(context.segments.ids, chosen):
                parts[context.segments.names[segment]].append(granules.taken(baskets))
        return {segment: GranuleSet.joined(some) for segment, some in parts.items()}

    def shelves_by_segment(self, scope: Scope, sizes: Mapping[str, int]) -> Iterator[tuple[str, ChunkSource]]:
        """In text order. Small segments are read together, as many as fit in memory, when the first is wanted."""
        granules, room = self._room(scope)
        read_group = lru_cache(1)(lambda group: self.read_by_segment(scope.of_segments(*group)))

        def read(group: tuple[str, ...], segment: str, k: int, n: int) -> GranuleSet:
            return read_group(group).get(segment) or replace(GranuleSet.joined([]), labels=self.labels)

        for group in _runs_within(dict(sorted(sizes.items())), room):
            for segment in group:
                if (size := sizes[segment]) > room:
                    yield segment, self.source(scope.of_segments(segment), size)
                else:
                    yield (
                        segment,
                        ChunkSource(
                            self.labels,
                            size,
                            size and granules,
                            1,
                            lambda n, one=partial(read, group, segment, 0, 1): [one],
                        ),
                    )

    def count_by_period(self, scope: Scope, itemsets: Ids, bounds_ms: Longs) -> tuple[Longs, Longs]:
        """For each period between two bounds, which must cover the scope: its baskets, and each itemset's count."""
        baskets = np.zeros(len(bounds_ms) - 1, np.int64)
        counts = np.zeros((len(baskets), len(itemsets)), np.int64)
        for where, context, chosen in self._slices(replace(scope, since_ms=scope.since_ms or 0), scope.overlapping):
            rows = self._granules(where).with_baskets()
            for period, some in _grouped(np.searchsorted(bounds_ms, context.times_ms, "right") - 1, chosen):
                baskets[period] += len(some)
                counts[period] += exact_count(rows.taken(some), len(self.labels), itemsets).astype(np.int64)
        return baskets, counts

    def _slices(self, scope: Scope, where: str) -> Iterator[tuple[str, Context, Bools]]:
        """A few of those granules at a time: SQL for them, their context, and which baskets are in the scope."""
        sizes = dict(self.db.execute(f"SELECT id, n FROM granules WHERE {where} AND n ORDER BY id"))
        for ids in _runs_within(sizes, _SLICE_BASKETS):
            some = f"id BETWEEN {ids[0]} AND {ids[-1]} AND {where} AND n"
            context = self._context(some, with_times=scope.is_timed)
            chosen = np.array(list(map(scope.has_segment, context.segments.names)))[context.segments.ids]
            if scope.since_ms is not None:
                chosen &= context.times_ms >= scope.since_ms
            if scope.until_ms is not None:
                chosen &= context.times_ms < scope.until_ms
            if chosen.any():
                yield some, context, chosen

    def _room(self, scope: Scope) -> tuple[int, int]:
        """How many granules it overlaps, and about how many of their baskets make a chunk."""
        _, granules = self.totals(scope.overlapping)
        sample = self.db.execute(
            f"SELECT n, coalesce(CAST(counts AS BLOB), x'') FROM granules CROSS JOIN fuzzy_sets ON granule = id"
            f" WHERE {scope.overlapping} AND {_SCATTERED} % {max(granules // _SAMPLE, 1)} = 0"
        ).fetchall()
        entries = sum(n + int(np.frombuffer(counts, UINT16, len(counts) // 2).sum()) for n, counts in sample)
        return granules, max(CHUNK_ENTRIES * max(sum(n for n, _ in sample), 1) // max(entries, 1), 1)


def _runs_within(sizes: Mapping[Key, int], room: int) -> Iterator[tuple[Key, ...]]:
    """Neighbours whose sizes add up to no more than `room`, or one alone that is larger."""
    run: list[Key] = []
    total = 0
    for key, size in sizes.items():
        if run and total + size > room:
            yield tuple(run)
            run, total = [], 0
        run.append(key)
        total += size
    if run:
        yield tuple(run)


def _grouped(keys: Ids | Longs, chosen: Bools) -> Iterator[tuple[int, Longs]]:
    """Each key of the chosen baskets, with their rising numbers."""
    baskets = np.flatnonzero(chosen)
    keys = keys[baskets]
    baskets, sizes = baskets[np.argsort(keys.astype(np.min_scalar_type(keys.max())), kind="stable")], np.bincount(keys)
    bounds = pairwise(offsets_of(sizes[sizes > 0]).tolist())
    return (
        (key, baskets[start:stop]) for key, (start, stop) in zip(np.flatnonzero(sizes).tolist(), bounds, strict=True)
    )

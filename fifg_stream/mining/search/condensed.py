"""Closed and maximal itemsets, found without listing the frequent ones."""

import threading
from dataclasses import replace

import numpy as np

from fifg_stream.mining.findings import WORKING_ROOM, ItemsetCollector
from fifg_stream.mining.itemsets import NO_ITEM, ItemsetArray, narrowest
from fifg_stream.mining.query import Query, Target
from fifg_stream.mining.search.closure import Aim, Focus, Found, search_closed
from fifg_stream.mining.search.dominance import as_rows, undominated
from fifg_stream.mining.search.frequent import mine_baskets
from fifg_stream.mining.search.index import Index
from fifg_stream.mining.search.roots import FIRST_ROOM, GROWTH, new_room, over_roots, ranked_index
from fifg_stream.model.arrays import Bools, Floats, Ids, Longs
from fifg_stream.model.granule_set import RaggedIds
from fifg_stream.model.limits import MAX_BASKET_ITEMS
from fifg_stream.runtime.progress import Progress

_ITEMS_PER_ITEMSET = 40  # that the budget allows for, with each row as wide as the longest


def mine_condensed(baskets: RaggedIds, counts: Longs, query: Query, min_count: int, progress: Progress) -> ItemsetArray:
    """All of them, also for a top K. An itemset of the greatest length allowed has no superset that counts."""
    chosen, findings = (
        np.flatnonzero(counts >= min_count),
        ItemsetCollector(replace(query, top=None, min_count=1, min_support=None)),
    )
    parts: list[tuple[RaggedIds, Floats]] = []
    if query.longest:
        longest = Query(min_count=1, shortest=query.longest, longest=query.longest, max_results=query.max_results)
        found = mine_baskets(baskets, counts, [], longest, min_count, progress)
        parts.append((as_rows(found), found.values))
    if len(chosen) and query.shortest != query.longest:
        index, _, items = ranked_index(baskets, counts, chosen, min_count)
        aim = Aim(
            min_count, query.shortest, (query.longest or MAX_BASKET_ITEMS + 1) - 1, query.target is Target.MAXIMAL
        )
        parts += [
            (RaggedIds(ranks.offsets, items[ranks.ids]), some.astype(np.float64))
            for ranks, some in _candidates(index, aim, findings, progress)
        ]
    sets, values = (
        RaggedIds.joined([rows for rows, _ in parts]),
        np.concatenate([np.zeros(0), *(some for _, some in parts)]),
    )
    kept = np.flatnonzero(undominated(sets, values, query.target))
    sets, sizes = sets.taken(kept), np.diff(sets.offsets)[kept]
    if len(kept) * (width := sizes.max(initial=1)) > _ITEMS_PER_ITEMSET * (query.max_results + WORKING_ROOM):
        raise findings.too_wide()
    padded = np.full((len(kept), width), NO_ITEM, narrowest(sets.ids))
    padded[np.arange(width) < sizes[:, None]] = sets.ids
    findings.add(ItemsetArray(padded, values[kept]))
    return findings.unranked()


def _candidates(index: Index, aim: Aim, findings: ItemsetCollector, progress: Progress) -> list[tuple[RaggedIds, Ids]]:
    has_twin = np.zeros(len(index.counts), np.bool_)
    searchers: dict[int, _Searcher] = {}

    def take(roots: Ids) -> None:
        if (thread := threading.get_ident()) not in searchers:
            searchers[thread] = _Searcher(index, aim, has_twin, findings)
        searchers[thread].search(roots)

    over_roots(take, len(index.counts), progress)
    return [searcher.found() for searcher in searchers.values()]


class _Searcher:
    """One thread's findings and working memory, which all grow together."""

    def __init__(self, index: Index, aim: Aim, has_twin: Bools, findings: ItemsetCollector) -> None:
        self._given = (index, aim, has_twin)
        self._findings = findings
        self._found, self._n = Found(np.zeros(1, np.int64), *np.zeros((2, 0), np.int32)), 0
        self._grow(FIRST_ROOM)

    def search(self, roots: Ids) -> None:
        index, aim, has_twin = self._given
        while True:
            done, self._n = search_closed(index, roots, aim, has_twin, self._room, self._focus, self._found, self._n)
            if not len(roots := roots[done:]):
                return
            if len(self._found.counts) > self._findings.limit + WORKING_ROOM:
                raise self._findings.too_wide()
            self._grow(GROWTH * len(self._found.counts))

    def found(self) -> tuple[RaggedIds, Ids]:
        ends, ranks, counts = self._found
        return RaggedIds(ends[: self._n + 1], ranks[: ends[self._n]]), counts[: self._n]

    def _grow(self, size: int) -> None:
        rows, counts = self.found()
        self._found = Found(np.empty(size + 1, np.int64), np.empty(8 * size, np.int32), np.empty(size, np.int32))
        ends, ranks, new_counts = self._found
        ends[: len(rows) + 1], ranks[: rows.entries], new_counts[: len(rows)] = rows.offsets, rows.ids, counts
        self._room = new_room(size, len(self._given[0].counts))
        self._focus = Focus(np.empty(size, np.uint64), np.empty(size, np.int32))

"""The true frequent itemsets.

Gsup is an upper bound on support, so Apriori with Gsup and each candidate confirmed by counting returns exactly these.
That leaves the order of the search free, and depth first never lists the candidates that fail.
"""

import threading
from collections.abc import Sequence

import numpy as np

from fifg_stream.mining.findings import WORKING_ROOM, ItemsetCollector
from fifg_stream.mining.itemsets import ItemsetArray, narrowest
from fifg_stream.mining.query import Query
from fifg_stream.mining.search.depth_first import Goal, Tree, search
from fifg_stream.mining.search.index import Index
from fifg_stream.mining.search.roots import FIRST_ROOM, GROWTH, STEPS, new_room, over_roots, ranked_index
from fifg_stream.model.arrays import Floats, Ids, Longs, offsets_of
from fifg_stream.model.granule_set import RaggedIds, in_text_order
from fifg_stream.runtime.jit import kernel, unsigned
from fifg_stream.runtime.parallel import parallel_map
from fifg_stream.runtime.progress import Progress, silent

_FIRST_WIDTH = 128
_NO_BAR = np.zeros(0, np.int32)


def mine_baskets(
    baskets: RaggedIds, counts: Longs, labels: Sequence[str], query: Query, min_count: int, progress: Progress = silent
) -> ItemsetArray:
    """The itemsets of the query's lengths that at least `min_count` baskets hold, or its top K of them."""
    if not query.best:
        return _search(baskets, counts, np.flatnonzero(counts >= min_count), min_count, query, progress)
    # The best K are usually among the few commonest items, which are much quicker to search.
    falling, width = np.sort(counts[counts >= min_count])[::-1], _FIRST_WIDTH
    while True:
        least = int(falling[width]) + 1 if width < len(falling) else min_count
        chosen = in_text_order(counts >= least, labels)
        found = _search(baskets, counts, chosen, least, query, progress)
        if len(found) == query.best or least == min_count:
            return found
        width *= 8


def _search(
    baskets: RaggedIds, counts: Longs, chosen: Ids | Longs, min_count: int, query: Query, progress: Progress
) -> ItemsetArray:
    """For a top K, `chosen` is in text order, and the search knows each item by its place there."""
    if not len(chosen):
        return ItemsetArray.joined([])
    (index, places, items), findings = ranked_index(baskets, counts, chosen, min_count), ItemsetCollector(query)
    if query.best:
        _best(index, places, min_count, findings, progress)
        return findings.ranked().renumbered(chosen.astype(np.int32))
    _all(index, items, min_count, findings, progress)
    return findings.unranked()


def _all(index: Index, names: Ids, min_count: int, findings: ItemsetCollector, progress: Progress) -> None:
    query, limit = findings.query, findings.limit
    possible = findings.longest_possible()  # one itemset longer than this proves at once that the budget is passed
    longest = min(query.longest or possible + 1, possible + 1)
    searchers: dict[int, _Searcher] = {}

    def take(roots: Ids) -> None:
        if (thread := threading.get_ident()) not in searchers:
            searchers[thread] = _Searcher(index, names, findings)
        while len(roots):
            most = limit - sum(searcher.listed for searcher in list(searchers.values()))
            goal = Goal(min_count, query.shortest, longest, possible, most, most + 1, -1)
            roots = roots[searchers[thread].search(roots, goal, _NO_BAR) :]

    over_roots(take, len(names), progress)
    findings.add(_listed(list(searchers.values()), names, query.shortest))


def _best(index: Index, names: Ids, min_count: int, findings: ItemsetCollector, progress: Progress) -> None:
    """Commonest roots first, raising the bar as it goes."""
    query, searcher = findings.query, _Searcher(index, names, findings)
    possible = findings.longest_possible()
    longest = min(query.longest or possible, possible)
    enough = findings.limit // 2 + 1  # what it takes to make raising the bar worth a sort
    roots, step = np.arange(len(names), dtype=np.int32), -(-len(names) // STEPS)
    while len(roots):
        bar = findings.bar
        bar_count = int(bar.values[0]) if bar else 0
        roots = roots[index.counts[roots] >= bar_count]
        goal = Goal(max(min_count, bar_count), query.shortest, longest, possible, searcher.capacity, enough, bar_count)
        searcher.nodes = searcher.listed = 0
        roots = roots[
            searcher.search(roots[:step], goal, bar.items[0, : bar.lengths[0]].astype(np.int32) if bar else _NO_BAR) :
        ]
        findings.add(_listed([searcher], names, query.shortest))
        progress("Mining", len(names) - len(roots), len(names))


class _Searcher:
    """One thread's tree and working memory. Both start small: clearing large pages can cost more than a search."""

    def __init__(self, index: Index, names: Ids, findings: ItemsetCollector) -> None:
        self._index = index
        self._names = names
        self._findings = findings
        self.capacity = findings.limit + WORKING_ROOM
        self.nodes = self.listed = 0
        self.tree = _new_tree(FIRST_ROOM)
        self._room = new_room(FIRST_ROOM, len(names))

    def search(self, roots: Ids, goal: Goal, bar: Ids) -> int:
        """Returns how many of the roots are done."""
        if goal.most < 0:
            raise self._findings.too_many()
        done, self.nodes, listed, is_full = search(
            self._index, self._names, roots, goal, bar, self._room, self.tree, self.nodes
        )
        self.listed += listed
        if listed > goal.most:
            raise self._findings.too_many()
        if is_full:
            self._grow_tree()
        elif done < len(roots) and listed < goal.enough:
            self._room = new_room(GROWTH * len(self._room.bits), len(self._names))
        return done

    def _grow_tree(self) -> None:
        if len(self.tree.items) >= self.capacity:
            raise self._findings.too_wide()
        full, self.tree = self.tree, _new_tree(min(GROWTH * len(self.tree.items), self.capacity))
        for column in range(len(full)):
            self.tree[column][: self.nodes] = full[column][: self.nodes]


def _new_tree(size: int) -> Tree:
    return Tree(np.empty(size, np.uint8), *np.empty((2, size), np.int32))


def _listed(searchers: Sequence[_Searcher], names: Ids, shortest: int) -> ItemsetArray:
    firsts = offsets_of([searcher.listed for searcher in searchers]).tolist()
    width = max(int(searcher.tree.lengths[: searcher.nodes].max(initial=1)) for searcher in searchers)
    items, counts = np.empty((firsts[-1], width), narrowest(names)), np.empty(firsts[-1])

    def write(number: int) -> None:
        rows = slice(firsts[number], firsts[number + 1])
        _write_rows(searchers[number].tree, searchers[number].nodes, shortest, width, items[rows].ravel(), counts[rows])

    parallel_map(write, range(len(searchers)))
    return ItemsetArray(items, counts)


@kernel
def _write_rows(tree: Tree, nodes: int, shortest: int, width: int, items: Ids, counts: Floats) -> None:
    """The tree's itemsets of `shortest` items or more, as rows padded with -1, and their counts."""
    path = np.empty(width, np.int32)
    row = 0
    for node in range(nodes):
        length = np.int64(tree.lengths[node])
        path[length - 1] = tree.items[node]
        if length >= shortest:
            for c in range(unsigned(width)):
                items[unsigned(row * width) + c] = path[c] if c < unsigned(length) else -1
            counts[row] = tree.counts[node]
            row += 1

"""The true frequent itemsets.

Gsup is an upper bound on support, so Apriori with Gsup and each candidate confirmed by counting returns exactly these.
That leaves the order of the search free, and depth first never lists the candidates that fail.
"""

import math

import numpy as np

from fifg_stream.arrays import Ids, Longs, offsets_of
from fifg_stream.mining.collection import Rows
from fifg_stream.mining.depth_first import Goal, Index, Tree, list_itemsets, search, transpose
from fifg_stream.mining.findings import WORKING_ROOM, Findings
from fifg_stream.mining.itemsets import Itemsets
from fifg_stream.progress import Progress

_STEPS = 50  # returns from the kernel, to show progress and to notice Ctrl-C


def mine_exact(baskets: Rows, item_counts: Longs, min_count: int, findings: Findings, progress: Progress) -> None:
    """Add to `findings` the itemsets that at least `min_count` baskets hold."""
    query = findings.query
    roots = np.argsort(-item_counts, kind="stable").astype(np.int32)
    index = _index(baskets, item_counts, roots)
    room = findings.limit + WORKING_ROOM
    tree = Tree(np.empty(room, np.uint8), np.empty(room, np.int32), np.empty(room, np.int64))
    # A top K has no use for longer itemsets. In a full listing one of them proves at once that the budget is passed.
    possible = findings.longest_possible()
    longest = min(query.longest or possible + 1, possible if query.best else possible + 1)
    enough = findings.limit // 2 + 1  # for a top K, what it takes to make raising the bar worth a sort
    step = math.ceil(len(roots) / _STEPS)
    done = 0
    while done < len(roots):
        bar = findings.bar
        bar_count = int(bar.values[0]) if bar else 0
        if item_counts[roots[done]] < bar_count:
            break
        bar_items = bar.items[0, : bar.lengths[0]] if bar else roots[:0]
        most = room if query.best else findings.limit - findings.count
        goal = Goal(max(min_count, bar_count), query.shortest, longest, possible, most, bar_count, bar_items)
        searched, nodes, listed = search(index, roots[done : done + step], goal, enough, tree)
        if listed > most:
            raise findings.too_many()
        if nodes == room:
            raise findings.too_wide()
        width = int(tree.lengths[:nodes].max(initial=1))
        findings.add(Itemsets(*list_itemsets(tree, nodes, query.shortest, listed, width)))
        done += searched
        progress("Mining", done, len(roots))


def _index(baskets: Rows, item_counts: Longs, roots: Ids) -> Index:
    holder_offsets = offsets_of(item_counts)
    holders = transpose(baskets.offsets, baskets.ids, np.arange(len(baskets), dtype=np.int32), holder_offsets)
    return Index(holder_offsets, holders, baskets.offsets, transpose(holder_offsets, holders, roots, baskets.offsets))

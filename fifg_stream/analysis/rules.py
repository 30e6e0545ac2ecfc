"""Association rules. A rule is four counts, and every measure follows from them."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from fifg_stream.analysis.lattice import Lattice, lattice_of
from fifg_stream.analysis.queries import COUNT_FLOOR, RuleQuery, Sort
from fifg_stream.analysis.rule_measures import measures_of
from fifg_stream.analysis.splitting import Wanted, split
from fifg_stream.errors import TooManyRules
from fifg_stream.mining.chunks import ChunkedMiner
from fifg_stream.mining.findings import WORKING_ROOM
from fifg_stream.mining.itemsets import ItemsetArray
from fifg_stream.mining.miner import exact_result
from fifg_stream.mining.query import DEFAULT_TOP, Query
from fifg_stream.mining.result import MiningResult
from fifg_stream.model.arrays import Floats, Ids, Longs
from fifg_stream.model.labels import ids_of
from fifg_stream.runtime.parallel import CORES, parallel_map, split_range

_FIRST_ROOM = 1 << 16
_REDUNDANT_PER_RULE = 5  # that the budget allows for
_WIDEST_TOP = 100_000
_POOL = 5000
_ROUND_ITEMSETS, _ROUND_LENGTH = 10_000, 6


@dataclass(frozen=True, eq=False)
class Rules:
    query: RuleQuery
    source: MiningResult
    lattice: Lattice  # of ids into `source.labels`
    rows: Ids  # for each rule, those of its itemset, antecedent and consequent
    redundant: int  # how many were left out
    is_floored: bool = False  # there would be more but for the count floor
    is_cut_short: bool = False  # a top K gave up before it had K
    pool: int | None = None  # if they are the best of only so many

    def __len__(self) -> int:
        return len(self.rows)

    def measures(self) -> dict[str, Floats | Longs]:
        return measures_of(self.rows, self.lattice.counts, self.source.baskets)

    def best(self, sort: Sort, k: int | None) -> "Rules":
        """They come with support falling, which also settles ties under any other order."""
        if sort is Sort.SUPPORT:
            return replace(self, rows=self.rows[:k])
        keys = self.measures()["p_value"] if sort is Sort.P_VALUE else -self.measures()[sort]
        return replace(self, rows=self.rows[np.argsort(keys, kind="stable")[:k]])


def mine_rules(miner: ChunkedMiner, query: Query, wanted: RuleQuery) -> Rules:
    """With a threshold, from all that is frequent. With none, from the best supported, down to the count floor."""
    containing, shortest = tuple(dict.fromkeys([*query.containing, *wanted.consequent])), max(query.shortest, 2)

    def rules_among(itemsets: Query) -> Rules:
        result = exact_result(itemsets, miner, miner.mine(itemsets, int(itemsets.floor(miner.source.n_baskets, 1))))
        return rules_of(result, result.itemsets, miner.count, wanted, shortest, query.max_results)

    if query.has_threshold:
        return rules_among(replace(query, top=None, containing=containing)).best(wanted.sort or Sort.SUPPORT, query.top)
    top, sort = query.top or DEFAULT_TOP, wanted.sort or Sort.SUPPORT
    k = width = top if sort is Sort.SUPPORT else max(top, _POOL)
    floored = replace(query, shortest=shortest, containing=containing, min_count=COUNT_FLOOR)
    while True:
        rules = rules_among(replace(floored, top=min(width, query.max_results)))
        is_exhausted = len(rules.source) < width
        if len(rules) >= k or is_exhausted or width >= _WIDEST_TOP:
            is_short = len(rules) < k
            rules = replace(rules, is_floored=is_short and is_exhausted, is_cut_short=is_short and not is_exhausted)
            return replace(rules, pool=k if k > top and not is_short else None).best(Sort.SUPPORT, k).best(sort, top)
        width = min(8 * width, _WIDEST_TOP)


def top_rules(result: MiningResult, count: Callable[[Ids], Floats], wanted: RuleQuery) -> Rules:
    """The best of those that a result's leading itemsets give, at a cost that does not grow with the result."""
    leading = result.itemsets[:_ROUND_ITEMSETS]
    leading = leading[
        (leading.lengths <= _ROUND_LENGTH) & (result.query.has_threshold | (leading.values >= COUNT_FLOOR))
    ]
    narrow = ItemsetArray(leading.items[:, :_ROUND_LENGTH], leading.values)
    rules = rules_of(result, narrow, count, wanted, 2, _ROUND_ITEMSETS << _ROUND_LENGTH)
    return rules.best(wanted.sort or Sort.LEVERAGE, DEFAULT_TOP)


def rules_of(
    result: MiningResult,
    itemsets: ItemsetArray,
    count: Callable[[Ids], Floats],
    query: RuleQuery,
    shortest: int,
    most: int,
) -> Rules:
    """From the result's itemsets, or some of them. `count` takes the shelf's own ids, and `most` is the budget."""
    lattice = lattice_of(itemsets, lambda rows: count(np.append(result.ids, -1)[rows]), most + WORKING_ROOM)
    consequent = ids_of(query.consequent, result.labels)
    wanted = Wanted(
        float(result.baskets),
        float(query.min_confidence),
        float(query.min_lift),
        query.max_consequent or lattice.items.shape[1],
        query.keep_redundant,
        consequent,
    )
    sources = np.flatnonzero(
        (lattice.lengths[: len(itemsets)] >= shortest) & (len(consequent) == len(query.consequent))
    )
    totals, lock = {"rules": 0, "redundant": 0}, threading.Lock()
    most_redundant = _REDUNDANT_PER_RULE * (most + WORKING_ROOM)

    def take(span: tuple[int, int]) -> list[Ids]:
        some, room, blocks = sources[slice(*span)], _FIRST_ROOM, []
        while len(some):
            done, n, redundant = split(lattice, some, wanted, block := np.empty((room, 3), np.int32), WORKING_ROOM)
            blocks.append(block[:n])
            with lock:
                totals["rules"] += n
                totals["redundant"] += redundant
            if totals["rules"] > most or totals["redundant"] > most_redundant or (room > most and not done):
                raise TooManyRules(f"there are too many rules to list or weigh within the limit of {most:,}")
            some, room = some[done:], room if done else 4 * room
        return blocks

    blocks = parallel_map(take, split_range(len(sources), min(4 * CORES, len(sources) // 2000)))
    rows = np.concatenate([np.zeros((0, 3), np.int32), *(block for part in blocks for block in part)])
    return Rules(query, result, lattice, rows, totals["redundant"])

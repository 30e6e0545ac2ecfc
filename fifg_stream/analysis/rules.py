"""Finds association rules, and works out every measure of a rule from its three counts and the number of baskets.

A rule says that baskets which hold its antecedent tend to hold its consequent too.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from fifg_stream.analysis.queries import COUNT_FLOOR, RuleQuery, Sort
from fifg_stream.analysis.significance import fisher
from fifg_stream.analysis.splitting import Lattice, RuleLimits, lattice_of, split_into_rules
from fifg_stream.mining.chunks import ChunkedMiner
from fifg_stream.mining.itemsets import NO_ITEM, SPARE_ITEMSETS, ItemsetArray
from fifg_stream.mining.miner import MiningResult, mine
from fifg_stream.mining.query import DEFAULT_TOP, Query
from fifg_stream.model.arrays import Floats, Ids, Longs
from fifg_stream.model.labels import ids_of
from fifg_stream.runtime.jit import kernel, step, unsigned
from fifg_stream.runtime.parallel import CORES, parallel_map, split_range

_MOST_TOP_ITEMSETS = 100_000  # with no threshold, rules are made from at most this many of the commonest itemsets
_POOL = 5000  # with no threshold, a top K by any measure but support is chosen from this many best-supported rules
_ROUND_ITEMSETS, _ROUND_LENGTH = 10_000, 6  # how many itemsets `top_rules` looks at, and the longest that it uses
_MEASURES = ("support", "confidence", "lift", "leverage", "conviction", "jaccard", "kulczynski", "zhang", "p_value")
_PART_RULES = 1 << 12


@dataclass(frozen=True, eq=False)
class Rules:
    """Some rules. Each is three itemsets of `lattice`, and all of its measures follow from their counts."""

    query: RuleQuery
    source: MiningResult  # the itemsets that the rules were made from
    lattice: Lattice  # its items are places in `source.labels`
    rows: Ids  # for each rule, the lattice rows of its whole itemset, its antecedent and its consequent
    redundant: int  # how many rules were left out because a simpler one is at least as confident
    is_floored: bool = False  # a top K has fewer than K because any further rule would be under COUNT_FLOOR
    is_cut_short: bool = False  # a top K has fewer than K because its search gave up
    pool: int | None = None  # if a top K was chosen from only the best-supported rules, how many of those there were

    def __len__(self) -> int:
        return len(self.rows)

    def measures(self) -> dict[str, Floats | Longs]:
        """Return each count and measure by name, as an array with an entry for each rule. NaN means undefined."""
        table = np.empty((len(_MEASURES) + 3, len(self)))  # a row for each measure, and then the three counts
        rule_counts = table[len(_MEASURES) :].view(np.int64)

        def fill_part(part: tuple[int, int]) -> None:
            _fill_measures(self.rows, self.lattice.counts, self.source.baskets, *part, rule_counts, table)
            both, antecedent, consequent = rule_counts[:, slice(*part)]
            table[_MEASURES.index("p_value"), slice(*part)] = fisher(both, antecedent, consequent, self.source.baskets)

        parallel_map(fill_part, split_range(len(self), min(4 * CORES, len(self) // _PART_RULES)))
        return {
            "count": rule_counts[0],
            **dict(zip(_MEASURES, table, strict=False)),
            "antecedent_count": rule_counts[1],
            "consequent_count": rule_counts[2],
        }

    def best(self, sort: Sort, k: int | None) -> Rules:
        """Return the k best rules by one measure, or all of them in that order if k is None.

        Rules are made in order of falling support, which therefore settles ties under any other measure.
        """
        if sort is Sort.SUPPORT:
            return replace(self, rows=self.rows[:k])
        keys = self.measures()["p_value"] if sort is Sort.P_VALUE else -self.measures()[sort]
        return replace(self, rows=self.rows[np.argsort(keys, kind="stable")[:k]])


def mine_rules(miner: ChunkedMiner, query: Query, rule_query: RuleQuery) -> Rules:
    """Return the rules that the two queries ask for, best first. `query` must be exact, with no `gamma`.

    With a threshold, the rules are made from all the frequent itemsets. With none, they are the top K among the
    best-supported rules.
    """
    query = replace(query, containing=tuple(dict.fromkeys([*query.containing, *rule_query.consequent])))
    sort = rule_query.sort or Sort.SUPPORT
    if query.has_threshold:
        return _mine_and_split(miner, replace(query, top=None), rule_query).best(sort, query.top)
    top = query.top or DEFAULT_TOP
    pool = _best_supported(miner, query, rule_query, top if sort is Sort.SUPPORT else max(top, _POOL))
    return replace(pool, pool=_POOL if top < _POOL and len(pool) == _POOL else None).best(sort, top)


def _best_supported(miner: ChunkedMiner, query: Query, rule_query: RuleQuery, k: int) -> Rules:
    """Return the k rules with the most support, by mining ever more of the commonest itemsets until they give k."""
    query = replace(query, shortest=max(query.shortest, 2), min_count=COUNT_FLOOR)
    n_itemsets = k
    while True:
        rules = _mine_and_split(miner, replace(query, top=min(n_itemsets, query.max_results)), rule_query)
        if len(rules) >= k:
            return rules.best(Sort.SUPPORT, k)
        is_floored = len(rules.source) < n_itemsets
        if is_floored or n_itemsets >= _MOST_TOP_ITEMSETS:
            return replace(rules, is_floored=is_floored, is_cut_short=not is_floored)
        n_itemsets = min(8 * n_itemsets, _MOST_TOP_ITEMSETS)


def _mine_and_split(miner: ChunkedMiner, query: Query, rule_query: RuleQuery) -> Rules:
    """Mine the itemsets that `query` asks for, and return all the rules that they give."""
    result = mine(miner, query)
    return rules_of(result, result.itemsets, miner.count, rule_query, max(query.shortest, 2), query.max_results)


def top_rules(result: MiningResult, count: Callable[[Ids], Floats], rule_query: RuleQuery) -> Rules:
    """Return the best rules that a result's leading itemsets give, at a cost that does not grow with the result.

    `count` is as for `rules_of`.
    """
    leading = result.itemsets[:_ROUND_ITEMSETS]
    is_usable = (leading.lengths <= _ROUND_LENGTH) & (result.query.has_threshold | (leading.values >= COUNT_FLOOR))
    usable = ItemsetArray(leading.items[is_usable, :_ROUND_LENGTH], leading.values[is_usable])
    rules = rules_of(result, usable, count, rule_query, shortest=2, budget=_ROUND_ITEMSETS * 2**_ROUND_LENGTH)
    return rules.best(rule_query.sort or Sort.LEVERAGE, DEFAULT_TOP)


def rules_of(
    result: MiningResult,
    itemsets: ItemsetArray,
    count: Callable[[Ids], Floats],
    query: RuleQuery,
    shortest: int,
    budget: int,
) -> Rules:
    """Return the rules of `shortest` or more items that some or all of `result.itemsets` give.

    `count` is asked for the counts of subsets that are not among `itemsets`, with items as places in
    `result.all_labels`. Raise a `BudgetError` if there are more than `budget` rules, or far too many subsets.
    """
    lattice = lattice_of(itemsets, lambda rows: count(np.append(result.ids, NO_ITEM)[rows]), budget + SPARE_ITEMSETS)
    consequent = ids_of(query.consequent, result.labels)
    limits = RuleLimits(
        float(result.baskets),
        float(query.min_confidence),
        float(query.min_lift),
        query.max_consequent or lattice.items.shape[1],
        query.keep_redundant,
        consequent,
    )
    is_consequent_found = len(consequent) == len(query.consequent)
    rows_to_split = np.flatnonzero((lattice.lengths[: len(itemsets)] >= shortest) & is_consequent_found)
    return Rules(query, result, lattice, *split_into_rules(lattice, rows_to_split, limits, budget))


@kernel
def _fill_measures(rules: Ids, counts: Longs, n: int, first: int, last: int, rule_counts: Longs, table: Floats) -> None:
    """Fill the columns of `rule_counts` and `table` for the rules from `first` up to `last`, out of `n` baskets.

    Each row of `rules` has the places in `counts` of a rule's whole itemset (both), its antecedent (x) and its
    consequent (y). The rows of `rule_counts` get those three counts, and the rows of `table` get `_MEASURES`, apart
    from the p-value.
    """
    for r in range(unsigned(first), unsigned(last)):
        both, x, y = counts[unsigned(rules[r, 0])], counts[unsigned(rules[r, 1])], counts[unsigned(rules[r, 2])]
        rule_counts[0, r], rule_counts[1, r], rule_counts[2, r] = both, x, y
        table[0, r] = both / n  # support
        table[1, r] = both / x  # confidence
        table[2, r] = both * n / (x * y)  # lift
        table[3, r] = (both * n - x * y) / (n * n)  # leverage
        table[4, r] = _quotient(x * (n - y), (x - both) * n)  # conviction
        table[5, r] = both / (x + y - both)  # Jaccard
        table[6, r] = both * (x + y) / (2 * x * y)  # Kulczynski
        table[7, r] = _quotient(both * n - x * y, max(both * (n - x), x * (y - both)))  # Zhang


@step
def _quotient(numerator: int, denominator: int) -> float:
    """Return the quotient. With a denominator of 0 that is infinity, or NaN if the numerator is 0 too."""
    if denominator:
        return numerator / denominator
    return np.inf if numerator else np.nan

"""Works out every measure of a rule from its three counts and the number of baskets."""

import numpy as np

from fifg_stream.analysis.significance import fisher
from fifg_stream.model.arrays import Floats, Ids, Longs
from fifg_stream.runtime.jit import kernel, step, unsigned
from fifg_stream.runtime.parallel import CORES, parallel_map, split_range

_MEASURES = ("support", "confidence", "lift", "leverage", "conviction", "jaccard", "kulczynski", "zhang", "p_value")
_PART_RULES = 1 << 12


def measures_of(rules: Ids, counts: Longs, n_baskets: int) -> dict[str, Floats | Longs]:
    """Return each count and measure by name, as an array with an entry for each rule. An undefined measure is NaN.

    Each row of `rules` has the places in `counts` of a rule's whole itemset, its antecedent and its consequent.
    """
    table = np.empty((len(_MEASURES) + 3, len(rules)))  # a row for each measure, and then the three counts
    rule_counts = table[len(_MEASURES) :].view(np.int64)

    def fill_part(part: tuple[int, int]) -> None:
        _fill_measures(rules, counts, n_baskets, *part, rule_counts, table)
        both, antecedent, consequent = rule_counts[:, slice(*part)]
        table[_MEASURES.index("p_value"), slice(*part)] = fisher(both, antecedent, consequent, n_baskets)

    parallel_map(fill_part, split_range(len(rules), min(4 * CORES, len(rules) // _PART_RULES)))
    return {
        "count": rule_counts[0],
        **dict(zip(_MEASURES, table, strict=False)),
        "antecedent_count": rule_counts[1],
        "consequent_count": rule_counts[2],
    }


@kernel
def _fill_measures(rules: Ids, counts: Longs, n: int, first: int, last: int, rule_counts: Longs, table: Floats) -> None:
    """Fill the columns of `rule_counts` and `table` for the rules from `first` up to `last`, out of `n` baskets.

    `rules` and `counts` are as for `measures_of`. The rows of `rule_counts` get the counts of the whole itemset (both),
    the antecedent (x) and the consequent (y). The rows of `table` get `_MEASURES`, apart from the p-value.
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

"""Every measure of a rule, from its three counts and the number of baskets."""

import numpy as np

from fifg_stream.analysis.significance import fisher
from fifg_stream.model.arrays import Floats, Ids, Longs
from fifg_stream.runtime.jit import kernel, step, unsigned
from fifg_stream.runtime.parallel import CORES, parallel_map, split_range

_MEASURES = ("support", "confidence", "lift", "leverage", "conviction", "jaccard", "kulczynski", "zhang", "p_value")
_PART_RULES = 1 << 12


def measures_of(rules: Ids, counts: Longs, n: int) -> dict[str, Floats | Longs]:
    """A rule is the places in `counts` of its itemset, antecedent and consequent. An undefined measure is NaN."""
    table = np.empty((len(_MEASURES) + 3, len(rules)))
    own = table[len(_MEASURES) :].view(np.int64)

    def fill(span: tuple[int, int]) -> None:
        _fill(rules, counts, n, *span, own, table)
        both, x, y = own[:, slice(*span)]
        table[_MEASURES.index("p_value"), slice(*span)] = fisher(both, x, y, n)

    parallel_map(fill, split_range(len(rules), min(4 * CORES, len(rules) // _PART_RULES)))
    return {
        "count": own[0],
        **dict(zip(_MEASURES, table, strict=False)),
        "antecedent_count": own[1],
        "consequent_count": own[2],
    }


@kernel
def _fill(rules: Ids, counts: Longs, n: int, first: int, last: int, own: Longs, table: Floats) -> None:
    for r in range(unsigned(first), unsigned(last)):
        both, x, y = counts[unsigned(rules[r, 0])], counts[unsigned(rules[r, 1])], counts[unsigned(rules[r, 2])]
        own[0, r], own[1, r], own[2, r], excess = both, x, y, both * n - x * y
        table[0, r], table[1, r], table[2, r], table[3, r] = both / n, both / x, both * n / (x * y), excess / (n * n)
        table[4, r] = _quotient(x * (n - y), (x - both) * n)
        table[5, r], table[6, r] = both / (x + y - both), both * (x + y) / (2 * x * y)
        table[7, r] = _quotient(excess, max(both * (n - x), x * (y - both)))


@step
def _quotient(above: int, below: int) -> float:
    return above / below if below else np.inf if above else np.nan

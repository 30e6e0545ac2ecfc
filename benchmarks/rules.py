"""Rules with a confidence of 50%: from baskets against pyfim, and from itemsets against mlxtend."""

from collections.abc import Callable
from dataclasses import replace
from fractions import Fraction
from functools import partial
from pathlib import Path
from typing import Any

import fim
from mlxtend.frequent_patterns import association_rules

from benchmarks.data import Numbered
from benchmarks.mining import cells
from benchmarks.timing import duration, print_header, print_row, require_equal, time_call, verdict
from fifg_stream.analysis.queries import RuleQuery
from fifg_stream.analysis.rules import mine_rules, rules_of
from fifg_stream.api.answers import Itemsets
from fifg_stream.mining.chunks import ChunkedMiner
from fifg_stream.mining.miner import MiningResult, mine
from fifg_stream.mining.query import DEFAULT_MAX_RESULTS, Query
from fifg_stream.model.chunks import ChunkSource
from fifg_stream.model.granule_set import GranuleSet
from fifg_stream.output.result_table import ResultContext, ResultTable
from fifg_stream.questions.itemsets import FoundItemsets
from fifg_stream.questions.rules import rule_table

CELLS = {
    "retail": ("0.1", "0.01"),
    "T10I4D100K": ("0.1",),
    "kosarak_100k": ("1", "0.2"),
    "mushroom": ("30",),
    "connect": ("95",),
    "chess": ("80",),
}
_CONFIDENCE = 0.50000001  # no rule is on it, where the peers' floats would disagree
_WANTED = RuleQuery(Fraction(str(_CONFIDENCE)), keep_redundant=True)
_LONGEST_S = 60


def run(folder: Path) -> None:
    """Print the table of rules, and whether its targets are met."""
    print_header("Baskets", "Support", "To one item", "Ours", "pyfim", "Ratio", "All rules", "Ours", "mlxtend", "Ratio")
    ratios: tuple[list[float], list[float]] = ([], [])
    for name, collection, numbered, min_count in cells(folder, CELLS):
        result, row = mine(ChunkedMiner(ChunkSource.of(collection)), Query(min_count=min_count)), [name]
        contests = (
            (partial(_from_baskets, collection, min_count), partial(_pyfim, numbered, min_count), _digest_pyfim, 5),
            (
                partial(_from_itemsets, collection, result),
                partial(_mlxtend, result),
                partial(_digest_mlxtend, len(numbered)),
                1,
            ),
        )
        for found, (ours, theirs, digest, runs) in zip(ratios, contests, strict=True):
            own, other = time_call(ours, _digest, 5, _LONGEST_S), time_call(theirs, digest, runs, _LONGEST_S)
            assert own
            assert other
            require_equal(name, own.outcome, other.outcome)
            found.append(other.seconds / own.seconds)
            row += [f"{own.outcome[0]:,}", duration(own.seconds), duration(other.seconds), f"{found[-1]:.1f}x"]
        print_row(row)
    for peer, found, target in zip(("pyfim", "mlxtend"), ratios, (1, 20), strict=True):
        print(f"\nAgainst {peer}: least {min(found):.1f}x (target {target}x, {verdict(min(found) >= target)})")


def _from_baskets(collection: GranuleSet, min_count: int) -> Callable[[], ResultTable]:
    def call() -> ResultTable:
        miner = ChunkedMiner(ChunkSource.of(replace(collection)))
        return rule_table(
            mine_rules(miner, Query(min_count=min_count), replace(_WANTED, max_consequent=1)), ResultContext()
        )

    call()
    return call


def _from_itemsets(collection: GranuleSet, result: MiningResult) -> Callable[[], ResultTable]:
    def call() -> ResultTable:
        count = ChunkedMiner(ChunkSource.of(collection)).count
        return rule_table(rules_of(result, result.itemsets, count, _WANTED, 2, DEFAULT_MAX_RESULTS), ResultContext())

    call()
    return call


def _pyfim(numbered: Numbered, min_count: int) -> Callable[[], Any]:
    options = {"supp": -min_count, "conf": 100 * _CONFIDENCE, "zmin": 2, "report": "acl", "mode": "o"}
    return partial(fim.fpgrowth, [*numbered.lists(), []], target="r", **options)


def _mlxtend(result: MiningResult) -> Callable[[], Any]:
    frame = Itemsets(FoundItemsets(result)).to_pandas()[["support", "itemsets"]]
    return partial(association_rules, frame, result.baskets, min_threshold=_CONFIDENCE)


def _digest(sheet: ResultTable) -> tuple[int, int]:
    return _hashed(*(sheet.columns[key].tolist() for key in ("antecedent", "consequent", "count")))


def _digest_pyfim(rules: list[Any]) -> tuple[int, int]:
    return _hashed([rule[1] for rule in rules], [rule[:1] for rule in rules], [rule[2] for rule in rules])


def _digest_mlxtend(n: int, frame: Any) -> tuple[int, int]:
    return _hashed(frame["antecedents"], frame["consequents"], (frame["support"] * n).round().astype(int))


def _hashed(antecedents: Any, consequents: Any, counts: Any) -> tuple[int, int]:
    """Return the number of rules, and a hash of them that does not depend on their order."""
    rules = zip(antecedents, consequents, counts, strict=True)
    return len(counts), sum(hash((frozenset(map(int, x)), frozenset(map(int, y)), count)) for x, y, count in rules)

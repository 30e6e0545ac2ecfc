"""Each experiment on one data set, as rows of a table. Times start with the baskets in memory."""

import statistics
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from fractions import Fraction
from functools import partial
from itertools import chain, combinations
from typing import Any

import numpy as np

from benchmarks.paper.baselines import Sampled, plain_apriori, rc_ss, sample_of
from benchmarks.paper.datasets import STRICTNESSES, DataSet
from fifg_stream.errors import BudgetError
from fifg_stream.granulation.codec import encode
from fifg_stream.granulation.granule import Granule
from fifg_stream.granulation.settings import ColRule
from fifg_stream.mining.chunks import ChunkedMiner
from fifg_stream.mining.itemsets import ItemsetArray
from fifg_stream.mining.miner import mine
from fifg_stream.mining.query import Measure, Query
from fifg_stream.model.chunks import ChunkSource
from fifg_stream.model.granule_set import GranuleSet

Row = dict[str, Any]
SEEDS = range(5)
GRANULE_SIZES = (100, 1000, 10_000)
TRUE_PAIRS = (10, 100, 1000)  # about how many each threshold lets through
_RUNS = 15


def granule_sizes(one: DataSet) -> Iterator[Row]:
    """Yield a row on the number and the sizes of a data set's granules."""
    sizes = [granule.n for granule in one.granulate(one.rule)]
    closed = sizes[:-1] or sizes
    yield {
        "baskets": sum(sizes),
        "granules": len(sizes),
        "first": sizes[0],
        "least": min(closed),
        "mean": statistics.mean(closed) * 1.0,
        "most": max(closed),
    }


def table_3(one: DataSet) -> Iterator[Row]:
    """Yield the rows that set each method's itemsets beside those of the paper's Table 3."""
    if not one.paper:
        return
    whole, labels = one.collection(one.granulate(one.rule)), one.baskets.items.names
    found = {f"FI-GF, lambda {text}": _mined(whole, _paper_query(one, Measure.GSUP, text)) for text in STRICTNESSES}
    found["Apriori"] = plain_apriori(one.rows, len(labels), _paper_query(one, Measure.EXACT))
    for (method, itemsets), printed in zip(found.items(), one.paper.table_3, strict=True):
        triples = {frozenset(labels[item] for item in row) for row in itemsets.items.tolist()}
        items = " ".join(sorted(set(chain.from_iterable(triples)), key=lambda item: (len(item), item)))
        is_same = triples == set(map(frozenset, combinations(printed.split(), 3)))
        yield {
            "method": method,
            "triples": len(triples),
            "of items": items or "-",
            "the paper's": printed,
            "same": "yes" if is_same else "no",
        }


def speed(one: DataSet) -> Iterator[Row]:
    """Yield a row that has the times of granulating, of FI-GF's mining and of plain Apriori."""
    if not one.paper:
        return
    whole, exact = one.collection(one.granulate(one.rule)), _paper_query(one, Measure.EXACT)
    granulating = _ms(partial(one.cut, one.rule))
    mining = _ms(partial(_mined, whole, _paper_query(one, Measure.GSUP)))
    plain = _ms(partial(plain_apriori, one.rows, len(whole.labels), exact))
    yield {
        "granulating ms": granulating,
        "FI-GF mining ms": mining,
        "plain Apriori ms": plain,
        "ratio, mining alone": plain / mining,
        "ratio, with granulating": plain / (granulating + mining),
        "our granulator ms": _ms(partial(one.granulate, one.rule, fuzzy_only=True)),
        "`exact` ms": _ms(partial(_mined, whole, exact)),
    }


def samples(one: DataSet) -> list[Sampled]:
    """Return the sample that RC-SS takes with each seed."""
    return [rc_ss(one.rows, one.baskets.items.names, seed) for seed in SEEDS]


def sampling(one: DataSet) -> Iterator[Row]:
    """Yield a row that sets the time and size of the granules beside those of RC-SS's samples."""
    sizes, granules = [len(sample.baskets) for sample in samples(one)], one.granulate(one.rule, fuzzy_only=True)
    yield {
        "granulating ms": _ms(partial(one.cut, one.rule)),
        "granules": len(granules),
        "memberships": sum(len(granule.labels) for granule in granules),
        "RC-SS ms": statistics.median(
            _ms(partial(rc_ss, one.rows, one.baskets.items.names, seed), 1) for seed in SEEDS
        ),
        "sample": int(statistics.median(sizes)),
        "least": min(sizes),
        "most": max(sizes),
        "representatives": int(statistics.median(sample.representatives for sample in samples(one))),
    }


def accuracy(one: DataSet) -> Iterator[Row]:
    """Yield how well each method finds the frequent pairs, at each threshold and granule size."""
    labels, n = one.baskets.items.names, len(one.baskets)
    whole = GranuleSet.uncut(labels, one.rows)
    best = _mined(whole, Query(top=max(TRUE_PAIRS), shortest=2, longest=2)).best_first().values
    shares = dict.fromkeys(f"{best[k - 1] / n:.3g}" for k in TRUE_PAIRS if k <= len(best))
    queries = {share: Query(min_support=Fraction(share), shortest=2, longest=2) for share in shares}
    truths = {share: plain_apriori(one.rows, len(labels), query) for share, query in queries.items()}
    for size in GRANULE_SIZES:
        granules = one.granulate(ColRule.for_size(size))
        collection, fuzzy = one.collection(granules), [granule.fuzzy_only() for granule in granules]
        for measure in Measure:
            stored = _bytes(granules if measure is Measure.EXACT else fuzzy) / n
            for share, query in queries.items():
                scores = _scores(truths[share], [collection], replace(query, measure=measure))
                yield {
                    "min_support": share,
                    "method": measure.value,
                    "granule size": size,
                    **scores,
                    "bytes a basket": stored,
                }
    chosen = [sample.baskets for sample in samples(one)]
    kept = (replace(one, baskets=one.baskets.where(np.isin(np.arange(n), some))) for some in chosen)
    stored = statistics.mean(_bytes(some.granulate(ColRule.for_size())) for some in kept) / n
    for share, query in queries.items():
        scores = _scores(truths[share], [sample_of(one.rows, labels, some) for some in chosen], query)
        yield {"min_support": share, "method": "RC-SS", "granule size": "-", **scores, "bytes a basket": stored}


def _scores(truth: ItemsetArray, collections: Sequence[GranuleSet], query: Query) -> Row:
    """Return a method's scores over all its runs together. If it reports nothing, it has no precision."""
    try:
        found = [_mined(collection, query) for collection in collections]
    except BudgetError:
        return {"true": len(truth), "reported": "refused", "precision": None, "recall": None, "mining ms": None}
    right, reported = sum(int((some.places_in(truth) >= 0).sum()) for some in found), sum(map(len, found))
    return {
        "true": len(truth),
        "reported": round(reported / len(found)),
        "precision": right / reported if reported else None,
        "recall": right / (len(found) * len(truth)) if truth else None,
        "mining ms": statistics.mean(_ms(partial(_mined, collection, query), 3) for collection in collections),
    }


def _paper_query(one: DataSet, measure: Measure, strictness: str = "1") -> Query:
    assert one.paper
    return Query(
        measure,
        min_support=Fraction(one.paper.min_support),
        shortest=3,
        longest=3,
        gamma=one.paper.gamma,
        strictness=Fraction(strictness),
    )


def _mined(collection: GranuleSet, query: Query) -> ItemsetArray:
    return mine(
        ChunkedMiner(ChunkSource.of(replace(collection)), query.strictness), query
    ).found  # a copy has nothing cached


def _bytes(granules: list[Granule]) -> int:
    return sum(len(encode(granule)) for granule in granules)


def _ms(call: Callable[[], object], runs: int = _RUNS) -> float:
    call()  # loads the kernels
    seconds = []
    for _ in range(runs):
        started = time.perf_counter()
        call()
        seconds.append(time.perf_counter() - started)
    return 1000 * statistics.median(seconds)

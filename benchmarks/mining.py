"""Exact mining from scratch, against each peer."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from fractions import Fraction
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import fifg_stream as fifg
from benchmarks import data, peers
from benchmarks.timing import (
    Timed,
    duration,
    geometric_mean,
    print_header,
    print_row,
    require_equal,
    time_call,
    verdict,
)
from fifg_stream.mining.itemsets import NO_ITEM, ItemsetArray
from fifg_stream.mining.query import Query, Target
from fifg_stream.mining.search.exact import mine_exact
from fifg_stream.model.granule_set import GranuleSet
from fifg_stream.store.sqlite.database import open_store
from tests.support.build import read_collection

CELLS = {
    "retail": ("1", "0.1", "0.01"),
    "T10I4D100K": ("1", "0.1", "0.01"),
    "kosarak_100k": ("1", "0.2"),
    "mushroom": ("30", "10"),
    "connect": ("95", "80"),
    "chess": ("60",),
    "synthetic 5M": ("0.1",),
}
_LONGEST_S = 20
_ONCE_S = 3  # a peer that takes longer is run once


def cells(folder: Path, chosen: Mapping[str, Iterable[str]]) -> Iterator[tuple[str, GranuleSet, data.Numbered, int]]:
    """Yield, for each data set and support, the start of its row, our input, the peers' input and the minimum count."""
    for name, percents in chosen.items():
        batches = list(data.synthetic(5_000_000) if "synthetic" in name else data.read(data.reference_file(name)))
        numbered = data.Numbered.of(batches)
        with open_store(data.fill(folder / f"{name}.db", batches)) as db:
            collection = read_collection(db, with_baskets=True)
        for percent in percents:
            yield f"{name} | {percent}%", collection, numbered, math.ceil(Fraction(percent) / 100 * len(numbered))


def run(folder: Path) -> None:
    """Print the table of exact mining from scratch, and whether its targets are met."""
    print_header("Baskets", "Support", "Itemsets", "Ours", *peers.PEERS, "Ratio", "Ours, lists", "Ratio to pyfim")
    ratios, list_ratios = [], []
    for name, collection, numbered, min_count in cells(folder, CELLS):
        ratio, list_ratio = _cell(name, collection, numbered, min_count)
        ratios.append(ratio)
        list_ratios.append(list_ratio)
    for what, found, each, mean in (("Arrays", ratios, 2, 5), ("Lists", list_ratios, 1, 2)):
        print(
            f"\n{what}: least {min(found):.2f}x (target {each}x, {verdict(min(found) >= each)}); "
            f"geometric mean {geometric_mean(found):.1f}x (target {mean}x, {verdict(geometric_mean(found) >= mean)})"
        )


def _cell(name: str, collection: GranuleSet, numbered: data.Numbered, min_count: int) -> tuple[float, float]:
    runs, limit_s = (3, 3 * _LONGEST_S) if len(numbered) > 1_000_000 else (9, _LONGEST_S)
    ours = time_call(
        partial(ours_on_arrays, collection, min_count), partial(digest, collection.labels), runs, _LONGEST_S
    )
    lists = time_call(partial(_ours_on_lists, numbered, min_count), peers.digest_pairs, runs, _LONGEST_S)
    assert ours
    assert lists
    theirs = {peer: fastest(entrants(numbered, min_count), runs, limit_s) for peer, entrants in peers.PEERS.items()}
    require_equal(name, ours.outcome, lists.outcome, *(timed.outcome for timed in theirs.values() if timed))
    assert theirs["pyfim"]
    ratio = min(timed.seconds for timed in theirs.values() if timed) / ours.seconds
    list_ratio = theirs["pyfim"].seconds / lists.seconds
    times = [duration(timed.seconds) if timed else "did not finish" for timed in (ours, *theirs.values())]
    print_row([name, f"{ours.outcome[0]:,}", *times, f"{ratio:.1f}x", duration(lists.seconds), f"{list_ratio:.2f}x"])
    return ratio, list_ratio


def fastest(entrants: Iterable[peers.Entrant], runs: int, limit_s: float) -> Timed | None:
    """Return the time of the fastest entrant. One run of each picks the best few, which are then timed in full."""
    tried = {}
    for entrant in entrants:
        if timed := time_call(entrant.prepare, entrant.digest, 1, limit_s):
            tried[entrant], limit_s = timed, min(limit_s, 2 * timed.seconds + 0.2)
    if not tried:
        return None
    best = min(timed.seconds for timed in tried.values())
    if best > _ONCE_S:
        return min(tried.values(), key=lambda timed: timed.seconds)
    close = [entrant for entrant, timed in tried.items() if timed.seconds <= best + 0.1]  # a first run can mislead
    again = [time_call(e.prepare, e.digest, runs if best < 1 else 3, 3 * _LONGEST_S) or tried[e] for e in close]
    return min(again, key=lambda timed: timed.seconds)


def ours_on_arrays(collection: GranuleSet, min_count: int, target: Target = Target.ALL) -> Callable[[], ItemsetArray]:
    """Return a call that mines granules in memory and gives arrays. Its kernels are loaded already."""

    def call() -> ItemsetArray:
        fresh = GranuleSet(
            collection.labels, collection.sizes, collection.members, collection.counts, collection.baskets
        )
        return mine_exact(fresh, Query(min_count=min_count, target=target), min_count)

    call()  # loads the kernels
    return call


def _mine_lists(lists: list[list[int]], min_count: int) -> Any:
    return fifg.mine(lists, min_count=min_count).to_list(ordered=False)


def _ours_on_lists(numbered: data.Numbered, min_count: int) -> Callable[[], Any]:
    (call := partial(_mine_lists, numbered.lists(), min_count))()
    return call


def digest(labels: Iterable[str], found: ItemsetArray) -> peers.Digest:
    """Return the digest of our itemsets, to compare with a peer's."""
    numbers = np.array(list(map(int, labels)))
    return peers.digest(found.lengths, numbers[found.items[found.items != NO_ITEM]], found.values)

"""Exact mining of more baskets than fit in memory.

An itemset that has its share of the threshold in no chunk cannot reach it in all of them together. So each chunk is
mined at a little under its share, and whatever any of them gives is counted in the others.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np

from fifg_stream.arrays import Bools, Floats, Ids
from fifg_stream.errors import BudgetError
from fifg_stream.mining.collection import Collection
from fifg_stream.mining.counting import exact_count
from fifg_stream.mining.dominance import condensed
from fifg_stream.mining.findings import WORKING_ROOM, Findings
from fifg_stream.mining.gsup import Gsup
from fifg_stream.mining.itemsets import NO_ITEM, Itemsets
from fifg_stream.mining.query import Query, Target
from fifg_stream.mining.search import mine_exact
from fifg_stream.progress import Progress, silent

_LEAST_SHARE = 40  # below this, chance alone gives a chunk far more itemsets than are frequent in the whole
_DEVIATIONS = 5
_LOWEST = 0.8
_MOST_GROWTH = 4


class _Flooded(Exception):
    def __init__(self, chunk: int) -> None:
        self.chunk = chunk


@dataclass(frozen=True)
class Shelf:
    """Granules that are not in memory."""

    labels: Sequence[str]
    n_baskets: int
    n_granules: int
    n_chunks: int  # how many it takes for one to fit
    read: Callable[[int, int], Collection]  # chunk k of n, each taken evenly from the whole time range

    @staticmethod
    def of(whole: Collection) -> "Shelf":
        return Shelf(whole.labels, whole.n_baskets, len(whole.sizes), 1, lambda k, n: whole)


class Passes:
    """Mining and counting over a shelf. Itemsets are of the shelf's own ids."""

    def __init__(self, shelf: Shelf, strictness: Fraction = Fraction(1), progress: Progress = silent) -> None:
        self.shelf = shelf
        self._strictness = strictness
        self.progress = progress
        self._gsup: Gsup | None = None
        self._whole: Collection | None = None

    @property
    def gsup(self) -> Gsup:
        """The first pass adds it up on the way."""
        if self._gsup is None:
            for _ in self.chunks():
                pass
        assert self._gsup
        return self._gsup

    def chunks(self, n: int | None = None) -> Iterator[Collection]:
        n, gsup = n or (1 if self._whole else self.shelf.n_chunks), Gsup(self._strictness)
        for k in range(n):
            chunk = self.whole() if n == 1 else self.shelf.read(k, n)
            if self._gsup is None:
                gsup = gsup.plus(chunk)
            yield chunk
            if n > 1:
                self.progress("Mining in chunks", k + 1, n)
        self._gsup = self._gsup or gsup

    def count(self, itemsets: Ids) -> Floats:
        totals = np.zeros(len(itemsets))
        for chunk in self.chunks() if len(itemsets) else ():
            totals += count_in(chunk, itemsets)
        return totals

    def mine(self, query: Query, min_count: int) -> Itemsets:
        """What `query` asks for among the itemsets with that count. For a top K there may be more, as yet uncut."""
        if query.target is not Target.ALL:
            with suppress(BudgetError):  # what is closed in the whole need not be in a chunk, so those list all
                if self.shelf.n_chunks > 1 and query.has_threshold:
                    return condensed(self._mine(query.listing(query.max_results), min_count), query.target)
            return mine_exact(self.whole(), query, min_count, self.progress)
        if not query.best or self.shelf.n_chunks == 1:
            return self._mine(query, min_count)
        n = self.shelf.n_chunks
        sample = mine_exact(self.shelf.read(0, n), query, 1, silent)
        guess = int(_lowered(sample.values.min()) * n) if len(sample) >= query.best else 0
        while guess > min_count:
            try:
                found = self._mine(query.listing(query.best + WORKING_ROOM), guess)
            except BudgetError:  # too many tie, and only a search with all in view can leave them unlisted
                break
            if len(found) >= query.best:
                return found
            guess //= 2
        return mine_exact(self.whole(), query, min_count, self.progress)

    def _mine(self, query: Query, min_count: int) -> Itemsets:
        """A burst of like baskets can flood a chunk and yet be rare in the whole. Larger chunks have larger shares."""
        n = min(self.shelf.n_chunks, min_count // _LEAST_SHARE)
        while n > 1:
            try:
                return self._mine_in(n, query, min_count)
            except _Flooded as flooded:
                if n * _MOST_GROWTH <= self.shelf.n_chunks:  # if another is flooded too, it is no burst
                    try:
                        self._candidates(self.shelf.read((flooded.chunk + 1) % n, n), query, min_count)
                    except BudgetError:
                        raise Findings(query).too_wide() from None
            n //= 2
        return mine_exact(self.whole(), query, min_count, self.progress)

    def _candidates(self, chunk: Collection, query: Query, min_count: int) -> tuple[Itemsets, int]:
        """And the count that they needed in the chunk."""
        least = max(math.floor(_lowered(min_count * chunk.n_baskets / self.shelf.n_baskets)), 1)
        return mine_exact(chunk, query.listing(_room(query)), least, silent), least

    def _mine_in(self, n: int, query: Query, min_count: int) -> Itemsets:
        known, first_seen, findings = Itemsets.joined([]), np.zeros(0, np.int64), Findings(query)
        unseen = [0]  # the most that an itemset can have in the chunks before the first that gives it
        for k, chunk in enumerate(self.chunks(n)):
            try:
                found, least = self._candidates(chunk, query, min_count)
            except BudgetError:
                raise _Flooded(k) from None
            if len(known := _with_chunk(known, chunk, found)) > _room(query):
                raise _Flooded(k)
            first_seen = np.append(first_seen, np.full(len(known) - len(first_seen), k))
            unseen.append(unseen[-1] + least - 1)
        doubtful = known.values + np.array(unseen)[first_seen] >= min_count
        for k in range(first_seen[doubtful].max(initial=0)):
            rows = doubtful & (first_seen > k)
            known.values[rows] += count_in(self.shelf.read(k, n), known.items[rows])
            self.progress("Counting in chunks", k + 1, n)
        findings.add(known[doubtful & (known.values >= min_count)])
        return findings.unranked()

    def whole(self) -> Collection:
        self._whole = self._whole or self.shelf.read(0, 1)
        return self._whole


def count_in(collection: Collection, itemsets: Ids) -> Floats:
    baskets, is_single = collection.with_baskets(), are_single(itemsets)
    counts = collection.item_counts[itemsets[:, 0]].astype(np.float64)
    counts[~is_single] = exact_count(baskets, len(collection.labels), itemsets[~is_single])
    return counts


def are_single(itemsets: Ids) -> Bools:
    return itemsets[:, 1] == NO_ITEM if itemsets.shape[1] > 1 else np.ones(len(itemsets), np.bool_)


def _with_chunk(known: Itemsets, chunk: Collection, found: Itemsets) -> Itemsets:
    """`known` with the chunk's counts added, and after them those that are new."""
    places = found.places_in(known)
    counts = np.zeros(len(known))
    counts[places[places >= 0]] = found.values[places >= 0]
    counts[counts == 0] = count_in(chunk, known.items[counts == 0])
    return Itemsets.joined([replace(known, values=known.values + counts), found[places < 0]])


def _room(query: Query) -> int:
    return query.max_results + min(query.max_results + 1000, WORKING_ROOM)


def _lowered(share: float) -> float:
    """Far enough down that chance seldom hides a frequent itemset, which would then need a second pass."""
    return max(share - _DEVIATIONS * math.sqrt(share), _LOWEST * share)

"""Exact mining of more baskets than fit in memory.

An itemset that has its share of the threshold in no chunk cannot reach it in all of them together. So each chunk is
mined at a little under its share, and whatever any of them gives is counted in the others.
"""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction

import numpy as np

from fifg_stream.errors import BudgetError
from fifg_stream.mining.counting import count_in
from fifg_stream.mining.findings import WORKING_ROOM, ItemsetCollector
from fifg_stream.mining.gsup import Gsup
from fifg_stream.mining.itemsets import ItemsetArray
from fifg_stream.mining.query import Query, Target
from fifg_stream.mining.search.dominance import condensed
from fifg_stream.mining.search.exact import mine_exact
from fifg_stream.model.arrays import Floats, Ids
from fifg_stream.model.chunks import ChunkSource
from fifg_stream.model.granule_set import GranuleSet
from fifg_stream.runtime.progress import Progress, silent

_LEAST_SHARE = 40  # below this, chance alone gives a chunk far more itemsets than are frequent in the whole
_DEVIATIONS = 5
_LOWEST = 0.8
_MOST_GROWTH = 4


class _Flooded(Exception):
    def __init__(self, chunk: int) -> None:
        self.chunk = chunk


class ChunkedMiner:
    """Mining and counting over a shelf. Itemsets are of the shelf's own ids."""

    def __init__(self, source: ChunkSource, strictness: Fraction = Fraction(1), progress: Progress = silent) -> None:
        self.source = source
        self._strictness = strictness
        self.progress = progress
        self._gsup: Gsup | None = None
        self._whole: GranuleSet | None = None

    @property
    def gsup(self) -> Gsup:
        """The first pass adds it up on the way."""
        if self._gsup is None:
            for _ in self.chunks():
                pass
        assert self._gsup
        return self._gsup

    def chunks(self, n: int | None = None) -> Iterator[GranuleSet]:
        n, gsup = n or (1 if self._whole else self.source.n_chunks), Gsup(self._strictness)
        for k in range(n):
            chunk = self.whole() if n == 1 else self.source.split(n)[k]()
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

    def mine(self, query: Query, min_count: int) -> ItemsetArray:
        """What `query` asks for among the itemsets with that count. For a top K there may be more, as yet uncut."""
        if query.target is not Target.ALL:
            with suppress(BudgetError):  # what is closed in the whole need not be in a chunk, so those list all
                if self.source.n_chunks > 1 and query.has_threshold:
                    return condensed(self._mine(query.listing(query.max_results), min_count), query.target)
            return mine_exact(self.whole(), query, min_count, self.progress)
        if not query.best or self.source.n_chunks == 1:
            return self._mine(query, min_count)
        n = self.source.n_chunks
        sample = mine_exact(self.source.split(n)[0](), query, 1, silent)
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

    def _mine(self, query: Query, min_count: int) -> ItemsetArray:
        """A burst of like baskets can flood a chunk and yet be rare in the whole. Larger chunks have larger shares."""
        n = min(self.source.n_chunks, min_count // _LEAST_SHARE)
        while n > 1:
            try:
                return self._mine_in(n, query, min_count)
            except _Flooded as flooded:
                if n * _MOST_GROWTH <= self.source.n_chunks:  # if another is flooded too, it is no burst
                    try:
                        self._candidates(self.source.split(n)[(flooded.chunk + 1) % n](), query, min_count)
                    except BudgetError:
                        raise ItemsetCollector(query).too_wide() from None
            n //= 2
        return mine_exact(self.whole(), query, min_count, self.progress)

    def _candidates(self, chunk: GranuleSet, query: Query, min_count: int) -> tuple[ItemsetArray, int]:
        """And the count that they needed in the chunk."""
        least = max(math.floor(_lowered(min_count * chunk.n_baskets / self.source.n_baskets)), 1)
        return mine_exact(chunk, query.listing(_room(query)), least, silent), least

    def _mine_in(self, n: int, query: Query, min_count: int) -> ItemsetArray:
        known, first_seen, findings = ItemsetArray.joined([]), np.zeros(0, np.int64), ItemsetCollector(query)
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
            known.values[rows] += count_in(self.source.split(n)[k](), known.items[rows])
            self.progress("Counting in chunks", k + 1, n)
        findings.add(known[doubtful & (known.values >= min_count)])
        return findings.unranked()

    def whole(self) -> GranuleSet:
        self._whole = self._whole or self.source.split(1)[0]()
        return self._whole


def _with_chunk(known: ItemsetArray, chunk: GranuleSet, found: ItemsetArray) -> ItemsetArray:
    """`known` with the chunk's counts added, and after them those that are new."""
    places = found.places_in(known)
    counts = np.zeros(len(known))
    counts[places[places >= 0]] = found.values[places >= 0]
    counts[counts == 0] = count_in(chunk, known.items[counts == 0])
    return ItemsetArray.joined([replace(known, values=known.values + counts), found[places < 0]])


def _room(query: Query) -> int:
    return query.max_results + min(query.max_results + 1000, WORKING_ROOM)


def _lowered(share: float) -> float:
    """Far enough down that chance seldom hides a frequent itemset, which would then need a second pass."""
    return max(share - _DEVIATIONS * math.sqrt(share), _LOWEST * share)

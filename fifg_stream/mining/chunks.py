"""Exact mining of more baskets than fit in memory, one chunk at a time.

An itemset that is frequent in the whole must reach its share of the threshold in at least one chunk. So the first pass
mines each chunk at a little under its share, to find candidates, and the second counts them in the other chunks.

The work on a chunk is a pure function, and an executor runs it. That may be in this process, or in others.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from fractions import Fraction
from functools import partial
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np

from fifg_stream.errors import BudgetError
from fifg_stream.mining.gsup import Gsup
from fifg_stream.mining.itemsets import NO_ITEMSETS, SPARE_ITEMSETS, ItemsetArray, ItemsetCollector, within_budget
from fifg_stream.mining.measures import count_in
from fifg_stream.mining.query import Query, Target
from fifg_stream.mining.search.dominance import condensed
from fifg_stream.mining.search.exact import mine_exact
from fifg_stream.model.arrays import Bools, Floats, Ids, Longs
from fifg_stream.model.chunks import Chunk, ChunkSource
from fifg_stream.model.granule_set import GranuleSet
from fifg_stream.runtime.progress import Progress, silent

Executor = Callable[..., Iterable[Any]]  # anything that works as `map` does, such as `ProcessPoolExecutor.map`

_LEAST_SHARE = 40  # below this count, chance alone gives a chunk far more itemsets than are frequent in the whole
_STANDARD_DEVIATIONS = 5
_LOWEST_FRACTION = 0.8
_MOST_GROWTH = 4


class ChunkCandidates(NamedTuple):
    """What the first pass learns from one chunk."""

    known_counts: Floats  # the chunk's count of each candidate that was known before
    new: ItemsetArray  # the other itemsets that met the chunk's threshold, with their counts in it
    threshold: int


def find_candidates(
    chunk: GranuleSet, query: Query, min_count: int, all_baskets: int, known: ItemsetArray
) -> ChunkCandidates | None:
    """Mine one chunk at its share of `min_count`, and count the `known` candidates in it too.

    Return None if the chunk is flooded, which means that it has more candidates than the query's budget allows.
    """
    threshold = max(math.floor(_lowered(min_count * chunk.n_baskets / all_baskets)), 1)
    try:
        found = mine_exact(chunk, query.listing(_most_candidates(query)), threshold)
    except BudgetError:
        return None
    rows = found.places_in(known)
    counts = np.zeros(len(known))
    counts[rows[rows >= 0]] = found.values[rows >= 0]
    counts[counts == 0] = count_in(chunk, known.items[counts == 0])
    return ChunkCandidates(counts, found[rows < 0], threshold)


class _CandidateTotals:
    """The candidates of all the chunks so far, each with its total count in the chunks that have counted it."""

    def __init__(self) -> None:
        self.itemsets = NO_ITEMSETS
        # For each chunk: how many of the first candidates it was given, the rows of those it found, and its threshold.
        self._chunks: list[tuple[int, Longs, int]] = []

    def add(self, chunk: ChunkCandidates) -> None:
        n_given, n_known = len(chunk.known_counts), len(self.itemsets)
        rows = chunk.new.places_in(self.itemsets[n_given:])  # a chunk mined at the same time may have found them too
        is_new = rows < 0
        rows[~is_new] += n_given
        rows[is_new] = n_known + np.arange(np.count_nonzero(is_new))
        totals = np.append(self.itemsets.values, np.zeros(np.count_nonzero(is_new)))
        totals[:n_given] += chunk.known_counts
        totals[rows] += chunk.new.values
        self.itemsets = ItemsetArray(ItemsetArray.joined([self.itemsets, chunk.new[is_new]]).items, totals)
        self._chunks.append((n_given, rows, chunk.threshold))

    def uncounted_in(self, k: int) -> Bools:
        """Return which candidates chunk k has not counted."""
        n_given, found_rows, _ = self._chunks[k]
        is_uncounted = np.arange(len(self.itemsets)) >= n_given
        is_uncounted[found_rows] = False
        return is_uncounted

    def upper_bounds(self) -> Floats:
        """Return the most that each candidate's count can be. Where it was not counted, it was under the threshold."""
        most_missed = (
            np.where(self.uncounted_in(k), threshold - 1, 0) for k, (_, _, threshold) in enumerate(self._chunks)
        )
        return sum(most_missed, self.itemsets.values)


class ChunkedMiner:
    """Mines and counts the baskets of a `ChunkSource`. If they fit in one chunk, it keeps them in memory.

    Itemsets hold the source's own item ids. `strictness` is used only for `gsup`.
    """

    def __init__(
        self,
        source: ChunkSource,
        strictness: Fraction = Fraction(1),
        progress: Progress = silent,
        executor: Executor = map,
    ) -> None:
        self.source = source
        self.progress = progress
        self._strictness = strictness
        self._executor = executor
        self._gsup: Gsup | None = None
        self._whole: GranuleSet | None = None

    @property
    def gsup(self) -> Gsup:
        """The items' counts and Gsup over all the baskets. Any pass over the chunks adds them up on the way."""
        if self._gsup is None:
            list(self.map_chunks(_nothing))
        assert self._gsup
        return self._gsup

    def whole(self) -> GranuleSet:
        """Return all the granules as one set, however large. It then stays in memory."""
        if self._whole is None:
            self._whole = self.source.split(1)[0]()
        return self._whole

    def map_chunks[Value](self, work: Callable[[GranuleSet], Value]) -> Iterator[Value]:
        """Yield the result of `work` on each chunk. The executor may need to pickle `work`."""
        if self._whole is None and self.source.n_chunks > 1:
            yield from self._full_pass(repeat(work), self.source.split(self.source.n_chunks))
            return
        self._gsup = self._gsup or Gsup.of(self.whole(), self._strictness)
        yield work(self.whole())

    def count(self, itemsets: Ids) -> Floats:
        """Return how many baskets hold each itemset. Each row of `itemsets` is one, padded with `NO_ITEM`."""
        if not len(itemsets):
            return np.zeros(0)
        return sum(self.map_chunks(partial(count_in, itemsets=itemsets)), np.zeros(len(itemsets)))

    def mine(self, query: Query, min_count: int) -> ItemsetArray:
        """Return the itemsets that the query asks for and that `min_count` baskets hold, in any order.

        For a top K there may be more than K, and the caller cuts them.
        """
        found = self._try_in_chunks(query, min_count) if self.source.n_chunks > 1 else None
        return mine_exact(self.whole(), query, min_count, self.progress) if found is None else found

    def _try_in_chunks(self, query: Query, min_count: int) -> ItemsetArray | None:
        """Return what `mine` does, or None if only a search with all the baskets in memory can find it."""
        if query.target is Target.ALL:
            return (
                self._mine_top(query, query.top_k, min_count) if query.top_k else self._mine_frequent(query, min_count)
            )
        if query.has_threshold:
            # An itemset that is closed in the whole need not be closed in any chunk, so all are listed if they fit.
            with suppress(BudgetError):
                return condensed(self._mine_frequent(query.listing(query.max_results), min_count), query.target)
        return None

    def _mine_top(self, query: Query, k: int, min_count: int) -> ItemsetArray | None:
        """Guess the K-th count from one chunk, and halve the guess until K itemsets reach it."""
        n = self.source.n_chunks
        sample = mine_exact(self.source.split(n)[0](), query, 1)
        guess = int(_lowered(sample.values.min()) * n) if len(sample) >= k else 0
        while guess > min_count:
            try:
                found = self._mine_frequent(query.listing(k + SPARE_ITEMSETS), guess)
            except BudgetError:  # too many tie, and only a search that sees all the baskets can leave them unlisted
                return None
            if len(found) >= k:
                return found
            guess //= 2
        return None

    def _mine_frequent(self, query: Query, min_count: int) -> ItemsetArray:
        """Return all the frequent itemsets, using larger chunks if one is flooded.

        A burst of like baskets can flood a chunk and yet be rare in the whole, and a larger chunk has a higher
        threshold. If chunks have grown a lot and the next one is flooded too, it is no burst, and the query is refused.
        """
        n = min(self.source.n_chunks, min_count // _LEAST_SHARE)
        find = partial(find_candidates, query=query, min_count=min_count, all_baskets=self.source.n_baskets)
        while n > 1:
            chunks = self.source.split(n)
            outcome = self._first_pass(chunks, find, _most_candidates(query))
            if isinstance(outcome, _CandidateTotals):
                return within_budget(self._second_pass(chunks, outcome, min_count), query)
            neighbour = chunks[(outcome + 1) % n]
            if n * _MOST_GROWTH <= self.source.n_chunks and find(neighbour(), known=NO_ITEMSETS) is None:
                raise ItemsetCollector(query).too_wide()
            n //= 2
        return mine_exact(self.whole(), query, min_count, self.progress)

    def _first_pass(
        self, chunks: Sequence[Chunk], find: Callable[..., ChunkCandidates | None], most_candidates: int
    ) -> _CandidateTotals | int:
        """Return the candidates of all the chunks, or else the number of the first chunk that is flooded.

        `map` asks for each task only when the one before is done. So each chunk also counts the earlier chunks'
        candidates, and the second pass seldom has anything to read.
        """
        totals = _CandidateTotals()
        tasks = (partial(find, known=totals.itemsets) for _ in chunks)
        for k, candidates in enumerate(self._full_pass(tasks, chunks)):
            if candidates is not None:
                totals.add(candidates)
            if candidates is None or len(totals.itemsets) > most_candidates:
                return k
        return totals

    def _second_pass(self, chunks: Sequence[Chunk], totals: _CandidateTotals, min_count: int) -> ItemsetArray:
        """Finish counting the candidates that can still reach `min_count`, and return those that do."""
        itemsets, is_hopeful = totals.itemsets, totals.upper_bounds() >= min_count
        uncounted = [np.flatnonzero(is_hopeful & totals.uncounted_in(k)) for k in range(len(chunks))]
        needed = [k for k, rows in enumerate(uncounted) if len(rows)]
        counting = (partial(count_in, itemsets=itemsets.items[uncounted[k]]) for k in needed)
        results = self._executor(_read_and_work, counting, [chunks[k] for k in needed])
        for k, (counts, _) in zip(needed, results, strict=True):
            itemsets.values[uncounted[k]] += counts
            self.progress("Counting in chunks", k + 1, len(chunks))
        return itemsets[itemsets.values >= min_count]

    def _full_pass[Value](
        self, tasks: Iterable[Callable[[GranuleSet], Value]], chunks: Sequence[Chunk]
    ) -> Iterator[Value]:
        """Yield the result of each task on its chunk, and add up `gsup` on the way if it is not known yet."""
        gsup = self._gsup or Gsup(self._strictness)
        run = _read_and_work if self._gsup else partial(_read_and_work, strictness=self._strictness)
        for done, (value, chunk_gsup) in enumerate(self._executor(run, tasks, chunks), 1):
            if chunk_gsup:
                gsup = gsup.plus(chunk_gsup)
            yield value
            self.progress("Mining in chunks", done, len(chunks))
        self._gsup = gsup


def _read_and_work[Value](
    work: Callable[[GranuleSet], Value], chunk: Chunk, strictness: Fraction | None = None
) -> tuple[Value, Gsup | None]:
    """Read a chunk and return the result of `work` on it. With a strictness, return the chunk's Gsup too."""
    granules = chunk()
    return work(granules), Gsup.of(granules, strictness) if strictness else None


def _nothing(granules: GranuleSet) -> None:
    """Do no work on a chunk, for a pass that is made only to add up Gsup."""


def _most_candidates(query: Query) -> int:
    """Return how many candidates may be held. It is more than the budget, because some will prove infrequent."""
    return query.max_results + min(query.max_results + 1000, SPARE_ITEMSETS)


def _lowered(share: float) -> float:
    """Return a count far enough under a chunk's share that a frequent itemset seldom falls below it by chance.

    One that does is still found in another chunk, but this chunk may then have to be read again to count it.
    """
    return max(share - _STANDARD_DEVIATIONS * math.sqrt(share), _LOWEST_FRACTION * share)

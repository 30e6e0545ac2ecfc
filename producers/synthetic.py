"""A seeded retail feed: skewed popularity, several shops, opening hours and planted pairs."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from fifg_stream.model.arrays import Floats, Longs, offsets_of
from fifg_stream.model.baskets import Baskets
from fifg_stream.model.columns import SEGMENT, TIME
from fifg_stream.model.labels import Labels
from fifg_stream.model.limits import as_basket_sets
from fifg_stream.model.source import Source
from fifg_stream.model.times import DAY_MS
from fifg_stream.producers.catalogue import PLANTED_PAIRS, PRODUCTS, SHOPS, PlantedPair
from fifg_stream.runtime.progress import Progress, silent

DAYS = 28
SOURCE_KIND = "synthetic:"
_HOUR_MS = 3_600_000
_OPENS_MS, _OPEN_FOR_MS = 8 * _HOUR_MS, 13 * _HOUR_MS
_BATCH = 50_000
_POPULARITY = 1 / (np.arange(len(PRODUCTS)) + 6.0)  # Zipf's law, with a flattened head


@dataclass(frozen=True)
class SyntheticFeed:
    """`size` baskets over the DAYS whole days (UTC) before `now_ms`. The seed and the size fix what is in them."""

    size: int
    seed: int
    now_ms: int
    pairs: tuple[PlantedPair, ...] = PLANTED_PAIRS

    @property
    def source(self) -> Source:
        return Source(f"{SOURCE_KIND}{self.size}:{self.seed}", f"synthetic feed (seed {self.seed})")

    def baskets(self, progress: Progress = silent) -> Iterator[Baskets]:
        random = np.random.default_rng(self.seed)
        for first in range(0, self.size, _BATCH):
            n = min(_BATCH, self.size - first)
            yield self._batch(random, first, n)
            progress("Streaming the feed", first + n, self.size)

    def _batch(self, random: np.random.Generator, first: int, n: int) -> Baskets:
        elapsed = (first + np.arange(n) + random.random(n)) / self.size
        shops = random.choice(len(SHOPS), n, p=[shop.share for shop in SHOPS]).astype(np.int32)
        extra = np.array([shop.mean_items - 1 for shop in SHOPS])[shops]
        owners = [np.repeat(np.arange(n), 1 + random.negative_binomial(4, 4 / (4 + extra)))]
        items = [random.choice(len(PRODUCTS), len(owners[0]), p=_POPULARITY / _POPULARITY.sum())]
        for pair in self.pairs:
            share = pair.share_at_start + (pair.share_at_end - pair.share_at_start) * elapsed
            chosen = np.flatnonzero(random.random(n) < share)
            owners += [chosen, chosen]
            items += [np.full(len(chosen), PRODUCTS.index(name)) for name in (pair.first, pair.second)]
        owner = np.concatenate(owners)
        listed = Labels(PRODUCTS, np.concatenate(items)[np.argsort(owner, kind="stable")].astype(np.int32))
        offsets, sets, _ = as_basket_sets(offsets_of(np.bincount(owner)), listed)
        segments = Labels([shop.name for shop in SHOPS], shops)
        return replace(
            Baskets.numbered(offsets, sets, first), columns={SEGMENT: segments, TIME: self._times_ms(elapsed)}
        )

    def _times_ms(self, elapsed: Floats) -> Longs:
        day, of_day = np.divmod(elapsed * DAYS, 1)
        start_ms = (self.now_ms // DAY_MS - DAYS) * DAY_MS
        return np.asarray(start_ms + day * DAY_MS + _OPENS_MS + of_day * _OPEN_FOR_MS, np.int64)

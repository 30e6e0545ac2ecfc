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
from fifg_stream.producers.chain import PLANTED_PAIRS, PRODUCTS, SHOPS, PlantedPair
from fifg_stream.runtime.progress import Progress, silent

DAYS = 28
SOURCE_KIND = "synthetic:"
_HOUR_MS = 3_600_000
_OPENS_MS = 8 * _HOUR_MS
_OPEN_FOR_MS = 13 * _HOUR_MS
_BATCH_SIZE = 50_000
_POPULARITY = 1 / (np.arange(len(PRODUCTS)) + 6.0)  # Zipf's law, with a flattened head


@dataclass(frozen=True)
class SyntheticFeed:
    """A feed of `size` made-up baskets, spread over the `DAYS` whole days (UTC) before `now_ms`.

    The same seed and size always give the same items.
    """

    size: int
    seed: int
    now_ms: int
    pairs: tuple[PlantedPair, ...] = PLANTED_PAIRS

    @property
    def source(self) -> Source:
        """The feed's identity in a store, which is the same whenever the size and the seed are."""
        return Source(f"{SOURCE_KIND}{self.size}:{self.seed}", f"synthetic feed (seed {self.seed})")

    def baskets(self, progress: Progress = silent) -> Iterator[Baskets]:
        """Yield the feed's baskets in batches, in order of time."""
        random = np.random.default_rng(self.seed)
        for first in range(0, self.size, _BATCH_SIZE):
            size = min(_BATCH_SIZE, self.size - first)
            yield self._batch(random, first, size)
            progress("Streaming the feed", first + size, self.size)

    def _batch(self, random: np.random.Generator, first: int, size: int) -> Baskets:
        """Return `size` baskets, of which the first is number `first` in the feed."""
        elapsed = (first + np.arange(size) + random.random(size)) / self.size  # how far through the feed, from 0 to 1
        shops = random.choice(len(SHOPS), size, p=[shop.share for shop in SHOPS]).astype(np.int32)
        mean_extra_items = np.array([shop.mean_items - 1 for shop in SHOPS])[shops]
        basket_sizes = 1 + random.negative_binomial(4, 4 / (4 + mean_extra_items))

        # Each item sold is a basket's number and a product's. First come the ordinary items, then the planted pairs.
        basket_parts = [np.repeat(np.arange(size), basket_sizes)]
        product_parts = [random.choice(len(PRODUCTS), basket_sizes.sum(), p=_POPULARITY / _POPULARITY.sum())]
        for pair in self.pairs:
            share = pair.share_at_start + (pair.share_at_end - pair.share_at_start) * elapsed
            chosen = np.flatnonzero(random.random(size) < share)
            basket_parts += [chosen, chosen]
            product_parts += [np.full(len(chosen), PRODUCTS.index(name)) for name in (pair.first, pair.second)]

        basket_of_item = np.concatenate(basket_parts)
        products = np.concatenate(product_parts)[np.argsort(basket_of_item, kind="stable")].astype(np.int32)
        offsets, items, _ = as_basket_sets(offsets_of(np.bincount(basket_of_item)), Labels(PRODUCTS, products))
        segments = Labels([shop.name for shop in SHOPS], shops)
        return replace(
            Baskets.numbered(offsets, items, first), columns={SEGMENT: segments, TIME: self._times_ms(elapsed)}
        )

    def _times_ms(self, elapsed: Floats) -> Longs:
        """Return the time, within opening hours, of each basket that is the given fraction through the feed."""
        day, fraction_of_day = np.divmod(elapsed * DAYS, 1)
        start_ms = (self.now_ms // DAY_MS - DAYS) * DAY_MS
        return np.asarray(start_ms + day * DAY_MS + _OPENS_MS + fraction_of_day * _OPEN_FOR_MS, np.int64)

from collections import Counter

import numpy as np
import pytest

from fifg_stream.model.baskets import Baskets
from fifg_stream.producers.chain import PLANTED_PAIRS, PRODUCTS, SHOPS
from fifg_stream.producers.synthetic import DAYS, SyntheticFeed

NOW = 1_772_357_400_000


@pytest.fixture(scope="module")
def feed():
    first, second = SyntheticFeed(60_000, 1, NOW).baskets()
    return Baskets.joined([first, second])


def test_the_seed_fixes_the_baskets():
    same, again, other = (next(SyntheticFeed(500, seed, NOW).baskets()).as_lists() for seed in (1, 1, 2))
    assert same == again != other


def test_times_run_in_order_over_the_days_before_now(feed):
    assert (np.diff(feed.times_ms) >= 0).all()
    assert len(set((feed.times_ms // 86_400_000).tolist())) == DAYS
    assert feed.times_ms[-1] < NOW


def test_popularity_is_skewed_and_every_shop_sells(feed):
    sold = Counter(item for basket in feed.as_lists() for item in basket).most_common()
    assert len(sold) == len(PRODUCTS)
    assert sold[0][1] > 10 * sold[-1][1]
    assert np.bincount(feed.labels("segment").ids) / len(feed) == pytest.approx(
        [shop.share for shop in SHOPS], abs=0.01
    )


@pytest.mark.parametrize("pair", PLANTED_PAIRS, ids=lambda pair: pair.first)
def test_planted_pairs_hold_rise_or_fade_as_stated(feed, pair):
    held = [pair.first in basket and pair.second in basket for basket in feed.as_lists()]
    slope, start = np.polyfit(np.linspace(0, 1, len(held)), held, 1)
    assert (start, start + slope) == pytest.approx((pair.share_at_start, pair.share_at_end), abs=0.008)

import random
from datetime import UTC, datetime, timedelta

import pytest

import fifg_stream as fifg
from fifg_stream.consumers.embedded import EmbeddedPipeline
from fifg_stream.granulation.settings import GranuleSettings
from fifg_stream.producers.chain import PLANTED_PAIRS
from fifg_stream.producers.synthetic import SyntheticFeed
from tests.support import oracle

START = datetime(2026, 3, 1, tzinfo=UTC)


def synthetic(seed, pairs=PLANTED_PAIRS):
    sales, feed = fifg.load(), SyntheticFeed(200_000, seed, 1_772_357_400_000, pairs)
    pipeline = EmbeddedPipeline(sales._db, GranuleSettings())
    pipeline.add_batches(feed.source, feed.baskets())
    return sales


@pytest.mark.parametrize("seed", range(8))
def test_the_planted_rising_and_fading_pairs_come_first(seed):
    moving = {
        tuple(sorted(p[:2])): p.share_at_end > p.share_at_start
        for p in PLANTED_PAIRS
        if p.share_at_end != p.share_at_start
    }
    changes = list(synthetic(seed).compare())
    assert {row.items: row.support > row.against_support for row in changes[:4]} == moving


def test_nothing_is_found_where_nothing_changed(say):
    steady = tuple(pair._replace(share_at_start=0.04, share_at_end=0.04) for pair in PLANTED_PAIRS)
    quiet = sum(not len(synthetic(seed, steady).compare()) for seed in range(20))
    say(f"\ncompare found nothing on {quiet} of 20 steady feeds")
    assert quiet >= 18


def test_a_shop_whose_baskets_are_of_other_sizes_has_no_other_links_for_that():
    planted = {item for pair in PLANTED_PAIRS for item in pair[:2]}
    changes = synthetic(0).select(segment="york").compare()
    assert len(changes) > 0
    assert [row for row in changes if row.change.startswith("link") and planted.isdisjoint(row.items)] == []


def test_it_says_when_there_were_too_many_pairs_to_test(fortnight, monkeypatch):
    monkeypatch.setattr("fifg_stream.analysis.comparison._CANDIDATES", 20)
    assert "were not tested" in fifg.load(fortnight[::10]).compare().notes[0]


@pytest.fixture(scope="module")
def fortnight():
    """In the second week ice sells three times as well, by itself; and tea starts to go with jam, at the same sales."""
    rng, baskets = random.Random(1), []
    for number in range(40_000):
        late = number >= 20_000
        chances = {"milk": 0.5, "ice": 0.3 if late else 0.1, "tea": 0.2, **{f"p{i}": 0.1 for i in range(15)}}
        items = [item for item, chance in chances.items() if rng.random() < chance]
        items += ["jam"] * (rng.random() < ((0.4 if "tea" in items else 0.025) if late else 0.1))
        baskets.append({"items": items, "time": START + timedelta(days=14) * number / 40_000, "segment": "ab"[late]})
    return baskets


def test_selling_more_is_kept_apart_from_a_link_and_crossing_the_threshold_is_no_change(fortnight):
    sales = fifg.load(fortnight)
    now, then = (oracle.count_all([b["items"] for b in week], 4) for week in (fortnight[20_000:], fortnight[:20_000]))
    assert sum((now[items] >= 200) != (then[items] >= 200) for items in now if "ice" not in items) > 30
    changes = list(sales.select(last="7d", until="2026-03-15").compare(min_support="1%"))
    assert [(row.items, row.change) for row in changes if row.change.startswith("link")] == [
        (("jam", "tea"), "link grew")
    ]
    assert changes[0].items == ("jam", "tea")
    assert {row.items: row.change for row in changes}["ice", "milk"] == "sold more"
    assert [row for row in changes if not ("ice" in row.items or {"jam", "tea"} <= {*row.items})] == []
    assert all((row.count, row.against_count) == (now[row.items], then[row.items]) for row in changes)


@pytest.mark.parametrize(
    ("selection", "against"),
    [
        ({"segment": "b"}, {}),
        ({"segment": "b"}, {"against_segment": "a"}),
        ({}, {"against_segment": "a"}),
        ({"since": "2026-03-08", "until": "2026-03-15"}, {"against_since": "2026-03-01"}),
        ({"since": "2026-03-08"}, {"against_since": "2026-02-01", "against_until": "2026-03-08"}),
    ],
)
def test_ways_to_name_the_same_two_sides(fortnight, selection, against):
    sales = fifg.load(fortnight[::4])
    expected = list(sales.select(since="2026-03-08", until="2026-03-15").compare())
    assert list(sales.select(**selection).compare(**against)) == expected != []


def test_each_segment_in_turn_is_set_against_its_own_past(fortnight):
    sales = fifg.load(basket | {"segment": "ab"[number % 2]} for number, basket in enumerate(fortnight))
    assert [(name, next(iter(some.compare())).items) for name, some in sales.by_segment()] == [
        (name, ("jam", "tea")) for name in "ab"
    ]


def test_sides_that_overlap_are_refused_and_an_empty_one_is_explained(fortnight):
    sales = fifg.load(fortnight[::100])
    for selection, against in (
        ({"since": "2026-03-08"}, {"against_since": "2026-03-05"}),
        ({"segment": "a"}, {"against_segment": "a"}),
    ):
        with pytest.raises(fifg.InputError, match="overlap"):
            sales.select(**selection).compare(**against)
    found = sales.select(until="2026-03-03").compare()
    assert (len(found), "Set against: No basket is in this selection" in found.notes[0]) == (0, True)

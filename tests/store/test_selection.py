"""Any selection equals brute force over the same baskets."""

import random
from collections import Counter
from datetime import UTC, datetime, timedelta
from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

import fifg_stream as fifg
from fifg_stream.mining import chunks
from fifg_stream.options.mining import query_of
from fifg_stream.store.sqlite import reader
from fifg_stream.store.sqlite.pruning import prune
from tests.support import oracle
from tests.support.build import add_timed, random_baskets

START = datetime(2026, 3, 1, tzinfo=UTC)
HOUR = timedelta(hours=1)


def ms(hours):
    return int((START + hours * HOUR).timestamp() * 1000)


def filled(seed):
    """Some baskets are late. Returns each granule as (basket, hour, shop)."""
    rng, sales, granules = random.Random(seed), fifg.load(), []
    for number in range(rng.randint(1, 25)):
        baskets = random_baskets(rng.randint(0, 30), rng.random(), items=8, longest=4)
        hours = [4 * number + rng.choice([0, 1, 2, 3, 3, 3] if number % 3 else [0, -30]) for _ in baskets]
        shops = rng.choices(["a", "a", "b'; --", ""], k=len(baskets))
        add_timed(sales._db, baskets, list(map(ms, hours)), shops)
        granules.append(list(zip(baskets, hours, shops, strict=True)))
    return sales, granules


@given(
    st.integers(0, 10**6),
    st.none() | st.integers(-5, 60),
    st.none() | st.integers(1, 80),
    st.sets(st.sampled_from(["a", "b'; --", "", "nowhere"])),
    st.sampled_from([{"min_count": 2}, {"min_support": "5%"}, {"top": 7}, {"min_count": 3, "target": "closed"}]),
    st.sampled_from([150, 10**6]),
)
def test_every_question(seed, since, length, segments, options, entries):
    sales, granules = filled(seed)
    until = length and (since or 0) + length
    times = {
        "since": None if since is None else START + since * HOUR,
        "until": None if length is None else START + until * HOUR,
    }
    if seed % 2 and since is not None and length:
        times = {"until": times["until"], "last": f"{length}h"}
    granules = [
        [
            one
            for one in granule
            if (since is None or one[1] >= since)
            and (not length or one[1] < until)
            and (not segments or one[2] in segments)
        ]
        for granule in granules
    ]
    chosen = [one for granule in granules for one in granule]
    baskets, selected = [basket for basket, _, _ in chosen], sales.select(segment=segments, **times)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(reader, "CHUNK_ENTRIES", entries)
        patch.setattr(reader, "_SLICE_BASKETS", entries // 3)
        patch.setattr(chunks, "_LEAST_SHARE", 2)
        found = selected.itemsets(**options)
        assert (found.baskets, found.to_list()) == (len(baskets), oracle.answer(baskets, query_of(options)))
        assert [(name, some.itemsets(**options).to_list()) for name, some in selected.by_segment()] == [
            (shop, oracle.answer([basket for basket, _, own in chosen if own == shop], query_of(options)))
            for shop in sorted({shop for _, _, shop in chosen})
        ]
        rules = [(rule.antecedent, rule.consequent, rule.count) for rule in selected.rules(min_count=3)]
        assert rules == oracle.rules(baskets, 3, Fraction(1, 10), False)[0]
        assert [row.count for row in selected.support(["p1", "p0"])] == [oracle.count_all(baskets)["p0", "p1"]]
        days = {
            (datetime.fromisoformat(row.since) - START).days: row for row in selected.trend(["p1", "p0"]) if row.baskets
        }
        assert {day: row.baskets for day, row in days.items()} == Counter(hour // 24 for _, hour, _ in chosen)
        assert +Counter({day: row.count for day, row in days.items()}) == Counter(
            hour // 24 for b, hour, _ in chosen if {"p0", "p1"} <= {*b}
        )
        parts = [[basket for basket, _, _ in granule] for granule in granules if granule]
        for measure in ("min", "gsup"):
            for row in selected.itemsets(measure=measure, strictness=0.5, length=2, top=5):
                assert row.support == pytest.approx(oracle.support(measure, parts, row.items, Fraction(1, 2)))


def test_one_day_of_a_year_reads_only_that_days_granules(read, monkeypatch):
    contexts, plain = [], reader.read_columns
    monkeypatch.setattr(
        reader, "read_columns", lambda *call, **more: contexts.append(plain(*call, **more)) or contexts[-1]
    )
    sales = fifg.load()
    for number in range(3 * 365):
        add_timed(sales._db, [["tea", "jam"]] * 8, [ms(8 * number + hour) for hour in range(8)])
    found = sales.select(since="2026-07-01T02:00", until="2026-07-02T02:00").itemsets()
    assert (found.to_list(), sum(len(collection.sizes) for collection in read)) == ([(("jam", "tea"), 24)], 4)
    assert {len(times_ms) for _, times_ms in contexts} == {16}


def test_days_are_those_of_the_zone_also_when_the_clocks_change():
    sales = fifg.load({"items": ["tea"], "time": datetime(2026, 3, 28, tzinfo=UTC) + hour * HOUR} for hour in range(71))
    london = sales.select(timezone="Europe/London")
    assert [(row.since[5:13], row.baskets) for row in london.trend("tea")] == [
        ("03-28T00", 24),
        ("03-29T00", 23),
        ("03-29T23", 24),
    ]
    assert [(row.since[:10], row.baskets) for row in london.trend("tea", "1w")] == [
        ("2026-03-23", 47),
        ("2026-03-29", 24),
    ]
    assert sales.select(since="2026-03-30", timezone="Europe/London").itemsets().baskets == 24


def test_an_empty_selection_names_what_the_store_holds():
    sales = fifg.load({"items": ["tea"], "time": START + hours * HOUR, "segment": "york"} for hours in (0, 48))
    assert sales.select(last="1h").itemsets().notes == [
        "No basket is in this selection. The store runs from 2026-03-01T00:00:00.000Z to 2026-03-03T00:00:00.000Z."
    ]
    assert "Its segments are 'york'" in sales.select(segment="York").rules().notes[0]


def test_only_a_selection_that_reaches_before_a_pruning_says_so():
    sales, _ = filled(5)
    prune(sales._db, ms(8))
    assert ["pruned" in " ".join(sales.select(since=START + h * HOUR).itemsets().notes) for h in (7, 8)] == [
        True,
        False,
    ]


def test_what_cannot_be_chosen_is_refused_with_the_reason():
    timed = [{"items": ["tea"], "time": START + hours * HOUR} for hours in range(3)]
    for question in (lambda s: s.select(last="1d").itemsets(), lambda s: s.trend("tea"), lambda s: s.compare()):
        with pytest.raises(fifg.InputError, match="1 of the baskets have no time"):
            question(fifg.load([["jam"]]))
    fuzzy = fifg.load(timed, fuzzy_only=True)
    assert fuzzy.select(since=START).itemsets(measure="min").baskets == 3
    for selection in ({"since": START + HOUR}, {"segment": "a"}):
        with pytest.raises(fifg.InputError, match="--fuzzy-only"):
            fuzzy.select(**selection).itemsets(measure="min")

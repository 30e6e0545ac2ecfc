import math
import random
from dataclasses import replace
from itertools import pairwise
from operator import mul

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fifg_stream.granulation import caps
from fifg_stream.granulation.codec import decode, encode
from fifg_stream.granulation.col import ColScan
from fifg_stream.granulation.granulator import SourceGranulator
from fifg_stream.granulation.granule import ClosedBy
from fifg_stream.granulation.settings import ColRule, GranuleSettings
from fifg_stream.model.limits import MAX_BASKET_ITEMS
from fifg_stream.model.source import position
from fifg_stream.model.times import LATEST_TIME_MS
from tests.support import oracle
from tests.support.build import SOURCE, batch, granulate, labels, random_baskets

NEVER = ColRule(alpha=0.001, beta=1e-12, lag=5, epsilon=-1)
KAFKA_RECORD_BYTES = 1 << 20

streams = st.builds(random_baskets, st.integers(0, 250), st.integers(0, 10**6), st.integers(1, 30), st.integers(1, 8))
rules = st.one_of(
    st.builds(ColRule.for_size, st.integers(10, 60)),
    st.builds(
        ColRule, st.floats(0.01, 0.5), st.floats(0.001, 0.1), st.integers(1, 8), st.sampled_from([0, 1e-3, -1e-3])
    ),
)


def cut(baskets, points):
    bounds = [0, *sorted(min(point, len(baskets)) for point in points), len(baskets)]
    return [batch(baskets[start:stop], start) for start, stop in pairwise(bounds)]


def encoded(granules):
    return [encode(granule) for granule in granules]


@given(streams, rules)
def test_granules_close_where_the_formula_says(baskets, rule):
    granules = granulate([batch(baskets)], rule)
    assert [g.n for g in granules] == oracle.granule_sizes(baskets, rule.alpha, rule.beta, rule.lag, rule.epsilon)
    assert [basket for g in granules for basket in g.baskets.as_lists()] == baskets
    assert [0, *(g.end for g in granules)] == [*(g.start for g in granules), position(len(baskets))]
    for g in granules:
        fuzzy_set = {(label,): count for label, count in zip(g.labels, g.counts, strict=True)}
        assert fuzzy_set == oracle.count_all(g.baskets.as_lists(), 1)


@given(streams, rules, st.one_of(st.lists(st.integers(0, 250)), st.just(range(250))))
def test_any_way_of_cutting_a_stream_gives_the_same_granules(baskets, rule, points):
    assert encoded(granulate(cut(baskets, points), rule)) == encoded(granulate([batch(baskets)], rule))


@given(streams, rules, st.integers(0, 20))
def test_a_restart_at_a_boundary_gives_the_same_granules(baskets, rule, skipped):
    whole = granulate([batch(baskets)], rule)
    first = sum(g.n for g in whole[:skipped])
    assert encoded(granulate([batch(baskets[first:], first)], rule, position(first))) == encoded(whole[skipped:])


@pytest.mark.parametrize("seed", range(10))
def test_rejects_land_in_the_granule_that_covers_them_however_the_stream_is_cut(seed):
    rng = random.Random(seed)
    bad = [rng.random() < (0.999 if 500 < place < 1400 else 0.1) for place in range(2000)]
    baskets = random_baskets(2000, seed)

    def run(step):
        granulator, granules = SourceGranulator(SOURCE, GranuleSettings(ColRule.for_size(40))), []
        for start in range(0, 2000, step):
            places = range(start, min(start + step, 2000))
            good = [place for place in places if not bad[place]]
            some = replace(batch([baskets[p] for p in good]), ends=np.array([position(p + 1) for p in good], np.int64))
            granules += granulator.push(some, [position(p + 1) for p in places if bad[p]])
        return granules + granulator.close(ClosedBy.END)

    whole = run(2000)
    assert encoded(run(1)) == encoded(run(rng.randint(2, 700))) == encoded(whole)
    assert [r for g in whole for r in g.rejects] == [position(p + 1) for p in range(2000) if bad[p]]
    assert all(g.start < r <= g.end for g in whole for r in g.rejects)
    assert all(position(g.n + len(g.rejects)) == g.end - g.start for g in whole)
    assert {len(g.rejects) for g in whole if g.closed_by is ClosedBy.REJECTS} == {caps.MAX_REJECTS}


@pytest.mark.parametrize("basket", [["tea"], []])
def test_identical_baskets_still_close_near_the_size_asked_for(basket):
    granules = granulate([batch([basket] * 1000)], ColRule.for_size(100))
    assert {g.closed_by for g in granules[:-1]} == {ClosedBy.COL}
    assert math.isclose(granules[0].n, 100, rel_tol=0.15)


def test_a_granule_closes_at_the_size_cap():
    granules = granulate(cut([["tea"]] * 70_000, [65_534, 65_535]), NEVER)
    assert [(g.n, g.closed_by) for g in granules] == [(65_535, ClosedBy.SIZE), (4465, ClosedBy.END)]
    assert decode(encode(granules[0])).counts.tolist() == [65_535]


@pytest.mark.parametrize("kind", ["long labels", "short labels", "many items", "largest baskets", "wild context"])
def test_the_byte_cap_keeps_incompressible_granules_inside_a_kafka_record(kind):
    rng = random.Random(1)
    catalogue = [rng.randbytes(2).hex() for _ in range(20_000)]
    baskets = {
        "long labels": lambda: [[rng.randbytes(500).hex() for _ in range(3)] for _ in range(1000)],
        "short labels": lambda: [[f"{10 * b + i:x}" for i in range(10)] for b in range(15_000)],
        "many items": lambda: [rng.sample(catalogue, 300) for _ in range(3000)],
        "largest baskets": lambda: [[f"{b}{i:024}" for i in range(MAX_BASKET_ITEMS)] for b in range(3)],
        "wild context": lambda: [[]] * 60_000,
    }[kind]()
    whole = batch(baskets)
    if kind == "wild context":
        numbers = np.random.default_rng(1)
        whole = replace(
            whole,
            ends=np.cumsum(numbers.integers(1, 1 << 46, len(whole))),
            columns={
                "time": numbers.integers(0, LATEST_TIME_MS, len(whole)),
                "segment": labels([rng.choice(catalogue) for _ in baskets]),
            },
        )
    granules = granulate([whole], NEVER)
    assert granules[0].closed_by is ClosedBy.BYTES
    assert max(map(len, encoded(granules))) < KAFKA_RECORD_BYTES - 1000
    assert sum(decode(data).n for data in encoded(granules)) == len(baskets)
    pieces = [whole.between(a, b) for a, b in pairwise(np.linspace(0, len(whole), 8, dtype=int))]
    assert encoded(granulate(pieces, NEVER)) == encoded(granules)


def test_age_counts_from_the_first_entry_of_the_open_granule():
    granulator = SourceGranulator(SOURCE, GranuleSettings(ColRule.for_size(10), max_age_s=60))
    assert not granulator.is_overdue(1000)
    granulator.push(batch([["tea"]]), now_s=100)
    granulator.push(batch([["jam"]], 1), now_s=150)
    assert (granulator.is_overdue(159), granulator.is_overdue(160)) == (False, True)
    (closed,) = granulator.push(batch([["oil"]] * 15, 2), now_s=170)
    assert (granulator.is_overdue(229), granulator.is_overdue(230)) == (False, True)
    (aged,) = granulator.close(ClosedBy.AGE, position(18))
    assert (aged.start, aged.end, aged.n + closed.n, aged.closed_by) == (closed.end, position(18), 17, ClosedBy.AGE)
    assert not granulator.is_overdue(1000)
    assert granulator.close(ClosedBy.END) == []


@pytest.mark.parametrize("rule", [ColRule(0.03, 0.002, 5), ColRule.for_size(40)])
def test_the_curves_are_those_of_the_formulas(rule):
    baskets = random_baskets(60, 1)
    steps = [max(len({*a} ^ {*b}), rule.beta is None) for a, b in pairwise(baskets)]
    beta = rule.beta or rule.alpha * (rule.lag - 1) / sum(steps[: rule.lag - 1])
    cov, sp = (
        [1 - math.exp(-rule.alpha * n) for n in range(1, 51)],
        [math.exp(-beta * sum(steps[:n])) for n in range(50)],
    )
    curves = ColScan(rule, batch(baskets)).curves(50)
    assert [*curves["cov"], *curves["sp"], *curves["Col"]] == pytest.approx(
        [*cov, *sp, *map(mul, cov, sp, strict=True)]
    )

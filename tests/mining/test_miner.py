from fractions import Fraction
from functools import partial

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fifg_stream.api.answers import Itemsets
from fifg_stream.errors import BudgetError
from fifg_stream.mining import apriori, measures
from fifg_stream.mining.query import Measure
from fifg_stream.mining.search import driver, exact, index
from fifg_stream.output.fimi_text import tables_fimi
from fifg_stream.questions.itemsets import FoundItemsets
from tests.support import oracle
from tests.support.build import asking, mine_granules, random_baskets

ITEMS = ["10", "9", "B", "a", "b", "tea", "é"]  # their order as text is not their order as numbers or words
granule_lists = st.lists(
    st.lists(st.lists(st.sampled_from(ITEMS), unique=True), min_size=1, max_size=8), min_size=1, max_size=4
)
shares = st.fractions(Fraction(1, 20), 1, max_denominator=20)
lengths = st.tuples(st.integers(1, 4), st.integers(0, 6)).map(lambda pair: (pair[0], sum(pair)))
every_measure = pytest.mark.parametrize("measure", Measure)


def mined(granules, **options):
    return [(row.items, row) for row in Itemsets(FoundItemsets(mine_granules(granules, asking(**options))))]


def check(found, expected, granules, measure, strictness=1):
    assert [items for items, _ in found] == [items for items, _ in expected]
    for (items, row), (_, value) in zip(found, expected, strict=True):
        assert row.support == pytest.approx(value, abs=1e-9)
        assert row.gsup == pytest.approx(oracle.support("gsup", granules, items, strictness))
        assert row.count == (value * sum(map(len, granules)) if measure is Measure.EXACT else None)


@every_measure
@given(granule_lists, st.none() | shares, st.none() | st.integers(1, 40), lengths, shares)
def test_each_measure_equals_its_definition(measure, granules, min_support, top, length_range, strictness):
    shortest, longest = length_range
    value = partial(oracle.support, measure, granules, strictness=strictness)
    levels = oracle.apriori(ITEMS, value, lambda _: min_support or 0, longest)
    expected = [pair for pair in oracle.in_result_order(levels) if len(pair[0]) >= shortest]
    options = {"min_support": min_support, "top": top, "min_length": shortest, "max_length": longest}
    found = mined(granules, measure=measure, strictness=strictness, **options)
    check(found, expected[: top or (None if min_support else 100)], granules, measure, strictness)


@every_measure
@given(granule_lists, shares, st.integers(1, 4), st.sampled_from([0.1, 0.5, 1, 2]), st.none() | st.integers(1, 5))
def test_the_dynamic_minimum_support_applies_at_every_level(measure, granules, min_support, k, gamma, top):
    def dmin_sup(level):
        return min_support if level == k else float(min_support) ** ((level / k) ** gamma) - 1e-10

    levels = oracle.apriori(ITEMS, partial(oracle.support, measure, granules), dmin_sup, k)
    expected = [pair for pair in oracle.in_result_order(levels) if len(pair[0]) == k][:top]
    found = mined(granules, measure=measure, min_support=min_support, length=k, gamma=gamma, top=top)
    check(found, expected, granules, measure)


@given(
    st.builds(random_baskets, st.integers(1, 700), st.integers(0, 10**6), st.integers(1, 90), st.integers(1, 9)),
    st.integers(1, 30),
    st.integers(1, 300),
    st.integers(1, 4),
)
def test_exact_equals_a_brute_force_count(baskets, min_count, top, shortest):
    granules = [baskets[start : start + 100] for start in range(0, len(baskets), 100)]
    everything = oracle.in_result_order(oracle.count_all(baskets))
    frequent = [(items, row.count) for items, row in mined(granules, min_count=min_count)]
    assert frequent == [pair for pair in everything if pair[1] >= min_count]
    best = [(items, row.count) for items, row in mined(granules, top=top, min_length=shortest)]
    assert best == [pair for pair in everything if len(pair[0]) >= shortest][:top]


@given(st.integers(0, 10**6), st.integers(1, 1500), st.integers(1, 400), lengths, st.none() | st.integers(1, 60))
def test_baskets_with_items_that_always_go_together_in_many_parts_and_little_room(seed, n, min_count, lengths, top):
    baskets = [
        [*basket, *(f"{item}{twin}" for item in basket[:2] for twin in "ab"[: len(item) - 1]), "bag"]
        for basket in random_baskets(n, seed, items=seed % 40 + 1, longest=4)
    ]
    expected = [
        pair
        for pair in oracle.in_result_order(oracle.count_all(baskets, lengths[1]))
        if pair[1] >= min_count and len(pair[0]) >= lengths[0]
    ]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(index, "_PART_ENTRIES", 64)
        patch.setattr(driver, "_FIRST_SIZE", 32)
        patch.setattr(exact, "_FIRST_WIDTH", 2)
        found = mined([baskets], min_count=min_count, min_length=lengths[0], max_length=lengths[1], top=top)
    assert [(items, row.count) for items, row in found] == expected[:top]


@given(granule_lists, shares)
def test_true_support_is_at_most_min_which_is_at_most_gsup(granules, strictness):
    options = {"min_support": Fraction(1, 10**6), "max_length": 7, "strictness": strictness}
    exact, least, gsup = (dict(mined(granules, measure=Measure(name), **options)) for name in ("exact", "min", "gsup"))
    assert exact.keys() <= least.keys() <= gsup.keys()
    assert all(row.support <= least[items].support for items, row in exact.items())
    assert all(row.support <= gsup[items].support == row.gsup for items, row in least.items())


@pytest.mark.parametrize("measure", [Measure.GSUP, Measure.MIN, Measure.PRODUCT])
@pytest.mark.parametrize("seed", range(5))
def test_a_fuzzy_top_over_many_items_is_the_head_of_the_full_listing(measure, seed):
    granules = [random_baskets(20, 100 * seed + g, items=70) for g in range(6)]
    options = {"measure": measure, "min_length": 2, "max_length": 3}
    assert mined(granules, top=400, **options) == mined(granules, min_support=Fraction(1, 10**12), **options)[:400]


@every_measure
def test_blocks_of_granules_and_candidates_add_up(measure, monkeypatch):
    granules = [random_baskets(200, seed, longest=12) for seed in range(8)]
    options = {"measure": measure, "min_count": 4, "length": 3, "gamma": 0.3}
    whole = mined(granules, **options)
    monkeypatch.setattr(measures, "_BLOCK_CELLS", 1)
    monkeypatch.setattr(measures, "_BLOCK_WORDS", 1)
    monkeypatch.setattr(apriori, "_BLOCK_CANDIDATES", 7)
    assert len(whole) > 20
    assert mined(granules, **options) == whole


@every_measure
@given(
    granule_lists,
    st.none() | shares,
    st.none() | st.integers(1, 9),
    lengths,
    st.permutations([*ITEMS, "x"]),
    st.integers(0, 3),
)
def test_constraints_give_what_a_filter_would(measure, granules, min_support, top, length_range, order, size):
    options = {"measure": measure, "min_length": length_range[0], "max_length": length_range[1]}
    everything = mined(granules, min_support=min_support or Fraction(1, 10**12), **options)
    containing, ignore = tuple(order[:size]), tuple(order[-1:])
    expected = [(items, row) for items, row in everything if {*containing} <= {*items} and ignore[0] not in items]
    found = mined(granules, min_support=min_support, top=top, containing=containing, ignore=ignore, **options)
    assert found == expected[: top or (None if min_support else 100)]


@every_measure
@given(granule_lists, lengths)
def test_the_budget_refuses_just_the_results_that_pass_it(measure, granules, length_range):
    options = {"measure": measure, "min_count": 1, "min_length": length_range[0], "max_length": length_range[1]}
    whole = mined(granules, **options)
    assert mined(granules, max_results=max(len(whole), 1), **options) == whole
    if len(whole) > 1:
        with pytest.raises(BudgetError, match=f"more than {len(whole) - 1} itemsets"):
            mined(granules, max_results=len(whole) - 1, **options)


@every_measure
def test_ignoring_every_frequent_item_gives_nothing(measure):
    assert mined([[["a"], ["a", "b"]]], measure=measure, min_count=2, ignore="a") == []


def test_a_level_with_too_many_candidates_is_refused():
    granules = [[[f"{basket}-{item}" for item in range(15_000)] for basket in range(2)]]
    with pytest.raises(BudgetError, match="too many others"):
        mined(granules, measure=Measure.MIN, min_count=1)


@pytest.mark.parametrize("n", [32_768, 32_770, 70_000])
def test_more_items_than_fifteen_or_sixteen_bits_can_number_stay_in_text_order(n):
    names = [f"{number:05}" for number in range(n)]
    granules = [[[name] for name in reversed(names[start : start + n // 2])] for start in (n // 2, 0)]
    assert [items for items, _ in mined(granules, min_count=1)] == [(name,) for name in names]
    result = mine_granules([*granules, [names[-2:]]], asking(min_count=1, length=2))
    assert b"".join(tables_fimi({None: FoundItemsets(result).table})) == f"{names[-2]} {names[-1]} (1)\n".encode()


def test_a_top_k_builds_no_index_while_the_commonest_items_all_tie(monkeypatch):
    sizes = []
    monkeypatch.setattr(exact, "_FIRST_WIDTH", 2)
    monkeypatch.setattr(exact, "build_index", lambda *call: sizes.append(len(call[2])) or index.build_index(*call))
    assert [items for items, _ in mined([[["a"], ["b"], ["c"]]], top=2, min_length=1)] == [("a",), ("b",)]
    assert sizes == [3]

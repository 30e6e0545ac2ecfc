import csv
import json
import math
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import fifg_stream as fifg
from fifg_stream.analysis import splitting
from fifg_stream.analysis.significance import benjamini_hochberg, fisher
from tests.support import oracle, reference
from tests.support.build import random_baskets

baskets_lists = st.builds(
    random_baskets, st.integers(1, 200), st.integers(0, 10**6), st.integers(2, 12), st.integers(2, 8)
)
confidences = st.fractions(0, 1, max_denominator=10)


def triples(answer):
    return [(rule.antecedent, rule.consequent, rule.count) for rule in answer]


@given(baskets_lists, st.integers(1, 8), confidences, st.booleans())
def test_rules_equal_their_definition(baskets, min_count, confidence, keep):
    kept, redundant = oracle.rules(baskets, min_count, confidence, keep)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(splitting, "_FIRST_BLOCK_RULES", 4)
        found = fifg.load(baskets).rules(min_count=min_count, min_confidence=confidence, keep_redundant=keep)
    assert (triples(found), json.loads(found.to_json())["redundant"]) == (kept, len(redundant))


@given(
    baskets_lists,
    st.none() | st.integers(1, 4),
    st.integers(1, 30),
    st.sampled_from([None, 1, 1.25]),
    st.sampled_from([(), ("p1",), ("p0", "p2"), ("x",)]),
    st.sampled_from([None, 1]),
    st.sampled_from([None, 3]),
)
def test_options_give_what_a_filter_would(baskets, min_count, top, lift, consequent, longest, length):
    counts = oracle.count_all(baskets)
    expected = [
        (x, y, count)
        for x, y, count in oracle.rules(baskets, min_count or 5, Fraction(1, 10), False)[0]
        if count * len(baskets) >= (lift or 0) * counts[x] * counts[y]
        and {*consequent} <= {*y}
        and len(y) <= (longest or 9)
        if length in (None, len(x + y))
    ]
    options = {"min_lift": lift, "consequent": consequent, "max_consequent": longest, "length": length}
    assert triples(fifg.load(baskets).rules(min_count=min_count, top=top, **options)) == expected[:top]


@pytest.mark.parametrize("sort", ["support", "confidence", "lift", "leverage", "p-value"])
def test_a_top_is_the_best_by_the_measure_chosen(sort):
    sales = fifg.load(random_baskets(500, 1))
    sign, name = (1, "p_value") if sort == "p-value" else (-1, sort)
    expected = sorted(sales.rules(min_count=3), key=lambda rule: sign * getattr(rule, name))[:20]
    assert list(sales.rules(min_count=3, sort=sort, top=20)) == expected
    assert list(sales.rules(sort=sort, top=20)) == list(sales.rules(min_count=5, sort=sort, top=20))


@given(st.lists(st.integers(0, 30) | st.integers(0, 10**6), min_size=4, max_size=4))
def test_p_values_are_fishers(cells):
    both, first, second, n = cells[0], cells[0] + cells[1], cells[0] + cells[2], sum(cells) + 1
    (found,) = fisher(np.array([both]), np.array([first]), np.array([second]), n)
    assert found == pytest.approx(stats.hypergeom.sf(both - 1, n, first, second), rel=1e-6, abs=1e-290)


@given(st.lists(st.floats(0, 1), min_size=1))
def test_the_false_discovery_correction_is_scipys(chances):
    assert benjamini_hochberg(np.array(chances)) == pytest.approx(stats.false_discovery_control(chances))


def test_too_many_rules_are_refused():
    sales = fifg.load([range(17)] * 5)
    for options in ({"keep_redundant": True, "max_results": 200_000}, {"max_results": 200_000}):
        with pytest.raises(fifg.BudgetError, match="too many rules"):
            sales.rules(min_count=1, **options)


@reference.needed
def test_rules_and_measures_equal_mlxtends_on_groceries():
    import pandas as pd
    from mlxtend.frequent_patterns import association_rules, fpgrowth

    with reference.data("groceries.csv").open() as file:
        frame = pd.DataFrame([dict.fromkeys(map(str.strip, row), True) for row in csv.reader(file)]).notna()
    theirs = association_rules(
        fpgrowth(frame, 19.5 / len(frame), use_colnames=True), len(frame), min_threshold=0.1 - 1e-9
    )
    ours = fifg.load(reference.data("groceries.csv")).rules(min_count=20, keep_redundant=True)
    by_items = {(frozenset(rule.antecedent), frozenset(rule.consequent)): rule for rule in ours}
    assert len(by_items) == len(ours) == len(theirs) > 8000
    for row in theirs.itertuples():
        rule = by_items[row.antecedents, row.consequents]
        for name in ("support", "confidence", "lift", "leverage", "conviction", "jaccard", "kulczynski", "zhang"):
            assert math.isclose(
                getattr(rule, name), getattr(row, {"zhang": "zhangs_metric"}.get(name, name)), abs_tol=1e-12
            )

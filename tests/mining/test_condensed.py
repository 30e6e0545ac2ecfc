import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fifg_stream as fifg
from fifg_stream.mining.search import dominance, driver
from fifg_stream.options.mining import query_of
from tests.support import oracle
from tests.support.build import random_baskets


@settings(max_examples=400)
@given(
    st.builds(random_baskets, st.integers(1, 600), st.integers(0, 10**6), st.integers(1, 90), st.integers(1, 8)),
    st.fixed_dictionaries(
        {"target": st.sampled_from(["closed", "maximal"]), "min_count": st.integers(1, 12)},
        optional={
            "min_length": st.integers(1, 2),
            "max_length": st.integers(2, 5),
            "top": st.integers(1, 40),
            "ignore": st.just("p1"),
            "containing": st.sampled_from(["p0", ["p2", "p0"], "twin"]),
        },
    ),
    st.booleans(),
)
def test_closed_and_maximal_equal_their_definitions(baskets, options, has_twins):
    baskets = [[*basket, *["bag", *["twin"] * ("p2" in basket)] * has_twins] for basket in baskets]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(driver, "_FIRST_SIZE", 16)
        patch.setattr(dominance, "_PART_ENTRIES", 16)
        assert fifg.mine(baskets, **options).to_list() == oracle.answer(baskets, query_of(options))


@pytest.mark.parametrize("target", ["closed", "maximal"])
@pytest.mark.parametrize("seed", range(6))
def test_on_dense_baskets(target, seed):
    rng = random.Random(seed)
    baskets = [[f"p{i}" for i in range(11) if rng.random() < 0.75] for _ in range(150)]
    options = {"target": target, "min_count": 4 + 9 * seed}
    assert fifg.mine(baskets, **options).to_list() == oracle.answer(baskets, query_of(options))


def test_maximal_sets_are_found_where_the_closed_ones_are_too_many_to_list():
    baskets = [[item for item in range(40) if item != left_out] for left_out in range(40)]
    assert [(len(row.items), row.count) for row in fifg.mine(baskets, min_count=1, target="maximal")] == [(39, 1)] * 40
    with pytest.raises(fifg.BudgetError):
        fifg.mine(baskets, min_count=1, target="closed", max_results=1000)


def test_the_longest_baskets_allowed_and_their_order():
    baskets = [range(20_000), range(19_700, 20_200), range(50_000, 50_030)]
    assert [(len(row.items), row.count) for row in fifg.mine(baskets, target="closed")] == [
        (300, 2),
        (30, 1),
        (500, 1),
        (20_000, 1),
    ]

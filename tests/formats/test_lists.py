import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fifg_stream.formats.lists import from_lists, to_lists
from fifg_stream.mining.exact import mine_baskets
from fifg_stream.mining.query import Query
from tests.support import oracle


def mined(baskets, min_count=1):
    rows, counts, items = from_lists(baskets)
    return to_lists(mine_baskets(rows, counts, [], Query(min_count=min_count), min_count), items)


@given(
    st.lists(st.lists(st.integers(250, 262), max_size=7)), st.sampled_from([int, str]), st.sampled_from([list, tuple])
)
def test_lists_in_and_out_equal_a_brute_force_count(numbers, item, basket):
    baskets = [basket(map(item, some)) for some in numbers]
    found = [(tuple(sorted(itemset)), count) for itemset, count in mined(baskets)]
    assert sorted(found) == sorted(oracle.count_all(baskets).items())


def test_no_reference_is_lost_or_left():
    item = object()
    baskets = [[item, 1, 2]] * 1000
    before = sys.getrefcount(item)
    found = mined(baskets)
    assert (sys.getrefcount(item), [count for _, count in found]) == (before + 4, [1000] * 7)
    del found
    assert sys.getrefcount(item) == before


def test_what_cannot_be_an_item_is_refused():
    with pytest.raises(TypeError, match="basket 1"):
        from_lists([["tea"], [["jam"]]])
    with pytest.raises(ValueError, match="basket 1 has more than 20,000"):
        from_lists([[], range(20_001)])

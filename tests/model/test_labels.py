import numpy as np
import pytest

from fifg_stream.model.labels import LabelSubset


@pytest.mark.parametrize("place", [0, -1, slice(2), slice(1, None), slice(None, None, -2), slice(5, 9)])
def test_a_subset_is_indexed_and_sliced_as_a_list_is(place):
    subset = LabelSubset(["tea", "jam", "gin", "lime"], np.array([3, 0, 2], np.int32))
    assert subset[place] == ["lime", "tea", "gin"][place]

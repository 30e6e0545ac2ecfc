import msgpack
import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from fifg_stream.granulation.packer import pack_chosen, pack_numbers
from fifg_stream.model.labels import LabelList

EDGES = [sign * 2**power + nudge for power in (5, 7, 8, 15, 16, 31, 32, 61) for sign in (1, -1) for nudge in (-1, 0, 1)]


@given(st.lists(st.sampled_from(EDGES) | st.integers(-(2**61), 2**61), max_size=40))
def test_numbers_are_the_bytes_that_msgpack_writes(numbers):
    assert pack_numbers(np.array(numbers, np.int64)) == msgpack.packb(numbers)
    steps = [now - before for before, now in zip([0, *numbers], numbers, strict=False)]
    assert pack_numbers(np.array(numbers, np.int64), as_steps=True) == msgpack.packb(steps)


def test_labels_are_the_bytes_that_msgpack_writes():
    names = LabelList(["tea", "crème", "x" * 64, "y" * 1000])
    for chosen in ([], [3, 0, 2], [1] * 16, [0] * 70_000):
        assert pack_chosen(names.packed, np.array(chosen, np.int32)) == msgpack.packb([names[i] for i in chosen])

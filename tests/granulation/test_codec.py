import random
from dataclasses import replace

import msgpack
import numpy as np
import pytest
import zstandard
from hypothesis import given
from hypothesis import strategies as st

from fifg_stream.errors import GranuleError, NewerGranule
from fifg_stream.granulation.codec import decode, encode, pack_context
from fifg_stream.granulation.granule import ClosedBy, Granule
from fifg_stream.model.source import Source
from tests.support.build import batch, granule, labels, random_baskets

entries = st.lists(
    st.tuples(
        st.lists(st.text(min_size=1, max_size=4), max_size=5, unique=True),
        st.integers(1, 1 << 40),
        st.integers(0, 1 << 46),
        st.text(max_size=3),
    ),
    max_size=20,
)


def plain(g):
    b = g.baskets
    baskets = b is not None and (
        b.as_lists(),
        b.ends.tolist(),
        list(b.labels("segment")),
        b.times_ms is not None and b.times_ms.tolist(),
    )
    return vars(g) | {"labels": list(g.labels), "counts": g.counts.tolist(), "baskets": baskets}


@given(entries, st.booleans(), st.booleans(), st.sampled_from(ClosedBy), st.text(), st.integers(0, 1 << 60))
def test_granules_round_trip(rows, timed, fuzzy_only, reason, name, start):
    lists, steps, times, segments = zip(*rows, strict=True) if rows else ([], [], [], [])
    baskets = replace(
        batch(lists),
        ends=start + np.cumsum(np.array(steps, np.int64)),
        columns={"segment": labels(segments)} | ({"time": np.array(times, np.int64)} if timed else {}),
    )
    end = start + sum(steps) + 1
    original = Granule.of(baskets, Source("id", name), start, end, reason, [end])
    assert original.baskets.as_lists() == list(lists)
    original = original.fuzzy_only() if fuzzy_only else original
    assert plain(decode(encode(original))) == plain(original)


def test_numbers_and_labels_take_the_fewest_bytes_that_msgpack_allows():
    steps = [2**power + nudge for power in (5, 7, 8, 15, 16, 31, 32, 40) for nudge in (-1, 0, 1)]
    times = np.array([time for step in steps for time in (0, step)], np.int64)
    baskets = replace(batch([["x" * size] for size in (1, 31, 32, 255, 256, 1000)] * 8), columns={"time": times})
    for data in (
        encode(Granule.of(baskets, Source("id", "name"), 0, 1 << 40, ClosedBy.END)),
        zstandard.decompress(pack_context(baskets)),
    ):
        assert msgpack.packb(msgpack.unpackb(data)) == data


def test_the_fuzzy_set_is_plain_msgpack():
    fields = msgpack.unpackb(encode(granule([["tea", "jam"], ["tea"]], first=5).fuzzy_only()))
    assert fields == {
        "format": 1,
        "source": {"id": "test:1", "name": "test"},
        "start": [5, 0],
        "end": [7, 0],
        "closed_by": "end",
        "n": 2,
        "rejects": [],
        "time_span": None,
        "labels": ["tea", "jam"],
        "counts": [2, 1],
        "baskets": None,
    }


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"format": 2.5}, "not a valid"),
        ({"n": 3}, "not a valid"),
        ({"n": 1}, "not a valid"),
        ({"end": [0, 0]}, "range"),
        ({"counts": [1, 1]}, "counts"),
        ({"counts": [2]}, "counts"),
        ({"labels": ["tea", "tea"]}, "labels"),
        ({"labels": ["tea", 7]}, "labels"),
        ({"labels": ["tea", ""]}, "labels"),
        ({"closed_by": "boredom"}, "boredom"),
        ({"time_span": [0, 1 << 62]}, "times"),
        ({"baskets": {"items": b"junk", "context": b"junk"}}, "not a valid"),
    ],
)
def test_an_inconsistent_granule_is_refused(change, cause):
    fields = msgpack.unpackb(encode(granule([["tea", "jam"], ["tea"]])))
    with pytest.raises(GranuleError, match=cause):
        decode(msgpack.packb(fields | change))


def test_a_granule_of_a_newer_format_asks_for_an_upgrade():
    with pytest.raises(NewerGranule, match="format 3 is newer"):
        decode(msgpack.packb({"format": 3}))


def test_damage_never_changes_the_baskets_unnoticed():
    original = granule(random_baskets(50, 1))
    data, rng, refused = encode(original), random.Random(1), 0
    for _ in range(2000):
        at = rng.randrange(len(data))
        try:
            decoded = decode(data[:at] + rng.randbytes(1) + data[at + rng.choice([1, 1, len(data)]) :])
        except GranuleError, NewerGranule:
            refused += 1
        else:
            assert decoded.baskets is None or np.array_equal(decoded.baskets.items.ids, original.baskets.items.ids)
    assert refused > 1500

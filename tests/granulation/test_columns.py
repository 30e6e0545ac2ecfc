"""Basket and line columns that format 1 has no keys of its own for."""

from dataclasses import replace
from itertools import pairwise

import msgpack
import numpy as np
import pytest
import zstandard

from fifg_stream.errors import GranuleError
from fifg_stream.granulation.codec import decode, encode, pack_context, unpack_columns
from fifg_stream.granulation.granule import ClosedBy
from fifg_stream.granulation.settings import ColRule
from fifg_stream.model.baskets import NO_TIME, has_value
from tests.support.build import batch, granulate, granule, labels, random_baskets

NEVER = ColRule(alpha=0.001, beta=1e-12, lag=5, epsilon=-1)


def in_batches(whole, bounds):
    """Yield the baskets in batches, each without the columns in which it has no value."""
    for start, stop in pairwise([0, *sorted(bounds), len(whole)]):
        part = whole.between(start, stop)
        yield replace(
            part,
            columns={name: column for name, column in part.columns.items() if has_value(column, NO_TIME).any()},
            line_columns={name: column for name, column in part.line_columns.items() if column.any()},
        )


def with_columns(baskets, rng, filled):
    """Return the baskets with three further columns, which have values only in the `filled` baskets."""
    whole = batch(baskets)
    values = rng.integers(-(2**63), 2**63, len(whole.items.ids)) * np.repeat(filled, np.diff(whole.offsets))
    columns = {
        "segment": labels(rng.choice(["", "york"], len(whole)).tolist()),
        "till": labels([rng.bytes(rng.integers(3)).hex() if is_filled else "" for is_filled in filled]),
        "card": np.where(filled, rng.integers(0, 2**63, len(whole)), NO_TIME),
    }
    return replace(whole, columns=columns, line_columns={"value": values})


@pytest.mark.parametrize("seed", range(12))
def test_further_columns_survive_batching_granulation_and_encoding(seed):
    rng = np.random.default_rng(seed)
    whole = with_columns(random_baskets(200, seed), rng, np.repeat(rng.random(8) < 0.6, 25))
    rule = ColRule.for_size(15)
    encoded = list(map(encode, granulate(in_batches(whole, rng.integers(0, 200, 12)), rule)))
    assert encoded == list(map(encode, granulate([whole], rule)))

    decoded = [decode(data).baskets for data in encoded]
    assert [till for part in decoded for till in part.labels("till")] == list(whole.labels("till"))
    values = [part.line_columns.get("value", np.zeros_like(part.items.ids)) for part in decoded]
    assert np.array_equal(np.concatenate(values), whole.line_columns["value"])

    columns = unpack_columns([(len(part), pack_context(part)) for part in decoded], ["till", "card", "other"])
    assert list(columns) == ["till", "card", "other"]
    assert (list(columns["till"]), list(columns["other"])) == (list(whole.labels("till")), [""] * 200)
    assert np.array_equal(columns["card"], whole.columns["card"])


@pytest.mark.parametrize("first_filled", [0, 9000])
def test_the_byte_cap_counts_further_columns_however_the_stream_is_cut(first_filled):
    whole = with_columns([list("abcdefghijkl")] * 20_000, np.random.default_rng(1), np.arange(20_000) >= first_filled)
    granules = granulate([whole], NEVER)
    encoded = list(map(encode, granules))
    assert granules[0].closed_by is ClosedBy.BYTES
    assert max(map(len, encoded)) < 1_000_000
    assert list(map(encode, granulate(in_batches(whole, [10, 8000, 9000, 15_000]), NEVER))) == encoded


def test_columns_without_values_change_no_byte():
    whole = with_columns([["x" * 900 + str(n)] for n in range(2500)], np.random.default_rng(1), np.zeros(2500, bool))
    plain = replace(whole, columns={"segment": whole.columns["segment"]}, line_columns={})
    assert list(map(encode, granulate([whole], NEVER))) == list(map(encode, granulate([plain], NEVER)))


@pytest.mark.parametrize(
    "added",
    [
        {"columns": {"till": [["a"], b"\0\0"]}},
        {"columns": {"till": [["a"], b"\0\0\1\0"]}},
        {"columns": 7},
        {"line_columns": {"value": [0, 1, 1, zstandard.compress(bytes(2))]}},
        {"line_columns": {"value": [0, 1, 9, zstandard.compress(bytes(27))]}},
        {"line_columns": {"value": "text"}},
    ],
)
def test_a_further_column_that_does_not_fit_is_refused(added):
    fields = msgpack.unpackb(encode(granule([["tea", "jam"], ["tea"]])))
    context = msgpack.unpackb(zstandard.decompress(fields["baskets"]["context"]))
    fields["baskets"]["context"] = zstandard.compress(msgpack.packb(context | added))
    with pytest.raises(GranuleError):
        decode(msgpack.packb(fields))

import doctest
import gzip
import json
import sys
from datetime import datetime
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fifg_stream
from fifg_stream import Granulator, InputError, load, mine
from fifg_stream.readers import files
from tests.support import oracle
from tests.support.build import random_baskets

BASKETS = [["tea", "jam"], ["tea"], ["oil", "jam", "tea"]]
COUNTS = [(("tea",), 3), (("jam",), 2), (("jam", "tea"), 2)]
LINES = {"order": [1, 1, 2, 3, 3, 3], "sku": ["tea", "jam", "tea", "oil", "jam", "tea"]}
ONE_HOT = {"tea": [True] * 3, "jam": [True, False, True], "oil": [False, False, True]}
COLUMNS = {"basket_column": "order", "item_column": "sku"}


@given(
    st.lists(st.lists(st.integers(250, 262), max_size=7)),
    st.sampled_from([int, str, np.int64]),
    st.sampled_from([list, tuple, set]),
)
def test_lists_in_and_out_equal_a_brute_force_count(numbers, item, basket):
    found = mine([basket(map(item, some)) for some in numbers], min_count=1)
    expected = oracle.in_result_order(oracle.count_all([map(str, some) for some in numbers]))
    assert found.to_list() == [(row.items, row.count) for row in found] == expected
    assert sorted((tuple(sorted(items)), count) for items, count in found.to_list(ordered=False)) == sorted(expected)


@pytest.mark.parametrize(
    ("data", "options"),
    [
        (iter(BASKETS), {}),
        ([[" tea", "jam", None], ["tea", float("nan"), "", "tea"], np.array(BASKETS[2])], {}),
        ([{"items": BASKETS[0], "time": datetime(2026, 3, 1)}, BASKETS[1], {"items": {*BASKETS[2]}}], {}),
        ([{"lines": [{"sku": item} for item in basket]} for basket in BASKETS], {"items_field": "lines.sku"}),
        (pd.Series(BASKETS), {}),
        (pd.DataFrame([[*basket, None, None][:3] for basket in BASKETS]), {}),
        (pd.DataFrame([["tea", "jam", np.nan], ["tea", np.nan, np.nan], ["oil", "jam", "tea"]]), {}),
        (pd.DataFrame({"id": [7, 8, 9], "items": [["tea", "jam"], ["tea"], [17, "jam", "tea"]]}), {}),
        (pd.DataFrame(ONE_HOT, index=[5, 9, 7]), {}),
        (pd.DataFrame(ONE_HOT).astype(pd.SparseDtype(bool, False)), {}),
        (pd.DataFrame(LINES).astype({"sku": "category"}), COLUMNS),
        (pd.DataFrame(LINES | {"order": [1, "1", 2, 3, 3.0, "3"], "other": [object()] * 6}), COLUMNS),
        (pl.DataFrame(LINES), COLUMNS),
        (pl.DataFrame(LINES, schema_overrides={"sku": pl.Categorical}), COLUMNS),
        (pl.DataFrame(ONE_HOT), {}),
        (pl.DataFrame({"items": BASKETS}), {}),
    ],
)
def test_whatever_holds_the_baskets(data, options):
    assert mine(data, min_support=0.6, **options).to_list() == COUNTS


def test_one_hot_columns_may_be_named_by_numbers(fimi):
    frame = pd.DataFrame(np.array([[1, 1, 0], [0, 1, 0], [0, 1, 1], [0, 0, 0]]))
    for data in (frame, frame > 0, fimi(frame.to_csv(index=False).splitlines(), "hot.csv")):
        found = mine(data, min_count=2)
        assert (found.baskets, found.to_list()) == (4, [(("1",), 3)])
    with pytest.raises(InputError, match="layout='onehot'"):
        mine(frame[[0, 1]] > 0)
    assert mine(frame[[0, 1]], layout="onehot").baskets == 4


def test_mixed_id_types_are_one_item():
    assert mine([[17, "tea"], ["17", "tea"], ["oil"]], min_support=0.6).to_list() == [
        (("17",), 2),
        (("tea",), 2),
        (("17", "tea"), 2),
    ]


@pytest.mark.parametrize(
    ("data", "options", "error", "cause"),
    [
        ([["tea"], [["jam"]]], {}, InputError, "basket 1: an item is text or a number"),
        ([["tea"], "jam"], {}, InputError, "basket 1 is str"),
        ([[b"tea"]], {}, InputError, "not bytes"),
        ([[], range(20_001)], {}, InputError, "basket 1: it has 20,001"),
        ([{"things": []}], {}, InputError, "basket 0: a basket is"),
        (pd.DataFrame(LINES), {}, InputError, "'order', 'sku'"),
        (BASKETS, {"target": "best"}, InputError, "all, closed, maximal"),
        (BASKETS, {"min_suport": 1}, TypeError, "min_suport"),
    ],
)
def test_what_is_wrong_is_named(data, options, error, cause):
    with pytest.raises(error, match=cause):
        mine(data, **options)


def test_no_reference_is_lost_or_left():
    item = "".join(["te", "a"])
    baskets, before = [[item, "a", "b"]] * 1000, sys.getrefcount(item)
    found = mine(baskets, min_count=1).to_list()
    assert (sys.getrefcount(item), [count for _, count in found]) == (before + 4, [1000] * 7)
    del found
    assert sys.getrefcount(item) == before


def test_the_frame_is_one_that_mlxtend_takes():
    from mlxtend.frequent_patterns import association_rules

    sales = load(random_baskets(300, 1))
    theirs = association_rules(sales.itemsets(min_count=5).to_pandas(), 300, min_threshold=0.2999)
    ours = sales.rules(min_count=5, min_confidence=0.2999, keep_redundant=True).to_pandas()
    assert sorted(theirs["lift"]) == pytest.approx(sorted(ours["lift"]))
    assert len(ours) > 20


def test_a_granulator_fed_by_hand_fills_a_store_that_the_command_line_reads(fifg, fimi):
    baskets, granulator = random_baskets(900, 1), Granulator(granule_size=50)
    granules = [
        granule for start, stop in pairwise([0, 1, 1, 77, 900]) for granule in granulator.push(baskets[start:stop])
    ]
    granules += granulator.close()
    with fifg_stream.open("fifg.db", write=True) as sales:
        printed = json.loads(sales.add_granules(granules).add_granules(granules).itemsets().to_json())
    assert printed == fifg.json("itemsets") == fifg.json("run", fimi(map(" ".join, baskets)), "--granule-size", 50)
    assert [granule.n for granule in granules] == [row["baskets"] for row in fifg.json("granules")["granules"]]


def test_an_open_store_follows_a_writer_and_is_not_written_unasked():
    with fifg_stream.open("s.db", write=True) as writer, fifg_stream.open("s.db") as reader:
        for count in (1, 2):
            writer.add([["tea", f"jam{count}"]])
            assert reader.itemsets(min_count=1).to_list()[count == 1] == (("tea",), count)
        with pytest.raises(InputError, match="write=True"):
            reader.add([["oil"]])


def test_the_docstrings_example():
    assert doctest.testmod(fifg_stream) == (0, 2)


def test_a_store_may_change_between_segments():
    sales = load({"items": ["tea"], "segment": shop} for shop in "ab")
    segments = sales.by_segment()
    assert next(segments)[1].itemsets().baskets == 1
    sales.add([{"items": ["jam"], "segment": "b"}])
    assert [(name, some.itemsets().baskets) for name, some in segments] == [("b", 2)]


def test_floats_mean_in_questions_what_they_do_in_data():
    assert [row.count for row in load([[17.0, 2], [17], ["17"]]).support(17.0)] == [3]
    assert (
        len(mine([["a"]] * 5 + [["b"]], min_support=5 / 6)) == len(mine([["a"]] + [[]] * 299, min_support=1 / 300)) == 1
    )


def test_a_temporary_store_decompresses_its_first_file_once_and_still_knows_it_again(monkeypatch):
    passes, plain = [], files.decompressed
    monkeypatch.setattr(files, "decompressed", lambda chunks: passes.append(1) or plain(chunks))
    for name, text in (("empty.gz", b""), ("first.gz", b"tea jam\n"), ("longer.gz", b"tea jam\noil\n")):
        Path(name).write_bytes(gzip.compress(text))
    Path("copy.dat").write_text("tea jam\n")
    sales = load("empty.gz").add("first.gz")
    assert len(passes) == 2
    assert sales.add("copy.dat").add("first.gz").itemsets().baskets == 1
    with pytest.raises(InputError, match=r"begins with all of first\.gz"):
        sales.add("longer.gz")

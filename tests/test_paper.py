import csv
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.paper import baselines, experiments
from benchmarks.paper.__main__ import main
from benchmarks.paper.datasets import DataSet, data_sets
from fifg_stream.granulation.settings import ColRule
from fifg_stream.mining.itemsets import ItemsetArray
from tests.support import oracle, reference
from tests.support.build import asking, batch, random_baskets


@given(st.builds(random_baskets, st.integers(1, 200), st.integers(0, 10**6), st.integers(1, 12)), st.integers(1, 9))
def test_plain_apriori_equals_brute_force(baskets, min_count):
    one, query = DataSet("", batch(baskets), None), asking(min_count=min_count)
    names = one.baskets.items.names
    found = baselines.plain_apriori(one.rows, len(names), query)
    rows = (tuple(sorted(names[item] for item in row if item >= 0)) for row in found.items.tolist())
    assert dict(zip(rows, found.values, strict=True)) == dict(oracle.answer(baskets, query))


def test_the_bare_cut_gives_the_granulators_granules():
    one = DataSet("", batch(random_baskets(3000, 1)), None)
    assert one.cut(rule := ColRule.for_size(50)).sizes.tolist() == [granule.n for granule in one.granulate(rule)]


def test_the_similarity_of_two_samples():
    first = ItemsetArray(np.array([[0, -1], [0, 1], [0, 2]], np.int32), np.array([0.5, 0.3, 0.1]))
    second = ItemsetArray(np.array([[1, 0], [0, -1], [0, 3]], np.int32), np.array([0.2, 0.5, 0.1]))
    assert baselines.similarity(first, second) == pytest.approx(Fraction(19, 40))


def test_sampling_stops_after_six_similar_samples_or_at_the_end():
    same, few = (DataSet("", batch([["a", "b"]] * n), None) for n in (5000, 250))
    assert [len(baselines.rc_ss(one.rows, one.baskets.items.names, 0).baskets) for one in (same, few)] == [700, 250]


def test_it_writes_every_table_and_plot_for_any_folder(fimi):
    for name in ("retail-like.dat", "own.dat"):
        fimi(map(" ".join, random_baskets(1500, 1)), name)
    main(Path(), Path("out"))
    assert sorted(path.suffix for path in Path("out").iterdir()) == [".csv"] * 5 + [".md"] + [".png"] * 4
    rows = list(csv.DictReader(Path("out/accuracy.csv").read_text().splitlines()))
    assert {(row["precision"], row["recall"]) for row in rows if row["method"] == "exact"} == {("1.0", "1.0")}
    assert {row["recall"] for row in rows if row["method"] in ("gsup", "min")} == {"1.0"}
    assert min(float(row["precision"]) for row in rows if row["method"] == "gsup") < 0.5


@reference.needed
def test_which_cells_of_table_3_reproduce():
    rows = [(one.name, row) for one in data_sets(reference.data("")) for row in experiments.table_3(one)]
    others = [(name, row["method"]) for name, row in rows if row["same"] == "no" and name != "kosarak_100k"]
    assert (len(rows), others) == (20, [("T10I4D100K", "Apriori")])

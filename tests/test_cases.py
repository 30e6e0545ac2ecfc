"""Small inputs that other miners get wrong. Those that need records are in service/test_pipeline.py."""

from itertools import combinations, islice

import pytest

from tests.support.build import counts

LONG = [f"i{number:02}" for number in range(40)]


@pytest.mark.parametrize(
    ("lines", "support", "expected"),
    [
        pytest.param(
            ["tea jam"] * 7 + ["oil"] * 93,
            "0.07",
            {("oil",): 93, ("jam",): 7, ("tea",): 7, ("jam", "tea"): 7},
            id="support on the threshold",
        ),
        pytest.param(
            ["tea jam"] * 4 + ["tea", "oil"],
            "0.5",
            {("tea",): 5, ("jam",): 4, ("jam", "tea"): 4},
            id="the counts behind a confidence on the threshold",
        ),
        pytest.param(
            ["tea tea tea jam", "tea jam jam", "oil"],
            "0.5",
            {("jam",): 2, ("tea",): 2, ("jam", "tea"): 2},
            id="repeated item",
        ),
        pytest.param(
            ["tea jam ", "tea  ", "oil jam tea"], "0.6", {("tea",): 3, ("jam",): 2, ("jam", "tea"): 2}, id="padding"
        ),
        pytest.param(
            ["tea jam"] * 2 + ["tea oil"] * 3 + ["oil"] * 2,
            "0.25",
            {("oil",): 5, ("tea",): 5, ("oil", "tea"): 3, ("jam",): 2, ("jam", "tea"): 2},
            id="the counts behind maximal sets",
        ),
        pytest.param(
            ["bag tea"] * 2 + ["bag jam", "bag"],
            "0.5",
            {("bag",): 4, ("tea",): 2, ("bag", "tea"): 2},
            id="item in every basket",
        ),
    ],
)
def test_counts_and_order(fifg, fimi, lines, support, expected):
    assert list(counts(fifg.json("run", fimi(lines), "--min-support", support)).items()) == list(expected.items())


@pytest.mark.parametrize("measure", ["exact", "gsup", "min", "product"])
@pytest.mark.parametrize("support", ["0.07", "7%", "7e-2"])
def test_every_measure_keeps_an_item_on_the_threshold(fifg, fimi, measure, support):
    path = fimi(["tea jam"] * 7 + ["oil"] * 93)
    printed = fifg.json("run", path, "--min-support", support, "--measure", measure, "--length", 1)
    assert [(row["items"], row["support"]) for row in printed["itemsets"]] == [
        (["oil"], 0.93),
        (["jam"], 0.07),
        (["tea"], 0.07),
    ]


def test_nothing_frequent_is_a_success_with_a_hint(fifg, fimi):
    path = fimi(["tea", "jam", "oil", "egg"])
    assert "best support is 1/4" in fifg.ok("run", path, "--min-support", "0.5").err
    assert fifg.json("run", path, "--min-support", "0.5")["itemsets"] == []


class TestOneLongBasket:
    @pytest.fixture
    def path(self, fimi):
        return fimi([" ".join(LONG), "oil"])

    def test_up_to_length_two(self, fifg, path):
        assert len(fifg.json("run", path, "--min-count", 1, "--max-length", 2)["itemsets"]) == 821

    @pytest.mark.parametrize("measure", ["exact", "min"])
    def test_all_of_its_subsets_are_refused(self, fifg, path, measure):
        assert fifg("run", path, "--min-count", 1, "--measure", measure).failed(2, "more than 5,000,000 itemsets")

    @pytest.mark.parametrize(("measure", "items"), [("exact", LONG), ("min", [*LONG, "oil"])])
    def test_the_default_top_takes_ties_in_text_order(self, fifg, path, measure, items):
        assert list(counts(fifg.json("run", path, "--measure", measure))) == list(islice(combinations(items, 2), 100))

    def test_a_top_of_long_itemsets_does_not_list_the_ties(self, fifg, path):
        assert list(counts(fifg.json("run", path, "--length", 20))) == list(islice(combinations(LONG, 20), 100))

    def test_only_the_longest(self, fifg, path):
        assert len(fifg.json("run", path, "--min-count", 1, "--min-length", 39)["itemsets"]) == 41

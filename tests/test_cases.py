"""Small inputs that other miners get wrong. Those that need records or frames are in service/ and api/."""

import json
import random
from itertools import combinations, islice

import pytest

import fifg_stream
from tests.support.build import counts, random_baskets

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
    assert fifg.json("run", path, "--min-support", "0.5", "--store", "fifg.db")["itemsets"] == []
    rules = fifg.json("rules", "--min-support", "0.5")
    assert (rules["rules"], "best support is 1/4" in rules["notes"][0]) == ([], True)


def test_confidence_on_the_threshold(fifg, fimi):
    fifg.ok("run", fimi(["tea jam"] * 4 + ["tea", "oil"]), "--store", "fifg.db")
    printed = fifg.json("rules", "--min-support", "0.5", "--min-confidence", "0.8")
    keys = ("antecedent", "consequent", "count", "support", "confidence", "lift", "conviction")
    assert [tuple(map(rule.get, keys)) for rule in printed["rules"]] == [
        (["tea"], ["jam"], 4, 4 / 6, 4 / 5, 6 / 5, 5 / 3),
        (["jam"], ["tea"], 4, 4 / 6, 1, 6 / 5, None),
    ]


def test_padding_in_a_ragged_csv(fifg, fimi):
    printed = fifg.json("run", fimi(["tea,jam,", "tea,,", "oil,jam,tea"], "b.csv"), "--min-support", "0.6")
    assert counts(printed) == {("tea",): 3, ("jam",): 2, ("jam", "tea"): 2}


def test_counts_of_maximal_sets(fifg, fimi):
    printed = fifg.json(
        "run", fimi(["tea jam"] * 2 + ["tea oil"] * 3 + ["oil"] * 2), "--min-support", "0.25", "--target", "maximal"
    )
    assert counts(printed) == {("oil", "tea"): 3, ("jam", "tea"): 2}


class TestAnAnalystsFortnight:
    """Thresholds crossed and items that only sell more are in api/test_compare.py."""

    @pytest.fixture(autouse=True)
    def _sales(self, fifg, fimi):
        rng, lines = random.Random(1), ["receipt,shop,sku,qty", "9999,large,p0,-1"]
        for shop, size, longest in (("large", 5000, 5), ("kiosk", 56, 9)):
            for receipt, basket in enumerate(random_baskets(size, size, longest=longest)):
                basket += ["gin", "tonic"] * (rng.random() < 0.05) + ["bag"] * (rng.random() < 0.6)
                lines += [*(f"{receipt},{shop},{item},1" for item in basket), f"{receipt},{shop},returned,-1"]
        columns = [
            "--basket-column",
            "receipt",
            "--item-column",
            "sku",
            "--segment-column",
            "shop",
            "--quantity-column",
            "qty",
        ]
        fifg.ok("run", fimi(lines, "sales.csv"), *columns, "--store", "fifg.db")

    def test_receipt_numbers_repeat_across_shops_and_returns_are_not_sales(self, fifg):
        assert {"baskets": 5056, "count": 0}.items() <= fifg.json("support", "returned").items()

    def test_a_kiosk_gets_a_floor_or_a_warning(self, fifg):
        floored = fifg.json("rules", "--segment", "kiosk", "--top", 10_000)
        assert (min(rule["count"] for rule in floored["rules"]), floored["total"] < 500) == (5, True)
        assert "needs 5 baskets" in floored["notes"][0]
        assert "may rest on just 1 basket of 56" in fifg.ok("rules", "--segment", "kiosk", "--min-support", "1%").err
        assert "may rest on" not in fifg.ok("rules", "--segment", "large", "--min-support", "1%").err

    def test_the_carrier_bag_is_pointed_out_and_can_be_got_rid_of(self, fifg):
        call = ("rules", "--segment", "large", "--min-support", "1%")
        assert "'bag' is in" in fifg.ok(*call).err
        assert "bag" not in fifg.ok(*call, "--ignore", "bag", "--format", "csv").out
        assert [rule["antecedent"] for rule in fifg.json(*call, "--sort", "leverage", "--top", 2)["rules"]] == [
            ["tonic"],
            ["gin"],
        ]
        assert [row["item"] for row in fifg.json("recommend", "gin", "--segment", "large")["suggestions"]] == ["tonic"]

    @pytest.mark.parametrize("question", ["itemsets", "rules"])
    def test_exports_load_back(self, fifg, question):
        printed = json.loads(fifg.ok(question, "--format", "json").out, parse_constant=pytest.fail)[question]
        expected = getattr(fifg_stream.open("fifg.db"), question)()
        for row, own in zip(printed, expected, strict=True):
            assert row == {
                key: list(v) if isinstance(v := getattr(own, key), tuple) else None if v == float("inf") else v
                for key in row
            }


class TestOneLongBasket:
    @pytest.fixture
    def path(self, fimi):
        return fimi([" ".join(LONG), "oil"])

    def test_up_to_length_two(self, fifg, path):
        assert len(fifg.json("run", path, "--min-count", 1, "--max-length", 2)["itemsets"]) == 821
        assert fifg.json("run", path, "--min-count", 1, "--max-length", 2, "--target", "closed")["total"] == 781

    @pytest.mark.parametrize("target", ["closed", "maximal"])
    def test_it_is_one_closed_and_maximal_set(self, fifg, path, target):
        assert counts(fifg.json("run", path, "--min-count", 1, "--target", target)) == {("oil",): 1, tuple(LONG): 1}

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

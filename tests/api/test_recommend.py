import random

import pytest

import fifg_stream as fifg
from benchmarks.suggestions import hit_rates
from tests.support import oracle, reference


@pytest.fixture(scope="module")
def baskets():
    """A bag goes with large baskets. Saffron is too rare for any top 100, and only York drinks gin with lime."""
    rng, made = random.Random(1), []
    for number in range(12_000):
        shop, items = ("york", "leeds", "kiosk")[(number % 2) + (number % 200 == 1)], []
        items += [f"p{rng.randrange(60)}" for _ in range(rng.choice([1, 1, 2, 4, 12]))]
        for first, second, share, sure in (
            ("pasta", "sauce", 0.1, 0.5),
            ("pasta", "basil", 0.02, 0.9),
            ("saffron", "rice", 0.001, 0.8),
            ("gin", "lime", 0.05 * (shop == "york"), 0.7),
        ):
            items += [first, *[second] * (rng.random() < sure)] * (rng.random() < share)
        made.append({"items": items + ["bag"] * (rng.random() < min(0.1 * len(items), 0.9)), "segment": shop})
    return made


@pytest.fixture(scope="module")
def sales(baskets):
    return fifg.load(baskets)


def test_each_item_comes_once_with_its_rule_and_none_is_in_the_cart(sales, baskets):
    counts, found = oracle.count_all([b["items"] for b in baskets], 2), list(sales.recommend(["pasta", "basil", "gin"]))
    assert [(row.item, row.antecedent) for row in found[:2]] == [("lime", ("gin",)), ("sauce", ("pasta",))]
    assert len({row.item for row in found} - {"pasta", "basil", "gin"}) == len(found)
    for row in found:
        assert row.count == counts[tuple(sorted([row.item, *row.antecedent]))]
        assert row.confidence == row.count / counts[row.antecedent]
        assert row.lift == pytest.approx(row.confidence * len(baskets) / counts[row.item,])


def test_a_rare_link_is_found(sales):
    assert next(iter(sales.recommend("saffron"))).item == "rice"


def test_the_carrier_bag_has_a_lift_but_is_not_suggested(sales):
    (rule,) = sales.rules(containing="p7", consequent="bag", length=2)
    assert (rule.lift > 1.5, rule.p_value < 1e-9) == (True, True)
    for cart in ("p7", "pasta", ["p1", "p2", "p3", "sauce"]):
        assert "bag" not in [row.item for row in sales.recommend(cart) if row.source != "best-sellers"]


def test_it_falls_back_to_the_chain_and_then_to_best_sellers_and_says_so(sales):
    def first(shop, cart):
        found = sales.select(segment=shop).recommend(cart, top=1, ignore="bag")
        return next((row.item, row.source) for row in found), " ".join(found.notes)

    assert first("york", "gin") == (("lime", "segment"), "")
    suggested, said = first("leeds", "gin")
    assert (suggested, "from all segments" in said) == (("lime", "chain"), True)
    suggested, said = first("leeds", "gim")
    assert (suggested, "best-sellers" in said, "no item 'gim'" in said) == (("pasta", "best-sellers"), True, True)


@reference.needed
@pytest.mark.slow
def test_the_hit_rate_on_online_retail():
    rates = hit_rates(reference.data("online_retail.csv.gz"), seeds=1)
    assert rates["recommend"] >= 0.27 > rates["best confidence"] > rates["best-sellers"]

"""The right answers for the public files, through the command line."""

from tests.support import reference
from tests.support.build import counts

pytestmark = reference.needed


def stored_sizes(fifg):
    return [granule["baskets"] for granule in fifg.json("granules", "--store", "s.db")["granules"]]


@reference.each("exact", "tables")
def test_exact_itemsets(fifg, row):
    printed = fifg.json("run", *reference.call(row))
    assert (printed["baskets"], printed["min_count"]) == (row["baskets"], row["min_count"])
    assert len(printed["itemsets"]) == row["itemsets"]
    assert reference.digest(printed) == row["sha256"]


@reference.each("exact", "tables")
def test_closed_and_maximal_itemsets(fifg, row):
    everything = counts(fifg.json("run", *reference.call(row), "--store", "fifg.db"))
    for target in ("closed", "maximal"):
        found = counts(fifg.json("itemsets", "--min-support", row["min_support"], "--target", target))
        assert len(found) == row[target]
        assert found.items() <= everything.items()


@reference.each("exact")
def test_a_top_is_the_head_of_the_full_listing(fifg, row):
    full = fifg.json("run", reference.data(row["file"]), "--min-support", row["min_support"], "--store", "s.db")
    k = min(len(full["itemsets"]), 500)
    assert fifg.json("itemsets", "--store", "s.db", "--top", k, "--min-length", 1)["itemsets"] == full["itemsets"][:k]


@reference.each("self_calibrated")
def test_self_calibrated_granules(fifg, row):
    printed = fifg.json("run", reference.data(row["file"]), "--granule-size", row["granule_size"], "--store", "s.db")
    found, expected = reference.size_facts(stored_sizes(fifg), row)
    assert found == expected
    assert printed["granules"] == row["granules"]


@reference.each("paper")
def test_the_papers_settings(fifg, row):
    for strictness, gsup in row["gsup_by_strictness"].items():
        options = [*reference.paper_rule(row), *reference.paper_query(row, strictness), "--fuzzy-only"]
        printed = fifg.json("run", reference.data(row["file"]), *options, "--store", "s.db")
        assert reference.gsup_values(printed) == gsup
    found, expected = reference.size_facts(stored_sizes(fifg), row)
    assert found == expected

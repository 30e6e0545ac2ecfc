"""Tables, names and a feed's own records, through Kafka."""

import json

from tests.support import reference
from tests.support.build import counts
from tests.support.process import eventually


@reference.needed
def test_a_table_through_kafka_equals_run_with_its_names(fifg, cluster, drain):
    (row,) = (row for row in reference.rows("tables") if row["file"] == "online_retail.csv.gz")
    *given, _, support = reference.call(row)
    given += ["--name-column", "Description", "--time-column", "InvoiceDate", "--segment-column", "Country"]
    assert "Found 10,624 lines with a return" in fifg.ok("replay", *given, "--pack", 500, *cluster.options).err
    printed = drain(cluster, "--min-support", support)
    assert reference.digest(printed) == row["sha256"]
    assert printed == fifg.json("run", *given, "--min-support", support)
    assert printed["itemsets"][0]["names"] == ["WHITE HANGING HEART T-LIGHT HOLDER"]


def test_a_feeds_own_records_need_no_converter_and_names_follow_live(fifg, fimi, cluster, spawn):
    cluster.create()
    lines = [[{"sku": "0042", "qty": 2}, {"sku": 7, "qty": 1}], [{"sku": 7, "qty": -1}], [{"id": 1}]]
    cluster.send([json.dumps({"order": 1, "shop": "leeds", "lines": some}).encode() for some in [*lines, lines[1]]])
    fields = ["--items-field", "lines.sku", "--quantity-field", "lines.qty", "--segment-field", "shop"]
    said = fifg.ok("granulate", "--drain", *fields, "--time-field", "at", *cluster.options).err
    assert ("Committed 1 basket in 1 granule, and rejected 1" in said, "check --time-field" in said) == (True, True)
    spawn("worker", "--interval", "100ms", "--catalogue", fimi(["7,jam"], "a.csv"), *cluster.options)
    eventually(lambda: cluster.latest_result())
    assert counts(cluster.latest_result()) == {("0042", "7"): 1}
    fifg.ok("replay", fimi([]), "--catalogue", fimi(["0042,thé"], "b.csv"), *cluster.options)
    eventually(lambda: cluster.latest_result()["itemsets"][0]["names"] == ["thé", "jam"])
    assert fifg.json("status", *cluster.options)["lag"]["granulator_lag"] == 0


def test_replay_refuses_times_that_the_granulator_would_reject(fifg, fimi, cluster):
    path = fimi(['["tea"]', '{"items": ["jam"], "time": "2999-01-01"}'], "f.jsonl")
    assert fifg("replay", path, *cluster.options).failed(2, "2999-01-01")
    assert not any(topic["exists"] for topic in fifg.json("topics", *cluster.options)["topics"])


def test_overlapping_exports_count_once_and_files_that_disagree_are_refused(fifg, fimi, cluster, drain):
    header, columns = "no,sku", ["--basket-column", "no", "--item-column", "sku", *cluster.options]
    first = fimi([header, "1,tea", "1,jam", "2,tea", "3,oil"], "a.csv")
    second = fimi([header, "2,tea", "3,tea", "4,jam"], "b.csv")
    assert fifg("replay", first, second, *columns).failed(2, f"'3' (also in {first})")
    fifg.ok("replay", first, *columns)
    fifg.ok("replay", first, second, *columns, "--on-conflict", "merge", "--pack", 2)
    printed = drain(cluster, "--min-count", 1, "--length", 2)
    assert (printed["baskets"], counts(printed)) == (4, {("jam", "tea"): 1, ("oil", "tea"): 1})


def test_a_worker_warns_when_the_topic_shares_a_period_with_a_file(fifg, cluster, fimi):
    columns = ("--basket-column", "no", "--item-column", "sku", "--time-column", "at")
    fifg.ok("run", fimi(["no,sku,at", "1,tea,2026-03-02"], "backfill.csv").name, *columns, "--store", "fifg.db")
    for day, is_warned in (("03", False), ("02", True)):
        cluster.send([{"items": ["tea"], "time": f"2026-03-{day}", "receipt": day}])
        fifg.ok("granulate", "--drain", *cluster.options)
        said = fifg.ok("worker", "--drain", *cluster.options).err
        assert ("has sales from the period of backfill.csv" in said) == is_warned

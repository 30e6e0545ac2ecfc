"""replay, granulate --drain and worker --drain give what `fifg run` gives."""

import json
import time
from pathlib import Path

import pytest

from fifg_stream.store.sqlite.database import open_store
from tests.support import oracle, process, reference
from tests.support.build import counts, random_baskets

BASKETS = random_baskets(2500, 1)
LINES = [" ".join(basket) for basket in BASKETS]
packs = pytest.mark.parametrize("pack", [1, 1000])


def boundaries(fifg, store):
    return [(g["baskets"], g["items"], g["closed_by"]) for g in fifg.json("granules", "--store", store)["granules"]]


def retention(cluster, suffix):
    configs = cluster.configs(suffix)
    return [configs[key] for key in ("retention.ms", "retention.bytes")]


@reference.needed
@packs
def test_retail_through_kafka_equals_run(fifg, cluster, drain, pack):
    (row,) = (row for row in reference.rows("exact") if (row["file"], row["min_support"]) == ("retail.dat", "0.001"))
    fifg.ok("replay", reference.data("retail.dat"), "--pack", pack, *cluster.options)
    printed = drain(cluster, "--min-support", "0.001")
    assert reference.digest(printed) == row["sha256"]
    assert printed == fifg.json("run", reference.data("retail.dat"), "--min-support", "0.001", "--store", "run.db")
    assert boundaries(fifg, "fifg.db") == boundaries(fifg, "run.db")


@reference.needed
@packs
def test_retail_through_kafka_gives_the_papers_row(fifg, cluster, pack):
    (row,) = (row for row in reference.rows("paper") if row["file"] == "retail.dat")
    fifg.ok("replay", reference.data("retail.dat"), "--pack", pack, *cluster.options)
    fifg.ok("granulate", "--drain", *reference.paper_rule(row), *cluster.options)
    for strictness, gsup in row["gsup_by_strictness"].items():
        printed = fifg.json("worker", "--drain", *reference.paper_query(row, strictness), *cluster.options)
        assert reference.gsup_values(printed) == gsup
    found, expected = reference.size_facts([size for size, _, _ in boundaries(fifg, "fifg.db")], row)
    assert found == expected


def test_the_result_is_printed_published_and_stored(fifg, fimi, cluster, drain):
    fifg.ok("replay", fimi(LINES), "--pack", 7, *cluster.options)
    printed = drain(cluster, "--min-count", 1, granulate=["--granule-size", 50])
    assert counts(printed) == oracle.count_all(BASKETS)
    assert printed == fifg.json("run", fimi(LINES), "--min-count", 1, "--granule-size", 50)
    published = cluster.latest_result()
    assert printed.items() <= published.items()
    assert published["truncated"] is False
    assert fifg.json("status")["last_result"] == published["mined_at"]
    with open_store(Path("fifg.db")) as db:
        assert json.loads(db.execute("SELECT record FROM result").fetchone()[0]) == published


def test_draining_again_adds_only_what_is_new_and_a_new_store_catches_up(fifg, fimi, cluster, drain):
    assert drain(cluster)["baskets"] == 0
    fifg.ok("replay", fimi(LINES), "--pack", 100, *cluster.options)
    first = drain(cluster)
    assert drain(cluster) == first
    assert process.run("replay", "-", *cluster.options, input="\n".join(LINES)).returncode == 0
    second = drain(cluster)
    assert counts(second) == {items: 2 * count for items, count in counts(first).items()}
    assert drain(cluster, "--store", "new.db") == second


@pytest.mark.parametrize(("options", "sources"), [([], 1), (["--spread"], 3)])
def test_replay_uses_one_partition_unless_spread(fifg, fimi, cluster, drain, options, sources):
    cluster.create(partitions=3)
    fifg.ok("replay", fimi(LINES), "--pack", 10, *options, *cluster.options)
    assert counts(drain(cluster, "--min-count", 1)) == oracle.count_all(BASKETS)
    assert len(fifg.json("status")["sources"]) == sources


def test_missing_topics_are_created_and_granules_are_kept_for_ever(cluster, drain):
    drain(cluster)
    names = [cluster.topic + suffix for suffix in ("", ".granules", ".itemsets", ".rejected")]
    with cluster.admin() as admin:
        assert set(names) <= set(admin.list_topics())
        assert len(admin.describe_topics([names[1]])[0]["partitions"]) == 1
    assert retention(cluster, ".granules") == retention(cluster, ".rejected") == ["-1", "-1"]


def test_a_topic_made_with_the_brokers_retention_is_kept_for_ever_and_a_chosen_one_stands(cluster, drain):
    chosen = {"configs": {"retention.ms": "86400000"}}
    with cluster.admin() as admin:
        topics = {f"{cluster.topic}.granules": {}, f"{cluster.topic}.rejected": chosen}
        admin.create_topics(topics, wait_for_metadata=True)
    drain(cluster)
    assert (retention(cluster, ".granules")[0], retention(cluster, ".rejected")[0]) == ("-1", "86400000")


def test_rate_is_a_ceiling(fifg, fimi, cluster):
    cluster.create()
    started = time.monotonic()
    fifg.ok("replay", fimi(LINES[:300]), "--rate", 200, "--pack", 10, *cluster.options)
    assert time.monotonic() - started >= 1.5
    assert len(cluster.read("")) == 30


def test_a_bad_line_stops_a_replay_before_anything_is_published(fifg, fimi, cluster):
    cluster.create()
    assert fifg("replay", fimi([*LINES * 100, "tea,jam"]), *cluster.options).failed(2, "line 250001")
    assert cluster.read("") == []


def test_a_piped_replay_publishes_every_basket_before_a_bad_line(cluster, drain):
    done = process.run("replay", "-", "--pack", 1000, *cluster.options, input="\n".join([*LINES, "tea,jam", "oil"]))
    assert (done.returncode, "first 2,500 baskets" in done.stderr) == (2, True)
    assert drain(cluster)["baskets"] == 2500


def test_fuzzy_only_granules_carry_no_baskets(fifg, fimi, cluster, drain):
    fifg.ok("replay", fimi(LINES), "--pack", 100, *cluster.options)
    printed = drain(cluster, "--measure", "min", granulate=["--fuzzy-only"])
    assert printed == fifg.json("run", fimi(LINES), "--measure", "min")
    assert {granule.baskets for granule in cluster.granules()} == {None}
    assert fifg("worker", "--drain", *cluster.options).failed(2, "--fuzzy-only")


def test_the_synthetic_feed_through_kafka_equals_the_demo(fifg, cluster, drain):
    fifg.ok("replay", "--synthetic", 5000, "--seed", 3, "--pack", 50, *cluster.options)
    assert drain(cluster) == fifg.json("demo", "--baskets", 5000, "--seed", 3)
    assert set(cluster.granules()[0].baskets.labels("segment").names) == {"leeds", "york", "whitby", "station kiosk"}


@pytest.mark.parametrize(
    ("records", "expected"),
    [
        ([[17, "tea"], ["17", "tea"], ["oil"]], {("17",): 2, ("tea",): 2, ("17", "tea"): 2}),
        (
            [["tea", "jam", ""], ["tea", None, " "], ["oil", "jam", "tea"]],
            {("tea",): 3, ("jam",): 2, ("jam", "tea"): 2},
        ),
    ],
    ids=["mixed id types", "padding"],
)
def test_cases_that_need_records(cluster, drain, records, expected):
    cluster.send(records)
    assert counts(drain(cluster, "--min-support", "0.6")) == expected


def test_bad_records_go_to_the_rejected_topic_and_the_counts_say_so(fifg, cluster, drain):
    cluster.send([b"junk"])
    assert drain(cluster)["baskets"] == 0
    cluster.send([["tea"], {"baskets": [["jam"], 7, []]}])
    assert drain(cluster)["baskets"] == 3
    assert [(r["offset"], r["index"]) for r in map(json.loads, cluster.read(".rejected"))] == [(0, None), (2, 1)]
    assert fifg.json("status")["rejects"] == 2

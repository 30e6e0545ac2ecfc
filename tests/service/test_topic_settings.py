"""Topics that are set up in a way that would lose records, and several transaction topics at once."""

import json
from itertools import product

import pytest

from tests.support import oracle
from tests.support.build import counts, random_baskets
from tests.support.cluster import Cluster
from tests.support.process import eventually

BASKETS = random_baskets(1001, 1)
ALL = ["--min-count", 1]


@pytest.mark.parametrize("policy", ["compact", "compact,delete"])
def test_a_compacted_transaction_topic_is_refused_and_reported(fifg, fimi, cluster, policy):
    cluster.create(configs={"cleanup.policy": policy})
    cause = f"topic {cluster.topic} has cleanup.policy={policy}"
    assert fifg("granulate", "--drain", *cluster.options).failed(1, cause)
    assert fifg("replay", fimi(["tea"]), *cluster.options).failed(1, cause)
    assert fifg("granulate", "--drain", "--id-field", "@key", "--lines", *cluster.options).failed(1, cause)
    for shown in (fifg.json("topics", "--create", *cluster.options), fifg.json("status", *cluster.options)["lag"]):
        assert (shown["problems"], ["--id-field @key" in note for note in shown["notes"]]) == ([], [True])


def test_what_compaction_removed_is_no_gap_if_the_keys_are_ids(fifg, cluster, drain):
    kept = cluster.send_and_compact(BASKETS)
    printed = drain(cluster, *ALL, granulate=["--id-field", "@key"])
    assert counts(printed) == oracle.count_all([json.loads(record.value) for record in kept])
    status = fifg.json("status", *cluster.options)
    assert (status["gaps"], status["lag"]["problems"], status["lag"]["granulator_lag"]) == ([], [], 0)


def test_a_granulator_stops_when_compaction_is_turned_on(spawn, cluster):
    granulator = spawn("granulate", *cluster.options)
    eventually(lambda: "Granulating" in granulator.log.read_text())
    cluster.configure({"cleanup.policy": "compact"})
    assert granulator.wait(30) == 1
    assert "cleanup.policy=compact" in granulator.log.read_text()


def test_what_compaction_once_removed_is_a_gap(fifg, cluster, drain):
    kept = cluster.send_and_compact(BASKETS)
    cluster.configure({"cleanup.policy": "delete"})
    printed = drain(cluster, *ALL)
    assert counts(printed) == oracle.count_all([json.loads(record.value) for record in kept])
    assert "gaps" in printed["notes"][0]
    missing = [offset for gap in fifg.json("status")["gaps"] for offset in range(gap["start"][0], gap["end"][0])]
    assert sorted(missing + [record.offset for record in kept]) == list(range(kept[-1].offset + 1))


def test_a_name_topic_that_a_producer_made_is_kept_for_ever_and_a_chosen_retention_stands(fifg, cluster, drain):
    chosen = Cluster(cluster.servers)
    chosen.create(suffix=".names", configs={"retention.ms": "86400000"})
    cluster.name_product("7", "tea")
    (problem,) = fifg.json("topics", *cluster.options)["problems"]
    assert problem.startswith(f"topic {cluster.topic}.names loses old records")
    for one in (cluster, chosen):
        fifg.ok("worker", "--drain", "--store", f"{one.topic}.db", *one.options)
    eventually(lambda: cluster.configs(".names")["retention.ms"] == "-1", seconds=10)
    assert chosen.configs(".names")["retention.ms"] == "86400000"
    assert fifg.json("topics", *cluster.options)["problems"] == fifg.json("topics", *chosen.options)["problems"] == []


def test_choosing_a_size_limit_does_not_leave_the_default_week_in_place(cluster, drain):
    cluster.create(suffix=".granules", configs={"retention.bytes": "1000000000"})
    drain(cluster)
    eventually(lambda: cluster.configs(".granules")["retention.ms"] == "-1", seconds=10)
    assert cluster.configs(".granules")["retention.bytes"] == "1000000000"


def test_a_topic_can_be_added_by_restarting_the_granulators_in_turn(spawn, cluster):
    till = Cluster(cluster.servers)
    for one in (cluster, till):
        one.create(partitions=2)
    old = spawn("granulate", "--max-age", "100ms", *cluster.options)
    eventually(lambda: "Granulating" in old.log.read_text())
    new = spawn("granulate", "--max-age", "100ms", *cluster.options, "--topic", till.topic)
    for one, partition in product((cluster, till), range(2)):
        one.send([["tea"]], partition=partition)
    eventually(lambda: cluster.granulated() == 4, seconds=30)
    assert [running.poll() for running in (old, new)] == [None, None]


def test_every_topic_that_is_given_is_read(fifg, fimi, cluster, drain):
    web, till = cluster, Cluster(cluster.servers)
    web.options += ["--topic", till.topic, "--topic", web.topic]
    web.send([*BASKETS[:300], "bad"])
    till.create(partitions=2)
    till.send([*BASKETS[300:], "bad"], partition=1)
    till.name_product("p1", "tea")
    printed = drain(web, *ALL)
    assert counts(printed) == oracle.count_all(BASKETS)
    assert ["tea"] in [itemset["names"] for itemset in printed["itemsets"]]
    assert {json.loads(reject)["topic"] for reject in web.read(".rejected")} == {web.topic, till.topic}
    till.send(BASKETS[:5])
    lag = fifg.json("status", *web.options)["lag"]
    assert [(row["topic"], row["granulator_lag"]) for row in lag["partitions"]] == [
        (web.topic, 0),
        (till.topic, 5),
        (till.topic, 0),
    ]
    assert f"{till.topic}[1]" in fifg.ok("status", *web.options).out
    till.delete_records(2)
    assert fifg("granulate", "--drain", *web.options).failed(1, f"{till.topic}[0] has a gap from offset 0 to 2")
    fifg.ok("skip", *web.options)
    assert drain(web)["baskets"] == len(BASKETS) + 3
    assert fifg("replay", fimi(["tea"]), *web.options).failed(2, "give --topic once")

"""The granulator counts each basket once."""

import os
import signal

import pytest

from tests.support import oracle
from tests.support.build import counts, random_baskets
from tests.support.process import eventually

BASKETS = random_baskets(3000, 1)
LINES = [" ".join(basket) for basket in BASKETS]
SIZE = ["--granule-size", 100]


def test_after_kill_9_the_open_granule_is_read_again_from_inside_its_record(fifg, fimi, spawn, cluster, drain):
    cluster.send([{"baskets": [*BASKETS, "not a basket"]}])
    granulator = spawn("granulate", *SIZE, *cluster.options)
    assert eventually(cluster.granulated) < len(BASKETS)
    granulator.kill()
    assert cluster.read(".rejected") == []
    assert drain(cluster, granulate=SIZE) == fifg.json("run", fimi(LINES), *SIZE)
    assert (cluster.granulated(), len(cluster.read(".rejected"))) == (len(BASKETS), 1)


def test_sigterm_closes_and_commits_the_open_granule(spawn, cluster):
    cluster.send([{"baskets": BASKETS}])
    granulator = spawn("granulate", *SIZE, *cluster.options)
    assert eventually(cluster.granulated) < len(BASKETS)
    granulator.send_signal(signal.SIGTERM)
    assert granulator.wait(30) == 0
    assert cluster.granulated() == len(BASKETS)


def test_a_rebalance_loses_no_open_granule(fifg, fimi, spawn, cluster, drain):
    cluster.create(partitions=2)
    fifg.ok("replay", fimi(LINES), "--spread", "--pack", 7, *cluster.options)
    first = spawn("granulate", *SIZE, *cluster.options)
    eventually(cluster.granulated)
    second = spawn("granulate", *SIZE, *cluster.options)
    eventually(lambda: all("have the other 1" in member.log.read_text() for member in (first, second)))
    fifg.ok("replay", fimi(LINES), "--spread", "--pack", 7, *cluster.options)
    for member in (second, first):
        member.send_signal(signal.SIGTERM)
        assert member.wait(30) == 0
    assert counts(drain(cluster, "--min-count", 1)) == oracle.count_all(BASKETS * 2)
    assert cluster.granulated() == 2 * len(BASKETS)


def test_aborted_baskets_are_not_counted_and_markers_do_not_hold_up_a_drain(fifg, cluster, drain):
    cluster.create()
    for value, commit in ((b'["tea"]', True), (b'["jam"]', False)):
        with cluster.producer(transactional_id=cluster.topic) as producer:
            producer.init_transactions()
            producer.begin_transaction()
            producer.send(cluster.topic, value).get(30)
            producer.commit_transaction() if commit else producer.abort_transaction()
    assert counts(drain(cluster, "--min-count", 1)) == {("tea",): 1}
    with cluster.producer(transactional_id=cluster.topic) as producer:  # nothing but this follows the last granule
        producer.init_transactions()
        producer.begin_transaction()
        producer.send(cluster.topic, b'["jam"]').get(30)
        producer.abort_transaction()
    eventually(lambda: drain(cluster) and not fifg.json("status", *cluster.options)["lag"]["granulator_lag"])
    assert fifg.json("status")["baskets"] == 1


def test_another_producers_open_transaction_does_not_keep_a_granule_open(spawn, cluster):
    cluster.create()
    cluster.send([["tea"]])
    with cluster.producer(transactional_id=cluster.topic, transaction_timeout_ms=300_000) as producer:
        producer.init_transactions()
        producer.begin_transaction()
        producer.send(cluster.topic, b'["jam"]').get(30)
        spawn("granulate", "--max-age", "100ms", *cluster.options)
        assert eventually(cluster.granulated) == 1
        producer.commit_transaction()
    eventually(lambda: cluster.granulated() == 2)


@pytest.mark.parametrize("client_notices", [True, False])
def test_partitions_added_later_are_picked_up(fifg, fimi, spawn, cluster, client_notices):
    blind = [  # to any change, once it has been given a partition
        "from kafka.coordinator.consumer import ConsumerCoordinator as c",
        "def keep(self, seen): self.kept = None if seen and any(seen.values()) else seen",
        "c._assignment_snapshot = property(lambda self: self.kept, keep)",
    ]
    more = {} if client_notices else {"PYTHONPATH": str(fimi(blind, "sitecustomize.py").parent)}
    running = spawn("granulate", "--max-age", "100ms", *cluster.options, env=os.environ | more)
    cluster.send([["tea"]])
    eventually(cluster.granulated)
    fifg.ok("topics", "--create", "--partitions", 3, *cluster.options)
    cluster.send([["jam"]], partition=2)
    eventually(lambda: cluster.granulated() == 2)
    assert [granule.source.name[-3:] for granule in cluster.granules()] == ["[0]", "[2]"]
    assert client_notices or "has not rebalanced" in running.log.read_text()

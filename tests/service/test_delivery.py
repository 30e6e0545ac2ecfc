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


SLOW_SYNC = """
from kafka.coordinator.base import BaseCoordinator
join = BaseCoordinator._do_join_and_sync_async
async def join_slowly(self):
    assignment = await join(self)
    await self._manager._net.sleep(0.3)
    return assignment
BaseCoordinator._do_join_and_sync_async = join_slowly
"""


def add_partitions(fifg, spawn, cluster, additions, environment):
    """Add partitions one by one, each once the last one's basket is granulated, and return the granulator's log."""
    running = spawn("granulate", "--max-age", "100ms", *cluster.options, env=os.environ | environment)
    cluster.send([["tea"]])
    eventually(cluster.granulated)
    for number in range(1, additions + 1):
        fifg.ok("topics", "--create", "--partitions", number + 1, *cluster.options)
        cluster.send([["jam"]], partition=number)
        eventually(lambda number=number: cluster.granulated() > number, seconds=30)
    assert [granule.source.partition.number for granule in cluster.granules()] == list(range(additions + 1))
    return running.log.read_text()


@pytest.mark.parametrize("is_slow", [False, True], ids=["quick answer", "answer after the poll has ended"])
def test_partitions_added_later_are_picked_up(fifg, fimi, spawn, cluster, is_slow):
    environment = {"PYTHONPATH": str(fimi([SLOW_SYNC], "sitecustomize.py").parent)} if is_slow else {}
    assert "trying again" not in add_partitions(fifg, spawn, cluster, 2, environment)


@pytest.mark.slow
def test_a_hundred_partitions_added_in_a_row(fifg, spawn, cluster):
    assert "trying again" not in add_partitions(fifg, spawn, cluster, 100, {})


def test_a_rebalance_that_never_ends_is_started_again(fimi, spawn, cluster):
    never_the_first_time = SLOW_SYNC.replace("0.3)", "delays.pop() if delays else 0)") + "delays = [3600]"
    deadline = "import fifg_stream.broker.group_member as member; member._SESSIONS_TO_REBALANCE = 0.5"
    folder = fimi([never_the_first_time, deadline], "sitecustomize.py").parent
    cluster.send([["tea"]])
    running = spawn("granulate", "--drain", *cluster.options, env=os.environ | {"PYTHONPATH": str(folder)})
    assert running.wait(60) == 0
    assert "has not finished rebalancing in 3 s" in running.log.read_text()
    assert cluster.granulated() == 1

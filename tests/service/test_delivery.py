"""Each basket counts once, or the service stops and says why."""

import signal

from kafka import TopicPartition

from tests.support import oracle
from tests.support.build import counts, random_baskets
from tests.support.cluster import Cluster
from tests.support.process import eventually

BASKETS = random_baskets(3000, 1)
LINES = [" ".join(basket) for basket in BASKETS]
SIZE = ["--granule-size", 100]


def granulated(cluster):
    """Counted from the topic, where nothing would hide a granule that was published twice."""
    return sum(granule.n for granule in cluster.granules())


def test_after_kill_9_the_open_granule_is_read_again_from_inside_its_record(fifg, fimi, spawn, cluster, drain):
    cluster.send([{"baskets": [*BASKETS, "not a basket"]}])
    granulator = spawn("granulate", *SIZE, *cluster.options)
    assert eventually(lambda: granulated(cluster)) < len(BASKETS)
    granulator.kill()
    assert cluster.read(".rejected") == []
    assert drain(cluster, granulate=SIZE) == fifg.json("run", fimi(LINES), *SIZE)
    assert (granulated(cluster), len(cluster.read(".rejected"))) == (len(BASKETS), 1)


def test_sigterm_closes_and_commits_the_open_granule(spawn, cluster):
    cluster.send([{"baskets": BASKETS}])
    granulator = spawn("granulate", *SIZE, *cluster.options)
    assert eventually(lambda: granulated(cluster)) < len(BASKETS)
    granulator.send_signal(signal.SIGTERM)
    assert granulator.wait(30) == 0
    assert granulated(cluster) == len(BASKETS)


def test_a_rebalance_loses_no_open_granule(fifg, fimi, spawn, cluster, drain):
    cluster.create(partitions=2)
    fifg.ok("replay", fimi(LINES), "--spread", "--pack", 7, *cluster.options)
    first = spawn("granulate", *SIZE, *cluster.options)
    eventually(lambda: granulated(cluster))
    second = spawn("granulate", *SIZE, *cluster.options)
    eventually(lambda: all("have the other 1" in member.log.read_text() for member in (first, second)))
    fifg.ok("replay", fimi(LINES), "--spread", "--pack", 7, *cluster.options)
    for member in (second, first):
        member.send_signal(signal.SIGTERM)
        assert member.wait(30) == 0
    assert counts(drain(cluster, "--min-count", 1)) == oracle.count_all(BASKETS * 2)
    assert granulated(cluster) == 2 * len(BASKETS)


def test_reading_the_topic_again_counts_nothing_twice(fifg, fimi, cluster, drain):
    fifg.ok("replay", fimi(LINES[:1234]), "--pack", 7, *cluster.options)
    drain(cluster)
    fifg.ok("replay", fimi(LINES[1234:]), "--pack", 7, *cluster.options)
    again = drain(cluster, "--min-count", 1, granulate=["--group", f"{cluster.topic}.other", *SIZE])
    assert granulated(cluster) == 1234 + len(BASKETS)
    assert counts(again) == oracle.count_all(BASKETS)


def test_aborted_baskets_are_not_counted_and_markers_do_not_hold_up_a_drain(cluster, drain):
    cluster.create()
    for value, commit in ((b'["tea"]', True), (b'["jam"]', False)):
        with cluster.producer(transactional_id=cluster.topic) as producer:
            producer.init_transactions()
            producer.begin_transaction()
            producer.send(cluster.topic, value).get(30)
            producer.commit_transaction() if commit else producer.abort_transaction()
    assert counts(drain(cluster, "--min-count", 1)) == {("tea",): 1}


def test_records_deleted_before_they_were_read_stop_the_granulator(fifg, cluster, drain):
    cluster.send([["tea"]])
    drain(cluster)
    cluster.send([["jam"], ["oil"]])
    with cluster.admin() as admin:
        admin.delete_records({TopicPartition(cluster.topic, 0): 2})
    outcome = fifg("granulate", "--drain", *cluster.options)
    assert outcome.code == 1
    assert f"offset 1 of {cluster.topic}[0] is not on the broker" in outcome.err


def test_a_granule_topic_deleted_under_the_granulator_stops_it(spawn, cluster):
    granulator = spawn("granulate", "--max-age", "100ms", *cluster.options)
    cluster.send([["tea"]])
    eventually(lambda: granulated(cluster))
    with cluster.admin() as admin:
        admin.delete_topics([f"{cluster.topic}.granules"])
    cluster.send([["jam"]])
    assert granulator.wait(30) == 1
    assert f"{cluster.topic}.granules was deleted" in granulator.log.read_text()


def test_another_producers_open_transaction_does_not_keep_a_granule_open(spawn, cluster):
    cluster.create()
    cluster.send([["tea"]])
    with cluster.producer(transactional_id=cluster.topic, transaction_timeout_ms=300_000) as producer:
        producer.init_transactions()
        producer.begin_transaction()
        producer.send(cluster.topic, b'["jam"]').get(30)
        spawn("granulate", "--max-age", "100ms", *cluster.options)
        assert eventually(lambda: granulated(cluster)) == 1
        producer.commit_transaction()
    eventually(lambda: granulated(cluster) == 2)


def test_a_corrupt_granule_stops_the_worker_and_those_before_it_are_kept(fifg, cluster):
    cluster.send([["tea"]])
    fifg.ok("granulate", "--drain", *cluster.options)
    cluster.send([b"junk"], ".granules")
    for _ in range(2):
        assert fifg("worker", "--drain", *cluster.options).failed(1, "not a valid granule")
    assert fifg.json("status")["baskets"] == 1


def test_both_services_outlive_a_broker_crash(fifg, fimi, spawn, own_broker):
    broker = own_broker()
    cluster = Cluster(broker.servers)
    spawn("granulate", *SIZE, "--max-age", "2s", *cluster.options)
    spawn("worker", "--interval", "100ms", "--min-count", 20, *cluster.options)
    fifg.ok("replay", fimi(LINES), "--pack", 7, *cluster.options)
    eventually(lambda: cluster.latest_result().get("baskets"))
    broker.kill()
    broker.start()
    fifg.ok("replay", fimi(LINES), "--pack", 7, *cluster.options)
    eventually(lambda: cluster.latest_result()["baskets"] >= 2 * len(BASKETS), seconds=90)
    expected = {items: count for items, count in oracle.count_all(BASKETS * 2).items() if count >= 20}
    assert counts(cluster.latest_result()) == expected
    assert granulated(cluster) == 2 * len(BASKETS)

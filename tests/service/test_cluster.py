"""The services on a cluster of three brokers. test_chaos.py has their failures under load."""

import pytest

from fifg_stream.broker import clients
from fifg_stream.broker.kafka_errors import KafkaAction, call_with_timeout
from tests.support.broker import free_port
from tests.support.cluster import Cluster
from tests.support.process import eventually, get

pytestmark = pytest.mark.slow


@pytest.fixture
def cluster(three):
    three.start_missing()
    return Cluster(three.servers)


def replicas(fifg, cluster):
    return {topic["role"]: topic["replicas"] for topic in fifg.json("topics", *cluster.options)["topics"]}


@pytest.mark.parametrize("first", ["nothing", "a topic of two replicas", "topics --create"])
def test_new_topics_have_as_many_replicas_as_the_input_or_three(fifg, fimi, cluster, drain, first):
    if first == "a topic of two replicas":
        cluster.create(replicas=2)
    elif first == "topics --create":
        fifg.ok("topics", "--create", "--replication-factor", 2, *cluster.options)
    fifg.ok("replay", fimi(["7"]), "--catalogue", fimi(["7,tea"], "names.csv"), *cluster.options)
    drain(cluster)
    roles = ["transactions", "granules", "rejected", "itemsets", "names"]
    assert replicas(fifg, cluster) == dict.fromkeys(roles, 3 if first == "nothing" else 2)
    assert fifg.json("status", *cluster.options)["lag"]["problems"] == []


def test_status_and_topics_say_which_topics_have_too_few(fifg, cluster, drain):
    cluster.create(replicas=3)
    cluster.create(suffix=".granules", replicas=1)
    drain(cluster)
    (problem,) = fifg.json("topics", *cluster.options)["problems"]
    assert problem.startswith(f"topic {cluster.topic}.granules has 1 replica, too few")
    assert problem in fifg.ok("topics", *cluster.options).out
    assert problem in fifg.ok("status", *cluster.options).out


def stop(broker):
    broker.process.terminate()
    broker.process.wait(60)


def test_a_name_topic_and_a_partition_that_are_down_hold_nothing_else_up(fifg, spawn, three, cluster):
    cluster.create(placed_on=[[1], [3]])
    cluster.create(suffix=".names", placed_on=[[3]])
    for suffix in (".granules", ".rejected", ".itemsets"):
        cluster.create(suffix=suffix, replicas=3)
    cluster.name_product("7", "tea")
    cluster.send([["7"]], partition=1)
    stop(three.nodes[3])
    cluster.send([["gone"], ["7"]])
    cluster.delete_records(1)  # so that the store must ask where this partition begins
    port = free_port()
    granulator = spawn("granulate", "--max-age", "100ms", "--metrics-port", port, *cluster.options)
    worker = spawn("worker", "--interval", "100ms", *cluster.options)
    eventually(lambda: cluster.latest_result().get("baskets") == 1)
    assert get(port, "/health") == (503, f"{cluster.topic}[1] has no leader, so its baskets must wait\n")
    assert "Product names cannot be read" in worker.log.read_text()
    lag = fifg.json("status", *cluster.options)["lag"]
    assert [row["granulator_lag"] for row in lag["partitions"]] == [0, None]
    assert f"{cluster.topic}[1] has no leader" in lag["problems"]
    three.start_missing()
    eventually(lambda: cluster.latest_result()["baskets"] == 2 and get(port, "/health")[0] == 200)
    cluster.send([["7", "8"]] * 2)
    eventually(lambda: ["tea", None] in [row.get("names") for row in cluster.latest_result()["itemsets"]])
    assert "trying again" not in granulator.log.read_text() + worker.log.read_text()


def test_new_clients_do_without_the_one_broker_that_was_given(spawn, three, cluster):
    cluster.options[1] = three.nodes[1].servers
    cluster.create(replicas=3)
    granulator = spawn("granulate", "--max-age", "100ms", *cluster.options)
    eventually(lambda: "Granulating" in granulator.log.read_text())
    stop(three.nodes[1])
    with cluster.admin() as admin:
        ids = [one.transactional_id for some in admin.list_transactions([2, 3]).values() for one in some]
    (own_id,) = (name for name in ids if name.startswith(cluster.group))
    with cluster.producer(transactional_id=own_id) as other:  # so its next commit fails, and it needs new clients
        other.init_transactions()
    cluster.send([["tea"]])
    assert eventually(cluster.granulated) == 1
    assert "trying again" in granulator.log.read_text()


def begin_transaction(producer, cluster):
    producer.init_transactions()
    producer.begin_transaction()
    producer.send(cluster.topic, b"[]").get(30)


def test_a_commit_follows_its_coordinator_to_another_broker(three, cluster):
    """kafka-python's own producer drops the request when it finds the coordinator down."""
    cluster.create(replicas=3)
    with clients.producer(cluster.settings(), transactional_id=cluster.topic) as producer:
        begin_transaction(producer, cluster)
        with cluster.admin() as admin:
            coordinator = admin.describe_transactions([cluster.topic])[cluster.topic].coordinator_id
        stop(three.nodes[coordinator])
        call_with_timeout(30, KafkaAction("committing"), producer.commit_transaction)
    assert eventually(lambda: cluster.read("")) == [b"[]"]


def test_this_version_of_kafka_writes_a_marker_to_a_partition_that_was_down_at_the_commit(three, cluster):
    """Kafka 4.3 and 4.4 write no such marker, which leaves the transaction hanging (KAFKA-20734)."""
    cluster.create(placed_on=[[3]])
    with clients.producer(cluster.settings(), transactional_id=cluster.topic) as producer:
        begin_transaction(producer, cluster)
        stop(three.nodes[3])
        call_with_timeout(30, KafkaAction("committing"), producer.commit_transaction)
    three.start_missing()
    assert eventually(lambda: cluster.read(""), seconds=30) == [b"[]"]

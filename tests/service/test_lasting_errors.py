"""An error that would only come again stops the command, and says what to change."""

from contextlib import closing

import pytest
from kafka import KafkaConsumer
from kafka.coordinator.assignors.range import RangePartitionAssignor

from tests.support import process
from tests.support.broker import free_port, one_node
from tests.support.build import random_baskets
from tests.support.cluster import Cluster
from tests.support.process import eventually


def last_words(cluster, *options):
    """Return a failing granulator's last line. It runs as a process, so that endless retries fail the test."""
    done = process.run("granulate", "--drain", *cluster.options, *options)
    assert (done.returncode, "trying again" in done.stderr) == (1, False), done.stderr
    return done.stderr.splitlines()[-1]


def test_a_group_that_another_kind_of_program_uses(cluster):
    cluster.create()
    config = {"group_id": cluster.group, "partition_assignment_strategy": [RangePartitionAssignor]}
    with closing(KafkaConsumer(cluster.topic, bootstrap_servers=cluster.servers, **config)) as other:
        eventually(lambda: other.poll(200) or other.assignment())
        assert f"another kind of program uses group {cluster.group}. Choose another --group" in last_words(cluster)


@pytest.mark.parametrize(
    ("option", "limit"),
    [("--session-timeout", "group.max.session.timeout.ms"), ("--transaction-timeout", "transaction.max.timeout.ms")],
)
def test_a_timeout_that_the_broker_does_not_take(cluster, option, limit):
    said = last_words(cluster, option, "1h")
    assert (option in said, limit in said) == (True, True)


@pytest.mark.parametrize(
    ("option", "least", "most"),
    [("--request-timeout", "1s", "2m"), ("--check-interval", "100ms", "30s")],
)
def test_a_timeout_works_at_its_limits_and_is_refused_past_them(fifg, cluster, drain, option, least, most):
    drain(cluster)
    for command in ("granulate", "worker"):
        for value in (least, most):
            fifg.ok(command, "--drain", option, value, *cluster.options)
        for value in ("99ms", "3m"):
            assert fifg(command, "--drain", option, value, *cluster.options).failed(2, f"{option} must be from")


@pytest.mark.parametrize("suffix", [".granules", ".rejected"])
def test_a_topic_that_takes_only_small_records(cluster, suffix):
    cluster.create(suffix=suffix, configs={"max.message.bytes": "300"})
    cluster.send([*random_baskets(300, 1), str(random_baskets(300, 2))])
    assert f"larger than topic {cluster.topic}{suffix} takes. Raise its max.message.bytes" in last_words(cluster)


def test_one_broker_that_wants_three_replicas_of_its_own_topics(own_broker):
    port = free_port()
    broker = own_broker(port, one_node(port, free_port()) | {"transaction.state.log.replication.factor": 3})
    assert "transaction.state.log.replication.factor is 3, and the cluster has 1 broker" in last_words(
        Cluster(broker.servers)
    )

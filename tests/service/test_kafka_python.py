"""Behaviours of kafka-python that `fifg_stream/broker` is built around. If one fails, its workaround may go.

The empty transaction marker is in test_other_clients.py, the join that is forgotten in test_delivery.py, and the commit
that is dropped in test_cluster.py.
"""

import subprocess
import sys
import threading
from contextlib import closing, suppress

import pytest
from kafka import ConsumerRebalanceListener, KafkaConsumer, OffsetAndMetadata, TopicPartition, errors

from fifg_stream.broker import clients
from fifg_stream.broker.kafka_errors import KafkaAction, call_with_timeout
from fifg_stream.errors import TransientError
from tests.support.cluster import Cluster
from tests.support.process import eventually


def consumer_of(cluster, **config):
    config = {"enable_auto_commit": False, "auto_offset_reset": "earliest", "heartbeat_interval_ms": 100} | config
    return closing(KafkaConsumer(bootstrap_servers=cluster.servers, fetch_max_wait_ms=50, **config))


class Listener(ConsumerRebalanceListener):
    def __init__(self, on_revoked=lambda: None):
        self.assignments, self._on_revoked = 0, on_revoked

    def on_partitions_revoked(self, revoked):
        if revoked:
            self._on_revoked()

    def on_partitions_assigned(self, assigned):
        self.assignments += 1


def rebalance(cluster, consumer, listener):
    """Cause a rebalance by adding a member that reads another topic, so that the consumer keeps every partition."""
    cluster.create(suffix=".other")
    with consumer_of(cluster, group_id=cluster.group) as other:
        other.subscribe([f"{cluster.topic}.other"])
        joining = threading.Thread(target=eventually, args=[lambda: other.poll(1000) or other.assignment()])
        joining.start()
        eventually(lambda: consumer.poll(1000) or listener.assignments > 1)
        joining.join()


def test_an_aborted_transactions_offsets_leak_into_the_next(cluster):
    cluster.create(partitions=2)
    first, second = (TopicPartition(cluster.topic, number) for number in range(2))
    with consumer_of(cluster, group_id=cluster.group) as consumer:
        consumer.subscribe([cluster.topic])
        eventually(lambda: consumer.poll(200) or consumer.assignment())
        joined = consumer.group_metadata()
        with cluster.producer(transactional_id=cluster.topic) as producer:
            producer.init_transactions()
            producer.begin_transaction()
            with suppress(errors.KafkaError):  # refused, as a stale member's are
                producer.send_offsets_to_transaction(
                    {first: OffsetAndMetadata(7, "", -1)}, joined._replace(generation_id=99)
                )
            producer.abort_transaction()
            producer.begin_transaction()
            producer.send_offsets_to_transaction({second: OffsetAndMetadata(3, "", -1)}, joined)
            producer.commit_transaction()
        eventually(lambda: consumer.committed(second) == 3)
        assert consumer.committed(first) == 7


def test_a_rebalance_keeps_a_position_that_was_never_committed_and_its_listener_cannot_commit(cluster):
    cluster.send([["tea"]] * 5)
    raised = []
    with consumer_of(cluster, group_id=cluster.group) as consumer:

        def commit():
            try:
                consumer.commit()
            except RuntimeError as error:
                raised.append(str(error))

        listener = Listener(commit)
        consumer.subscribe([cluster.topic], listener=listener)
        tp = TopicPartition(cluster.topic, 0)
        eventually(lambda: consumer.poll(200) and consumer.position(tp) == 5)
        rebalance(cluster, consumer, listener)
        assert (consumer.committed(tp), consumer.position(tp)) == (None, 5)
        assert "IO thread" in raised[0]


def test_short_polls_with_work_between_them_never_finish_joining(cluster):
    cluster.create()
    with consumer_of(cluster, group_id=cluster.group) as consumer:
        coordinator, join = consumer._coordinator, consumer._coordinator._do_join_and_sync_async

        async def join_after_the_poll_has_ended():
            assignment = await join()
            await coordinator._manager._net.sleep(0.05)
            return assignment

        coordinator._do_join_and_sync_async = join_after_the_poll_has_ended
        consumer.subscribe([cluster.topic])
        coordinator.ensure_coordinator_ready()
        for _ in range(15):
            consumer.poll(1)
            eventually(lambda: coordinator._join_task is None or coordinator._join_task.is_done)  # the work
        assert not consumer.assignment()
        eventually(lambda: consumer.poll(1000) or consumer.assignment())


def test_poll_spins_after_a_deserializer_raises(cluster):
    cluster.send([b"junk"])
    script = f"""
import json, kafka
consumer = kafka.KafkaConsumer({cluster.topic!r}, bootstrap_servers={cluster.servers!r}, auto_offset_reset="earliest",
                               value_deserializer=json.loads)
try:
    consumer.poll(30_000)
except ValueError:
    print("raised", flush=True)
consumer.poll(10)
"""
    with subprocess.Popen([sys.executable, "-W", "ignore", "-c", script], stdout=subprocess.PIPE) as process:
        try:
            assert process.stdout.readline() == b"raised\n"
            with pytest.raises(subprocess.TimeoutExpired):
                process.wait(1)
        finally:
            process.kill()


@pytest.mark.slow
def test_a_commit_waits_past_every_timeout_for_a_broker_that_is_down(own_broker):
    broker = own_broker()
    cluster = Cluster(broker.servers)
    cluster.create()
    with cluster.producer(transactional_id=cluster.topic) as patient:
        patient.init_transactions()  # a new broker is slow over its first
    with cluster.producer(transactional_id=cluster.topic, request_timeout_ms=1000, max_block_ms=2500) as producer:
        producer.init_transactions()
        producer.begin_transaction()
        producer.send(cluster.topic, b"[]").get(30)
        broker.kill()
        with pytest.raises(TransientError, match="no answer from Kafka in 4 s"):
            call_with_timeout(4, KafkaAction("committing"), producer.commit_transaction)
        producer.close(timeout=0)


def test_a_consumer_has_a_missing_topic_created_though_told_not_to_and_ours_does_not(cluster):
    with clients.consumer(cluster.settings()) as ours, consumer_of(cluster, allow_auto_create_topics=False) as plain:
        ours.assign([TopicPartition(f"{cluster.topic}.ours", 0)])
        ours.seek(TopicPartition(f"{cluster.topic}.ours", 0), 0)
        ours.poll(300)
        plain.assign([TopicPartition(cluster.topic, 0)])
        eventually(lambda: plain.poll(100) or cluster.topic in plain.topics())
        assert f"{cluster.topic}.ours" not in plain.topics()


def test_closing_a_producer_that_has_records_unsent_leaves_it_running_and_ours_stops(cluster):
    cluster.create()
    with cluster.producer(linger_ms=5000) as plain:
        plain.send(cluster.topic, b"[]")
        partition = TopicPartition(cluster.topic, 0)
        plain._accumulator.muted.add(partition)  # as if its broker were down
        with pytest.raises(errors.KafkaTimeoutError):
            plain.close(timeout=0)
        assert plain._sender.is_alive()
        plain._accumulator.muted.clear()
    with clients.producer(cluster.settings(), linger_ms=5000) as ours:
        ours.send(cluster.topic, b"[]")
        ours._accumulator.muted.add(partition)
    eventually(lambda: not ours._sender.is_alive(), seconds=10)


def test_the_transactional_producer_keeps_a_brokers_error_only_as_text(cluster):
    with cluster.producer(transactional_id=cluster.topic, transaction_timeout_ms=3_600_000) as producer:
        with pytest.raises(errors.KafkaError, match="InvalidTransactionTimeoutError") as raised:
            producer.init_transactions()
        error = raised.value
        assert producer._transaction_manager._last_error is error
    assert type(error) is errors.KafkaError
    assert (error.__cause__, error.__context__, list(map(type, error.args))) == (None, None, [str])


def test_the_size_limit_applies_before_compression(cluster):
    cluster.create()
    with cluster.producer(compression_type="zstd") as producer, pytest.raises(errors.MessageSizeTooLargeError):
        producer.send(cluster.topic, bytes(2 << 20))


def test_earliest_silently_skips_deleted_records(cluster):
    cluster.send([["tea"]] * 5)
    cluster.delete_records(3)
    tp = TopicPartition(cluster.topic, 0)
    with consumer_of(cluster) as consumer:
        consumer.assign([tp])
        consumer.seek(tp, 1)
        assert eventually(lambda: consumer.poll(200))[tp][0].offset == 3

"""Finding the granulators' transactions that the broker has left hanging, and writing their missing markers.

Kafka 4.3 and 4.4 write no commit or abort marker to a partition that has no leader at that moment, as when a lone
broker restarts, and yet record the transaction as complete (KAFKA-20734). Readers are then blocked for ever.
"""

import struct
from enum import Enum, auto
from functools import partial
from typing import Any, NamedTuple

from kafka import TopicPartition, errors
from kafka.protocol.producer.transaction import WriteTxnMarkersRequest

from fifg_stream.broker import clients
from fifg_stream.broker.committer import is_granulator_id
from fifg_stream.broker.kafka_errors import KafkaAction, call_with_timeout, raise_for_code
from fifg_stream.broker.settings import KafkaSettings, PartitionName
from fifg_stream.broker.topics import TopicAdmin
from fifg_stream.errors import FifgError

_OFFSETS_TOPIC = "__consumer_offsets"
_ENDED = ("CompleteCommit", "CompleteAbort", "Empty")


class TransactionVerdict(Enum):
    """What is known about a transaction that is open in a partition."""

    COMMITTED = auto()  # it hangs, and it is certain that it committed
    UNPROVEN = auto()  # it hangs, and it may have aborted
    RUNNING = auto()  # Kafka has yet to end it
    FOREIGN = auto()  # it is not known to be a granulator's


class OpenTransaction(NamedTuple):
    """A transaction that is open in one partition, as that partition's leader describes it."""

    partition: PartitionName
    leader: int
    producer_id: int
    producer_epoch: int
    coordinator_epoch: int
    first_offset: int

    def __str__(self) -> str:
        return f"the transaction in {self.partition} at offset {self.first_offset}"


def find_open_transactions(settings: KafkaSettings, admin: TopicAdmin) -> dict[OpenTransaction, TransactionVerdict]:
    """Return the verdict on each transaction that is open in the granule or rejected topic or the group's offsets."""
    before = _open_in_partitions(settings, admin)
    action = KafkaAction("asking about the granulators' transactions", group=settings.group)
    latest = admin.ask(action, partial(_latest_transactions, settings.group, before))
    # A transaction hangs only if it is still open after its coordinator has said that it ended.
    after = _open_in_partitions(settings, admin)
    return {
        transaction: _verdict(transaction, latest.get(transaction.producer_id))
        for transaction in before
        # Other groups keep their offsets in the same partition, and their transactions are no concern of ours.
        if transaction in after and (transaction.producer_id in latest or transaction.partition.topic != _OFFSETS_TOPIC)
    }


def write_marker(settings: KafkaSettings, transaction: OpenTransaction, *, commit: bool) -> None:
    """Write a hanging transaction's commit or abort marker.

    The request is built here because the admin client can only abort, which would undo half of a transaction that
    committed.
    """
    marker_class = WriteTxnMarkersRequest.WritableTxnMarker
    marker = marker_class(
        producer_id=transaction.producer_id,
        producer_epoch=transaction.producer_epoch,
        transaction_result=commit,
        topics=[
            marker_class.WritableTxnMarkerTopic(
                name=transaction.partition.topic, partition_indexes=[transaction.partition.number]
            )
        ],
        coordinator_epoch=max(transaction.coordinator_epoch, 0),
    )

    def send(manager: Any) -> None:
        response = manager.run(manager.send, WriteTxnMarkersRequest(markers=[marker]), transaction.leader)
        raise_for_code(response.markers[0].topics[0].partitions[0].error_code)

    with clients.admin(settings) as client:
        call_with_timeout(
            settings.timeouts.request_s,
            KafkaAction(f"finishing {transaction}", "Alter"),
            partial(send, client._manager),
        )


def _verdict(transaction: OpenTransaction, latest: Any) -> TransactionVerdict:
    """Return the verdict on an open transaction, given its producer's `latest` one.

    The coordinator keeps only the latest transaction, which may not be the open one. But a granulator never aborts and
    continues. Only Kafka aborts for it, and that raises the producer's epoch. So if the epoch is still 0 and the latest
    transaction committed, then all of them did.
    """
    if latest is None:
        return TransactionVerdict.FOREIGN
    if latest.state.value not in _ENDED:
        return TransactionVerdict.RUNNING
    if latest.state.value == "CompleteCommit" and latest.producer_epoch == transaction.producer_epoch == 0:
        return TransactionVerdict.COMMITTED
    return TransactionVerdict.UNPROVEN


def _latest_transactions(group: str, transactions: list[OpenTransaction], client: Any) -> dict[int, Any]:
    """Return by producer id the latest transaction of each granulator that has one of the open `transactions`."""
    if not transactions:
        return {}
    try:
        by_broker = client.list_transactions(producer_id_filters=list({opened.producer_id for opened in transactions}))
    except errors.IncompatibleBrokerVersion:
        raise FifgError("a transaction is open, and only Kafka 3.0 or later can say whose it is") from None
    names = [transaction.transactional_id for listed in by_broker.values() for transaction in listed]
    described = client.describe_transactions([name for name in names if is_granulator_id(name, group)])
    return {transaction.producer_id: transaction for transaction in described.values()}


def _open_in_partitions(settings: KafkaSettings, admin: TopicAdmin) -> list[OpenTransaction]:
    found = []
    for topic in (settings.granule_topic, settings.rejected_topic, _OFFSETS_TOPIC):
        action = KafkaAction(f"looking for open transactions in {topic}", "Read", topic)
        found += admin.ask(action, partial(_open_in_topic, topic, settings.group))
    return found


def _open_in_topic(topic: str, group: str, client: Any) -> list[OpenTransaction]:
    (described,) = client.describe_topics([topic])
    raise_for_code(described["error_code"], unless=errors.UnknownTopicOrPartitionError)
    leaders = {part["partition_index"]: part["leader_id"] for part in described["partitions"]}
    numbers = [_offsets_partition(group, len(leaders))] if leaders and topic == _OFFSETS_TOPIC else list(leaders)
    by_partition = client.describe_producers([TopicPartition(topic, number) for number in numbers])
    return [
        OpenTransaction(
            PartitionName(*tp),
            leaders[tp.partition],
            producer.producer_id,
            producer.producer_epoch,
            producer.coordinator_epoch,
            producer.current_transaction_start_offset,
        )
        for tp, answer in by_partition.items()
        for producer in answer.active_producers
        if producer.current_transaction_start_offset >= 0
    ]


def _offsets_partition(group: str, partitions: int) -> int:
    """Return the partition in which Kafka keeps a group's offsets. It follows from Java's hash of the group's name."""
    code = 0
    for (unit,) in struct.iter_unpack(">H", group.encode("utf-16-be")):
        code = (31 * code + unit) % (1 << 32)
    return min(code, (1 << 32) - code) % (1 << 31) % partitions

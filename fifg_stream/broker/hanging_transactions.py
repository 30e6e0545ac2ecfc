"""Finds the granulators' transactions that the broker has left hanging, and writes their missing markers.

Kafka 4.3 and 4.4 write no commit or abort marker to a partition that has no leader at that moment, as when a lone
broker restarts, and yet record the transaction as complete (KAFKA-20734). Readers are then held up for ever.
"""

import struct
from dataclasses import dataclass
from enum import Enum, auto
from functools import partial
from typing import Any, NamedTuple

from kafka import TopicPartition, errors
from kafka.protocol.producer.transaction import WriteTxnMarkersRequest

from fifg_stream.broker import clients
from fifg_stream.broker.admin import RetryingAdmin
from fifg_stream.broker.committer import is_granulator_id
from fifg_stream.broker.kafka_errors import Action, call_with_timeout
from fifg_stream.broker.settings import KafkaSettings, PartitionName
from fifg_stream.errors import FifgError

_OFFSETS_TOPIC = "__consumer_offsets"
_ENDED = ("CompleteCommit", "CompleteAbort", "Empty")


class TransactionVerdict(Enum):
    COMMITTED = auto()  # it hangs, and it is certain that it committed
    UNPROVEN = auto()  # it hangs, and it may have aborted
    RUNNING = auto()  # Kafka has yet to end it
    FOREIGN = auto()  # it is not known to be a granulator's


class _ProducerState(NamedTuple):
    """A transaction as one partition sees it."""

    partition: PartitionName
    leader: int
    producer_id: int
    producer_epoch: int
    coordinator_epoch: int
    first_offset: int


@dataclass(frozen=True)
class OpenTransaction:
    seen: _ProducerState
    verdict: TransactionVerdict

    def __str__(self) -> str:
        return f"the transaction in {self.seen.partition} at offset {self.seen.first_offset}"


def find_open_transactions(settings: KafkaSettings, admin: RetryingAdmin) -> list[OpenTransaction]:
    """Return the transactions that are open in the granule topic, the rejected topic or the group's offsets."""
    before = _open_transactions(settings, admin)
    asking = Action("asking about the granulators' transactions", group=settings.group)
    latest = admin.ask(asking, partial(_latest_transactions, settings.group, {one.producer_id for one in before}))
    # A transaction hangs only if it is still open after its coordinator has said that it ended.
    after = _open_transactions(settings, admin)
    found = [OpenTransaction(one, _verdict(one, latest.get(one.producer_id))) for one in before if one in after]
    # Other groups keep their offsets in the same partition.
    return [
        one for one in found if (one.verdict, one.seen.partition.topic) != (TransactionVerdict.FOREIGN, _OFFSETS_TOPIC)
    ]


def write_marker(settings: KafkaSettings, hanging: OpenTransaction, *, commit: bool) -> None:
    """The admin client can only abort, which would undo half of a transaction that committed."""
    seen, kind = hanging.seen, WriteTxnMarkersRequest.WritableTxnMarker
    marker = kind(
        producer_id=seen.producer_id,
        producer_epoch=seen.producer_epoch,
        transaction_result=commit,
        topics=[kind.WritableTxnMarkerTopic(name=seen.partition.topic, partition_indexes=[seen.partition.number])],
        coordinator_epoch=max(seen.coordinator_epoch, 0),
    )

    def send(network: Any) -> None:
        response = network.send_and_receive(seen.leader, WriteTxnMarkersRequest(markers=[marker]))
        if code := response.markers[0].topics[0].partitions[0].error_code:
            raise errors.for_code(code)()

    with clients.network(settings) as network:
        call_with_timeout(settings.timeouts.request_s, Action(f"finishing {hanging}", "Alter"), partial(send, network))


def _verdict(seen: _ProducerState, latest: Any) -> TransactionVerdict:
    """Judge by the producer's latest transaction, which is all that the coordinator keeps, and may not be this one.

    A granulator never aborts and goes on. Only Kafka aborts for it, and that raises the producer's epoch. So if the
    epoch is still 0 and the latest transaction committed, then all of them did.
    """
    if latest is None:
        return TransactionVerdict.FOREIGN
    if latest.state.value not in _ENDED:
        return TransactionVerdict.RUNNING
    if latest.state.value == "CompleteCommit" and latest.producer_epoch == seen.producer_epoch == 0:
        return TransactionVerdict.COMMITTED
    return TransactionVerdict.UNPROVEN


def _latest_transactions(group: str, producer_ids: set[int], client: Any) -> dict[int, Any]:
    """Return the latest transaction of each of those producers that is a granulator."""
    if not producer_ids:
        return {}
    try:
        by_broker = client.list_transactions(producer_id_filters=list(producer_ids))
    except errors.IncompatibleBrokerVersion:
        raise FifgError("a transaction is open, and only Kafka 3.0 or later can say whose it is") from None
    names = [one.transactional_id for listed in by_broker.values() for one in listed]
    described = client.describe_transactions([name for name in names if is_granulator_id(name, group)])
    return {one.producer_id: one for one in described.values()}


def _open_transactions(settings: KafkaSettings, admin: RetryingAdmin) -> list[_ProducerState]:
    found = []
    for topic in (settings.granule_topic, settings.rejected_topic, _OFFSETS_TOPIC):
        looking = Action(f"looking for open transactions in {topic}", "Read", topic)
        found += admin.ask(looking, partial(_open_in_topic, topic, settings.group))
    return found


def _open_in_topic(topic: str, group: str, client: Any) -> list[_ProducerState]:
    (described,) = client.describe_topics([topic])
    if described["error_code"] not in (0, errors.UnknownTopicOrPartitionError.errno):
        raise errors.for_code(described["error_code"])()
    leaders = {part["partition_index"]: part["leader_id"] for part in described["partitions"]}
    numbers = [_offsets_partition(group, len(leaders))] if leaders and topic == _OFFSETS_TOPIC else list(leaders)
    states = client.describe_producers([TopicPartition(topic, number) for number in numbers])
    return [
        _ProducerState(
            PartitionName(*tp),
            leaders[tp.partition],
            producer.producer_id,
            producer.producer_epoch,
            producer.coordinator_epoch,
            producer.current_transaction_start_offset,
        )
        for tp, state in states.items()
        for producer in state.active_producers
        if producer.current_transaction_start_offset >= 0
    ]


def _offsets_partition(group: str, partitions: int) -> int:
    """Where Kafka keeps a group's offsets, by Java's hash of its name."""
    code = 0
    for (unit,) in struct.iter_unpack(">H", group.encode("utf-16-be")):
        code = (31 * code + unit) % (1 << 32)
    return min(code, (1 << 32) - code) % (1 << 31) % partitions

"""Finishing the granulators' transactions that the broker has left hanging.

Kafka 4.3 writes no commit or abort marker to a partition that has no leader at that moment, as when a lone broker
restarts, and yet records the transaction as complete (KAFKA-20734). Its readers and the group's offsets are then held
for ever. The outcome is still on record until that producer starts again, so the missing markers can be written.
"""

import logging
import re
import struct
import time
from functools import partial
from typing import Any, NamedTuple

from kafka import TopicPartition, errors
from kafka.protocol.producer.transaction import WriteTxnMarkersRequest

from fifg_stream.broker import clients
from fifg_stream.broker.faults import within
from fifg_stream.broker.settings import KafkaSettings
from fifg_stream.errors import NotAllowed

_OFFSETS_TOPIC = "__consumer_offsets"
_DEADLINE_S = 15
_IS_COMMITTED = {"CompleteCommit": True, "CompleteAbort": False}

log = logging.getLogger(__name__)


class _Open(NamedTuple):
    """A transaction as one partition sees it."""

    partition: Any
    leader: int
    producer_id: int
    producer_epoch: int
    coordinator_epoch: int
    first_offset: int


def finish_hanging(settings: KafkaSettings) -> None:
    """To be called before a producer starts, which wipes the outcome of its last transaction."""
    try:
        with clients.admin(settings) as admin:
            hanging = within(_DEADLINE_S, "looking for hanging transactions", lambda: _hanging(admin, settings))
    except NotAllowed:  # most clusters with access rules have replicas too, so their partitions keep a leader
        return
    for one, commit in hanging:
        where = f"{one.partition.topic}[{one.partition.partition}] at offset {one.first_offset}"
        log.warning("Kafka left a transaction hanging in %s: writing its %s", where, "commit" if commit else "abort")
        with clients.network(settings) as network:
            within(_DEADLINE_S, f"finishing the transaction in {where}", partial(_write_marker, network, one, commit))


def _hanging(admin: Any, settings: KafkaSettings) -> list[tuple[_Open, bool]]:
    """Those open both before and after their coordinator called them complete, each with whether it committed."""
    ours = re.compile(rf"{re.escape(settings.group)}-[0-9a-f]+")
    while before := _open(admin, settings):
        listed = admin.list_transactions(producer_id_filters=list({one.producer_id for one in before}))
        states = {
            t.producer_id: t.state.value for ts in listed.values() for t in ts if ours.fullmatch(t.transactional_id)
        }
        if not any(state.startswith("Prepare") for state in states.values()):
            complete = {producer: _IS_COMMITTED[state] for producer, state in states.items() if state in _IS_COMMITTED}
            after = _open(admin, settings)
            return [(one, complete[one.producer_id]) for one in before if one in after and one.producer_id in complete]
        time.sleep(0.05)
    return []


def _open(admin: Any, settings: KafkaSettings) -> list[_Open]:
    leaders = {}
    for topic in admin.describe_topics([settings.granule_topic, settings.rejected_topic, _OFFSETS_TOPIC]):
        for part in topic["partitions"]:
            number = part["partition_index"]
            if topic["name"] != _OFFSETS_TOPIC or number == _offsets_partition(
                settings.group, len(topic["partitions"])
            ):
                leaders[TopicPartition(topic["name"], number)] = part["leader_id"]
    return [
        _Open(tp, leaders[tp], p.producer_id, p.producer_epoch, p.coordinator_epoch, p.current_transaction_start_offset)
        for tp, state in admin.describe_producers(list(leaders)).items()
        for p in state.active_producers
        if p.current_transaction_start_offset >= 0
    ]


def _offsets_partition(group: str, partitions: int) -> int:
    """Where Kafka keeps a group's offsets, by Java's hash of its name."""
    code = 0
    for (unit,) in struct.iter_unpack(">H", group.encode("utf-16-be")):
        code = (31 * code + unit) % (1 << 32)
    return min(code, (1 << 32) - code) % (1 << 31) % partitions


def _write_marker(network: Any, one: _Open, commit: bool) -> None:
    """The admin client can only abort, which would undo half of a transaction that committed."""
    kind = WriteTxnMarkersRequest.WritableTxnMarker
    marker = kind(
        producer_id=one.producer_id,
        producer_epoch=one.producer_epoch,
        transaction_result=commit,
        topics=[kind.WritableTxnMarkerTopic(name=one.partition.topic, partition_indexes=[one.partition.partition])],
        coordinator_epoch=max(one.coordinator_epoch, 0),
    )
    response = network.send_and_receive(one.leader, WriteTxnMarkersRequest(markers=[marker]))
    if code := response.markers[0].topics[0].partitions[0].error_code:
        raise errors.for_code(code)()

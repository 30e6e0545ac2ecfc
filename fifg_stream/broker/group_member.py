"""Reading the transaction topics as a member of the granulators' consumer group."""

import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain
from operator import attrgetter
from typing import Any

from kafka import ConsumerRebalanceListener, TopicPartition, errors
from kafka.coordinator.assignors.abstract import ConsumerProtocolAssignment
from kafka.coordinator.assignors.roundrobin import RoundRobinPartitionAssignor

from fifg_stream.broker import clients
from fifg_stream.broker.kafka_errors import KafkaAction, translate_errors
from fifg_stream.broker.partition_reader import poll
from fifg_stream.broker.record_batches import CompactedRange
from fifg_stream.broker.settings import KafkaSettings, PartitionName
from fifg_stream.broker.topics import as_position
from fifg_stream.errors import TransientError
from fifg_stream.records.reader import Record

PolledRecords = dict[PartitionName, list[Record | CompactedRange]]

_MAX_POLL_RECORDS = 40_000
_POLL_BYTES = 8 << 20  # Kafka's own limits are on compressed bytes, which says little about memory
_SESSIONS_TO_REBALANCE = 6  # a rebalance waits for dead members' sessions, and for live members' commits
_END_OFFSET_TIMEOUT_MS = 500


@dataclass(frozen=True, eq=False)
class Assignment:
    """A member's partitions in one generation of the group. Commits carry `metadata`, so a stale member's fail."""

    partitions: list[PartitionName]
    metadata: Any


@dataclass
class MemberIdentity:
    """A granulator's id in its group, which it keeps when an error makes it start new clients.

    After an error it may be unable to tell the group that it is leaving. Under a new id, it would then have to wait for
    its own old session to expire.
    """

    member_id: str = ""


class GroupMember(ConsumerRebalanceListener):  # type: ignore[misc]
    """A consumer in the granulators' group. The partitions that it is assigned stay paused until `resume`.

    `assignment` is None while the group rebalances. Until it is set, poll with no other work in between, or the join
    starts again.

    kafka-python calls the `on_partitions_` methods during `poll`, but on its I/O thread, where nothing may wait for the
    broker.
    """

    def __init__(self, consumer: Any, settings: KafkaSettings) -> None:
        self._consumer = consumer
        self._settings = settings
        topics = ", ".join(settings.topics)
        self._action = KafkaAction(f"reading {topics}", "Read", topics, settings.group)
        self._max_records = 8
        self.assignment: Assignment | None = None
        self._unassigned_since_s = time.monotonic()
        consumer.subscribe(list(settings.topics), listener=self)
        self._wait_for_partitions()

    def on_partitions_revoked(self, revoked: Iterable[Any]) -> None:
        """Drop the assignment as a rebalance begins."""
        self.assignment = None
        self._unassigned_since_s = time.monotonic()
        # When new partitions cause the rebalance, kafka-python forgets halfway that it is joining, and never finishes.
        self._consumer._coordinator.request_rejoin()

    on_partitions_lost = on_partitions_revoked

    def on_partitions_assigned(self, assigned: Iterable[Any]) -> None:
        """Take the new assignment as a rebalance ends."""
        # A partition that comes back keeps its old position, and one with no position makes `poll` raise.
        # So each gets a dummy position, and stays paused until `resume` gives it the right one.
        for partition in assigned:
            self._consumer.pause(partition)
            self._consumer.seek(partition, 0)
        self.assignment = Assignment(sorted(PartitionName(*tp) for tp in assigned), self._consumer.group_metadata())

    def poll(self) -> PolledRecords:
        """Return the next records by partition. Raise `TransientError` if a rebalance has gone on for too long."""
        polled = poll(self._consumer, self._action, self._max_records)
        longest_s = _SESSIONS_TO_REBALANCE * self._settings.timeouts.session_s
        if self.assignment is None and time.monotonic() - self._unassigned_since_s > longest_s:
            raise TransientError(f"group {self._settings.group} has not finished rebalancing in {longest_s:g} s")
        if count := sum(map(len, polled.values())):
            # Size the next poll to about _POLL_BYTES, going by this one's records, but let it grow only eightfold.
            values = map(attrgetter("value"), chain.from_iterable(polled.values()))
            size = sum(map(len, filter(None, values)))
            self._max_records = min(count * _POLL_BYTES // max(size, 1) + 1, 8 * count, _MAX_POLL_RECORDS)
        return {PartitionName(*tp): records for tp, records in polled.items()}

    def committed(self, partition: PartitionName) -> int | None:
        """Return the group's position in a partition, or None if it has none.

        This waits for the end of any transaction that the partition's last owner left open.
        """
        timeout_ms = clients.milliseconds(self._settings.timeouts.hanging_s)
        with translate_errors(self._action):
            try:
                found = self._consumer.committed(TopicPartition(*partition), True, timeout_ms)
            except errors.KafkaTimeoutError:
                raise TransientError(
                    f"waiting for open transactions on the group's offsets of {partition}. If Kafka is up and this "
                    "goes on, stop the granulators and run `fifg repair`"
                ) from None
        return as_position(found) if found else None

    def resume(self, partition: PartitionName, offset: int | None = None) -> None:
        """Start reading a partition from `offset`, or else from where it was paused."""
        if offset is not None:
            self._consumer.seek(TopicPartition(*partition), offset)
        self._consumer.resume(TopicPartition(*partition))

    def pause(self, partition: PartitionName) -> None:
        """Stop reading a partition."""
        self._consumer.pause(TopicPartition(*partition))

    def next_offset(self, partition: PartitionName) -> int:
        """Return the next offset to read. It moves past transaction markers too, though no poll returns them."""
        with translate_errors(self._action):
            return int(self._consumer.position(TopicPartition(*partition), timeout_ms=0))

    def is_caught_up(self, partition: PartitionName) -> bool:
        """Return whether nothing more can be read for now. Records behind an open transaction cannot be read yet."""
        tp = TopicPartition(*partition)
        if self._consumer._cluster.leader_for_partition(tp) == -1:
            return True
        with translate_errors(self._action):
            try:
                end: int = self._consumer.end_offsets([tp], _END_OFFSET_TIMEOUT_MS)[tp]
            except errors.KafkaTimeoutError:  # its leader is changing, which must not hold up the other partitions
                return False
        return self.next_offset(partition) >= end

    def _wait_for_partitions(self) -> None:
        """Wait until the client knows every topic's partitions.

        A member that joined sooner could be given no partitions, and a drain would then end with nothing read.
        """
        deadline_s = time.monotonic() + self._settings.timeouts.request_s
        while not all(map(self._consumer._cluster.partitions_for_topic, self._settings.topics)):
            if time.monotonic() > deadline_s:
                raise TransientError(f"{self._action.description}: Kafka does not list the partitions")
            time.sleep(0.005)


@contextmanager
def open_group_member(settings: KafkaSettings, identity: MemberIdentity) -> Iterator[GroupMember]:
    """Open a member of the group. After a `TransientError`, `identity` holds its id for the next member to reuse."""
    session_ms = clients.milliseconds(settings.timeouts.session_s)
    with clients.consumer(
        settings,
        group_id=settings.group,
        session_timeout_ms=session_ms,
        heartbeat_interval_ms=min(session_ms // 20, clients.milliseconds(settings.timeouts.check_s)),
        partition_assignment_strategy=[EvenAssignor],
        max_partition_fetch_bytes=_POLL_BYTES,
        fetch_max_bytes=16 << 20,
    ) as consumer:
        consumer._coordinator.reset_generation(identity.member_id)
        try:
            yield GroupMember(consumer, settings)
        except TransientError:
            identity.member_id = consumer.group_metadata().member_id
            consumer._coordinator.reset_generation()  # so that closing the consumer does not leave the group
            raise


class EvenAssignor(RoundRobinPartitionAssignor):  # type: ignore[misc]
    """Gives each partition to the member that has the fewest so far, among those that read its topic.

    kafka-python's default would give every topic of one partition to the same member. Its round robin crashes when
    members read different topics, as they do while a --topic is added by restarting them in turn.
    """

    @classmethod
    def assign(cls, cluster: Any, members: list[Any]) -> dict[str, Any]:
        """Return each member's assignment, by member id."""
        partition_counts = dict.fromkeys(sorted(member.member_id for member in members), 0)
        assigned: dict[str, dict[str, list[int]]] = {member_id: defaultdict(list) for member_id in partition_counts}
        for topic in sorted({topic for member in members for topic in member.metadata.topics}):
            readers = sorted(member.member_id for member in members if topic in member.metadata.topics)
            for number in sorted(cluster.partitions_for_topic(topic) or ()):
                reader = min(readers, key=partition_counts.__getitem__)
                assigned[reader][topic].append(number)
                partition_counts[reader] += 1
        return {
            member_id: ConsumerProtocolAssignment(cls.version, list(by_topic.items()), b"")
            for member_id, by_topic in assigned.items()
        }

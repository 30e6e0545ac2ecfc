"""Reading the transaction topics as a member of the granulators' group."""

import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from operator import attrgetter
from typing import Any

from kafka import ConsumerRebalanceListener, TopicPartition, errors
from kafka.coordinator.assignors.abstract import ConsumerProtocolAssignment
from kafka.coordinator.assignors.roundrobin import RoundRobinPartitionAssignor

from fifg_stream.broker import clients
from fifg_stream.broker.group import as_position
from fifg_stream.broker.kafka_errors import Action, translate_errors
from fifg_stream.broker.partition_reader import poll
from fifg_stream.broker.record_batches import CompactedRange
from fifg_stream.broker.settings import KafkaSettings, PartitionName
from fifg_stream.errors import TransientError
from fifg_stream.records.reader import Record

PolledRecords = dict[PartitionName, list[Record | CompactedRange]]

_VALUE = attrgetter("value")
_MAX_POLL_RECORDS = 40_000
_POLL_BYTES = 8 << 20  # Kafka's own limits are on compressed bytes, which says little about memory
_SESSIONS_TO_REBALANCE = 6  # a rebalance waits for dead members' sessions, and for live members' commits
_END_OFFSET_TIMEOUT_MS = 500


@dataclass(frozen=True, eq=False)
class Assignment:
    """The partitions of one generation of the group. Commits carry `metadata`, so a stale member's are refused."""

    partitions: list[PartitionName]
    metadata: Any


@dataclass
class MemberIdentity:
    """A granulator's id in its group, which it keeps when a fault makes it start new clients.

    It may be unable to say that it is leaving. Under a new id, it would then wait for its own old session to expire.
    """

    member_id: str = ""


class _RebalanceListener(ConsumerRebalanceListener):  # type: ignore[misc]
    """Runs during `poll`, but on the client's I/O thread, where nothing may wait for the broker."""

    def __init__(self, consumer: Any) -> None:
        self._consumer = consumer
        self.assignment: Assignment | None = None
        self.unassigned_since_s = time.monotonic()

    def on_partitions_revoked(self, revoked: Iterable[Any]) -> None:
        self.assignment, self.unassigned_since_s = None, time.monotonic()
        # When new partitions are the cause, the client forgets halfway that it is joining, and then never finishes.
        self._consumer._coordinator.request_rejoin()

    on_partitions_lost = on_partitions_revoked

    def on_partitions_assigned(self, assigned: Iterable[Any]) -> None:
        # A partition that comes back keeps its old position, and one with no position makes `poll` raise.
        # Hold them all until `resume` has put them where they belong.
        for partition in assigned:
            self._consumer.pause(partition)
            self._consumer.seek(partition, 0)
        self.assignment = Assignment(sorted(PartitionName(*tp) for tp in assigned), self._consumer.group_metadata())


class GroupMember:
    def __init__(self, consumer: Any, settings: KafkaSettings) -> None:
        self._consumer = consumer
        self._settings = settings
        topics = ", ".join(settings.topics)
        self._reading = Action(f"reading {topics}", "Read", topics, settings.group)
        self._poll_records = 8
        self._listener = _RebalanceListener(consumer)
        consumer.subscribe(list(settings.topics), listener=self._listener)
        self._wait_for_partitions()

    @property
    def assignment(self) -> Assignment | None:
        """None while the group rebalances. Poll with no work in between until then, or the join starts over."""
        return self._listener.assignment

    def poll(self) -> PolledRecords:
        polled = poll(self._consumer, self._reading, self._poll_records)
        longest_s = _SESSIONS_TO_REBALANCE * self._settings.timeouts.session_s
        if self.assignment is None and time.monotonic() - self._listener.unassigned_since_s > longest_s:
            raise TransientError(f"group {self._settings.group} has not finished rebalancing in {longest_s:g} s")
        if records := sum(map(len, polled.values())):
            size = sum(sum(map(len, filter(None, map(_VALUE, some)))) for some in polled.values())
            self._poll_records = min(records * _POLL_BYTES // max(size, 1) + 1, 8 * records, _MAX_POLL_RECORDS)
        return {PartitionName(*tp): records for tp, records in polled.items()}

    def committed(self, partition: PartitionName) -> int | None:
        """Return the group's position, once any transaction that the partition's last owner left has ended."""
        timeout_ms = clients.milliseconds(self._settings.timeouts.hanging_s)
        with translate_errors(self._reading):
            try:
                found = self._consumer.committed(TopicPartition(*partition), True, timeout_ms)
            except errors.KafkaTimeoutError:
                raise TransientError(
                    f"waiting for open transactions on the group's offsets of {partition}. If Kafka is up and this "
                    "goes on, stop the granulators and run `fifg repair`"
                ) from None
        return as_position(found) if found else None

    def resume(self, partition: PartitionName, offset: int) -> None:
        tp = TopicPartition(*partition)
        self._consumer.seek(tp, offset)
        self._consumer.resume(tp)

    def pause(self, partition: PartitionName) -> None:
        self._consumer.pause(TopicPartition(*partition))

    def next_offset(self, partition: PartitionName) -> int:
        """Past transaction markers too, which hold offsets but are never returned."""
        with translate_errors(self._reading):
            return int(self._consumer.position(TopicPartition(*partition), timeout_ms=0))

    def is_caught_up(self, partition: PartitionName) -> bool:
        """Whether all has been read that can be now. Another producer's open transaction does not count."""
        tp = TopicPartition(*partition)
        if self._consumer._cluster.leader_for_partition(tp) == -1:
            return True
        with translate_errors(self._reading):
            try:
                end: int = self._consumer.end_offsets([tp], _END_OFFSET_TIMEOUT_MS)[tp]
            except errors.KafkaTimeoutError:  # its leader is changing, which must not hold up the other partitions
                return False
        return self.next_offset(partition) >= end

    def _wait_for_partitions(self) -> None:
        """A member that joined sooner could be given no partitions, and a drain would then end with nothing read."""
        deadline_s = time.monotonic() + self._settings.timeouts.request_s
        while not all(map(self._consumer._cluster.partitions_for_topic, self._settings.topics)):
            if time.monotonic() > deadline_s:
                raise TransientError(f"{self._reading.description}: Kafka does not list the partitions")
            time.sleep(0.005)


@contextmanager
def open_group_member(settings: KafkaSettings, identity: MemberIdentity) -> Iterator[GroupMember]:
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
            consumer._coordinator.reset_generation()  # so that closing does not leave the group
            raise


class EvenAssignor(RoundRobinPartitionAssignor):  # type: ignore[misc]
    """Gives each partition to the member that has the fewest so far, among those that read its topic.

    kafka-python's default would give every topic of one partition to the same member. Its round robin crashes when
    members read different topics, as they do while a --topic is added by restarting them in turn.
    """

    @classmethod
    def assign(cls, cluster: Any, members: list[Any]) -> dict[str, Any]:
        counts = dict.fromkeys(sorted(member.member_id for member in members), 0)
        given: dict[str, dict[str, list[int]]] = {member_id: defaultdict(list) for member_id in counts}
        for topic in sorted({topic for member in members for topic in member.metadata.topics}):
            readers = sorted(member.member_id for member in members if topic in member.metadata.topics)
            for number in sorted(cluster.partitions_for_topic(topic) or ()):
                reader = min(readers, key=counts.__getitem__)
                given[reader][topic].append(number)
                counts[reader] += 1
        return {
            member_id: ConsumerProtocolAssignment(cls.version, list(by_topic.items()), b"")
            for member_id, by_topic in given.items()
        }

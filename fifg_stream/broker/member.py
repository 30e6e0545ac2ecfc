"""Reading the transaction topic as a member of the granulators' group."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from kafka import ConsumerRebalanceListener, TopicPartition

from fifg_stream.broker import clients
from fifg_stream.broker.settings import KafkaSettings
from fifg_stream.formats.records import Record
from fifg_stream.granulation.position import position


@dataclass(frozen=True, eq=False)
class Assignment:
    """The partitions of one generation of the group. Commits carry `metadata`, so a stale member's are refused."""

    partitions: list[int]
    metadata: Any


class _Listener(ConsumerRebalanceListener):  # type: ignore[misc]
    """Runs during `poll`, but on the client's I/O thread, where nothing may wait for the broker."""

    def __init__(self, consumer: Any) -> None:
        self._consumer = consumer
        self.assignment: Assignment | None = None

    def on_partitions_revoked(self, revoked: Iterable[Any]) -> None:
        self.assignment = None

    def on_partitions_lost(self, lost: Iterable[Any]) -> None:
        self.assignment = None

    def on_partitions_assigned(self, assigned: Iterable[Any]) -> None:
        # A partition that comes back keeps its old position, and one with no position makes `poll` raise.
        # Hold them all until `resume` has put them where they belong.
        for partition in assigned:
            self._consumer.pause(partition)
            self._consumer.seek(partition, 0)
        self.assignment = Assignment(sorted(tp.partition for tp in assigned), self._consumer.group_metadata())


class Member:
    def __init__(self, consumer: Any, topic: str) -> None:
        self._consumer = consumer
        self._topic = topic
        self._doing = f"reading {topic}"
        self._listener = _Listener(consumer)
        consumer.subscribe([topic], listener=self._listener)

    @property
    def assignment(self) -> Assignment | None:
        """None while the group rebalances. Poll with no work in between until then, or the join starts over."""
        return self._listener.assignment

    def poll(self) -> dict[int, list[Record]]:
        with clients.faults(self._doing):
            return {tp.partition: records for tp, records in self._consumer.poll(clients.POLL_MS).items()}

    def resume(self, partition: int, first_offset: int) -> int:
        """Start reading at the group's committed position, or else at `first_offset`. Returns that position."""
        tp = TopicPartition(self._topic, partition)
        with clients.faults(self._doing):
            # This waits out a transaction that the last owner left open, hence the long timeout.
            committed = self._consumer.committed(tp, metadata=True, timeout_ms=3 * clients.REQUEST_TIMEOUT_MS)
            offset, index = (committed.offset, committed.metadata) if committed else (first_offset, "")
            self._consumer.seek(tp, offset)
            self._consumer.resume(tp)
        return position(offset, int(index) if index and index.isdecimal() else 0)

    def pause(self, partition: int) -> None:
        self._consumer.pause(TopicPartition(self._topic, partition))

    def next_offset(self, partition: int) -> int:
        """Past transaction markers too, which hold offsets but are never returned."""
        with clients.faults(self._doing):
            return int(self._consumer.position(TopicPartition(self._topic, partition), timeout_ms=0))

    def is_caught_up(self, partition: int) -> bool:
        """Whether all that is committed has been read. Another producer's open transaction does not count."""
        tp = TopicPartition(self._topic, partition)
        with clients.faults(self._doing):
            return bool(self.next_offset(partition) >= self._consumer.end_offsets([tp])[tp])


@contextmanager
def open_member(settings: KafkaSettings) -> Iterator[Member]:
    with clients.consumer(
        settings,
        group_id=settings.group,
        session_timeout_ms=10_000,
        heartbeat_interval_ms=1000,
        max_poll_records=20_000,
        max_partition_fetch_bytes=4 << 20,
        fetch_max_bytes=16 << 20,
    ) as consumer:
        yield Member(consumer, settings.topic)

"""Reading the transaction topic as a member of the granulators' group."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from operator import attrgetter
from typing import Any

from kafka import ConsumerRebalanceListener, TopicPartition

from fifg_stream.broker import clients
from fifg_stream.broker.faults import faults
from fifg_stream.broker.group import as_position
from fifg_stream.broker.settings import KafkaSettings
from fifg_stream.broker.unreadable import Unparsed, past_markers, poll
from fifg_stream.formats.records import Record

_VALUE_SIZE = attrgetter("serialized_value_size")
_MAX_POLL_RECORDS = 40_000
_POLL_BYTES = 8 << 20  # Kafka's own limits are on compressed bytes, which says little about memory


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
    def __init__(self, consumer: Any, settings: KafkaSettings) -> None:
        self._consumer = consumer
        self._settings = settings
        self._topic = settings.topic
        self._doing = f"reading {settings.topic}"
        self._poll_records = 8
        self._listener = _Listener(consumer)
        consumer.subscribe([settings.topic], listener=self._listener)

    @property
    def assignment(self) -> Assignment | None:
        """None while the group rebalances. Poll with no work in between until then, or the join starts over."""
        return self._listener.assignment

    def poll(self) -> dict[int, list[Record]]:
        try:
            polled = poll(self._consumer, self._topic, self._poll_records)
        except Unparsed as error:
            if not (error.is_empty_marker and self._move_past_markers()):
                raise
            return {}
        if records := sum(map(len, polled.values())):
            size = sum(sum(map(_VALUE_SIZE, some)) for some in polled.values())
            self._poll_records = min(records * _POLL_BYTES // max(size, 1) + 1, 8 * records, _MAX_POLL_RECORDS)
        return {tp.partition: records for tp, records in polled.items()}

    def committed(self, partition: int) -> int | None:
        """The group's position."""
        with faults(f"waiting for open transactions on the group's offsets of {self._topic}[{partition}]"):
            # The last owner may have left one, hence the long timeout.
            timeout_ms = 3 * clients.REQUEST_TIMEOUT_MS
            found = self._consumer.committed(TopicPartition(self._topic, partition), True, timeout_ms)
        return as_position(found) if found else None

    def resume(self, partition: int, offset: int) -> None:
        tp = TopicPartition(self._topic, partition)
        self._consumer.seek(tp, offset)
        self._consumer.resume(tp)

    def pause(self, partition: int) -> None:
        self._consumer.pause(TopicPartition(self._topic, partition))

    def next_offset(self, partition: int) -> int:
        """Past transaction markers too, which hold offsets but are never returned."""
        with faults(self._doing):
            return int(self._consumer.position(TopicPartition(self._topic, partition), timeout_ms=0))

    def is_caught_up(self, partition: int) -> bool:
        """Whether all that is committed has been read. Another producer's open transaction does not count."""
        tp = TopicPartition(self._topic, partition)
        with faults(self._doing):
            return bool(self.next_offset(partition) >= self._consumer.end_offsets([tp])[tp])

    def _move_past_markers(self) -> bool:
        moved = False
        for tp in self._consumer.assignment() - self._consumer.paused():
            offset = self.next_offset(tp.partition)
            if (later := past_markers(self._settings, self._topic, tp.partition, offset)) > offset:
                self._consumer.seek(tp, later)
                moved = True
        return moved


@contextmanager
def open_member(settings: KafkaSettings) -> Iterator[Member]:
    with clients.consumer(
        settings,
        group_id=settings.group,
        session_timeout_ms=10_000,
        heartbeat_interval_ms=1000,
        max_partition_fetch_bytes=_POLL_BYTES,
        fetch_max_bytes=16 << 20,
    ) as consumer:
        yield Member(consumer, settings)

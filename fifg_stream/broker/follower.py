"""Reading one partition with no group. The position is the caller's to keep, so any number of stores can follow."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from kafka import TopicPartition

from fifg_stream.broker import clients
from fifg_stream.broker.faults import Action, faults
from fifg_stream.broker.settings import KafkaSettings
from fifg_stream.broker.unreadable import poll
from fifg_stream.records.reader import Record

_POLL_RECORDS = 1000


class Follower:
    def __init__(self, consumer: Any, topic: str, partition: int) -> None:
        self._consumer = consumer
        self._partition = TopicPartition(topic, partition)
        self._reading = Action(f"reading {topic}", "Read", topic)
        self.next_offset = 0  # past transaction markers too

    def seek(self, offset: int) -> None:
        self._consumer.assign([self._partition])
        self._consumer.seek(self._partition, offset)
        self.next_offset = offset

    def poll(self) -> list[Record]:
        polled = poll(self._consumer, self._reading, _POLL_RECORDS).get(self._partition, [])
        with faults(self._reading):
            self.next_offset = self._consumer.position(self._partition, timeout_ms=0)
        return [record for record in polled if isinstance(record, Record)]


@contextmanager
def open_follower(settings: KafkaSettings, topic: str, partition: int) -> Iterator[Follower]:
    with clients.consumer(settings, max_partition_fetch_bytes=4 << 20) as consumer:
        yield Follower(consumer, topic, partition)

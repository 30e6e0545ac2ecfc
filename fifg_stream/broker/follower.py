"""Reading one partition with no group. The position is the caller's to keep, so any number of stores can follow."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from kafka import TopicPartition

from fifg_stream.broker import clients
from fifg_stream.broker.faults import faults
from fifg_stream.broker.settings import KafkaSettings
from fifg_stream.broker.unreadable import poll
from fifg_stream.formats.records import Record

_POLL_RECORDS = 1000


class Follower:
    def __init__(self, consumer: Any, topic: str, partition: int) -> None:
        self._consumer = consumer
        self._partition = TopicPartition(topic, partition)
        self.next_offset = 0  # past transaction markers too

    def seek(self, offset: int) -> None:
        """Not before the topic exists: asking for it could make the broker create it, with the wrong settings."""
        self._consumer.assign([self._partition])
        self._consumer.seek(self._partition, offset)
        self.next_offset = offset

    def poll(self) -> list[Record]:
        records: list[Record] = poll(self._consumer, self._partition.topic, _POLL_RECORDS).get(self._partition, [])
        with faults(f"reading {self._partition.topic}"):
            self.next_offset = self._consumer.position(self._partition, timeout_ms=0)
        return records


@contextmanager
def open_follower(settings: KafkaSettings, topic: str, partition: int) -> Iterator[Follower]:
    with clients.consumer(settings, max_partition_fetch_bytes=4 << 20) as consumer:
        yield Follower(consumer, topic, partition)

"""Reading the granule topic with no group. The position lives in the store, so any number of stores can follow."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from kafka import TopicPartition

from fifg_stream.broker import clients
from fifg_stream.broker.settings import KafkaSettings

GRANULE_PARTITION = 0


class Follower:
    def __init__(self, consumer: Any, topic: str, offset: int) -> None:
        self._consumer = consumer
        self._partition = TopicPartition(topic, GRANULE_PARTITION)
        self.next_offset = offset  # past transaction markers too
        consumer.assign([self._partition])
        consumer.seek(self._partition, offset)

    def poll(self) -> list[tuple[int, bytes]]:
        """The next records, as offset and value."""
        with clients.faults(f"reading {self._partition.topic}"):
            records = self._consumer.poll(clients.POLL_MS).get(self._partition, [])
            self.next_offset = self._consumer.position(self._partition, timeout_ms=0)
        return [(record.offset, record.value or b"") for record in records]


@contextmanager
def open_follower(settings: KafkaSettings, offset: int) -> Iterator[Follower]:
    with clients.consumer(settings, max_poll_records=1000, max_partition_fetch_bytes=4 << 20) as consumer:
        yield Follower(consumer, settings.granule_topic, offset)

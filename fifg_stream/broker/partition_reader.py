"""Reading a partition with no consumer group, and finding the way past a record batch that cannot be parsed."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from kafka import TopicPartition, errors

from fifg_stream.broker import clients
from fifg_stream.broker.kafka_errors import KafkaAction, UnreadableRecordError, translate_errors
from fifg_stream.broker.settings import KafkaSettings, PartitionName
from fifg_stream.errors import TransientError, UnexplainedError
from fifg_stream.records.reader import Record

_LONGEST_SEARCH_S = 10
_POLL_RECORDS = 1000


class CorruptBatchError(UnreadableRecordError):
    """A record batch cannot be parsed. kafka-python does not say in which partition.

    The consumer must then be moved past the batch or closed. Otherwise its next poll spins for ever.
    """


def poll(consumer: Any, action: KafkaAction, max_records: int) -> dict[Any, list[Any]]:
    """Poll a consumer once, and raise any failure as one of our errors."""
    with translate_errors(action):
        try:
            return dict(consumer.poll(clients.POLL_MS, max_records))
        except errors.CorruptRecordError as error:
            raise CorruptBatchError(f"{action.description}: a record batch cannot be parsed") from error
        except errors.KafkaError:
            raise
        except Exception as error:
            raise UnexplainedError(f"{action.description}: kafka-python failed with {error!r}") from error


def first_readable_offset(settings: KafkaSettings, name: PartitionName, offset: int) -> int:
    """Return the first offset from which a record can be read: `offset`, unless that lies in a damaged batch."""
    deadline_s = time.monotonic() + _LONGEST_SEARCH_S
    partition = TopicPartition(*name)
    action = KafkaAction(f"reading {name}", "Read", name.topic)
    one_batch_at_a_time = {"max_partition_fetch_bytes": 1, "fetch_min_bytes": 1}
    with clients.consumer(settings, **one_batch_at_a_time) as consumer, translate_errors(action):
        consumer.assign([partition])
        end = consumer.end_offsets([partition])[partition]
        while time.monotonic() < deadline_s:
            consumer.seek(partition, offset)
            if _can_read_next(consumer, partition, end, action, settings.timeouts.request_s):
                break
            offset += 1
    return offset


def _can_read_next(consumer: Any, partition: Any, end: int, action: KafkaAction, timeout_s: float) -> bool:
    """Return False if the batch at the consumer's position cannot be parsed."""
    deadline_s = time.monotonic() + timeout_s
    try:
        while consumer.position(partition) < end and not poll(consumer, action, 1):
            if time.monotonic() > deadline_s:
                raise TransientError(f"{action.description}: no answer from Kafka")
    except CorruptBatchError:
        return False
    return True


class PartitionReader:
    """A reader of one partition. Its caller keeps the position, so any number of stores can follow one topic."""

    def __init__(self, consumer: Any, topic: str, partition: int) -> None:
        self._consumer = consumer
        self._partition = TopicPartition(topic, partition)
        self._action = KafkaAction(f"reading {topic}", "Read", topic)
        self.next_offset = 0  # moves past transaction markers too

    def seek(self, offset: int) -> None:
        """Read from `offset` on. Call this before the first poll."""
        self._consumer.assign([self._partition])
        self._consumer.seek(self._partition, offset)
        self.next_offset = offset

    def poll(self) -> list[Record]:
        """Return the next committed records, or none after a short wait."""
        polled = poll(self._consumer, self._action, _POLL_RECORDS).get(self._partition, [])
        with translate_errors(self._action):
            self.next_offset = self._consumer.position(self._partition, timeout_ms=0)
        return [record for record in polled if isinstance(record, Record)]


@contextmanager
def open_partition_reader(settings: KafkaSettings, topic: str, partition: int) -> Iterator[PartitionReader]:
    """Open a reader of one partition."""
    with clients.consumer(settings, max_partition_fetch_bytes=4 << 20) as consumer:
        yield PartitionReader(consumer, topic, partition)

"""Record batches that cannot be parsed. After one, kafka-python spins for ever unless it is moved on."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from kafka import TopicPartition, errors

from fifg_stream.broker import clients
from fifg_stream.broker.kafka_errors import Action, UnreadableRecordError, translate_errors
from fifg_stream.broker.settings import KafkaSettings, PartitionName
from fifg_stream.errors import TransientError, UnexplainedError
from fifg_stream.records.reader import Record

_LONGEST_SEARCH_S = 10


class CorruptBatchError(UnreadableRecordError):
    """Which partition it was, the client does not say."""


def poll(consumer: Any, reading: Action, max_records: int) -> dict[Any, list[Any]]:
    with translate_errors(reading):
        try:
            return dict(consumer.poll(clients.POLL_MS, max_records))
        except errors.CorruptRecordError as error:
            raise CorruptBatchError(f"{reading.description}: a record batch cannot be parsed") from error
        except errors.KafkaError:
            raise
        except Exception as error:
            raise UnexplainedError(f"{reading.description}: kafka-python failed with {error!r}") from error


def first_readable_offset(settings: KafkaSettings, name: PartitionName, offset: int) -> int:
    """Return the first offset from which a record can be read: `offset`, unless it lies in a damaged batch."""
    deadline_s = time.monotonic() + _LONGEST_SEARCH_S
    partition, reading = TopicPartition(*name), Action(f"reading {name}", "Read", name.topic)
    one_batch_at_a_time = {"max_partition_fetch_bytes": 1, "fetch_min_bytes": 1}
    with clients.consumer(settings, **one_batch_at_a_time) as consumer, translate_errors(reading):
        consumer.assign([partition])
        end = consumer.end_offsets([partition])[partition]
        while time.monotonic() < deadline_s:
            consumer.seek(partition, offset)
            if _can_read_on(consumer, partition, end, reading, settings.timeouts.request_s):
                break
            offset += 1
    return offset


def _can_read_on(consumer: Any, partition: Any, end: int, reading: Action, timeout_s: float) -> bool:
    deadline_s = time.monotonic() + timeout_s
    try:
        while consumer.position(partition) < end and not poll(consumer, reading, 1):
            if time.monotonic() > deadline_s:
                raise TransientError(f"{reading.description}: no answer from Kafka")
    except CorruptBatchError:
        return False
    return True


_POLL_RECORDS = 1000


class PartitionReader:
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
        with translate_errors(self._reading):
            self.next_offset = self._consumer.position(self._partition, timeout_ms=0)
        return [record for record in polled if isinstance(record, Record)]


@contextmanager
def open_partition_reader(settings: KafkaSettings, topic: str, partition: int) -> Iterator[PartitionReader]:
    with clients.consumer(settings, max_partition_fetch_bytes=4 << 20) as consumer:
        yield PartitionReader(consumer, topic, partition)

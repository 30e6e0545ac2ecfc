"""Record batches that kafka-python cannot parse. After one, it spins for ever unless it is moved on."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from kafka import TopicPartition, errors

from fifg_stream.broker import clients
from fifg_stream.broker.faults import CannotReadOn, faults
from fifg_stream.broker.settings import KafkaSettings
from fifg_stream.errors import PassingFault

_LONGEST_SEARCH_S = 10


class Unparsed(CannotReadOn):
    """Which partition it was, the client does not say."""

    @property
    def is_empty_marker(self) -> bool:
        """Compaction can leave a transaction marker with no record in it, which is harmless."""
        return isinstance(self.__cause__, RuntimeError) and isinstance(self.__cause__.__context__, StopIteration)


def poll(consumer: Any, topic: str, max_records: int) -> dict[Any, list[Any]]:
    with faults(f"reading {topic}"):
        try:
            return dict(consumer.poll(clients.POLL_MS, max_records))
        except Exception as error:
            if isinstance(error, errors.KafkaError) and not isinstance(error, errors.CorruptRecordError):
                raise
            raise Unparsed(f"reading {topic}: a record batch cannot be parsed") from error


def past_markers(settings: KafkaSettings, topic: str, partition: int, offset: int) -> int:
    """The offset of the next record of any kind, or the end. So no basket is passed."""
    with _probe(settings, topic, partition, committed=False) as probe:  # which does not look inside markers
        return probe.next_record(offset)


def past_damage(settings: KafkaSettings, topic: str, partition: int, offset: int) -> int:
    """The first offset from which a record can be read: `offset`, unless it lies in a damaged batch."""
    deadline_s = time.monotonic() + _LONGEST_SEARCH_S
    with _probe(settings, topic, partition, committed=True) as probe:
        while time.monotonic() < deadline_s:
            try:
                probe.next_record(offset)
                break
            except Unparsed as error:
                if error.is_empty_marker:
                    break
                offset += 1
    return offset


class _Probe:
    def __init__(self, consumer: Any, partition: Any) -> None:
        self._consumer = consumer
        self._partition = partition
        consumer.assign([partition])
        self._end = consumer.end_offsets([partition])[partition]

    def next_record(self, offset: int) -> int:
        consumer, partition = self._consumer, self._partition
        consumer.seek(partition, offset)
        deadline_s = time.monotonic() + clients.REQUEST_TIMEOUT_MS / 1000
        while (reached := int(consumer.position(partition))) < self._end:
            if records := poll(consumer, partition.topic, 1).get(partition):
                return int(records[0].offset)
            if time.monotonic() > deadline_s:
                raise PassingFault(f"reading {partition.topic}[{partition.partition}]: no answer from Kafka")
        return reached


@contextmanager
def _probe(settings: KafkaSettings, topic: str, partition: int, *, committed: bool) -> Iterator[_Probe]:
    """It fetches one batch at a time."""
    with (
        clients.consumer(settings, committed=committed, max_partition_fetch_bytes=1, fetch_min_bytes=1) as consumer,
        faults(f"reading {topic}[{partition}]"),
    ):
        yield _Probe(consumer, TopicPartition(topic, partition))

"""Record batches that cannot be parsed. After one, kafka-python spins for ever unless it is moved on."""

import time
from typing import Any

from kafka import TopicPartition, errors

from fifg_stream.broker import clients
from fifg_stream.broker.faults import Action, CannotReadOn, faults
from fifg_stream.broker.settings import KafkaSettings, PartitionName
from fifg_stream.errors import TransientError, UnexplainedError

_LONGEST_SEARCH_S = 10


class Unparsed(CannotReadOn):
    """Which partition it was, the client does not say."""


def poll(consumer: Any, reading: Action, max_records: int) -> dict[Any, list[Any]]:
    with faults(reading):
        try:
            return dict(consumer.poll(clients.POLL_MS, max_records))
        except errors.CorruptRecordError as error:
            raise Unparsed(f"{reading.doing}: a record batch cannot be parsed") from error
        except errors.KafkaError:
            raise
        except Exception as error:
            raise UnexplainedError(f"{reading.doing}: kafka-python failed with {error!r}") from error


def past_damage(settings: KafkaSettings, name: PartitionName, offset: int) -> int:
    """Return the first offset from which a record can be read: `offset`, unless it lies in a damaged batch."""
    deadline_s = time.monotonic() + _LONGEST_SEARCH_S
    partition, reading = TopicPartition(*name), Action(f"reading {name}", "Read", name.topic)
    one_batch_at_a_time = {"max_partition_fetch_bytes": 1, "fetch_min_bytes": 1}
    with clients.consumer(settings, **one_batch_at_a_time) as consumer, faults(reading):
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
                raise TransientError(f"{reading.doing}: no answer from Kafka")
    except Unparsed:
        return False
    return True

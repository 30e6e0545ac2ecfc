"""Getting past an empty transaction marker, which compaction can leave in a topic.

kafka-python raises on one under `read_committed`, and reads past it under `read_uncommitted`.
"""

import time
from typing import Any

from fifg_stream.broker import clients
from fifg_stream.broker.settings import KafkaSettings
from fifg_stream.errors import PassingFault


def is_empty_marker(error: Exception) -> bool:
    return isinstance(error, RuntimeError) and isinstance(error.__context__, StopIteration)


def past_markers(settings: KafkaSettings, offsets: dict[Any, int]) -> dict[Any, int]:
    """Each partition's offset, moved up to its next record of any kind, or to its end. So no basket is passed."""
    with clients.consumer(settings, committed=False, max_poll_records=1) as consumer:
        consumer.assign(list(offsets))
        for partition, offset in offsets.items():
            consumer.seek(partition, offset)
        ends = consumer.end_offsets(list(offsets))
        found: dict[Any, int] = {}
        deadline_s = time.monotonic() + clients.REQUEST_TIMEOUT_MS / 1000
        while time.monotonic() < deadline_s:
            polled = consumer.poll(clients.POLL_MS)
            for partition in offsets.keys() - found.keys():
                reached = consumer.position(partition)
                if partition in polled or reached >= ends[partition]:
                    found[partition] = polled[partition][0].offset if partition in polled else reached
                    consumer.pause(partition)
            if len(found) == len(offsets):
                return found
    raise PassingFault(f"reading past a transaction marker in {settings.topic}: no answer from Kafka")

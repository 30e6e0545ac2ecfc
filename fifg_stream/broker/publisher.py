"""Publishing records in order, with bounded memory."""

from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from fifg_stream.broker import clients
from fifg_stream.broker.faults import faults
from fifg_stream.broker.settings import KafkaSettings

_DELIVERY_TIMEOUT_S = 30
_MAX_UNSENT_BYTES = 8 << 20  # kafka-python's producer has no cap of its own
_RECORD_OVERHEAD_BYTES = 500


class Publisher:
    def __init__(self, producer: Any, topic: str) -> None:
        self._producer = producer
        self._topic = topic
        self._doing = f"publishing to {topic}"
        self._unsent: deque[tuple[Any, int, int]] = deque()
        self._unsent_bytes = 0
        self.delivered = 0  # the total weight of the records that the broker has acknowledged

    def send(self, value: bytes, partition: int | None, *, key: bytes | None = None, weight: int = 1) -> None:
        size = len(value) + _RECORD_OVERHEAD_BYTES
        with faults(self._doing):
            self._unsent.append((self._producer.send(self._topic, value, key, partition=partition), size, weight))
            self._unsent_bytes += size
            self._settle(_MAX_UNSENT_BYTES)

    def flush(self) -> None:
        with faults(self._doing):
            self._settle(0)

    def _settle(self, most_bytes: int) -> None:
        while self._unsent and (self._unsent_bytes > most_bytes or self._unsent[0][0].is_done):
            future, size, weight = self._unsent.popleft()
            self._unsent_bytes -= size
            future.get(_DELIVERY_TIMEOUT_S)
            self.delivered += weight


@contextmanager
def open_publisher(settings: KafkaSettings, topic: str) -> Iterator[Publisher]:
    with clients.producer(settings, linger_ms=10, delivery_timeout_ms=1000 * _DELIVERY_TIMEOUT_S) as producer:
        yield Publisher(producer, topic)

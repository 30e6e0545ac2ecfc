"""Publishing records in order, with bounded memory."""

from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from fifg_stream.broker import clients
from fifg_stream.broker.kafka_errors import Action, translate_errors
from fifg_stream.broker.settings import KafkaSettings

_MAX_UNSENT_BYTES = 8 << 20  # kafka-python's producer has no cap of its own
_RECORD_OVERHEAD_BYTES = 500


class Publisher:
    def __init__(self, producer: Any, topic: str, timeout_s: float) -> None:
        self._producer = producer
        self._topic = topic
        self._timeout_s = timeout_s
        self._publishing = Action(f"publishing to {topic}", "Write", topic)
        self._unsent: deque[tuple[Any, int, int]] = deque()
        self._unsent_bytes = 0
        self.delivered = 0  # the total weight of the records that the broker has acknowledged

    def send(self, value: bytes, partition: int | None, *, key: bytes | None = None, weight: int = 1) -> None:
        size = len(value) + _RECORD_OVERHEAD_BYTES
        with translate_errors(self._publishing):
            self._unsent.append((self._producer.send(self._topic, value, key, partition=partition), size, weight))
            self._unsent_bytes += size
            self._settle(_MAX_UNSENT_BYTES)

    def flush(self) -> None:
        with translate_errors(self._publishing):
            self._settle(0)

    def _settle(self, most_bytes: int) -> None:
        while self._unsent and (self._unsent_bytes > most_bytes or self._unsent[0][0].is_done):
            future, size, weight = self._unsent.popleft()
            self._unsent_bytes -= size
            future.get(self._timeout_s)
            self.delivered += weight


@contextmanager
def open_publisher(settings: KafkaSettings, topic: str) -> Iterator[Publisher]:
    timeout_s = 3 * settings.timeouts.request_s
    with clients.producer(settings, linger_ms=10, delivery_timeout_ms=clients.milliseconds(timeout_s)) as producer:
        yield Publisher(producer, topic, timeout_s)

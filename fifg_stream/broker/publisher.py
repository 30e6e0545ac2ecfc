"""Publishing records in order, with bounded memory."""

from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from fifg_stream.broker import clients
from fifg_stream.broker.kafka_errors import KafkaAction, translate_errors
from fifg_stream.broker.settings import KafkaSettings

_MAX_UNACKED_BYTES = 8 << 20  # kafka-python's producer has no cap of its own
_RECORD_OVERHEAD_BYTES = 500


class Publisher:
    """A producer for one topic. It blocks while too many bytes are waiting for the broker's acknowledgement."""

    def __init__(self, producer: Any, topic: str, timeout_s: float) -> None:
        self._producer = producer
        self._topic = topic
        self._timeout_s = timeout_s
        self._action = KafkaAction(f"publishing to {topic}", "Write", topic)
        self._unacked: deque[tuple[Any, int, int]] = deque()  # each record's future, size and weight
        self._unacked_bytes = 0
        self.delivered = 0  # the total weight of the records that the broker has acknowledged

    def send(self, value: bytes, partition: int | None, *, key: bytes | None = None, weight: int = 1) -> None:
        """Queue a record. Its `weight` is added to `delivered` once the broker has acknowledged it."""
        size = len(value) + _RECORD_OVERHEAD_BYTES
        with translate_errors(self._action):
            self._unacked.append((self._producer.send(self._topic, value, key, partition=partition), size, weight))
            self._unacked_bytes += size
            self._collect_acks(_MAX_UNACKED_BYTES)

    def flush(self) -> None:
        """Wait until the broker has acknowledged every record."""
        with translate_errors(self._action):
            self._collect_acks(0)

    def _collect_acks(self, max_unacked_bytes: int) -> None:
        """Count the acknowledged records, oldest first, and wait until at most `max_unacked_bytes` remain."""
        while self._unacked and (self._unacked_bytes > max_unacked_bytes or self._unacked[0][0].is_done):
            future, size, weight = self._unacked.popleft()
            self._unacked_bytes -= size
            future.get(self._timeout_s)
            self.delivered += weight


@contextmanager
def open_publisher(settings: KafkaSettings, topic: str) -> Iterator[Publisher]:
    """Open a publisher. Closing it drops unsent records, so call `flush` first."""
    timeout_s = 3 * settings.timeouts.request_s
    with clients.producer(settings, linger_ms=10, delivery_timeout_ms=clients.milliseconds(timeout_s)) as producer:
        yield Publisher(producer, topic, timeout_s)

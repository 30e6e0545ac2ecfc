"""Asks the cluster questions, and keeps asking while its brokers come and go."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

from fifg_stream.broker import clients
from fifg_stream.broker.kafka_errors import Action, call_with_timeout
from fifg_stream.broker.settings import KafkaSettings
from fifg_stream.errors import TransientError

Value = TypeVar("Value")

_PAUSE_S = 0.1
_TRIES_TO_REACH_A_BROKER = 5


class RetryingAdmin:
    def __init__(self, client: Any, settings: KafkaSettings) -> None:
        self._client = client
        self._timeouts = settings.timeouts

    def ask(self, action: Action, call: Callable[[Any], Value]) -> Value:
        """Return what `call` makes of kafka-python's admin client. It may be called more than once."""
        deadline_s = time.monotonic() + self._timeouts.failover_s
        while True:
            try:
                return call_with_timeout(self._timeouts.failover_s, action, lambda: call(self._client))
            except TransientError:
                if time.monotonic() > deadline_s or not self._relearn_cluster():
                    raise

    def live_brokers(self) -> list[int]:
        return [broker.node_id for broker in self._client._manager.cluster.brokers()]

    def count_brokers(self) -> int:
        """Include those that are down, where Kafka can say. Before 4.0, the client's `describe_cluster` fails."""
        if self._client._manager.broker_version < (4, 0):
            return len(self.live_brokers())
        return len(self.ask(Action("listing the brokers"), lambda client: client.describe_cluster()["brokers"]))

    def _relearn_cluster(self) -> bool:
        """Replace what the client remembers of brokers and their roles. Return False if no broker answers."""
        manager = self._client._manager
        self._client._controller_id = None
        manager.cluster._coordinators.clear()
        for _ in range(_TRIES_TO_REACH_A_BROKER):
            time.sleep(_PAUSE_S)
            with suppress(TransientError):
                call_with_timeout(self._timeouts.connect_s, Action("listing the brokers"), self._refresh_metadata)
                return True
        return False

    def _refresh_metadata(self) -> None:
        manager = self._client._manager
        manager.run(manager.cluster.refresh_metadata)


@contextmanager
def open_admin(settings: KafkaSettings) -> Iterator[RetryingAdmin]:
    with clients.admin(settings) as client:
        yield RetryingAdmin(client, settings)

"""The connections under each of kafka-python's clients, changed so that a broker which is down holds nothing up."""

import time
from typing import Any

from kafka import errors
from kafka.net import KafkaNetClient

from fifg_stream.broker.settings import KafkaSettings

RETRY_MS = 20


class Network(KafkaNetClient):  # type: ignore[misc]
    def __init__(self, settings: KafkaSettings, **config: Any) -> None:
        connect_ms = config["bootstrap_timeout_ms"]
        limits = {
            "socket_connection_setup_timeout_ms": connect_ms,
            "socket_connection_setup_timeout_max_ms": connect_ms,
        }
        super().__init__(**config | limits)
        self._settings = settings
        self.cluster.config["allow_auto_create_topics"] = False  # the clients take this setting, but ignore it
        self.cluster.add_listener(self._note_brokers)

    def await_ready(self, node_id: Any, timeout_ms: float = 30_000) -> bool:
        """Say that a broker is down, and do not raise. The producer would drop its request, and wait for ever."""
        try:
            return bool(super().await_ready(node_id, timeout_ms))
        except (errors.KafkaConnectionError, errors.UnknownBrokerIdError):
            self.cluster.request_update()
            time.sleep(RETRY_MS / 1000)  # the producer asks again at once
            return False

    def _note_brokers(self, cluster: Any) -> None:
        """Remember the brokers that the cluster lists, and hang up on any other: a dead machine never would."""
        listed = [_address(broker) for broker in cluster.brokers()]
        self._settings.known_servers[:] = listed
        for node_id, connection in list(self._manager._conns.items()):
            broker = cluster.broker_metadata(node_id)
            if not cluster.is_bootstrap(node_id) and (broker is None or _address(broker) not in listed):
                connection.close(errors.KafkaConnectionError(f"the cluster no longer lists broker {node_id}"))


def _address(broker: Any) -> str:
    return f"[{broker.host}]:{broker.port}" if ":" in broker.host else f"{broker.host}:{broker.port}"

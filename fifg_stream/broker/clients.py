"""Building and closing kafka-python's clients."""

import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import partial
from typing import Any

from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer, errors
from kafka.net import KafkaNetClient

from fifg_stream.broker.batches import FetchedRecords
from fifg_stream.broker.connecting import connecting
from fifg_stream.broker.faults import Action, within
from fifg_stream.broker.settings import KafkaSettings
from fifg_stream.errors import FifgError

POLL_MS = 200
_RETRY_MS = 20
_CLOSE_TIMEOUT_S = 2


class _Network(KafkaNetClient):  # type: ignore[misc]
    """The connections under any of the clients."""

    def await_ready(self, node_id: Any, timeout_ms: float = 30_000) -> bool:
        """Say that a broker is down, and do not raise. The producer would drop its request, and wait for ever."""
        try:
            return bool(super().await_ready(node_id, timeout_ms))
        except (errors.KafkaConnectionError, errors.UnknownBrokerIdError):
            self.cluster.request_update()
            time.sleep(_RETRY_MS / 1000)  # the producer asks again at once
            return False


def admin(settings: KafkaSettings) -> AbstractContextManager[Any]:
    return _open(KafkaAdminClient, settings, lambda client: client.close())


@contextmanager
def consumer(settings: KafkaSettings, **config: Any) -> Iterator[Any]:
    """Its polls return the `Record` and `Hole` objects of `batches.py`."""
    with _open(
        KafkaConsumer,
        settings,
        lambda client: client.close(autocommit=False, timeout_ms=1000),
        isolation_level="read_committed",
        auto_offset_reset="none",  # "earliest" would silently skip what retention has removed
        enable_auto_commit=False,
        fetch_max_wait_ms=POLL_MS // 2,
        metrics_enabled=False,
        **{"fetch_min_bytes": 64 << 10} | config,
    ) as client:
        client._fetcher.PartitionRecords = FetchedRecords
        yield client


def producer(settings: KafkaSettings, **config: Any) -> AbstractContextManager[Any]:
    return _open(
        KafkaProducer,
        settings,
        _close_producer,
        enable_idempotence=True,
        batch_size=256 << 10,
        max_block_ms=milliseconds(settings.timeouts.request_s),
        metrics_enabled=False,
        **config,
    )


def network(settings: KafkaSettings) -> AbstractContextManager[Any]:
    """For a request that none of the three clients has a call for."""

    def connected(kafka_client: Callable[..., Any], **config: Any) -> Any:
        (client := kafka_client(**config)).check_version(timeout_ms=config["bootstrap_timeout_ms"])
        return client

    return _open(connected, settings, lambda client: client.close())


def milliseconds(seconds: float) -> int:
    return round(1000 * seconds)


def _close_producer(client: Any) -> None:
    """With records still unsent, `close` alone would raise and leave the producer sending them."""
    client._sender.force_close()
    client.close(timeout=0)


@contextmanager
def _open(kind: Any, settings: KafkaSettings, close: Callable[[Any], None], **config: Any) -> Iterator[Any]:
    """Closing delivers nothing more, and does not wait on a broker that is down."""
    with connecting(settings):
        client = _connect(kind, settings, **config)
    try:
        yield client
    finally:
        with suppress(FifgError):
            within(_CLOSE_TIMEOUT_S, Action("closing"), lambda: close(client))


def _connect(kind: Any, settings: KafkaSettings, **config: Any) -> Any:
    networks = []

    def new_network(**arguments: Any) -> Any:
        network = _Network(**arguments)
        networks.append(network)
        network.cluster.config["allow_auto_create_topics"] = False  # the clients take this setting, but ignore it
        network.cluster.add_listener(partial(_note_brokers, settings))
        return network

    timeouts = settings.timeouts
    try:
        return kind(
            bootstrap_servers=list(settings.known_servers or settings.servers),
            client_id="fifg",
            kafka_client=new_network,
            bootstrap_timeout_ms=milliseconds(timeouts.connect_s),
            request_timeout_ms=milliseconds(timeouts.request_s),
            metadata_max_age_ms=milliseconds(timeouts.check_s),  # how soon a new partition or broker is noticed
            reconnect_backoff_max_ms=1000,
            retry_backoff_ms=_RETRY_MS,
            **settings.security,
            **config,
        )
    except Exception:
        for left in networks:  # or their threads and sockets would stay, and a long outage would use them all up
            left.close()
        settings.known_servers[:] = {*settings.known_servers, *settings.servers}  # the brokers may all have moved
        raise


def _note_brokers(settings: KafkaSettings, cluster: Any) -> None:
    hosts_and_ports = [(broker.host, broker.port) for broker in cluster.brokers()]
    settings.known_servers[:] = [
        f"[{host}]:{port}" if ":" in host else f"{host}:{port}" for host, port in hosts_and_ports
    ]

"""Building and closing kafka-python's clients."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import Any

from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer
from kafka.net import KafkaNetClient

from fifg_stream.broker.connecting import connecting
from fifg_stream.broker.faults import within
from fifg_stream.broker.settings import KafkaSettings
from fifg_stream.errors import FifgError

REQUEST_TIMEOUT_MS = 10_000
POLL_MS = 200
_CLOSE_TIMEOUT_S = 2


def admin(settings: KafkaSettings) -> AbstractContextManager[Any]:
    return _open(KafkaAdminClient, settings, lambda client: client.close())


def consumer(settings: KafkaSettings, *, committed: bool = True, **config: Any) -> AbstractContextManager[Any]:
    return _open(
        KafkaConsumer,
        settings,
        lambda client: client.close(autocommit=False, timeout_ms=1000),
        isolation_level="read_committed" if committed else "read_uncommitted",
        auto_offset_reset="none",  # "earliest" would silently skip what retention has removed
        enable_auto_commit=False,
        allow_auto_create_topics=False,
        fetch_max_wait_ms=POLL_MS // 2,
        metadata_max_age_ms=5000,  # how soon a new partition is noticed
        metrics_enabled=False,
        **{"fetch_min_bytes": 64 << 10} | config,
    )


def producer(settings: KafkaSettings, **config: Any) -> AbstractContextManager[Any]:
    return _open(
        KafkaProducer,
        settings,
        lambda client: client.close(timeout=0),
        enable_idempotence=True,
        allow_auto_create_topics=False,
        batch_size=256 << 10,
        max_block_ms=REQUEST_TIMEOUT_MS,
        metrics_enabled=False,
        **config,
    )


def network(settings: KafkaSettings) -> AbstractContextManager[Any]:
    """For a request that none of the three clients has a call for."""

    def connected(kafka_client: Callable[..., Any], **config: Any) -> Any:
        (client := kafka_client(**config)).check_version(timeout_ms=config["bootstrap_timeout_ms"])
        return client

    return _open(connected, settings, lambda client: client.close())


@contextmanager
def _open(kind: Any, settings: KafkaSettings, close: Callable[[Any], None], **config: Any) -> Iterator[Any]:
    """Closing delivers nothing more, and does not wait on a broker that is down."""
    with connecting(settings):
        client = _connect(kind, settings, **config)
    try:
        yield client
    finally:
        with suppress(FifgError):
            within(_CLOSE_TIMEOUT_S, "closing", lambda: close(client))


def _connect(kind: Any, settings: KafkaSettings, **config: Any) -> Any:
    """A client that fails to connect leaves its thread and sockets behind, which a long outage would use up."""
    networks = []

    def remembered(**arguments: Any) -> Any:
        networks.append(KafkaNetClient(**arguments))
        return networks[-1]

    try:
        return kind(
            bootstrap_servers=list(settings.servers),
            client_id="fifg",
            kafka_client=remembered,
            bootstrap_timeout_ms=1000 * settings.connect_timeout_s,
            request_timeout_ms=REQUEST_TIMEOUT_MS,
            reconnect_backoff_max_ms=1000,
            retry_backoff_ms=20,
            **settings.security,
            **config,
        )
    except Exception:
        for left in networks:
            left.close()
        raise

"""Opening and closing kafka-python's clients, with the settings that they all share."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import partial
from typing import Any

from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer, errors

from fifg_stream.broker.connections import RETRY_MS, NetworkClient, connection_error, first_to_answer
from fifg_stream.broker.kafka_errors import KafkaAction, call_with_timeout, translate_errors
from fifg_stream.broker.record_batches import FetchedRecords
from fifg_stream.broker.settings import KafkaSettings
from fifg_stream.errors import FifgError

POLL_MS = 200
_CLOSE_TIMEOUT_S = 2


def admin(settings: KafkaSettings) -> AbstractContextManager[Any]:
    """Return a context manager that opens a `KafkaAdminClient`."""
    return _open(KafkaAdminClient, settings, lambda client: client.close())


@contextmanager
def consumer(settings: KafkaSettings, **config: Any) -> Iterator[Any]:
    """Open a `KafkaConsumer` of committed records. Its polls return `Record` and `CompactedRange` objects."""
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
    """Return a context manager that opens an idempotent `KafkaProducer`."""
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


def milliseconds(seconds: float) -> int:
    """Return a time in whole milliseconds, as kafka-python's settings need it."""
    return round(1000 * seconds)


def _close_producer(client: Any) -> None:
    """Close a producer at once. With records unsent, `close` alone would raise and leave it sending them."""
    client._sender.force_close()
    client.close(timeout=0)


@contextmanager
def _open(kind: Any, settings: KafkaSettings, close: Callable[[Any], None], **config: Any) -> Iterator[Any]:
    """Open a client of class `kind`. Closing it delivers nothing more, and does not wait for a broker that is down."""

    def close_quietly(client: Any) -> None:
        with suppress(FifgError):
            call_with_timeout(_CLOSE_TIMEOUT_S, KafkaAction("closing"), lambda: close(client))

    failures: list[BaseException] = []
    with translate_errors(KafkaAction("connecting")):
        try:
            client = first_to_answer(settings, partial(_connect, kind, settings, config, failures), close_quietly)
        except (errors.KafkaTimeoutError, errors.SaslAuthenticationFailedError) as error:
            raise connection_error(settings, [*failures, error]) from None
    try:
        yield client
    finally:
        close_quietly(client)


def _connect(
    kind: Any, settings: KafkaSettings, config: dict[str, Any], failures: list[BaseException], server: str
) -> Any:
    """Return a client of class `kind` that has started from the one address `server`."""
    networks = []

    def new_network(**arguments: Any) -> Any:
        networks.append(NetworkClient(settings, failures, **arguments))
        return networks[-1]

    timeouts = settings.timeouts
    try:
        return kind(
            bootstrap_servers=[server],
            client_id="fifg",
            kafka_client=new_network,
            bootstrap_timeout_ms=milliseconds(timeouts.connect_s),
            request_timeout_ms=milliseconds(timeouts.request_s),
            metadata_max_age_ms=milliseconds(timeouts.check_s),  # how soon a new partition or broker is noticed
            reconnect_backoff_max_ms=1000,
            retry_backoff_ms=RETRY_MS,
            **settings.security,
            **config,
        )
    except Exception:
        for unused in networks:  # otherwise a long outage would use up the process's threads and sockets
            unused.close()
        raise

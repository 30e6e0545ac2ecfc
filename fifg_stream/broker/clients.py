"""Building kafka-python's clients, and turning its failures into ours."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import Any, TypeVar

from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer, errors

from fifg_stream.broker.settings import KafkaSettings
from fifg_stream.errors import BrokerFault, FifgError
from fifg_stream.stop import Stop

Value = TypeVar("Value")

REQUEST_TIMEOUT_MS = 10_000
POLL_MS = 200
_CONNECT_TIMEOUT_MS = 4000
_CLOSE_TIMEOUT_S = 2
_LONGEST_BACKOFF_S = 10

# New clients would only meet these again.
_LASTING = (
    errors.AuthorizationError,
    errors.IncompatibleBrokerVersion,
    errors.InvalidRecordError,
    errors.InvalidReplicationFactorError,
    errors.InvalidSessionTimeoutError,
    errors.InvalidTopicError,
    errors.InvalidTransactionTimeoutError,
    errors.KafkaConfigurationError,
    errors.MessageSizeTooLargeError,
    errors.PolicyViolationError,
    errors.RecordListTooLargeError,
    errors.UnsupportedCodecError,
    errors.UnsupportedVersionError,
)

log = logging.getLogger(__name__)


def admin(settings: KafkaSettings) -> AbstractContextManager[Any]:
    return _open(KafkaAdminClient, settings, lambda client: client.close())


def consumer(settings: KafkaSettings, **config: Any) -> AbstractContextManager[Any]:
    return _open(
        KafkaConsumer,
        settings,
        lambda client: client.close(autocommit=False, timeout_ms=1000),
        isolation_level="read_committed",
        auto_offset_reset="none",  # "earliest" would silently skip what retention has removed
        enable_auto_commit=False,
        allow_auto_create_topics=False,
        fetch_min_bytes=64 << 10,
        fetch_max_wait_ms=POLL_MS // 2,
        metadata_max_age_ms=30_000,
        metrics_enabled=False,
        **config,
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


@contextmanager
def _open(kind: Any, settings: KafkaSettings, close: Callable[[Any], None], **config: Any) -> Iterator[Any]:
    """Closing delivers nothing more, and does not wait on a broker that is down."""
    with faults("connecting"):
        client = _connect(kind, settings, **config)
    try:
        yield client
    finally:
        with suppress(FifgError):
            within(_CLOSE_TIMEOUT_S, "closing", lambda: close(client))


def _connect(kind: Any, settings: KafkaSettings, **config: Any) -> Any:
    try:
        return kind(
            bootstrap_servers=list(settings.servers),
            client_id="fifg",
            bootstrap_timeout_ms=_CONNECT_TIMEOUT_MS,
            request_timeout_ms=REQUEST_TIMEOUT_MS,
            reconnect_backoff_max_ms=1000,
            retry_backoff_ms=20,
            **config,
        )
    except errors.KafkaTimeoutError as error:
        raise BrokerFault(f"no Kafka broker answers at {','.join(settings.servers)}") from error


@contextmanager
def faults(doing: str) -> Iterator[None]:
    """Kafka's errors leave this block as a BrokerFault if trying again may help, and as a FifgError if not."""
    try:
        yield
    except errors.OffsetOutOfRangeError as error:
        where = ", ".join(f"offset {offset} of {tp.topic}[{tp.partition}]" for tp, offset in error.args[0].items())
        raise FifgError(f"{doing}: {where} is not on the broker: unread records may have been deleted") from error
    except errors.KafkaError as error:
        raise (FifgError if isinstance(error, _LASTING) else BrokerFault)(f"{doing}: {error}") from error


def within(seconds: float, doing: str, call: Callable[[], Value]) -> Value:
    """Several of the clients' calls block for as long as the broker is down. Past the deadline, leave them to it."""
    outcome: Future[Value] = Future()

    def run() -> None:
        try:
            outcome.set_result(call())
        except Exception as error:
            outcome.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    with faults(doing):
        try:
            return outcome.result(seconds)
        except TimeoutError:
            raise BrokerFault(f"{doing}: no answer from Kafka in {seconds:g} s") from None


def keep_trying(attempt: Callable[[], Value], stop: Stop) -> Value | None:
    """The one recovery path: after a passing fault, start `attempt` afresh from what was committed.

    Returns what it returns, or None if stopped first.
    """
    backoff_s = 0.0
    while not stop.requested:
        started = time.monotonic()
        try:
            return attempt()
        except BrokerFault as fault:
            was_healthy = time.monotonic() - started > 60
            backoff_s = 0.5 if was_healthy else min(max(0.5, 2 * backoff_s), _LONGEST_BACKOFF_S)
            log.warning("%s; %s", fault, "stopping" if stop.requested else f"trying again in {backoff_s:g} s")
            stop.wait(backoff_s)
    return None

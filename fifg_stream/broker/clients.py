"""Opening and closing kafka-python's clients: finding a broker that answers, and naming the cause when none does."""

import random
import ssl
import time
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import partial
from typing import Any

from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer, errors
from kafka.net import KafkaNetClient

from fifg_stream.broker.kafka_errors import Action, call_with_timeout, start_in_background, translate_errors
from fifg_stream.broker.record_batches import FetchedRecords
from fifg_stream.broker.settings import KafkaSettings
from fifg_stream.errors import FifgError, TransientError

POLL_MS = 200
_CLOSE_TIMEOUT_S = 2
_RETRY_MS = 20
_HEAD_START_S = 0.2
# The broker's own words are left out of these messages, because they could repeat the password that it was sent.
_SASL_REFUSALS = {
    errors.SaslAuthenticationFailedError: "refused the user name and password in --client-config",
    errors.UnsupportedSaslMechanismError: "does not offer the sasl.mechanism in --client-config",
    errors.IllegalSaslStateError: "does not use SASL: check security.protocol in --client-config",
}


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
            call_with_timeout(_CLOSE_TIMEOUT_S, Action("closing"), lambda: close(client))

    failures: list[BaseException] = []
    with translate_errors(Action("connecting")):
        try:
            client = _first_to_answer(settings, partial(_connect, kind, settings, config, failures), close_quietly)
        except (errors.KafkaTimeoutError, errors.SaslAuthenticationFailedError) as error:
            raise _connection_error(settings, [*failures, error]) from None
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
        networks.append(_NetworkClient(settings, failures, **arguments))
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
            retry_backoff_ms=_RETRY_MS,
            **settings.security,
            **config,
        )
    except Exception:
        for unused in networks:  # otherwise a long outage would use up the process's threads and sockets
            unused.close()
        raise


class _NetworkClient(KafkaNetClient):  # type: ignore[misc]
    """The network layer under each kafka-python client, changed so that a broker which is down holds nothing up.

    It appends to `failures` the cause of each connection that fails before the client has started. kafka-python itself
    only logs those causes, and then raises a timeout.
    """

    def __init__(self, settings: KafkaSettings, failures: list[BaseException], **config: Any) -> None:
        for limit in ("socket_connection_setup_timeout_ms", "socket_connection_setup_timeout_max_ms"):
            config[limit] = config["bootstrap_timeout_ms"]
        super().__init__(**config)
        self._settings = settings
        self.cluster.config["allow_auto_create_topics"] = False  # the clients take this setting, but ignore it
        self.cluster.add_listener(self._on_metadata)
        connect = self._manager._connect

        def connect_and_record_failure(broker: Any, connection: Any, **options: Any) -> Any:
            if not self._manager.bootstrapped:
                connection.close_future.add_errback(lambda error: failures.append(_root_cause(error, connection)))
            return connect(broker, connection, **options)

        self._manager._connect = connect_and_record_failure

    def await_ready(self, node_id: Any, timeout_ms: float = 30_000) -> bool:
        """Wait for a connection to a broker, and return False if the broker is down.

        The base class raises instead. The producer then drops its request, and waits for the answer for ever.
        """
        try:
            return bool(super().await_ready(node_id, timeout_ms))
        except (errors.KafkaConnectionError, errors.UnknownBrokerIdError):
            self.cluster.request_update()
            time.sleep(_RETRY_MS / 1000)  # the producer asks again at once
            return False

    def _on_metadata(self, cluster: Any) -> None:
        """Remember the brokers that the cluster lists, and disconnect from any other. A dead machine never hangs up."""
        listed = [_address(broker) for broker in cluster.brokers()]
        self._settings.known_servers[:] = listed
        for node_id, connection in list(self._manager._conns.items()):
            broker = cluster.broker_metadata(node_id)
            if not cluster.is_bootstrap(node_id) and (broker is None or _address(broker) not in listed):
                connection.close(errors.KafkaConnectionError(f"the cluster no longer lists broker {node_id}"))


def _first_to_answer(settings: KafkaSettings, connect: Callable[[str], Any], close: Callable[[Any], None]) -> Any:
    """Call `connect` on each broker's address, return the first client that connects, and `close` the others.

    Each address has a short head start on the next. Given them all at once, kafka-python would spend its whole timeout
    on one whose machine is off. If none connects, the first attempt's error is raised.
    """
    known = list(settings.known_servers)
    untried = deque(dict.fromkeys([*random.sample(known, len(known)), *settings.servers]))
    attempts: list[Future[Any]] = []
    while not any(map(_has_connected, attempts)) and (untried or not all(attempt.done() for attempt in attempts)):
        if untried:
            attempts.append(start_in_background(partial(connect, untried.popleft())))
        wait([attempt for attempt in attempts if not attempt.done()], _HEAD_START_S, FIRST_COMPLETED)
    chosen = next(filter(_has_connected, attempts), attempts[0])

    def close_unless_chosen(attempt: Future[Any]) -> None:
        if attempt is not chosen and _has_connected(attempt):
            close(attempt.result())

    for attempt in attempts:
        attempt.add_done_callback(close_unless_chosen)
    return chosen.result()


def _connection_error(settings: KafkaSettings, failures: list[BaseException]) -> FifgError:
    """Return the error to show when no broker could be reached. It names the most telling of the `failures`."""
    servers = ",".join(settings.servers)
    broker = f"the broker at {servers}"
    for kind, refusal in _SASL_REFUSALS.items():
        if kind in map(type, failures):
            return FifgError(f"{broker} {refusal}")
    for failure in failures:
        if isinstance(failure, ssl.SSLError) and failure.reason:
            # Python puts OpenSSL's message between a code and a source line: "[SSL: CODE] message (_ssl.c:1006)".
            message = str(failure).partition("] ")[2].rpartition(" (")[0]
            return TransientError(f"TLS with {broker} failed: {message}")
    if any(isinstance(failure, (ConnectionError, ssl.SSLError, errors.InvalidReceiveError)) for failure in failures):
        # A broker hangs up as it refuses a login, and its reason is often lost with the connection.
        login = ", sasl.mechanism and the user name and password" if "sasl_mechanism" in settings.security else ""
        return TransientError(f"{broker} closed the connection: check security.protocol{login} in --client-config")
    return TransientError(f"no Kafka broker answers at {servers}")


def _root_cause(error: BaseException, connection: Any) -> BaseException:
    """Return the socket's error that lies behind one of kafka-python's, or else `error` itself."""
    for cause in (error.__context__, *error.args):
        if isinstance(cause, OSError):
            return cause
    # kafka-python has one class for a connection that was refused and one that the broker closed. Only a connection
    # that was accepted has a parser.
    if isinstance(error, errors.KafkaConnectionError) and connection.parser:
        return ConnectionResetError()
    return error


def _has_connected(attempt: Future[Any]) -> bool:
    return attempt.done() and attempt.exception() is None


def _address(broker: Any) -> str:
    return f"[{broker.host}]:{broker.port}" if ":" in broker.host else f"{broker.host}:{broker.port}"

"""Connections to brokers: finding one that answers, naming the cause when none does, and coping with dead ones."""

import random
import ssl
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Future, wait
from functools import partial
from typing import Any

from kafka import errors
from kafka.net import KafkaNetClient

from fifg_stream.broker.kafka_errors import start_in_background
from fifg_stream.broker.settings import KafkaSettings
from fifg_stream.errors import FifgError, TransientError

RETRY_MS = 20
_HEAD_START_S = 0.2
# The broker's own words are left out of these messages, because they could repeat the password that it was sent.
_SASL_REFUSALS = {
    errors.SaslAuthenticationFailedError: "refused the user name and password in --client-config",
    errors.UnsupportedSaslMechanismError: "does not offer the sasl.mechanism in --client-config",
    errors.IllegalSaslStateError: "does not use SASL: check security.protocol in --client-config",
}


class NetworkClient(KafkaNetClient):  # type: ignore[misc]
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
        except errors.KafkaConnectionError, errors.UnknownBrokerIdError:
            self.cluster.request_update()
            time.sleep(RETRY_MS / 1000)  # the producer asks again at once
            return False

    def _on_metadata(self, cluster: Any) -> None:
        """Remember the brokers that the cluster lists, and disconnect from any other. A dead machine never hangs up."""
        listed = [_address(broker) for broker in cluster.brokers()]
        self._settings.known_servers[:] = listed
        for node_id, connection in list(self._manager._conns.items()):
            broker = cluster.broker_metadata(node_id)
            if not cluster.is_bootstrap(node_id) and (broker is None or _address(broker) not in listed):
                connection.close(errors.KafkaConnectionError(f"the cluster no longer lists broker {node_id}"))


def first_to_answer(settings: KafkaSettings, connect: Callable[[str], Any], close: Callable[[Any], None]) -> Any:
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


def connection_error(settings: KafkaSettings, failures: list[BaseException]) -> FifgError:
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

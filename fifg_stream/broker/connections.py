"""Finding a broker that answers, or the reason why none does."""

import logging
import random
import re
import time
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import contextmanager
from functools import partial
from typing import Any

from kafka import errors
from kafka.net import KafkaNetClient

from fifg_stream.broker.kafka_errors import Action, start_in_background, translate_errors
from fifg_stream.broker.settings import KafkaSettings
from fifg_stream.errors import FifgError, TransientError

_HEAD_START_S = 0.2


def first_to_answer(settings: KafkaSettings, connect: Callable[[str], Any], close: Callable[[Any], None]) -> Any:
    """Return a client from the first address that answers. Each has a short head start on the next.

    Given them all, kafka-python would spend its whole timeout on one whose machine is off.
    """
    known = list(settings.known_servers)
    untried = deque(dict.fromkeys([*random.sample(known, len(known)), *settings.servers]))
    attempts: list[Future[Any]] = []
    while untried or not all(attempt.done() for attempt in attempts):
        if untried:
            attempts.append(start_in_background(partial(connect, untried.popleft())))
        running = [attempt for attempt in attempts if not attempt.done()]
        wait(running, _HEAD_START_S, FIRST_COMPLETED)
        if any(map(_has_connected, attempts)):
            break
    chosen = next(filter(_has_connected, attempts), attempts[0])

    def discard(attempt: Future[Any]) -> None:
        if attempt is not chosen and _has_connected(attempt):
            close(attempt.result())

    for attempt in attempts:
        attempt.add_done_callback(discard)
    return chosen.result()


def _has_connected(attempt: Future[Any]) -> bool:
    return attempt.done() and attempt.exception() is None


class _RebalanceListener(logging.Handler):
    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self.heard: list[str] = []

    def emit(self, record: logging.LogRecord) -> None:
        self.heard.append(record.getMessage())


@contextmanager
def connecting(settings: KafkaSettings) -> Iterator[None]:
    """Name the cause of a failure to connect. kafka-python only logs it, and then raises a timeout."""
    listener, logger = _RebalanceListener(), logging.getLogger("kafka.net.manager")
    logger.addHandler(listener)
    try:
        with translate_errors(Action("connecting")):
            try:
                yield
            except (errors.KafkaTimeoutError, errors.SaslAuthenticationFailedError) as error:
                raise _cause(settings, "\n".join([*listener.heard, str(error)])) from None
    finally:
        logger.removeHandler(listener)


def _cause(settings: KafkaSettings, logged: str) -> FifgError:
    """The broker's own words are left out: they could repeat what it was sent."""
    servers = ",".join(settings.servers)
    broker = f"the broker at {servers}"
    if "SaslAuthenticationFailedError" in logged:
        return FifgError(f"{broker} refused the user name and password in --client-config")
    if "UnsupportedSaslMechanismError" in logged:
        return FifgError(f"{broker} does not offer the sasl.mechanism in --client-config")
    if "IllegalSaslStateError" in logged:
        return FifgError(f"{broker} does not use SASL: check security.protocol in --client-config")
    if tls := re.search(r"\[SSL: \w+\] (.*?) \(_ssl", logged):
        return TransientError(f"TLS with {broker} failed: {tls[1]}")
    if any(words in logged for words in ("disconnected", "reset by peer", "Handshake failed", "frame length")):
        # A broker hangs up as it refuses a login, and its reason is often lost with the connection.
        login = ", sasl.mechanism and the user name and password" if "sasl_mechanism" in settings.security else ""
        return TransientError(f"{broker} closed the connection: check security.protocol{login} in --client-config")
    return TransientError(f"no Kafka broker answers at {servers}")


RETRY_MS = 20


class NetworkClient(KafkaNetClient):  # type: ignore[misc]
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

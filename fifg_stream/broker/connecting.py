"""Finding a broker that answers, or the reason why none does."""

import logging
import random
import re
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import contextmanager
from functools import partial
from typing import Any

from kafka import errors

from fifg_stream.broker.faults import Action, faults, in_background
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
            attempts.append(in_background(partial(connect, untried.popleft())))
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


class _Listener(logging.Handler):
    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self.heard: list[str] = []

    def emit(self, record: logging.LogRecord) -> None:
        self.heard.append(record.getMessage())


@contextmanager
def connecting(settings: KafkaSettings) -> Iterator[None]:
    """Name the cause of a failure to connect. kafka-python only logs it, and then raises a timeout."""
    listener, logger = _Listener(), logging.getLogger("kafka.net.manager")
    logger.addHandler(listener)
    try:
        with faults(Action("connecting")):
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

"""Naming the cause of a failure to connect. kafka-python only logs it, and then raises a timeout."""

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager

from kafka import errors

from fifg_stream.broker.faults import Action, faults
from fifg_stream.broker.settings import KafkaSettings
from fifg_stream.errors import FifgError, PassingFault


class _Listener(logging.Handler):
    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self.heard: list[str] = []

    def emit(self, record: logging.LogRecord) -> None:
        self.heard.append(record.getMessage())


@contextmanager
def connecting(settings: KafkaSettings) -> Iterator[None]:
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
        return PassingFault(f"TLS with {broker} failed: {tls[1]}")
    if any(words in logged for words in ("disconnected", "reset by peer", "Handshake failed", "frame length")):
        # A broker hangs up as it refuses a login, and its reason is often lost with the connection.
        login = ", sasl.mechanism and the user name and password" if "sasl_mechanism" in settings.security else ""
        return PassingFault(f"{broker} closed the connection: check security.protocol{login} in --client-config")
    return PassingFault(f"no Kafka broker answers at {servers}")

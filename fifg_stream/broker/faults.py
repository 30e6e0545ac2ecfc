"""kafka-python's failures as ours: those that pass, and those that would only recur."""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from typing import TypeVar

from kafka import errors

from fifg_stream.errors import FifgError, NotAllowed, PassingFault

Value = TypeVar("Value")

_LASTING = (
    errors.IncompatibleBrokerVersion,
    errors.InvalidPartitionsError,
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


class CannotReadOn(PassingFault):
    """The broker is there, but the next record is gone or damaged."""


@contextmanager
def faults(doing: str) -> Iterator[None]:
    """Kafka's errors leave this block as a PassingFault if trying again may help, and as a FifgError if not."""
    try:
        yield
    except errors.OffsetOutOfRangeError as error:
        where = ", ".join(f"offset {offset} of {tp.topic}[{tp.partition}]" for tp, offset in error.args[0].items())
        raise CannotReadOn(f"{doing}: {where} is not on the broker") from error
    except (errors.KafkaConnectionError, errors.NodeNotReadyError) as error:
        raise PassingFault(f"{doing}: the connection to Kafka was lost") from error
    except errors.AuthorizationError as error:
        raise NotAllowed(f"{doing}: {error}") from error
    except errors.KafkaError as error:
        raise (FifgError if isinstance(error, _LASTING) else PassingFault)(f"{doing}: {error}") from error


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
            raise PassingFault(f"{doing}: no answer from Kafka in {seconds:g} s") from None

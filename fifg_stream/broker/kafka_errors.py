"""Translating kafka-python's errors into ours, which say whether a retry can help, and limiting how long calls wait."""

import re
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from kafka import errors

from fifg_stream.errors import FifgError, NotAllowed, TransientError, UnexplainedError

# A retry with new clients can get past these errors. Any error that is in neither this list nor the next would only
# happen again, so it stops the command.
_TRANSIENT = (
    errors.RetriableError,
    errors.BrokerNotAvailableError,
    errors.CommitFailedError,
    errors.IllegalGenerationError,
    errors.InvalidProducerEpochError,
    errors.InvalidProducerIdMappingError,
    errors.InvalidTxnStateError,
    errors.LogTruncationError,
    errors.MemberIdRequiredError,
    errors.OperationNotAttemptedError,
    errors.OutOfOrderSequenceNumberError,
    errors.ProducerFencedError,
    errors.RebalanceInProgressError,
    errors.TransactionAbortableError,
    errors.TransactionAbortedError,
    errors.TransactionCoordinatorFencedError,
    errors.UnknownBrokerIdError,
    errors.UnknownMemberIdError,
    errors.UnknownProducerIdError,
)
# These errors do not say whether a retry can help.
_UNEXPLAINED = (
    errors.KafkaError,
    errors.CorruptRecordError,
    errors.IllegalStateError,
    errors.InvalidReceiveError,
    errors.KafkaProtocolError,
    errors.UnknownError,
)
# What a user can do about some of the errors that stop a command.
_REMEDIES = {
    errors.GroupMaxSizeReachedError: "group {group} is full. Run fewer granulators, or raise group.max.size",
    errors.InconsistentGroupProtocolError: "another kind of program uses group {group}. Choose another --group",
    errors.InvalidGroupIdError: "Kafka does not take {group!r} as the name of a group. Choose another --group",
    errors.InvalidSessionTimeoutError: (
        "--session-timeout must lie between the broker's group.min.session.timeout.ms and group.max.session.timeout.ms"
    ),
    errors.InvalidTransactionTimeoutError: "--transaction-timeout is over the broker's transaction.max.timeout.ms",
    errors.MessageSizeTooLargeError: (
        "the records are larger than topic {topic} takes. Raise its max.message.bytes to 1048588, Kafka's default"
    ),
    errors.RecordListTooLargeError: "the records are larger than a segment of topic {topic}. Raise its segment.bytes",
    errors.UnsupportedCompressionTypeError: "Kafka must take zstd compression on topic {topic}, as it has since 2.1",
    errors.UnsupportedForMessageFormatError: "topic {topic} needs a message.format.version of 2.1 or later",
}


@dataclass(frozen=True)
class KafkaAction:
    """A request to Kafka, as an error message describes it."""

    description: str  # such as "reading transactions"
    operation: str = "Describe"  # the operation that Kafka's access rules must allow
    topic: str = ""
    group: str = ""


class UnreadableRecordError(TransientError):
    """The broker answers, but the next record is deleted or damaged."""


@contextmanager
def translate_errors(action: KafkaAction) -> Iterator[None]:
    """Raise the block's Kafka errors as `TransientError` if a retry may help, and as another `FifgError` if not."""
    try:
        yield
    except errors.KafkaError as error:
        raise _translate(error, action) from error


def raise_for_code(code: int, *details: Any, unless: Any = None) -> None:
    """Raise the error that a code in a broker's response stands for, `unless` it is of that class. 0 is no error."""
    kind = errors.for_code(code)
    if code and kind is not unless:
        raise kind(*details)


def start_in_background[Value](call: Callable[[], Value]) -> Future[Value]:
    """Start a call in a thread that the process does not wait for when it exits, and return the call's future."""
    outcome: Future[Value] = Future()

    def run() -> None:
        try:
            outcome.set_result(call())
        except Exception as error:
            outcome.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return outcome


def call_with_timeout[Value](seconds: float, action: KafkaAction, call: Callable[[], Value]) -> Value:
    """Return what `call` returns, with Kafka's errors translated. Raise `TransientError` if it takes over `seconds`.

    Several of kafka-python's calls block for as long as the broker is down. Such a call is left running in its thread.
    """
    outcome = start_in_background(call)
    with translate_errors(action):
        try:
            return outcome.result(seconds)
        except TimeoutError:
            raise TransientError(f"{action.description}: no answer from Kafka in {seconds:g} s") from None


def _translate(error: Any, action: KafkaAction) -> FifgError:
    """Return our error for one of kafka-python's."""
    description = action.description
    kind = _cause_class(error)
    if isinstance(error, errors.OffsetOutOfRangeError):
        where = ", ".join(f"offset {offset} of {tp.topic}[{tp.partition}]" for tp, offset in error.args[0].items())
        return UnreadableRecordError(f"{description}: {where} is not on the broker")
    if issubclass(kind, (errors.KafkaConnectionError, errors.NodeNotReadyError)):
        return TransientError(f"{description}: the connection to Kafka was lost")
    if issubclass(kind, errors.AuthorizationError):
        return NotAllowed(f"{description}: Kafka's access rules refuse it. Grant {_missing_right(error, kind, action)}")
    if issubclass(kind, _TRANSIENT):
        return TransientError(f"{description}: {error}")
    if kind in _UNEXPLAINED:
        return UnexplainedError(f"{description}: {error}")
    if kind in _REMEDIES:
        remedy = _REMEDIES[kind].format(topic=action.topic, group=action.group)
        return FifgError(f"{description}: {remedy} ({kind.__name__})")
    return FifgError(f"{description}: {error}")


def _cause_class(error: Any) -> Any:
    """Return the class of the error that caused `error`.

    The transactional producer reports most of the broker's errors as a plain `KafkaError` with the cause formatted into
    its message. It keeps neither the cause nor its code, so the class can be found only by its name. A test in
    test_kafka_python.py fails when that changes.
    """
    if type(error) is not errors.KafkaError:
        return type(error)
    named = [getattr(errors, name, None) for name in re.findall(r"\b\w+Error\b", str(error))]
    uninformative = (None, errors.KafkaError, errors.NoError, errors.OperationNotAttemptedError)
    return next((kind for kind in named if kind not in uninformative), errors.KafkaError)


def _missing_right(error: Any, kind: Any, action: KafkaAction) -> str:
    """Return the right that Kafka's access rules must grant, such as "Read on topic sales"."""
    refused = error.args[0] if error.args else None
    topics = ", ".join(sorted(refused)) if isinstance(refused, set) else action.topic
    resources = {
        errors.TopicAuthorizationFailedError: f"topic {topics}",
        errors.GroupAuthorizationFailedError: f"group {action.group}",
        errors.TransactionalIdAuthorizationFailedError: f"the transactional ids that begin with {action.group}-",
    }
    return f"{action.operation} on {resources.get(kind, 'the cluster')}"

"""Turns kafka-python's failures into ours: those that pass, and those that would only recur."""

import re
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

from kafka import errors

from fifg_stream.errors import FifgError, NotAllowed, TransientError, UnexplainedError

Value = TypeVar("Value")

# New clients can get past these. Any other error that has a name would come again, so it stops the command.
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
# These do not say whether they will pass.
_UNEXPLAINED = (
    errors.KafkaError,
    errors.CorruptRecordError,
    errors.IllegalStateError,
    errors.InvalidReceiveError,
    errors.KafkaProtocolError,
    errors.UnknownError,
)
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
class Action:
    """Something that is asked of Kafka, with what an error message needs to say about it."""

    description: str  # such as "reading transactions"
    operation: str = "Describe"  # the operation that Kafka's access rules must allow
    topic: str = ""
    group: str = ""


class UnreadableRecordError(TransientError):
    """The broker is there, but the next record is gone or damaged."""


@contextmanager
def translate_errors(action: Action) -> Iterator[None]:
    """Kafka's errors leave this block as a PassingFault if trying again may help, and as a FifgError if not."""
    try:
        yield
    except errors.KafkaError as error:
        raise _translated(error, action) from error


def start_in_background(call: Callable[[], Value]) -> Future[Value]:
    """Start a call in a thread that the process does not wait for when it exits."""
    outcome: Future[Value] = Future()

    def run() -> None:
        try:
            outcome.set_result(call())
        except Exception as error:
            outcome.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return outcome


def call_with_timeout(seconds: float, action: Action, call: Callable[[], Value]) -> Value:
    """Several of the clients' calls block for as long as the broker is down. Past the deadline, leave them to it."""
    outcome = start_in_background(call)
    with translate_errors(action):
        try:
            return outcome.result(seconds)
        except TimeoutError:
            raise TransientError(f"{action.description}: no answer from Kafka in {seconds:g} s") from None


def _translated(error: Any, action: Action) -> FifgError:
    description, kind = action.description, _kind_of(error)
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


def _kind_of(error: Any) -> Any:
    """Return the class of the error's cause. The producer wraps many causes in a plain KafkaError, as text."""
    if type(error) is not errors.KafkaError:
        return type(error)
    named = [getattr(errors, name, None) for name in re.findall(r"\b\w+Error\b", str(error))]
    says_nothing = (None, errors.KafkaError, errors.NoError, errors.OperationNotAttemptedError)
    return next((kind for kind in named if kind not in says_nothing), errors.KafkaError)


def _missing_right(error: Any, kind: Any, action: Action) -> str:
    if kind is errors.TopicAuthorizationFailedError:
        refused = error.args[0] if error.args else None
        topics = ", ".join(sorted(refused)) if isinstance(refused, set) else action.topic
        return f"{action.operation} on topic {topics}"
    if kind is errors.GroupAuthorizationFailedError:
        return f"{action.operation} on group {action.group}"
    if kind is errors.TransactionalIdAuthorizationFailedError:
        return f"{action.operation} on the transactional ids that begin with {action.group}-"
    return f"{action.operation} on the cluster"

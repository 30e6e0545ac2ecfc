"""Which of Kafka's errors are waited out, and how."""

import pytest
from kafka import errors

from fifg_stream.broker.kafka_errors import KafkaAction, translate_errors
from fifg_stream.consumers.service_loop import run_with_retries
from fifg_stream.errors import FifgError, NotAllowed, TransientError, UnexplainedError
from fifg_stream.runtime.metrics import ServiceMetrics
from fifg_stream.runtime.progress import StopFlag


def translated(error):
    with pytest.raises(FifgError) as raised, translate_errors(KafkaAction("publishing", "Write", "granules", "shops")):
        raise error
    return raised.value


@pytest.mark.parametrize(
    ("kind", "expected"),
    [
        (errors.UnsupportedCompressionTypeError, FifgError),
        (errors.InvalidConfigurationError, FifgError),
        (errors.InvalidGroupIdError, FifgError),
        (errors.InconsistentGroupProtocolError, FifgError),
        (errors.InvalidTimestampError, FifgError),
        (errors.InvalidRequiredAcksError, FifgError),
        (errors.TopicAuthorizationFailedError, NotAllowed),
        (errors.NotEnoughReplicasError, TransientError),
        (errors.NotCoordinatorError, TransientError),
        (errors.ProducerFencedError, TransientError),
        (errors.UnknownBrokerIdError, TransientError),
        (errors.UnknownError, UnexplainedError),
    ],
)
def test_an_error_is_judged_alike_bare_and_as_the_producer_wraps_it(kind, expected):
    wrapped = [
        errors.KafkaError(f"Unexpected error in TxnOffsetCommitResponse: {kind()}"),
        errors.KafkaError(f"Could not add partitions due to errors: {[errors.OperationNotAttemptedError, kind]}"),
        errors.KafkaError("Cannot perform send because a previous request has failed with errors.", kind()),
    ]
    assert [type(translated(error)) for error in (kind(), *wrapped)] == [expected] * 4


class Pauses(StopFlag):
    def __init__(self):
        self.seconds = []

    def wait(self, seconds):
        self.seconds.append(seconds)


def test_the_pause_grows_through_an_outage_and_starts_short_again_after_a_recovery():
    pauses, metrics, recovers = Pauses(), ServiceMetrics(), [False] * 5 + [True, False]

    def attempt():
        if not recovers:
            return "done"
        if recovers.pop(0):
            metrics.mark_alive()
        raise TransientError("the broker is away")

    assert run_with_retries(attempt, pauses, metrics) == "done"
    assert pauses.seconds == [0.25, 0.5, 1, 2, 2, 0.25, 0.5]


def test_an_unexplained_error_is_not_tried_for_ever(monkeypatch):
    monkeypatch.setattr("gc.collect", lambda: 0)
    pauses = Pauses()

    def attempt():
        raise translated(errors.UnknownError())

    with pytest.raises(FifgError, match="gave up after 10 tries") as raised:
        run_with_retries(attempt, pauses, ServiceMetrics())
    assert (type(raised.value), len(pauses.seconds)) == (FifgError, 9)

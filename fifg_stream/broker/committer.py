"""The commit protocol: granules, their rejects and the input positions go in one Kafka transaction."""

import re
import secrets
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

from kafka import TopicPartition, errors

from fifg_stream.broker import clients
from fifg_stream.broker.admin import RetryingAdmin
from fifg_stream.broker.group import as_offset
from fifg_stream.broker.kafka_errors import Action, call_with_timeout, translate_errors
from fifg_stream.broker.settings import GRANULE_PARTITION, KafkaSettings, PartitionName

_MAX_TRANSACTION_BYTES = 16 << 20  # far less than the timeout allows, or a backlog would fail for ever
_RECORD_OVERHEAD_BYTES = 4000


@dataclass(frozen=True)
class EncodedGranule:
    """A closed granule and its rejects, encoded."""

    partition: PartitionName
    end: int
    baskets: int
    closed_by: str
    granule: bytes
    rejects: list[bytes]


class Committer:
    """After any failure it must be thrown away: kafka-python leaks an aborted transaction's offsets into the next.

    `generation` is a member's group metadata, by which the broker refuses a stale one's commit; or the group's name.
    """

    def __init__(self, producer: Any, settings: KafkaSettings) -> None:
        self._producer = producer
        self._settings = settings
        self._committing = Action("committing granules", "Write", settings.granule_topic, settings.group)

    def commit(self, closed: Sequence[EncodedGranule], generation: Any) -> None:
        for some in _transactions(closed):
            # The end of the last closed granule is the start of the open one, which is read again after a crash.
            self._try_commit(some, {one.partition: one.end for one in some}, generation)

    def commit_starts(self, positions: Mapping[PartitionName, int], generation: Any) -> None:
        self._try_commit([], positions, generation)

    def _try_commit(
        self, closed: Sequence[EncodedGranule], positions: Mapping[PartitionName, int], generation: Any
    ) -> None:
        transact = partial(self._transact, closed, positions, generation)
        call_with_timeout(self._settings.timeouts.transaction_s, self._committing, transact)

    def _transact(
        self, closed: Sequence[EncodedGranule], positions: Mapping[PartitionName, int], generation: Any
    ) -> None:
        settings = self._settings
        self._producer.begin_transaction()
        self._publish(settings.granule_topic, [one.granule for one in closed], GRANULE_PARTITION)
        self._publish(settings.rejected_topic, [reject for one in closed for reject in one.rejects], None)
        offsets = {TopicPartition(*partition): as_offset(place) for partition, place in positions.items()}
        with translate_errors(Action("committing offsets", "Read", ", ".join(settings.topics), settings.group)):
            self._producer.send_offsets_to_transaction(offsets, generation)
        self._producer.commit_transaction()

    def _publish(self, topic: str, values: list[bytes], partition: int | None) -> None:
        with translate_errors(Action(f"publishing to {topic}", "Write", topic, self._settings.group)):
            for sent in [self._producer.send(topic, value, partition=partition) for value in values]:
                sent.get()  # `commit_transaction` would fail too, but without the cause


def _transactions(closed: Sequence[EncodedGranule]) -> Iterator[Sequence[EncodedGranule]]:
    first = size = 0
    for last, one in enumerate(closed, start=1):
        size += sum(len(record) + _RECORD_OVERHEAD_BYTES for record in (one.granule, *one.rejects))
        if size >= _MAX_TRANSACTION_BYTES or last == len(closed):
            yield closed[first:last]
            first, size = last, 0


def is_granulator_id(transactional_id: str, group: str) -> bool:
    return bool(re.fullmatch(rf"{re.escape(group)}-[0-9a-f]{{16}}", transactional_id))


class CommitterFactory:
    """Opens one committer after another, each with a transactional id of its own.

    So under any id, a transaction begins only after all earlier ones have committed, and Kafka keeps the outcome of
    the last. `fifg repair` depends on both.
    """

    def __init__(self, settings: KafkaSettings) -> None:
        self._settings = settings
        self._last_id: str | None = None

    @contextmanager
    def open(self, admin: RetryingAdmin) -> Iterator[Committer]:
        if self._last_id and self._may_be_open(admin, self._last_id):
            with self._producer(self._last_id):  # starting one aborts the open transaction, which holds readers up
                pass
        self._last_id = None
        new_id = f"{self._settings.group}-{secrets.token_hex(8)}"
        with self._producer(new_id) as producer:
            self._last_id = new_id
            yield Committer(producer, self._settings)

    def _may_be_open(self, admin: RetryingAdmin, transactional_id: str) -> bool:
        def is_ongoing(client: Any) -> bool:
            try:
                return bool(client.describe_transactions([transactional_id])[transactional_id].state.value == "Ongoing")
            except errors.TransactionalIdNotFoundError:
                return False
            except errors.IncompatibleBrokerVersion:  # Kafka 2.8 cannot say
                return True

        return admin.ask(Action("checking the last transaction", "Write", group=self._settings.group), is_ongoing)

    @contextmanager
    def _producer(self, transactional_id: str) -> Iterator[Any]:
        with clients.producer(
            self._settings,
            transactional_id=transactional_id,
            transaction_timeout_ms=clients.milliseconds(self._settings.timeouts.transaction_s),
            compression_type="zstd",
        ) as producer:
            with translate_errors(Action("starting transactions", "Write", group=self._settings.group)):
                producer.init_transactions()
            yield producer

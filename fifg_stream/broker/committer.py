"""The commit protocol: granules, their rejects and the input positions go in one Kafka transaction."""

import secrets
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

from kafka import TopicPartition

from fifg_stream.broker import clients
from fifg_stream.broker.faults import faults, within
from fifg_stream.broker.group import as_offset
from fifg_stream.broker.settings import GRANULE_PARTITION, KafkaSettings
from fifg_stream.broker.unfinished import finish_hanging

_TRANSACTION_TIMEOUT_S = 10  # also how long a dead granulator's open transaction holds readers up
_MAX_TRANSACTION_BYTES = 16 << 20  # far less than the timeout allows, or a backlog would fail for ever
_RECORD_OVERHEAD_BYTES = 4000


@dataclass(frozen=True)
class Closed:
    """A closed granule and its rejects, encoded."""

    partition: int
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

    def commit(self, closed: Sequence[Closed], generation: Any) -> None:
        for some in _transactions(closed):
            # The end of the last closed granule is the start of the open one, which is read again after a crash.
            positions = {one.partition: one.end for one in some}
            within(_TRANSACTION_TIMEOUT_S, "committing granules", partial(self._transact, some, positions, generation))

    def commit_starts(self, positions: Mapping[int, int], generation: Any) -> None:
        within(_TRANSACTION_TIMEOUT_S, "committing offsets", partial(self._transact, [], positions, generation))

    def _transact(self, closed: Sequence[Closed], positions: Mapping[int, int], generation: Any) -> None:
        producer, settings = self._producer, self._settings
        producer.begin_transaction()
        sent = []
        for one in closed:
            sent.append(producer.send(settings.granule_topic, one.granule, partition=GRANULE_PARTITION))
            sent += [producer.send(settings.rejected_topic, reject) for reject in one.rejects]
        for future in sent:
            future.get()  # `commit_transaction` would fail too, but without the cause
        offsets = {TopicPartition(settings.topic, number): as_offset(place) for number, place in positions.items()}
        producer.send_offsets_to_transaction(offsets, generation)
        producer.commit_transaction()


def _transactions(closed: Sequence[Closed]) -> Iterator[Sequence[Closed]]:
    first = size = 0
    for last, one in enumerate(closed, start=1):
        size += sum(len(record) + _RECORD_OVERHEAD_BYTES for record in (one.granule, *one.rejects))
        if size >= _MAX_TRANSACTION_BYTES or last == len(closed):
            yield closed[first:last]
            first, size = last, 0


def new_transactional_id(settings: KafkaSettings) -> str:
    """Choose one a process.

    A shared id would make granulators fence each other. A new one for each producer would leave the last one's
    transaction open, holding readers up, where reusing the id aborts it.
    """
    return f"{settings.group}-{secrets.token_hex(8)}"


@contextmanager
def open_committer(settings: KafkaSettings, transactional_id: str) -> Iterator[Committer]:
    finish_hanging(settings)
    with clients.producer(
        settings,
        transactional_id=transactional_id,
        transaction_timeout_ms=1000 * _TRANSACTION_TIMEOUT_S,
        compression_type="zstd",
    ) as producer:
        with faults("starting transactions"):
            producer.init_transactions()
        yield Committer(producer, settings)

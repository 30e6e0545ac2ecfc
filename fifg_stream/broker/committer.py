"""The commit protocol: granules, their rejects and the input positions go in one Kafka transaction."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

from kafka import OffsetAndMetadata, TopicPartition

from fifg_stream.broker import clients
from fifg_stream.broker.follower import GRANULE_PARTITION
from fifg_stream.broker.member import Assignment
from fifg_stream.broker.settings import KafkaSettings
from fifg_stream.granulation.position import offset_and_index

_TRANSACTION_TIMEOUT_S = 10  # also how long a dead granulator's open transaction holds readers up
_MAX_TRANSACTION_BYTES = 16 << 20  # far less than the timeout allows, or a backlog would fail for ever
_RECORD_OVERHEAD_BYTES = 4000


@dataclass(frozen=True)
class Closed:
    """A closed granule and its rejects, encoded."""

    partition: int
    end: int
    baskets: int
    granule: bytes
    rejects: list[bytes]


class Committer:
    """After any failure it must be thrown away: kafka-python leaks an aborted transaction's offsets into the next."""

    def __init__(self, producer: Any, settings: KafkaSettings) -> None:
        self._producer = producer
        self._settings = settings

    def commit(self, closed: Sequence[Closed], assignment: Assignment) -> None:
        for some in _transactions(closed):
            clients.within(_TRANSACTION_TIMEOUT_S, "committing granules", partial(self._transact, some, assignment))

    def _transact(self, closed: Sequence[Closed], assignment: Assignment) -> None:
        producer, settings = self._producer, self._settings
        producer.begin_transaction()
        sent, offsets = [], {}
        for one in closed:
            sent.append(producer.send(settings.granule_topic, one.granule, partition=GRANULE_PARTITION))
            sent += [producer.send(settings.rejected_topic, reject) for reject in one.rejects]
            # The end of the last closed granule is the start of the open one, which is read again after a crash.
            offset, index = offset_and_index(one.end)
            offsets[TopicPartition(settings.topic, one.partition)] = OffsetAndMetadata(offset, str(index), -1)
        for future in sent:
            future.get()  # `commit_transaction` would fail too, but without the cause
        producer.send_offsets_to_transaction(offsets, assignment.metadata)
        producer.commit_transaction()


def _transactions(closed: Sequence[Closed]) -> Iterator[Sequence[Closed]]:
    first = size = 0
    for last, one in enumerate(closed, start=1):
        size += sum(len(record) + _RECORD_OVERHEAD_BYTES for record in (one.granule, *one.rejects))
        if size >= _MAX_TRANSACTION_BYTES or last == len(closed):
            yield closed[first:last]
            first, size = last, 0


@contextmanager
def open_committer(settings: KafkaSettings, transactional_id: str) -> Iterator[Committer]:
    """Reusing an id aborts whatever its last producer left open."""
    with clients.producer(
        settings,
        transactional_id=transactional_id,
        transaction_timeout_ms=1000 * _TRANSACTION_TIMEOUT_S,
        compression_type="zstd",
    ) as producer:
        with clients.faults("starting transactions"):
            producer.init_transactions()
        yield Committer(producer, settings)

"""The commit protocol: granules, their rejects and the input positions go in one Kafka transaction.

The steps are numbered in `Committer.transact`.
"""

import re
import secrets
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from kafka import TopicPartition, errors

from fifg_stream.broker import clients
from fifg_stream.broker.kafka_errors import KafkaAction, call_with_timeout, translate_errors
from fifg_stream.broker.settings import GRANULE_PARTITION, KafkaSettings, PartitionName
from fifg_stream.broker.topics import TopicAdmin, as_offset

_MAX_TRANSACTION_BYTES = 16 << 20  # far less than the timeout allows, so that a backlog cannot time out for ever
_RECORD_OVERHEAD_BYTES = 4000


@dataclass(frozen=True)
class EncodedGranule:
    """A closed granule and its rejects, as the records that will be committed."""

    partition: PartitionName  # where its baskets came from
    end: int  # the position just after it in that partition
    baskets: int  # its entries that sell something
    closed_by: str
    record: bytes
    rejects: list[bytes]
    unsold: int = 0  # its other entries, which are voids, returns and records that were passed over


@dataclass
class Committer:
    """A transactional producer that commits granules together with the group's positions.

    Throw it away after any error, because kafka-python leaks an aborted transaction's offsets into the next one.

    The methods' `group` is a member's group metadata, by which the broker refuses a commit from a member that has lost
    its partitions. A caller that is not a member gives the group's name.
    """

    producer: Any
    settings: KafkaSettings

    def commit(self, granules: Sequence[EncodedGranule], group: Any) -> None:
        """Commit granules in order, in as many transactions as their size needs."""
        for batch in _split_into_transactions(granules):
            # The end of the last closed granule is the start of the open one, which is read again after a crash.
            self.transact(batch, {granule.partition: granule.end for granule in batch}, group)

    def transact(self, granules: Sequence[EncodedGranule], positions: Mapping[PartitionName, int], group: Any) -> None:
        """Publish granules and their rejects, and move the group to `positions`, all in one transaction."""
        settings = self.settings

        def run_protocol() -> None:
            # 1. Begin the transaction.
            self.producer.begin_transaction()
            # 2. Publish the granules, and wait until the broker has them.
            self._publish(settings.granule_topic, [granule.record for granule in granules], GRANULE_PARTITION)
            # 3. Publish their rejects likewise.
            self._publish(settings.rejected_topic, [reject for granule in granules for reject in granule.rejects], None)
            # 4. Add the input positions. The broker refuses them if this member has lost its partitions.
            offsets = {TopicPartition(*partition): as_offset(place) for partition, place in positions.items()}
            with translate_errors(
                KafkaAction("committing offsets", "Read", ", ".join(settings.topics), settings.group)
            ):
                self.producer.send_offsets_to_transaction(offsets, group)
            # 5. Commit. Readers see all of the above from here on, and none of it before.
            self.producer.commit_transaction()

        action = KafkaAction("committing granules", "Write", settings.granule_topic, settings.group)
        call_with_timeout(settings.timeouts.transaction_s, action, run_protocol)

    def _publish(self, topic: str, values: list[bytes], partition: int | None) -> None:
        with translate_errors(KafkaAction(f"publishing to {topic}", "Write", topic, self.settings.group)):
            for sent in [self.producer.send(topic, value, partition=partition) for value in values]:
                sent.get()  # after a failed send `commit_transaction` would fail too, but without the cause


def _split_into_transactions(granules: Sequence[EncodedGranule]) -> Iterator[Sequence[EncodedGranule]]:
    start = size = 0
    for end, granule in enumerate(granules, start=1):
        size += sum(len(record) + _RECORD_OVERHEAD_BYTES for record in (granule.record, *granule.rejects))
        if size >= _MAX_TRANSACTION_BYTES or end == len(granules):
            yield granules[start:end]
            start, size = end, 0


def is_granulator_id(transactional_id: str, group: str) -> bool:
    """Return whether a transactional id is of the form that `CommitterFactory` gives to this group's granulators."""
    return bool(re.fullmatch(rf"{re.escape(group)}-[0-9a-f]{{16}}", transactional_id))


@dataclass
class CommitterFactory:
    """Opens one committer after another, each with a transactional id of its own.

    So under any one id, a transaction begins only after all earlier ones have committed, and Kafka keeps the outcome of
    the last. `fifg repair` depends on both facts.
    """

    settings: KafkaSettings
    _last_id: str | None = None

    @contextmanager
    def open(self, admin: TopicAdmin) -> Iterator[Committer]:
        """Open a new committer. First abort any transaction that the last one left open, since it blocks readers."""
        if self._last_id and self._may_be_open(admin, self._last_id):
            with self._producer(self._last_id):  # starting a producer aborts its id's open transaction
                pass
        self._last_id = None
        new_id = f"{self.settings.group}-{secrets.token_hex(8)}"
        with self._producer(new_id) as producer:
            self._last_id = new_id
            yield Committer(producer, self.settings)

    def _may_be_open(self, admin: TopicAdmin, transactional_id: str) -> bool:
        def is_ongoing(client: Any) -> bool:
            try:
                return bool(client.describe_transactions([transactional_id])[transactional_id].state.value == "Ongoing")
            except errors.TransactionalIdNotFoundError:
                return False
            except errors.IncompatibleBrokerVersion:  # Kafka 2.8 cannot say
                return True

        return admin.ask(KafkaAction("checking the last transaction", "Write", group=self.settings.group), is_ongoing)

    @contextmanager
    def _producer(self, transactional_id: str) -> Iterator[Any]:
        with clients.producer(
            self.settings,
            transactional_id=transactional_id,
            transaction_timeout_ms=clients.milliseconds(self.settings.timeouts.transaction_s),
            compression_type="zstd",
        ) as producer:
            with translate_errors(KafkaAction("starting transactions", "Write", group=self.settings.group)):
                producer.init_transactions()
            yield producer

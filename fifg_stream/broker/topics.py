"""Creating topics, and finding out what they hold."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from kafka import OffsetSpec, TopicPartition, errors

from fifg_stream.broker import clients
from fifg_stream.broker.settings import KafkaSettings
from fifg_stream.errors import BrokerFault

_DEADLINE_S = 15
_FOR_EVER = {"cleanup.policy": "delete", "retention.ms": "-1", "retention.bytes": "-1"}


@dataclass(frozen=True)
class Topic:
    name: str
    id: str  # a topic that is deleted and made again keeps its name, but not this
    partitions: list[int]


class Topics:
    def __init__(self, admin: Any, settings: KafkaSettings) -> None:
        self._admin = admin
        self._layouts: dict[str, dict[str, Any]] = {
            settings.topic: {},
            settings.granule_topic: {"num_partitions": 1, "configs": _FOR_EVER},  # one, to keep granules in order
            settings.rejected_topic: {"num_partitions": 1, "configs": _FOR_EVER},
            settings.itemset_topic: {"num_partitions": 1, "configs": {"cleanup.policy": "compact"}},
        }

    def ensure(self, name: str) -> Topic:
        """The topic, created first if it is missing. One that exists is left as it is."""
        return clients.within(_DEADLINE_S, f"preparing topic {name}", lambda: self._ensure(name))

    def first_offsets(self, topic: Topic) -> dict[int, int]:
        return self._offsets(topic, OffsetSpec.EARLIEST)

    def end_offsets(self, topic: Topic) -> dict[int, int]:
        """Past open transactions too: a committed reader's end would stop short at a dead producer's."""
        return self._offsets(topic, OffsetSpec.LATEST)

    def _ensure(self, name: str) -> Topic:
        (found,) = self._admin.describe_topics([name])
        if found["error_code"] == errors.UnknownTopicOrPartitionError.errno:
            (created,) = self._admin.create_topics({name: self._layouts[name]}, raise_errors=False)["topics"]
            if created["error_code"] not in (0, errors.TopicAlreadyExistsError.errno):
                raise errors.for_code(created["error_code"])(created["error_message"])
            self._admin.wait_for_topics([name])
            (found,) = self._admin.describe_topics([name])
        if found["error_code"]:
            raise errors.for_code(found["error_code"])(name)
        return Topic(name, str(found["topic_id"]), sorted(part["partition_index"] for part in found["partitions"]))

    def _offsets(self, topic: Topic, spec: Any) -> dict[int, int]:
        wanted = {TopicPartition(topic.name, partition): spec for partition in topic.partitions}
        doing = f"listing the offsets of {topic.name}"
        found = clients.within(_DEADLINE_S, doing, lambda: self._admin.list_partition_offsets(wanted))
        if len(found) < len(wanted):
            raise BrokerFault(f"{doing}: a partition did not answer")
        return {tp.partition: answer.offset for tp, answer in found.items()}


@contextmanager
def open_topics(settings: KafkaSettings) -> Iterator[Topics]:
    with clients.faults("connecting"):
        admin = clients.admin(settings)
    try:
        yield Topics(admin, settings)
    finally:
        clients.abandon(admin.close)

"""Creating topics, and finding out what they hold."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from kafka import OffsetSpec, TopicPartition, errors
from kafka.admin import ConfigResource

from fifg_stream.broker import clients
from fifg_stream.broker.settings import KafkaSettings
from fifg_stream.errors import BrokerFault, FifgError

_DEADLINE_S = 15
_FOR_EVER = {"retention.ms": "-1", "retention.bytes": "-1"}
_ARCHIVE = {"num_partitions": 1, "configs": {"cleanup.policy": "delete", **_FOR_EVER}}  # one partition keeps the order

log = logging.getLogger(__name__)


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
            settings.granule_topic: _ARCHIVE,
            settings.rejected_topic: _ARCHIVE,
            settings.itemset_topic: {"num_partitions": 1, "configs": {"cleanup.policy": "compact"}},
        }

    def ensure(self, name: str) -> Topic:
        """The topic, created first if it is missing."""
        return clients.within(_DEADLINE_S, f"preparing topic {name}", lambda: self._ensure(name))

    def unchanged(self, topic: Topic) -> Topic:
        """The same topic as it is now. Clients go by name, so nothing else would notice that it was replaced."""
        now = clients.within(_DEADLINE_S, f"checking topic {topic.name}", lambda: self._describe(topic.name))
        if now is None or now.id != topic.id:
            raise FifgError(f"topic {topic.name} was deleted while in use, along with any records not yet read")
        return now

    def first_offsets(self, topic: Topic) -> dict[int, int]:
        return self._offsets(topic, OffsetSpec.EARLIEST)

    def end_offsets(self, topic: Topic) -> dict[int, int]:
        """Past open transactions too: a committed reader's end would stop short at a dead producer's."""
        return self._offsets(topic, OffsetSpec.LATEST)

    def _ensure(self, name: str) -> Topic:
        while (topic := self._describe(name)) is None:
            (created,) = self._admin.create_topics({name: self._layouts[name]}, raise_errors=False)["topics"]
            if created["error_code"] not in (0, errors.TopicAlreadyExistsError.errno):
                raise errors.for_code(created["error_code"])(created["error_message"])
            self._admin.wait_for_topics([name])
        if self._layouts[name] is _ARCHIVE:
            self._keep_for_ever(name)
        return topic

    def _keep_for_ever(self, name: str) -> None:
        """Unless someone has chosen the topic's retention.

        Any client that asks for a missing topic can make the broker create it, with the default of a week. That
        includes ours: kafka-python takes `allow_auto_create_topics=False`, but does not act on it.
        """
        configs = self._admin.describe_configs([ConfigResource("topic", name)])["topic"][name]
        if not any(configs.get(key, {}).get("config_source") == "DYNAMIC_TOPIC_CONFIG" for key in _FOR_EVER):
            change = [ConfigResource("topic", name, _FOR_EVER)]
            if (outcome := self._admin.alter_configs(change, raise_on_unknown=False)["topic"][name]) != "OK":
                log.warning("Could not set retention.ms=-1 on %s, so it may lose old records: %s", name, outcome)

    def _describe(self, name: str) -> Topic | None:
        (found,) = self._admin.describe_topics([name])
        if found["error_code"] == errors.UnknownTopicOrPartitionError.errno:
            return None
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
    with clients.admin(settings) as admin:
        yield Topics(admin, settings)

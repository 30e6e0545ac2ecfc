"""Finding out which topics exist, how they are set up, and what they hold."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from kafka import OffsetSpec, TopicPartition, errors
from kafka.admin import ConfigResource

from fifg_stream.broker.admin import RetryingAdmin, open_admin
from fifg_stream.broker.group import GroupAdmin
from fifg_stream.broker.kafka_errors import Action
from fifg_stream.broker.settings import KafkaSettings
from fifg_stream.errors import FifgError
from fifg_stream.model.source import Source

_METADATA_DELAY_S = 1  # how long one broker may take to learn what another knows
_NO_TOPIC_IDS = (
    "this cluster gives its topics no ids, so a topic that was deleted and made again could not be told from the old "
    "one. fifg needs Kafka 2.8 or later, with an inter.broker.protocol.version of at least 2.8"
)


@dataclass(frozen=True)
class Topic:
    name: str
    id: str  # a topic that is deleted and made again keeps its name, but not this
    partitions: list[int]
    offline: list[int]  # the partitions that have no leader at the moment
    replicas: int
    may_read_configs: bool

    def source(self, partition: int) -> Source:
        return Source.of_partition(self.id, self.name, partition)


class TopicConfigs(NamedTuple):
    """A topic's settings, by Kafka's names for them."""

    values: dict[str, str]
    chosen: set[str]  # those that were set on the topic itself; the others are the broker's defaults

    @property
    def is_compacted(self) -> bool:
        return "compact" in self.values["cleanup.policy"]


class TopicAdmin:
    def __init__(self, admin: RetryingAdmin, settings: KafkaSettings) -> None:
        self.admin = admin
        self.group = GroupAdmin(admin, settings.group)

    def find(self, name: str) -> Topic | None:
        return self._find_all([name]).get(name)

    def wait_for(self, name: str, partitions: int = 1) -> Topic:
        """Return a topic that has just been created or grown, once the brokers list that many partitions."""

        def describe(client: Any) -> Topic:
            topic = _describe(client, [name]).get(name)
            if topic is None or len(topic.partitions) < partitions:
                raise errors.UnknownTopicOrPartitionError(name)
            return topic

        return self.admin.ask(Action(f"preparing topic {name}", topic=name), describe)

    def unchanged(self, topics: Sequence[Topic]) -> list[Topic]:
        """Return the topics as they are now. Clients go by name, so nothing else would notice that one was replaced."""
        names = [topic.name for topic in topics]
        if len(now := self._find_all(names)) < len(names):
            time.sleep(_METADATA_DELAY_S)
            now = self._find_all(names)
        for topic in topics:
            if topic.name not in now or now[topic.name].id != topic.id:
                raise FifgError(f"topic {topic.name} was deleted while in use, along with any records not yet read")
        return [now[name] for name in names]

    def configs(self, topic: Topic) -> TopicConfigs | None:
        """Return the topic's settings, or None if the access rules hide them."""

        def describe(client: Any) -> TopicConfigs:
            found = client.describe_configs([ConfigResource("topic", topic.name)], config_filter="all")
            if not (configs := found["topic"][topic.name]):  # the client drops the broker's error
                raise errors.UnknownTopicOrPartitionError(topic.name)
            chosen = {key for key, config in configs.items() if config["config_source"] == "DYNAMIC_TOPIC_CONFIG"}
            return TopicConfigs({key: config["value"] for key, config in configs.items()}, chosen)

        if not topic.may_read_configs:
            return None
        return self.admin.ask(Action(f"reading the settings of {topic.name}", "DescribeConfigs", topic.name), describe)

    def first_offset(self, topic: Topic, number: int) -> int:
        """Ask about one partition, which does not need the others to have a leader."""
        return self._offsets(replace(topic, partitions=[number]), OffsetSpec.EARLIEST)[number]

    def end_offsets(self, topic: Topic, *, skip_offline: bool = False) -> dict[int, int]:
        """Past open transactions too: a committed reader's end would stop short at a dead producer's."""
        return self._offsets(topic, OffsetSpec.LATEST, skip_offline=skip_offline)

    def offset_ranges(self, topic: Topic) -> dict[int, range]:
        """Return the offsets that each partition holds, leaving out those with no leader."""
        first = self._offsets(topic, OffsetSpec.EARLIEST, skip_offline=True)
        ends = self.end_offsets(topic, skip_offline=True)
        return {number: range(first[number], end) for number, end in ends.items() if number in first}

    def stable_offsets(self, topic: Topic) -> dict[int, int]:
        """For each partition with a leader, return where its first open transaction starts, or else its end."""
        return self._offsets(topic, OffsetSpec.LATEST, "read_committed", skip_offline=True)

    def _find_all(self, names: list[str]) -> dict[str, Topic]:
        listed = ", ".join(names)
        return self.admin.ask(Action(f"checking topic {listed}", topic=listed), lambda client: _describe(client, names))

    def _offsets(
        self, topic: Topic, spec: Any, isolation: str = "read_uncommitted", *, skip_offline: bool = False
    ) -> dict[int, int]:
        def list_offsets(client: Any) -> dict[int, int]:
            now = _describe(client, [topic.name]).get(topic.name, topic)
            offline = [number for number in now.offline if number in topic.partitions]
            if offline and not skip_offline:
                raise errors.LeaderNotAvailableError(f"partition {offline[0]} has no leader")
            wanted = {TopicPartition(topic.name, number): spec for number in topic.partitions if number not in offline}
            found = client.list_partition_offsets(wanted, isolation)
            if len(found) < len(wanted):
                raise errors.LeaderNotAvailableError("a partition did not answer")
            return {tp.partition: answer.offset for tp, answer in found.items()}

        return self.admin.ask(Action(f"listing the offsets of {topic.name}", topic=topic.name), list_offsets)


def _describe(client: Any, names: list[str]) -> dict[str, Topic]:
    topics = {}
    for found in client.describe_topics(names):
        name, code, partitions = found["name"], found["error_code"], found["partitions"]
        if "topic_id" not in found or not (code or found["topic_id"]):
            raise FifgError(_NO_TOPIC_IDS)
        if code == errors.UnknownTopicOrPartitionError.errno:
            continue
        if code:
            raise errors.for_code(code)({name})
        topics[name] = Topic(
            name,
            str(found["topic_id"]),
            partitions=sorted(part["partition_index"] for part in partitions),
            offline=sorted(part["partition_index"] for part in partitions if part["leader_id"] < 0),
            replicas=min(len(part["replica_nodes"]) for part in partitions),
            may_read_configs="DESCRIBE_CONFIGS" in (found.get("authorized_operations") or ["DESCRIBE_CONFIGS"]),
        )
    return topics


@contextmanager
def open_topics(settings: KafkaSettings) -> Iterator[TopicAdmin]:
    with open_admin(settings) as admin:
        yield TopicAdmin(admin, settings)

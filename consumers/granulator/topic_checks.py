"""The checks that a granulator keeps making on its topics, for problems that no poll or commit would report."""

import logging
import time

from fifg_stream.broker.provisioning import check_transactions_possible, ensure_topic, refuse_compacted
from fifg_stream.broker.settings import KafkaSettings, PartitionName
from fifg_stream.broker.topics import Topic, TopicAdmin
from fifg_stream.errors import FifgError
from fifg_stream.parsing.settings import FieldPaths

log = logging.getLogger(__name__)


class TopicChecks:
    """A granulator's view of its topics. It outlives the clients, so it notices a topic replaced during an outage."""

    def __init__(self, kafka: KafkaSettings, topics: TopicAdmin, paths: FieldPaths) -> None:
        """Create any topic that is missing, and refuse any that is unsafe."""
        self._kafka = kafka
        self._paths = paths
        self._warned_of: set[str] = set()  # the compacted topics on which --only may lose sales
        self.inputs = [
            ensure_topic(kafka, topics, name, allow_compaction=paths.allows_compaction) for name in kafka.topics
        ]
        self._outputs = [ensure_topic(kafka, topics, name) for name in (kafka.granule_topic, kafka.rejected_topic)]
        # When each open transaction was first seen, by its partition and first offset.
        self._open_since_s: dict[tuple[PartitionName, int], float] = {}
        check_transactions_possible(topics)

    def refresh(self, topics: TopicAdmin) -> None:
        """Bring `inputs` up to date. Raise FifgError if any topic has been deleted."""
        current = topics.refresh([*self.inputs, *self._outputs])
        self.inputs, self._outputs = current[: len(self.inputs)], current[len(self.inputs) :]

    def input(self, name: str) -> Topic:
        """Return the transaction topic of that name."""
        return next(topic for topic in self.inputs if topic.name == name)

    def refuse_compaction(self, topics: TopicAdmin) -> None:
        """Raise `FifgError` if a transaction topic is seen to be compacted, unless its keys are the receipts' ids."""
        for topic in self.inputs:
            configs = topics.configs(topic)
            if configs is None or not configs.is_compacted:
                continue
            if not self._paths.allows_compaction:
                refuse_compacted(topic.name, configs)
            if self._paths.only and topic.name not in self._warned_of:
                self._warned_of.add(topic.name)
                log.warning(
                    "Topic %s is compacted, so a sale can be lost if --only passes over a later record with its key. "
                    "Give --only every state that a sale can reach",
                    topic.name,
                )

    def require_compaction_off(self, topics: TopicAdmin, partition: PartitionName) -> None:
        """Raise `FifgError` unless compaction is harmless, or known to be off, for a partition that lacks records."""
        if self._paths.allows_compaction:
            return
        configs = topics.configs(self.input(partition.topic))
        if configs is None:
            raise FifgError(
                f"records are missing from {partition}, as under cleanup.policy=compact. Set cleanup.policy=delete "
                f"on topic {partition.topic}, and grant DescribeConfigs on it so that this can be checked"
            )
        refuse_compacted(partition.topic, configs)

    def hanging_transaction(self, topics: TopicAdmin) -> str | None:
        """Return a message about any transaction that has been open for too long in the granule or rejected topic."""
        now_s = time.monotonic()
        earlier, self._open_since_s = self._open_since_s, {}
        for topic in self._outputs:
            ends = topics.end_offsets(topic, skip_offline=True)
            for number, stable in topics.stable_offsets(topic).items():
                if stable < ends.get(number, 0):
                    key = PartitionName(topic.name, number), stable
                    self._open_since_s[key] = earlier.get(key, now_s)
        for (partition, offset), since_s in self._open_since_s.items():
            if now_s - since_s > self._kafka.timeouts.hanging_s:
                return (
                    f"a transaction hangs in {partition} at offset {offset}, and readers cannot get past it. "
                    "Stop the granulators and run `fifg repair`"
                )
        return None

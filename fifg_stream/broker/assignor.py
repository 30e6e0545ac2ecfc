"""Shares a group's partitions out among its granulators."""

from collections import defaultdict
from typing import Any

from kafka.coordinator.assignors.abstract import ConsumerProtocolAssignment
from kafka.coordinator.assignors.roundrobin import RoundRobinPartitionAssignor


class EvenAssignor(RoundRobinPartitionAssignor):  # type: ignore[misc]
    """Gives each partition to the member that has the fewest so far, among those that read its topic.

    kafka-python's default would give every topic of one partition to the same member. Its round robin crashes when
    members read different topics, as they do while a --topic is added by restarting them in turn.
    """

    @classmethod
    def assign(cls, cluster: Any, members: list[Any]) -> dict[str, Any]:
        counts = dict.fromkeys(sorted(member.member_id for member in members), 0)
        given: dict[str, dict[str, list[int]]] = {member_id: defaultdict(list) for member_id in counts}
        for topic in sorted({topic for member in members for topic in member.metadata.topics}):
            readers = sorted(member.member_id for member in members if topic in member.metadata.topics)
            for number in sorted(cluster.partitions_for_topic(topic) or ()):
                reader = min(readers, key=counts.__getitem__)
                given[reader][topic].append(number)
                counts[reader] += 1
        return {
            member_id: ConsumerProtocolAssignment(cls.version, list(by_topic.items()), b"")
            for member_id, by_topic in given.items()
        }

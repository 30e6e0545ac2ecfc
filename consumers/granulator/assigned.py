"""The partitions that a granulator holds between one rebalance and the next."""

import time

from fifg_stream.broker.committer import Closed
from fifg_stream.broker.member import Assignment, Member, Polled
from fifg_stream.broker.settings import PartitionName
from fifg_stream.broker.topics import Topic, Topics
from fifg_stream.consumers.granulator.partition import Partition
from fifg_stream.granulation.granule import ClosedBy
from fifg_stream.granulation.settings import GranuleSettings
from fifg_stream.model.position import offset_and_index, position
from fifg_stream.model.source import check_readable
from fifg_stream.records.reader import RecordReader

Offsets = dict[PartitionName, int]


class AssignedPartitions:
    """Each partition waits until it has a leader, is then read, and is finished by a stop or at the end of a drain."""

    def __init__(
        self,
        assignment: Assignment,
        member: Member,
        settings: GranuleSettings,
        reader: RecordReader,
        drain_to: Offsets | None,
    ) -> None:
        self.assignment = assignment
        self._member = member
        self._settings = settings
        self._reader = reader
        self._drain_to = drain_to
        self.waiting = set(assignment.partitions)
        self.reading: dict[PartitionName, Partition] = {}

    @property
    def is_drained(self) -> bool:
        return self._drain_to is not None and not self.waiting and not self.reading

    def start_reading(self, topics: Topics, topic: Topic) -> Offsets:
        """Start the topic's waiting partitions that have a leader. Return the positions of those new to the group."""
        committed = {name: self._member.committed(name) for name in sorted(self.waiting) if name.topic == topic.name}
        if not committed:
            return {}
        held, new = topics.held_offsets(topic), {}
        for name, start in committed.items():
            if (offsets := held.get(name.number)) is None:
                continue
            if start is None:
                start = new[name] = position(offsets.start)
            check_readable(topic.source(name.number), start, offsets.start, offsets.stop)
            self._member.resume(name, offset_and_index(start)[0])
            self.reading[name] = Partition(topic, name.number, start, self._settings, self._reader)
            self.waiting.remove(name)
        return new

    def granulate(self, polled: Polled) -> list[Closed]:
        """Return the granules that one poll closes."""
        closed, now_s = [], time.monotonic()
        for name, partition in list(self.reading.items()):
            records, read_up_to = polled.get(name, []), self._member.next_offset(name)
            end = None if self._drain_to is None else self._drain_to.get(name, 0)
            if end is not None and read_up_to >= end:
                closed += partition.feed([record for record in records if record.offset < end], end, now_s)
                closed += self._finish(name)
            else:
                closed += partition.feed(records, read_up_to, now_s)
                if end is None and partition.is_overdue(now_s) and self._member.is_caught_up(name):
                    closed += partition.close(ClosedBy.AGE)
        return closed

    def finish_all(self) -> list[Closed]:
        """Close the open granules, and read no more."""
        return [one for name in list(self.reading) for one in self._finish(name)]

    def _finish(self, name: PartitionName) -> list[Closed]:
        self._member.pause(name)
        return self.reading.pop(name).close(ClosedBy.END)

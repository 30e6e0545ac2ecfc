"""One partition's records in, encoded granules out."""

import logging
import time
from collections import deque
from itertools import groupby
from typing import cast

from fifg_stream.broker.committer import EncodedGranule
from fifg_stream.broker.group_member import Assignment, GroupMember, PolledRecords
from fifg_stream.broker.partition_reader import first_readable_offset
from fifg_stream.broker.record_batches import CompactedRange
from fifg_stream.broker.settings import KafkaSettings, PartitionName
from fifg_stream.broker.topics import Topic, TopicAdmin
from fifg_stream.granulation.codec import encode
from fifg_stream.granulation.granulator import SourceGranulator
from fifg_stream.granulation.granule import ClosedBy, Granule
from fifg_stream.granulation.settings import GranuleSettings
from fifg_stream.model.position import offset_and_index, position
from fifg_stream.model.source import DAMAGED, Gap, GapError, check_readable
from fifg_stream.records.reader import Record, RecordReader
from fifg_stream.records.rejects import reject_record

log = logging.getLogger(__name__)


class PartitionGranulator:
    def __init__(self, topic: Topic, number: int, start: int, settings: GranuleSettings, reader: RecordReader) -> None:
        self._name = PartitionName(topic.name, number)
        self._start = start
        self._read_up_to = start
        self._reader = reader
        self._granulator = SourceGranulator(topic.source(number), settings, start)
        # Rejects wait for the granule that covers them. Sent sooner, they would be sent again after a crash.
        self._rejects: deque[bytes] = deque()

    def feed(self, records: list[Record | CompactedRange], next_offset: int, now_s: float) -> list[EncodedGranule]:
        """Take all the records that are left before `next_offset`."""
        granules = []
        for kind, run in groupby(records, type):
            if kind is CompactedRange:
                granules += self._skip(cast(list[CompactedRange], list(run)))
            else:
                granules += self._push(cast(list[Record], list(run)), now_s)
        self._read_up_to = position(next_offset)
        self._granulator.pass_over(self._read_up_to, now_s)
        return self._encoded(granules)

    def is_overdue(self, now_s: float) -> bool:
        return self._granulator.is_overdue(now_s)

    def close(self, reason: ClosedBy) -> list[EncodedGranule]:
        return self._encoded(self._granulator.close(reason, self._read_up_to))

    def _push(self, records: list[Record], now_s: float) -> list[Granule]:
        baskets, rejects = self._reader.read(records, self._start)
        for warning in self._reader.warnings() if baskets else ():
            log.warning("%s", warning)
        self._rejects += [reject_record(reject, *self._name) for reject in rejects]
        return self._granulator.push(baskets, [reject.end for reject in rejects], now_s)

    def _skip(self, holes: list[CompactedRange]) -> list[Granule]:
        """No basket lies between these holes, so they make one gap."""
        start, end = holes[0].offset, holes[-1].end
        log.warning("%s has a gap from offset %d to %d: compaction removed those records", self._name, start, end)
        return self._granulator.skip(position(start), position(end))

    def _encoded(self, granules: list[Granule]) -> list[EncodedGranule]:
        return [
            EncodedGranule(
                self._name,
                granule.end,
                granule.n,
                granule.closed_by,
                encode(granule),
                [self._rejects.popleft() for _ in granule.rejects],
            )
            for granule in granules
        ]


def check_undamaged(kafka: KafkaSettings, topic: Topic, number: int, start: int) -> None:
    offset, _ = offset_and_index(start)
    if (end := first_readable_offset(kafka, PartitionName(topic.name, number), offset)) > offset:
        raise GapError(Gap(topic.source(number), start, position(end), DAMAGED))


Offsets = dict[PartitionName, int]


class AssignedPartitions:
    """Each partition waits until it has a leader, is then read, and is finished by a stop or at the end of a drain."""

    def __init__(
        self,
        assignment: Assignment,
        member: GroupMember,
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
        self.reading: dict[PartitionName, PartitionGranulator] = {}

    @property
    def is_drained(self) -> bool:
        return self._drain_to is not None and not self.waiting and not self.reading

    def start_reading(self, topics: TopicAdmin, topic: Topic) -> Offsets:
        """Start the topic's waiting partitions that have a leader. Return the positions of those new to the group."""
        committed = {name: self._member.committed(name) for name in sorted(self.waiting) if name.topic == topic.name}
        if not committed:
            return {}
        held, new = topics.offset_ranges(topic), {}
        for name, start in committed.items():
            if (offsets := held.get(name.number)) is None:
                continue
            if start is None:
                start = new[name] = position(offsets.start)
            check_readable(topic.source(name.number), start, offsets.start, offsets.stop)
            self._member.resume(name, offset_and_index(start)[0])
            self.reading[name] = PartitionGranulator(topic, name.number, start, self._settings, self._reader)
            self.waiting.remove(name)
        return new

    def granulate(self, polled: PolledRecords) -> list[EncodedGranule]:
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

    def finish_all(self) -> list[EncodedGranule]:
        """Close the open granules, and read no more."""
        return [one for name in list(self.reading) for one in self._finish(name)]

    def _finish(self, name: PartitionName) -> list[EncodedGranule]:
        self._member.pause(name)
        return self.reading.pop(name).close(ClosedBy.END)

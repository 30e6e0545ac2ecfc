"""Turning the records of a granulator's partitions into encoded granules."""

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
from fifg_stream.model.source import DAMAGED, Gap, GapError, check_readable, offset_and_index, position
from fifg_stream.records.reader import Record, RecordReader
from fifg_stream.records.rejects import reject_record

Offsets = dict[PartitionName, int]

log = logging.getLogger(__name__)


class PartitionGranulator:
    """Turns one partition's records into encoded granules, from position `start` on."""

    def __init__(self, topic: Topic, number: int, start: int, settings: GranuleSettings, reader: RecordReader) -> None:
        self._name = PartitionName(topic.name, number)
        self._start = self._read_up_to = start
        self._reader = reader
        self._granulator = SourceGranulator(topic.source(number), settings, start)
        # Rejects wait for the granule that covers them. Sent sooner, they would be sent again after a crash.
        self._rejects: deque[bytes] = deque()

    def feed(self, records: list[Record | CompactedRange], next_offset: int, now_s: float) -> list[EncodedGranule]:
        """Add the partition's next records, which are all that it has before `next_offset`. Return closed granules."""
        if self._reader.paths.allows_compaction:
            # A later record has replaced each one that was removed, so the next granule covers them like any others.
            records = [record for record in records if type(record) is not CompactedRange]
        granules = []
        for kind, run in groupby(records, type):
            if kind is CompactedRange:
                granules += self._skip(cast(list[CompactedRange], list(run)))
            else:
                granules += self._push(cast(list[Record], list(run)), now_s)
        self._read_up_to = position(next_offset)
        self._granulator.pass_over(self._read_up_to, now_s)
        return self._encode(granules)

    def is_overdue(self, now_s: float) -> bool:
        """Return whether the open granule has reached its maximum age."""
        return self._granulator.is_overdue(now_s)

    def close(self, reason: ClosedBy) -> list[EncodedGranule]:
        """Close the open granule, and return it if there is one."""
        return self._encode(self._granulator.close(reason, self._read_up_to))

    def _push(self, records: list[Record], now_s: float) -> list[Granule]:
        baskets, rejects = self._reader.read(records, self._start)
        _log_warnings(self._reader, at_end=False)
        self._rejects += [reject_record(reject, *self._name) for reject in rejects]
        return self._granulator.push(baskets, [reject.end for reject in rejects], now_s)

    def _skip(self, ranges: list[CompactedRange]) -> list[Granule]:
        """Record consecutive compacted ranges as one gap, since no basket lies between them."""
        start, end = ranges[0].offset, ranges[-1].end
        log.warning("%s has a gap from offset %d to %d: compaction removed those records", self._name, start, end)
        return self._granulator.skip(position(start), position(end))

    def _encode(self, granules: list[Granule]) -> list[EncodedGranule]:
        encoded = []
        for granule in granules:
            sold = granule.n_sold
            unsold = granule.n + granule.passed_over - sold
            rejects = [self._rejects.popleft() for _ in granule.rejects]
            encoded.append(
                EncodedGranule(
                    self._name, granule.end, sold, granule.closed_by, encode(granule), rejects, unsold=unsold
                )
            )
        return encoded


def _log_warnings(reader: RecordReader, *, at_end: bool) -> None:
    for warning in reader.warnings(at_end=at_end):
        log.warning("%s", warning)


def check_undamaged(kafka: KafkaSettings, topic: Topic, number: int, start: int) -> None:
    """Raise `GapError` if position `start` of a partition lies in a record batch that cannot be parsed."""
    offset, _ = offset_and_index(start)
    end = first_readable_offset(kafka, PartitionName(topic.name, number), offset)
    if end > offset:
        raise GapError(Gap(topic.source(number), start, position(end), DAMAGED))


class AssignedPartitions:
    """The partitions that a granulator owns between one rebalance and the next.

    Each waits until it has a leader. It is then read until a stop or, in a drain, up to its offset in `drain_to`.
    """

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
        self._waiting = set(assignment.partitions)
        self.reading: dict[PartitionName, PartitionGranulator] = {}

    @property
    def is_drained(self) -> bool:
        """Whether this is a drain and every partition has been read to its end."""
        return self._drain_to is not None and not self._waiting and not self.reading

    def start_reading(self, topics: TopicAdmin, topic: Topic) -> Offsets:
        """Start a topic's waiting partitions that have a leader. Return the positions of any new to the group."""
        committed = {name: self._member.committed(name) for name in sorted(self._waiting) if name.topic == topic.name}
        if not committed:
            return {}
        ranges = topics.offset_ranges(topic)
        first_positions = {}
        for name, start in committed.items():
            offsets = ranges.get(name.number)
            if offsets is None:
                continue
            if start is None:
                start = first_positions[name] = position(offsets.start)
            check_readable(topic.source(name.number), start, offsets.start, offsets.stop)
            self._member.resume(name, offset_and_index(start)[0])
            self.reading[name] = PartitionGranulator(topic, name.number, start, self._settings, self._reader)
            self._waiting.remove(name)
        return first_positions

    def granulate(self, polled: PolledRecords) -> list[EncodedGranule]:
        """Add one poll's records, and return the granules that close."""
        closed = []
        now_s = time.monotonic()
        for name, partition in list(self.reading.items()):
            records = polled.get(name, [])
            read_up_to = self._member.next_offset(name)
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
        """Stop reading, and close and return the open granules."""
        _log_warnings(self._reader, at_end=True)
        return [granule for name in list(self.reading) for granule in self._finish(name)]

    def _finish(self, name: PartitionName) -> list[EncodedGranule]:
        self._member.pause(name)
        return self.reading.pop(name).close(ClosedBy.END)

"""One partition's records in, encoded granules out."""

import logging
from collections import deque
from itertools import groupby
from typing import cast

from fifg_stream.broker.batches import Hole
from fifg_stream.broker.committer import Closed
from fifg_stream.broker.settings import KafkaSettings, PartitionName
from fifg_stream.broker.topics import Topic
from fifg_stream.broker.unreadable import past_damage
from fifg_stream.granulation.codec import encode
from fifg_stream.granulation.granulator import SourceGranulator
from fifg_stream.granulation.granule import ClosedBy, Granule
from fifg_stream.granulation.settings import GranuleSettings
from fifg_stream.model.position import offset_and_index, position
from fifg_stream.model.source import DAMAGED, Gap, GapError
from fifg_stream.records.reader import Record, RecordReader
from fifg_stream.records.rejects import reject_record

log = logging.getLogger(__name__)


class Partition:
    def __init__(self, topic: Topic, number: int, start: int, settings: GranuleSettings, reader: RecordReader) -> None:
        self._name = PartitionName(topic.name, number)
        self._start = start
        self._read_up_to = start
        self._reader = reader
        self._granulator = SourceGranulator(topic.source(number), settings, start)
        # Rejects wait for the granule that covers them. Sent sooner, they would be sent again after a crash.
        self._rejects: deque[bytes] = deque()

    def feed(self, records: list[Record | Hole], next_offset: int, now_s: float) -> list[Closed]:
        """Take all the records that are left before `next_offset`."""
        granules = []
        for kind, run in groupby(records, type):
            if kind is Hole:
                granules += self._skip(cast(list[Hole], list(run)))
            else:
                granules += self._push(cast(list[Record], list(run)), now_s)
        self._read_up_to = position(next_offset)
        self._granulator.pass_over(self._read_up_to, now_s)
        return self._encoded(granules)

    def is_overdue(self, now_s: float) -> bool:
        return self._granulator.is_overdue(now_s)

    def close(self, reason: ClosedBy) -> list[Closed]:
        return self._encoded(self._granulator.close(reason, self._read_up_to))

    def _push(self, records: list[Record], now_s: float) -> list[Granule]:
        baskets, rejects = self._reader.read(records, self._start)
        for warning in self._reader.warnings() if baskets else ():
            log.warning("%s", warning)
        self._rejects += [reject_record(reject, *self._name) for reject in rejects]
        return self._granulator.push(baskets, [reject.end for reject in rejects], now_s)

    def _skip(self, holes: list[Hole]) -> list[Granule]:
        """No basket lies between these holes, so they make one gap."""
        start, end = holes[0].offset, holes[-1].end
        log.warning("%s has a gap from offset %d to %d: compaction removed those records", self._name, start, end)
        return self._granulator.skip(position(start), position(end))

    def _encoded(self, granules: list[Granule]) -> list[Closed]:
        return [
            Closed(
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
    if (end := past_damage(kafka, PartitionName(topic.name, number), offset)) > offset:
        raise GapError(Gap(topic.source(number), start, position(end), DAMAGED))

"""One partition's records in, encoded granules out."""

import logging
from collections import deque

from fifg_stream.broker.committer import Closed
from fifg_stream.broker.settings import KafkaSettings
from fifg_stream.broker.topics import Topic
from fifg_stream.broker.unreadable import past_damage
from fifg_stream.formats.records import Record, RecordReader
from fifg_stream.formats.rejects import reject_record
from fifg_stream.granulation.codec import encode
from fifg_stream.granulation.granulator import Granulator
from fifg_stream.granulation.granule import ClosedBy, Granule
from fifg_stream.granulation.position import offset_and_index, position
from fifg_stream.granulation.settings import GranuleSettings
from fifg_stream.granulation.source import DAMAGED, Gap, GapError

log = logging.getLogger(__name__)


class Partition:
    def __init__(self, topic: Topic, number: int, start: int, settings: GranuleSettings, reader: RecordReader) -> None:
        self._topic = topic
        self._number = number
        self._start = start
        self._read_up_to = start
        self._reader = reader
        self._granulator = Granulator(topic.source(number), settings, start)
        # Rejects wait for the granule that covers them. Sent sooner, they would be sent again after a crash.
        self._rejects: deque[bytes] = deque()

    def feed(self, records: list[Record], next_offset: int, now_s: float) -> list[Closed]:
        """Take all the records that are left before `next_offset`."""
        granules = []
        if records:
            baskets, rejects = self._reader.read(records, self._start)
            for warning in self._reader.warnings() if baskets else ():
                log.warning("%s", warning)
            self._rejects += [reject_record(reject, self._topic.name, self._number) for reject in rejects]
            granules = self._granulator.push(baskets, [reject.end for reject in rejects], now_s)
        self._read_up_to = position(next_offset)
        self._granulator.pass_over(self._read_up_to, now_s)
        return self._encoded(granules)

    def is_overdue(self, now_s: float) -> bool:
        return self._granulator.is_overdue(now_s)

    def close(self, reason: ClosedBy) -> list[Closed]:
        return self._encoded(self._granulator.close(reason, self._read_up_to))

    def _encoded(self, granules: list[Granule]) -> list[Closed]:
        return [
            Closed(
                self._number,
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
    if (end := past_damage(kafka, topic.name, number, offset)) > offset:
        raise GapError(Gap(topic.source(number), start, position(end), DAMAGED))

"""The granulating consumer: the transaction topic in, the granule topic out, each basket once."""

import logging
import secrets
import time
from dataclasses import dataclass
from datetime import UTC, tzinfo

from fifg_stream.broker.clients import keep_trying
from fifg_stream.broker.committer import Closed, Committer, open_committer
from fifg_stream.broker.member import Assignment, Member, open_member
from fifg_stream.broker.settings import KafkaSettings
from fifg_stream.broker.topics import Topic, Topics, open_topics
from fifg_stream.consumers.partition import Partition
from fifg_stream.formats.records import Record
from fifg_stream.granulation.granule import ClosedBy
from fifg_stream.granulation.settings import GranuleSettings
from fifg_stream.progress import Progress, silent
from fifg_stream.stop import Stop

_COMMIT_EVERY_S = 0.5  # a transaction has a fixed cost, which the granules of a backlog can share

log = logging.getLogger(__name__)


@dataclass
class Totals:
    """What this process has committed."""

    baskets: int = 0
    granules: int = 0
    rejects: int = 0


class GranulatorService:
    def __init__(
        self,
        kafka: KafkaSettings,
        settings: GranuleSettings,
        stop: Stop,
        timezone: tzinfo = UTC,
        progress: Progress = silent,
    ) -> None:
        self._kafka = kafka
        self._settings = settings
        self._stop = stop
        self._timezone = timezone
        self._progress = progress
        # A shared id would make granulators fence each other, and a new one on each rebuild would leave the last
        # transaction open, holding readers up.
        self._transactional_id = f"{kafka.group}-{secrets.token_hex(8)}"
        self._topics: list[Topic] = []  # the transaction topic, then the two that are written
        self._drain_to: dict[int, int] | None = None
        self._totals = Totals()

    def run(self, *, drain: bool = False) -> Totals:
        """Granulate until stopped or, with `drain`, up to the end offsets of this moment."""
        with open_topics(self._kafka) as topics:  # not retried: a broker that is away now is probably a wrong address
            names = (self._kafka.topic, self._kafka.granule_topic, self._kafka.rejected_topic)
            self._topics = [topics.ensure(name) for name in names]
            self._drain_to = topics.end_offsets(self._topics[0]) if drain else None
        keep_trying(self._run_with_new_clients, self._stop)
        return self._totals

    def _run_with_new_clients(self) -> None:
        with (
            open_topics(self._kafka) as topics,
            open_committer(self._kafka, self._transactional_id) as committer,
            open_member(self._kafka) as member,
        ):
            while not self._stop.requested:
                if member.assignment is None:
                    member.poll()
                elif self._serve(member.assignment, member, committer, topics):
                    return

    def _serve(self, assignment: Assignment, member: Member, committer: Committer, topics: Topics) -> bool:
        """Granulate one assignment. False if the group rebalances first: what is not committed is then read again."""
        partitions = self._resume(assignment, member, topics)
        closed: list[Closed] = []
        committed_s = time.monotonic()
        while True:
            polled = member.poll()
            if member.assignment is not assignment:
                return False
            now_s = time.monotonic()
            for number, partition in list(partitions.items()):
                if records := self._wanted(number, polled.get(number, [])):
                    closed += partition.feed(records, now_s)
                if (end := self._end_reached(number, member)) is not None:
                    closed += partitions.pop(number).close(ClosedBy.END, end)
                    member.pause(number)
                elif self._drain_to is None and partition.is_overdue(now_s) and member.is_caught_up(number):
                    closed += partition.close(ClosedBy.AGE, member.next_offset(number))
            finished = not partitions and (self._stop.requested or self._drain_to is not None)
            if closed and (finished or now_s - committed_s >= _COMMIT_EVERY_S):
                self._commit(closed, assignment, committer, topics)
                closed, committed_s = [], time.monotonic()
            if finished:
                return True
            self._show_progress(assignment, member)

    def _resume(self, assignment: Assignment, member: Member, topics: Topics) -> dict[int, Partition]:
        topic = topics.unchanged(self._topics[0])
        others = len(topic.partitions) - len(assignment.partitions)
        elsewhere = f"; other members of group {self._kafka.group} have the other {others}" if others else ""
        log.info("Granulating %s, partitions %s%s", topic.name, assignment.partitions, elsewhere)
        first = topics.first_offsets(topic)
        return {
            number: Partition(
                topic, number, member.resume(number, first.get(number, 0)), self._settings, self._timezone
            )
            for number in assignment.partitions
        }

    def _wanted(self, number: int, records: list[Record]) -> list[Record]:
        if self._drain_to is None:
            return records
        end = self._drain_to.get(number, 0)
        return records if not records or records[-1].offset < end else [r for r in records if r.offset < end]

    def _end_reached(self, number: int, member: Member) -> int | None:
        """The offset at which this process leaves the partition, once it is there."""
        offset = member.next_offset(number)
        if self._drain_to is not None and offset >= (end := self._drain_to.get(number, 0)):
            return end
        return offset if self._stop.requested else None

    def _commit(self, closed: list[Closed], assignment: Assignment, committer: Committer, topics: Topics) -> None:
        for topic in self._topics:
            topics.unchanged(topic)
        committer.commit(closed, assignment)
        rejects = sum(len(one.rejects) for one in closed)
        self._totals.baskets += sum(one.baskets for one in closed)
        self._totals.granules += len(closed)
        self._totals.rejects += rejects
        if rejects:
            log.warning("Rejected %d: the reasons are on topic %s", rejects, self._kafka.rejected_topic)

    def _show_progress(self, assignment: Assignment, member: Member) -> None:
        if self._drain_to is None:
            self._progress("Baskets granulated", self._totals.baskets, None)
        else:
            ends = {number: self._drain_to.get(number, 0) for number in assignment.partitions}
            done = sum(min(member.next_offset(number), end) for number, end in ends.items())
            self._progress("Granulating", done, sum(ends.values()))

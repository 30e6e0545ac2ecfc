"""The granulating consumer: the transaction topic in, the granule topic out, each basket once."""

import logging
import time
from dataclasses import dataclass
from functools import partial

from fifg_stream.broker.committer import Closed, Committer, new_transactional_id, open_committer
from fifg_stream.broker.faults import CannotReadOn
from fifg_stream.broker.member import Assignment, Member, open_member
from fifg_stream.broker.settings import KafkaSettings
from fifg_stream.broker.topics import Topic, Topics, open_topics
from fifg_stream.broker.unreadable import Unparsed
from fifg_stream.consumers.pacing import Every, keep_trying
from fifg_stream.consumers.partition import Partition, check_undamaged
from fifg_stream.consumers.vitals import PULSE_S, GranulatorVitals
from fifg_stream.errors import PassingFault
from fifg_stream.formats.records import Record, RecordReader
from fifg_stream.granulation.granule import ClosedBy
from fifg_stream.granulation.position import offset_and_index, position
from fifg_stream.granulation.settings import GranuleSettings
from fifg_stream.granulation.source import check_readable
from fifg_stream.parallel import meanwhile
from fifg_stream.progress import Progress, silent
from fifg_stream.stop import Stop

_COMMIT_EVERY_S = 0.5  # a transaction has a fixed cost, which the granules of a backlog can share
_COMMIT_BYTES = 1 << 20
_PULSES_TO_REBALANCE = 5  # after partitions are added; the client looks for them every 5 s

log = logging.getLogger(__name__)


@dataclass
class Totals:
    """What this process has committed."""

    baskets: int = 0
    granules: int = 0
    rejects: int = 0


@dataclass(frozen=True)
class _Clients:
    """Built together, and thrown away together after any fault."""

    topics: Topics
    committer: Committer
    member: Member


class GranulatorService:
    def __init__(
        self,
        kafka: KafkaSettings,
        settings: GranuleSettings,
        stop: Stop,
        vitals: GranulatorVitals,
        reader: RecordReader,
        progress: Progress = silent,
    ) -> None:
        self._kafka = kafka
        self._settings = settings
        self._stop = stop
        self._vitals = vitals
        self._reader = reader
        self._progress = progress
        self._transactional_id = new_transactional_id(kafka)
        self._topics: list[Topic] = []  # the transaction topic, then the two that are written
        self._drain_to: dict[int, int] | None = None
        self._pulse = Every(PULSE_S)
        self._totals = Totals()
        self._known_partitions = self._pulses_outgrown = 0  # as of the latest assignment

    def run(self, *, drain: bool = False) -> Totals:
        """Granulate until stopped or, with `drain`, up to the end offsets of this moment."""
        with open_topics(self._kafka) as topics:  # not retried: a broker that is away now is probably a wrong address
            names = (self._kafka.topic, self._kafka.granule_topic, self._kafka.rejected_topic)
            self._topics = [topics.ensure(name) for name in names]
            self._drain_to = topics.end_offsets(self._topics[0]) if drain else None
        keep_trying(self._run_with_new_clients, self._stop, self._vitals)
        return self._totals

    def _run_with_new_clients(self) -> None:
        with (
            open_topics(self._kafka) as topics,
            open_committer(self._kafka, self._transactional_id) as committer,  # first, to abort the last one's work
            open_member(self._kafka) as member,
        ):
            clients = _Clients(topics, committer, member)
            while not self._stop.requested:
                if member.assignment is None:
                    if self._pulse.is_due():
                        topics.unchanged(*self._topics)
                    member.poll()
                elif self._serve(member.assignment, clients):
                    return

    def _serve(self, assignment: Assignment, clients: _Clients) -> bool:
        """Granulate one assignment. False if the group rebalances first: what is not committed is then read again."""
        member, partitions = clients.member, self._resume(assignment, clients)
        closed: list[Closed] = []
        commit = Every(_COMMIT_EVERY_S)
        while True:
            try:
                polled = member.poll()
            except CannotReadOn as error:  # what was read may be gone from the broker too: this is its last chance
                closed += [one for partition in partitions.values() for one in partition.close(ClosedBy.END)]
                self._commit(closed, assignment, clients)
                for number in partitions if isinstance(error, Unparsed) else ():
                    check_undamaged(self._kafka, self._topics[0], number, position(member.next_offset(number)))
                raise
            if member.assignment is not assignment:
                return False
            if closed and (sum(len(one.granule) for one in closed) >= _COMMIT_BYTES or commit.is_due()):
                # Never during a poll: that could join a new generation, and the commit would be refused.
                with meanwhile(partial(self._commit, closed, assignment, clients)):
                    closed = self._granulate(polled, partitions, member)
            else:
                closed += self._granulate(polled, partitions, member)
            if not partitions and (self._stop.requested or self._drain_to is not None):
                self._commit(closed, assignment, clients)
                return True
            self._report(assignment, clients)

    def _resume(self, assignment: Assignment, clients: _Clients) -> dict[int, Partition]:
        """Each partition from the group's position, or from its oldest record if the group has none."""
        committed = {number: clients.member.committed(number) for number in assignment.partitions}
        topic = clients.topics.unchanged(*self._topics)
        first, ends = clients.topics.first_offsets(topic), clients.topics.end_offsets(topic)
        partitions, new = {}, {}
        for number, start in committed.items():
            if start is None:
                start = new[number] = position(first.get(number, 0))
            check_readable(topic.source(number), start, first.get(number, 0), ends.get(number, 0))
            clients.member.resume(number, offset_and_index(start)[0])
            partitions[number] = Partition(topic, number, start, self._settings, self._reader)
        if new:  # or records could be deleted unnoticed before the first granule closes
            clients.committer.commit_starts(new, assignment.metadata)
        self._known_partitions, self._pulses_outgrown = len(topic.partitions), 0
        others = len(topic.partitions) - len(assignment.partitions)
        elsewhere = f"; other members of group {self._kafka.group} have the other {others}" if others else ""
        log.info("Granulating %s, partitions %s%s", topic.name, assignment.partitions, elsewhere)
        self._vitals.lag.clear()
        self._vitals.well()
        return partitions

    def _granulate(
        self, polled: dict[int, list[Record]], partitions: dict[int, Partition], member: Member
    ) -> list[Closed]:
        """The granules that one poll closes. A partition that is finished leaves `partitions`."""
        closed, now_s = [], time.monotonic()
        for number, partition in list(partitions.items()):
            records, read_up_to = polled.get(number, []), member.next_offset(number)
            if drained := self._drain_to is not None and read_up_to >= (end := self._drain_to.get(number, 0)):
                records, read_up_to = [record for record in records if record.offset < end], end
            closed += partition.feed(records, read_up_to, now_s)
            if drained or self._stop.requested:
                closed += partitions.pop(number).close(ClosedBy.END)
                member.pause(number)
            elif self._drain_to is None and partition.is_overdue(now_s) and member.is_caught_up(number):
                closed += partition.close(ClosedBy.AGE)
        return closed

    def _commit(self, closed: list[Closed], assignment: Assignment, clients: _Clients) -> None:
        if not closed:
            return
        clients.topics.unchanged(*self._topics)
        clients.committer.commit(closed, assignment.metadata)
        baskets, rejects = sum(one.baskets for one in closed), sum(len(one.rejects) for one in closed)
        self._totals.baskets += baskets
        self._totals.granules += len(closed)
        self._totals.rejects += rejects
        self._vitals.baskets.inc(baskets)
        self._vitals.rejects.inc(rejects)
        for one in closed:
            self._vitals.granules.labels(one.closed_by).inc()
        if rejects:
            log.warning("Rejected %d: the reasons are on topic %s", rejects, self._kafka.rejected_topic)

    def _report(self, assignment: Assignment, clients: _Clients) -> None:
        member = clients.member
        if self._pulse.is_due():
            ends = clients.topics.end_offsets(clients.topics.unchanged(*self._topics))
            self._pulses_outgrown += len(ends) > self._known_partitions
            if self._pulses_outgrown > _PULSES_TO_REBALANCE:  # new clients join the group again, which forces one
                raise PassingFault(f"{self._kafka.topic} has new partitions, and the group has not rebalanced")
            for number in assignment.partitions:
                self._vitals.lag.labels(number).set(max(ends.get(number, 0) - member.next_offset(number), 0))
            self._vitals.well()
        if self._drain_to is None:
            self._progress("Baskets granulated", self._totals.baskets, None)
        else:
            ends = {number: self._drain_to.get(number, 0) for number in assignment.partitions}
            done = sum(min(member.next_offset(number), end) for number, end in ends.items())
            self._progress("Granulating", done, sum(ends.values()))

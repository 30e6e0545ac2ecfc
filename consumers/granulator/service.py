"""The granulating consumer: the transaction topics in, the granule topic out, each basket once."""

import logging
from dataclasses import dataclass
from functools import partial

from fifg_stream.broker.committer import Committer, CommitterFactory, EncodedGranule
from fifg_stream.broker.group_member import Assignment, GroupMember, MemberIdentity, PolledRecords, open_group_member
from fifg_stream.broker.kafka_errors import UnreadableRecordError
from fifg_stream.broker.partition_reader import CorruptBatchError
from fifg_stream.broker.record_batches import CompactedRange
from fifg_stream.broker.settings import KafkaSettings, PartitionName
from fifg_stream.broker.topics import Topic, TopicAdmin, open_topics
from fifg_stream.consumers.granulator.partitions import AssignedPartitions, Offsets, check_undamaged
from fifg_stream.consumers.granulator.topic_checks import TopicChecks
from fifg_stream.consumers.metrics import GranulatorMetrics
from fifg_stream.consumers.service_loop import IntervalTimer, run_with_retries
from fifg_stream.granulation.settings import GranuleSettings
from fifg_stream.model.position import position
from fifg_stream.records.reader import RecordReader
from fifg_stream.runtime.parallel import alongside
from fifg_stream.runtime.progress import Progress, silent
from fifg_stream.runtime.stop import Stop

_COMMIT_EVERY_S = 0.5  # a transaction has a fixed cost, which the granules of a backlog can share
_COMMIT_BYTES = 1 << 20

log = logging.getLogger(__name__)


@dataclass
class CommittedTotals:
    """What this process has committed."""

    baskets: int = 0
    granules: int = 0
    rejects: int = 0


@dataclass(frozen=True)
class _KafkaClients:
    """Built together, and thrown away together after any fault."""

    topics: TopicAdmin
    committer: Committer
    member: GroupMember


class GranulatorService:
    def __init__(
        self,
        kafka: KafkaSettings,
        settings: GranuleSettings,
        stop: Stop,
        metrics: GranulatorMetrics,
        reader: RecordReader,
        progress: Progress = silent,
        *,
        drain: bool = False,
    ) -> None:
        """Prepare the topics. This is not retried: a broker that is away now is probably a wrong address."""
        self._kafka = kafka
        self._settings = settings
        self._stop = stop
        self._metrics = metrics
        self._reader = reader
        self._progress = progress
        self._committers = CommitterFactory(kafka)
        self._identity = MemberIdentity()
        self._check_timer = IntervalTimer(kafka.timeouts.check_s)
        self._totals = CommittedTotals()
        with open_topics(kafka) as topics:
            self._checks = TopicChecks(kafka, topics)
            self._drain_to = _end_offsets(topics, self._checks.inputs, skip_offline=False) if drain else None

    def run(self) -> CommittedTotals:
        """Granulate until stopped or, in a drain, up to the end offsets seen at the start."""
        run_with_retries(self._run_with_new_clients, self._stop, self._metrics)
        return self._totals

    def _run_with_new_clients(self) -> None:
        with (
            open_topics(self._kafka) as topics,
            self._committers.open(topics.admin) as committer,  # first, to abort the last one's work
        ):
            self._checks.refresh(topics)  # before the member starts, which would wait for a topic that was deleted
            with open_group_member(self._kafka, self._identity) as member:
                self._serve_assignments(_KafkaClients(topics, committer, member))

    def _serve_assignments(self, clients: _KafkaClients) -> None:
        member = clients.member
        while not self._stop.requested:
            if member.assignment is None:
                if self._check_timer.is_due():
                    self._checks.refresh(clients.topics)
                member.poll()
            elif self._serve(member.assignment, clients):
                return

    def _serve(self, assignment: Assignment, clients: _KafkaClients) -> bool:
        """Granulate one assignment. False if the group rebalances first: what is not committed is then read again."""
        held = self._take_up(assignment, clients)
        closed: list[EncodedGranule] = []
        commit = IntervalTimer(_COMMIT_EVERY_S)
        while not self._stop.requested and not held.is_drained:
            polled = self._poll(held, closed, clients)
            if clients.member.assignment is not assignment:
                return False
            if closed and (sum(len(one.granule) for one in closed) >= _COMMIT_BYTES or commit.is_due()):
                # Never during a poll: that could join a new generation, and the commit would be refused.
                with alongside(partial(self._commit, closed, assignment, clients)):
                    closed = held.granulate(polled)
            else:
                closed += held.granulate(polled)
            if self._check_timer.is_due():
                self._check(held, clients)
            self._report_progress(assignment, clients.member)
        self._commit(closed + held.finish_all(), assignment, clients)
        return True

    def _take_up(self, assignment: Assignment, clients: _KafkaClients) -> AssignedPartitions:
        held = AssignedPartitions(assignment, clients.member, self._settings, self._reader, self._drain_to)
        self._metrics.lag.clear()
        self._check(held, clients)
        for topic in self._checks.inputs:
            numbers = [name.number for name in assignment.partitions if name.topic == topic.name]
            others = len(topic.partitions) - len(numbers)
            elsewhere = f"; other members of group {self._kafka.group} have the other {others}" if others > 0 else ""
            log.info("Granulating %s, partitions %s%s", topic.name, numbers, elsewhere)
        return held

    def _poll(self, held: AssignedPartitions, closed: list[EncodedGranule], clients: _KafkaClients) -> PolledRecords:
        try:
            polled = clients.member.poll()
        except UnreadableRecordError as error:  # what was read may be gone from the broker too: this is its last chance
            suspects = list(held.reading) if isinstance(error, CorruptBatchError) else []
            self._commit(closed + held.finish_all(), held.assignment, clients)
            for name in suspects:
                start = position(clients.member.next_offset(name))
                check_undamaged(self._kafka, self._checks.input(name.topic), name.number, start)
            raise
        for name, records in polled.items():
            if CompactedRange in map(type, records):
                self._checks.allow_holes(clients.topics, name)
        return polled

    def _commit(self, closed: list[EncodedGranule], assignment: Assignment, clients: _KafkaClients) -> None:
        if not closed:
            return
        self._checks.refresh(clients.topics)
        clients.committer.commit(closed, assignment.metadata)
        baskets, rejects = sum(one.baskets for one in closed), sum(len(one.rejects) for one in closed)
        self._totals.baskets += baskets
        self._totals.granules += len(closed)
        self._totals.rejects += rejects
        self._metrics.baskets.inc(baskets)
        self._metrics.rejects.inc(rejects)
        for one in closed:
            self._metrics.granules.labels(one.closed_by).inc()
        if rejects:
            log.warning("Rejected %d: the reasons are on topic %s", rejects, self._kafka.rejected_topic)

    def _check(self, held: AssignedPartitions, clients: _KafkaClients) -> None:
        """Check the topics, start the partitions that can be started, and update the lag and the health."""
        topics = clients.topics
        self._checks.refresh(topics)
        self._checks.refuse_compaction(topics)
        for topic in self._checks.inputs:
            if new := held.start_reading(topics, topic):
                # Or records could be deleted unnoticed before the first granule closes.
                clients.committer.commit_starts(new, held.assignment.metadata)
        ends = _end_offsets(topics, self._checks.inputs, skip_offline=True)
        for name in held.reading.keys() & ends.keys():
            self._metrics.lag.labels(*name).set(max(ends[name] - clients.member.next_offset(name), 0))
        offline = [name for name in held.assignment.partitions if name not in ends]
        no_leader = f"{offline[0]} has no leader, so its baskets must wait" if offline else None
        self._metrics.mark_alive(self._checks.hanging_transaction(topics) or no_leader)

    def _report_progress(self, assignment: Assignment, member: GroupMember) -> None:
        if self._drain_to is None:
            self._progress("Baskets granulated", self._totals.baskets, None)
        else:
            ends = {name: self._drain_to.get(name, 0) for name in assignment.partitions}
            done = sum(min(member.next_offset(name), end) for name, end in ends.items())
            self._progress("Granulating", done, sum(ends.values()))


def _end_offsets(topics: TopicAdmin, inputs: list[Topic], *, skip_offline: bool) -> Offsets:
    return {
        PartitionName(topic.name, number): end
        for topic in inputs
        for number, end in topics.end_offsets(topic, skip_offline=skip_offline).items()
    }

"""The granulator's loop: it reads the transaction topics and publishes granules, with each basket in exactly one.

The loop is `GranulatorService._granulate`. The steps of a commit are in `broker/committer.py`.
"""

import logging
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from fifg_stream.broker.committer import Committer, CommitterFactory, EncodedGranule
from fifg_stream.broker.group_member import Assignment, GroupMember, MemberIdentity, PolledRecords, open_group_member
from fifg_stream.broker.kafka_errors import UnreadableRecordError
from fifg_stream.broker.partition_reader import CorruptBatchError
from fifg_stream.broker.record_batches import CompactedRange
from fifg_stream.broker.settings import KafkaSettings, PartitionName
from fifg_stream.broker.topics import Topic, TopicAdmin, open_topic_admin
from fifg_stream.consumers.granulator.partitions import AssignedPartitions, Offsets, check_undamaged
from fifg_stream.consumers.granulator.topic_checks import TopicChecks
from fifg_stream.consumers.metrics import GranulatorMetrics
from fifg_stream.consumers.service_loop import IntervalTimer, run_with_retries
from fifg_stream.granulation.settings import GranuleSettings
from fifg_stream.model.source import position
from fifg_stream.records.reader import RecordReader
from fifg_stream.registry.client import RegistryDown
from fifg_stream.runtime.parallel import alongside
from fifg_stream.runtime.progress import Progress, StopFlag, silent
from fifg_stream.text import counted

_COMMIT_EVERY_S = 0.5  # a transaction has a fixed cost, which the granules of a backlog can share
_COMMIT_BYTES = 1 << 20
_REGISTRY_RETRY_S = 1

log = logging.getLogger(__name__)


@dataclass
class CommittedTotals:
    """What this process has committed. A receipt that is sent twice counts twice, since only a store matches them."""

    baskets: int = 0  # the entries that sell something
    unsold: int = 0  # the voids, returns and records that were passed over
    granules: int = 0
    rejects: int = 0

    def summary(self, *, are_lines: bool) -> str:
        """Return the totals as a sentence. With `are_lines`, each entry is one line of a receipt."""
        entries = counted(self.baskets, "receipt line" if are_lines else "basket")
        others = f"; {self.unsold:,} more had no sale (voids, returns or passed over)" if self.unsold else ""
        return f"Committed {entries} in {counted(self.granules, 'granule')}, and rejected {self.rejects}{others}"


@dataclass(frozen=True)
class _KafkaClients:
    """The granulator's Kafka clients. They are opened together, and thrown away together after any error."""

    topics: TopicAdmin
    committer: Committer
    member: GroupMember


class GranulatorService:
    """The service behind `fifg granulate`."""

    def __init__(
        self,
        kafka: KafkaSettings,
        settings: GranuleSettings,
        stop: StopFlag,
        metrics: GranulatorMetrics,
        reader: RecordReader,
        progress: Progress = silent,
        *,
        drain: bool = False,
        prepare: Callable[[PolledRecords], None] | None = None,
    ) -> None:
        """Prepare the topics. This is not retried, because no answer at the start probably means a wrong address.

        `prepare` is given each poll's records before they are granulated. They wait while it raises `RegistryDown`.
        """
        self._kafka = kafka
        self._settings = settings
        self._stop = stop
        self._metrics = metrics
        self._reader = reader
        self._progress = progress
        self._prepare = prepare
        self._committers = CommitterFactory(kafka)
        self._identity = MemberIdentity()
        self._check_timer = IntervalTimer(kafka.timeouts.check_s)
        self._totals = CommittedTotals()
        with open_topic_admin(kafka) as topics:
            self._checks = TopicChecks(kafka, topics, reader.paths)
            self._drain_to = _end_offsets(topics, self._checks.inputs, skip_offline=False) if drain else None

    def run(self) -> CommittedTotals:
        """Granulate until stopped or, in a drain, up to the end offsets seen at the start."""
        run_with_retries(self._run_with_new_clients, self._stop, self._metrics)
        return self._totals

    def _run_with_new_clients(self) -> None:
        """Join the group, and granulate one assignment after another."""
        # The committer comes before the member, so that the last committer's transaction is aborted first.
        with open_topic_admin(self._kafka) as topics, self._committers.open(topics) as committer:
            self._checks.refresh(topics)  # before the member starts, which would wait for a topic that was deleted
            with open_group_member(self._kafka, self._identity) as member:
                while not self._stop.requested:
                    if member.assignment is None:  # the group is rebalancing
                        if self._check_timer.is_due():
                            self._checks.refresh(topics)
                        member.poll()
                    elif self._granulate(member.assignment, _KafkaClients(topics, committer, member)):
                        return

    def _granulate(self, assignment: Assignment, clients: _KafkaClients) -> bool:
        """Run the main loop on one assignment. Return True after a stop or a drain, and False after a rebalance."""
        assigned = self._start_assignment(assignment, clients)
        uncommitted: list[EncodedGranule] = []
        commit_timer = IntervalTimer(_COMMIT_EVERY_S)
        while not self._stop.requested and not assigned.is_drained:
            polled = self._poll(assigned, uncommitted, clients)
            is_ready = self._wait_for_schemas(polled, assigned, uncommitted, clients)
            if clients.member.assignment is not assignment:
                return False  # the partitions' next owners read the uncommitted baskets again
            if not is_ready:
                break  # after a stop; no granule covers these records, so they are read again
            uncommitted_bytes = sum(len(granule.record) for granule in uncommitted)
            if uncommitted and (uncommitted_bytes >= _COMMIT_BYTES or commit_timer.is_due()):
                # Commit while granulating, but never during a poll. A poll could join a new generation of the group,
                # and the commit would then be refused.
                with alongside(partial(self._commit, uncommitted, assignment, clients)):
                    uncommitted = assigned.granulate(polled)
            else:
                uncommitted += assigned.granulate(polled)
            if self._check_timer.is_due():
                self._run_checks(assigned, clients)
            self._report_progress(assignment, clients.member)
        self._commit(uncommitted + assigned.finish_all(), assignment, clients)
        return True

    def _start_assignment(self, assignment: Assignment, clients: _KafkaClients) -> AssignedPartitions:
        """Start reading a new assignment's partitions, and log which they are."""
        assigned = AssignedPartitions(assignment, clients.member, self._settings, self._reader, self._drain_to)
        self._metrics.lag.clear()
        self._run_checks(assigned, clients)
        for topic in self._checks.inputs:
            numbers = [name.number for name in assignment.partitions if name.topic == topic.name]
            others = len(topic.partitions) - len(numbers)
            elsewhere = f"; other members of group {self._kafka.group} have the other {others}" if others > 0 else ""
            log.info("Granulating %s, partitions %s%s", topic.name, numbers, elsewhere)
        return assigned

    def _poll(
        self, assigned: AssignedPartitions, uncommitted: list[EncodedGranule], clients: _KafkaClients
    ) -> PolledRecords:
        """Return the next records. If one cannot be read, commit all that has been read before raising the error."""
        try:
            polled = clients.member.poll()
        except UnreadableRecordError as error:  # what was read may be gone from the broker too, and cannot be reread
            suspects = list(assigned.reading) if isinstance(error, CorruptBatchError) else []
            self._commit(uncommitted + assigned.finish_all(), assigned.assignment, clients)
            for name in suspects:
                start = position(clients.member.next_offset(name))
                check_undamaged(self._kafka, self._checks.input(name.topic), name.number, start)
            raise
        for name, records in polled.items():
            if CompactedRange in map(type, records):
                self._checks.require_compaction_off(clients.topics, name)
        return polled

    def _wait_for_schemas(
        self,
        polled: PolledRecords,
        assigned: AssignedPartitions,
        uncommitted: list[EncodedGranule],
        clients: _KafkaClients,
    ) -> bool:
        """Return True once a poll's records can be decoded, or False if a stop or a rebalance comes first.

        While the registry is down, this commits and empties `uncommitted`, and then polls with every partition paused.
        So the granulator stays in its group, and does not hold up a rebalance.
        """
        member, is_paused = clients.member, False
        while member.assignment is assigned.assignment:
            outage = self._try_to_prepare(polled)
            if outage is None:
                if is_paused:
                    log.info("The schema registry answers again, so reading goes on")
                    for name in assigned.reading:
                        member.resume(name)
                return True
            self._commit(uncommitted, assigned.assignment, clients)
            uncommitted.clear()
            self._run_checks(assigned, clients, outage)
            self._metrics.record_error(outage)
            for name in assigned.reading:  # each time, since the checks start a partition that has got a leader
                member.pause(name)
            is_paused = True
            retry_s = time.monotonic() + _REGISTRY_RETRY_S
            while time.monotonic() < retry_s and member.assignment is assigned.assignment and not self._stop.requested:
                member.poll()
            if self._stop.requested:
                break
        return False

    def _try_to_prepare(self, polled: PolledRecords) -> str | None:
        """Fetch the schemas that a poll's records need. Return why they must wait, or None if they need not."""
        try:
            if self._prepare:
                self._prepare(polled)
        except RegistryDown as error:
            return f"{error}, so reading is paused"
        return None

    def _commit(self, granules: list[EncodedGranule], assignment: Assignment, clients: _KafkaClients) -> None:
        """Commit granules, unless a topic has been replaced, and add them to the totals and metrics."""
        if not granules:
            return
        self._checks.refresh(clients.topics)
        clients.committer.commit(granules, assignment.metadata)
        baskets = sum(granule.baskets for granule in granules)
        unsold = sum(granule.unsold for granule in granules)
        rejects = sum(len(granule.rejects) for granule in granules)
        self._totals.baskets += baskets
        self._totals.unsold += unsold
        self._totals.granules += len(granules)
        self._totals.rejects += rejects
        self._metrics.baskets.inc(baskets)
        self._metrics.unsold.inc(unsold)
        self._metrics.rejects.inc(rejects)
        for granule in granules:
            self._metrics.granules.labels(granule.closed_by).inc()
        if rejects:
            log.warning(
                "Rejected %d: `fifg rejects` lists the reasons, from topic %s", rejects, self._kafka.rejected_topic
            )

    def _run_checks(self, assigned: AssignedPartitions, clients: _KafkaClients, outage: str | None = None) -> None:
        """Check the topics, start the partitions that can be started, and update the lag and the health.

        `outage` says what is wrong with the schema registry, if reading waits for it.
        """
        topics = clients.topics
        self._checks.refresh(topics)
        self._checks.refuse_compaction(topics)
        for topic in self._checks.inputs:
            if first_positions := assigned.start_reading(topics, topic):
                # Without a committed position, records could be deleted unnoticed before the first granule closes.
                clients.committer.transact([], first_positions, assigned.assignment.metadata)
        ends = _end_offsets(topics, self._checks.inputs, skip_offline=True)
        for name in assigned.reading.keys() & ends.keys():
            self._metrics.lag.labels(*name).set(max(ends[name] - clients.member.next_offset(name), 0))
        offline = [name for name in assigned.assignment.partitions if name not in ends]
        no_leader = f"{offline[0]} has no leader, so its baskets must wait" if offline else None
        self._metrics.mark_alive(outage or self._checks.hanging_transaction(topics) or no_leader)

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

"""Accepting the gaps that have stopped a granulator or a worker."""

import logging
import time
from collections.abc import Iterator

from fifg_stream.broker.committer import CommitterFactory, EncodedGranule
from fifg_stream.broker.hanging_transactions import (
    OpenTransaction,
    TransactionVerdict,
    find_open_transactions,
    write_marker,
)
from fifg_stream.broker.provisioning import ensure_topic
from fifg_stream.broker.settings import KafkaSettings, PartitionName
from fifg_stream.broker.topics import Topic, TopicAdmin
from fifg_stream.consumers.granulator.partitions import check_undamaged
from fifg_stream.consumers.worker.ingester import open_ingester
from fifg_stream.errors import FifgError
from fifg_stream.granulation.codec import encode
from fifg_stream.granulation.granule import ClosedBy, Granule
from fifg_stream.model.baskets import Baskets
from fifg_stream.model.source import Gap, GapError, check_readable
from fifg_stream.runtime.progress import Progress
from fifg_stream.store.sqlite.database import Database
from fifg_stream.store.sqlite.worker_state import cursors, last_stop

log = logging.getLogger(__name__)


def group_gaps(kafka: KafkaSettings, topics: TopicAdmin) -> dict[PartitionName, Gap]:
    """By partition, the records at the group's position that cannot be read."""
    inputs = [topic for topic in map(topics.find, kafka.topics) if topic]
    if not inputs:
        return {}
    deadline_s = time.monotonic() + kafka.timeouts.member_expiry_s
    while True:
        is_idle = not topics.group.members()
        gaps = {name: gap for topic in inputs for name, gap in _unreadable(kafka, topics, topic).items()}
        if not gaps or is_idle:
            return gaps
        if time.monotonic() > deadline_s:
            raise FifgError(
                f"{next(iter(gaps.values()))}; but a granulator is running, and may have them in an open granule. "
                "Stop it, which commits that granule, and try again"
            )
        time.sleep(0.2)


def _unreadable(kafka: KafkaSettings, topics: TopicAdmin, topic: Topic) -> dict[PartitionName, Gap]:
    positions, gaps = topics.group.positions(topic.name), {}
    if not positions:
        log.info("Group %s has no position in %s.", kafka.group, topic.name)
    held = topics.offset_ranges(topic)
    for number, start in sorted(positions.items()):
        if number not in held:
            log.warning("%s has no leader, so it was not looked at.", PartitionName(topic.name, number))
            continue
        try:
            check_readable(topic.source(number), start, held[number].start, held[number].stop)
            check_undamaged(kafka, topic, number, start)
        except GapError as error:
            gaps[PartitionName(topic.name, number)] = error.gap
    return gaps


def move_group_past(kafka: KafkaSettings, topics: TopicAdmin, gaps: dict[PartitionName, Gap]) -> None:
    """A granule of no baskets takes each gap's place, so every store that follows the topic, now or later, shows it."""
    closed = []
    for name, gap in gaps.items():
        assert gap.end is not None
        granule = Granule.of(Baskets.none(), gap.source, gap.start, gap.end, ClosedBy.GAP)
        closed.append(EncodedGranule(name, granule.end, 0, granule.closed_by, encode(granule), []))
    ensure_topic(kafka, topics, kafka.granule_topic)
    with CommitterFactory(kafka).open(topics.admin) as committer:
        committer.commit(closed, kafka.group)


def is_fed_by(db: Database, kafka: KafkaSettings) -> bool:
    """Whether a worker has put this granule topic into the store, or has stopped in trying to."""
    stop = last_stop(db)
    return kafka.granule_topic in [*(cursor.topic for cursor in cursors(db)), stop and stop.topic]


def skip_in_store(kafka: KafkaSettings, db: Database, topics: TopicAdmin, progress: Progress) -> list[Gap]:
    """Catch the store up as a worker would, but accepting every gap on the way."""
    gaps: list[Gap] = []
    with open_ingester(kafka, db, topics, gaps.append) as ingester:
        ingester.catch_up(progress)
    return gaps


_LEFT_OPEN = {
    TransactionVerdict.UNPROVEN: (
        "Kafka no longer shows that it committed. `fifg repair --abort` aborts it, and a worker then reports any "
        "baskets that it held as a gap, which can be filled"
    ),
    TransactionVerdict.RUNNING: "Kafka has yet to end it, so try again in a minute",
    TransactionVerdict.FOREIGN: "it is not known to be a granulator's. Its owner, or kafka-transactions.sh, must end it",
}


def repair(kafka: KafkaSettings, topics: TopicAdmin, *, abort: bool, dry_run: bool) -> Iterator[str]:
    """Finish each hanging transaction that may be, and yield a line about it. Raise FifgError if any is left open."""
    _wait_until_idle(kafka, topics)
    left: list[OpenTransaction] = []
    for one in find_open_transactions(kafka, topics.admin):
        commit = one.verdict is TransactionVerdict.COMMITTED
        if not (commit or (abort and one.verdict is TransactionVerdict.UNPROVEN)):
            left.append(one)
        elif dry_run:
            yield f"Would {'commit' if commit else 'abort'} {one}."
        else:
            write_marker(kafka, one, commit=commit)
            yield f"{'Committed' if commit else 'Aborted'} {one}."
    if left:
        raise FifgError("; ".join(f"{one} is still open: {_LEFT_OPEN[one.verdict]}" for one in left))


def _wait_until_idle(kafka: KafkaSettings, topics: TopicAdmin) -> None:
    deadline_s = time.monotonic() + kafka.timeouts.member_expiry_s
    while topics.group.members():
        if time.monotonic() > deadline_s:
            raise FifgError(f"a granulator of group {kafka.group} is running. Stop them all, and try again")
        time.sleep(0.2)

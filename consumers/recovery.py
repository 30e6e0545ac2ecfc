"""Recovering a stopped pipeline: `fifg skip` accepts gaps, and `fifg repair` finishes hanging transactions."""

import logging
import time
from collections.abc import Iterator

from fifg_stream.broker.committer import CommitterFactory, EncodedGranule
from fifg_stream.broker.hanging_transactions import TransactionVerdict, find_open_transactions, write_marker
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

# Why `repair` leaves a transaction open.
_LEFT_OPEN = {
    TransactionVerdict.UNPROVEN: (
        "Kafka no longer shows that it committed. `fifg repair --abort` aborts it, and a worker then reports any "
        "baskets that it held as a gap, which can be filled"
    ),
    TransactionVerdict.RUNNING: "Kafka has yet to end it, so try again in a minute",
    TransactionVerdict.FOREIGN: (
        "it is not known to be a granulator's. Its owner, or kafka-transactions.sh, must end it"
    ),
}

log = logging.getLogger(__name__)


def group_gaps(kafka: KafkaSettings, topics: TopicAdmin) -> dict[PartitionName, Gap]:
    """Return, by partition, the gap at the group's position wherever the records there cannot be read.

    Raise `FifgError` if there is such a gap and a granulator keeps running.
    """
    inputs = [topic for topic in map(topics.find, kafka.topics) if topic]
    if not inputs:
        return {}
    for is_idle in _watch_group(kafka, topics):
        gaps = {name: gap for topic in inputs for name, gap in _topic_gaps(kafka, topics, topic).items()}
        if not gaps or is_idle:
            return gaps
    raise FifgError(
        f"{next(iter(gaps.values()))}; but a granulator is running, and may have them in an open granule. "
        "Stop it, which commits that granule, and try again"
    )


def _topic_gaps(kafka: KafkaSettings, topics: TopicAdmin, topic: Topic) -> dict[PartitionName, Gap]:
    positions = topics.group_positions(topic.name)
    if not positions:
        log.info("Group %s has no position in %s.", kafka.group, topic.name)
    ranges = topics.offset_ranges(topic)
    gaps = {}
    for number, start in sorted(positions.items()):
        if number not in ranges:
            log.warning("%s has no leader, so it was not looked at.", PartitionName(topic.name, number))
            continue
        try:
            check_readable(topic.source(number), start, ranges[number].start, ranges[number].stop)
            check_undamaged(kafka, topic, number, start)
        except GapError as error:
            gaps[PartitionName(topic.name, number)] = error.gap
    return gaps


def move_group_past(kafka: KafkaSettings, topics: TopicAdmin, gaps: dict[PartitionName, Gap]) -> None:
    """Move the group past the gaps, and publish an empty granule in the place of each.

    Every store that follows the granule topic, now or later, then shows those gaps.
    """
    granules = []
    for name, gap in gaps.items():
        assert gap.end is not None
        granule = Granule.of(Baskets.empty(), gap.source, gap.start, gap.end, ClosedBy.GAP)
        granules.append(EncodedGranule(name, granule.end, 0, granule.closed_by, encode(granule), []))
    ensure_topic(kafka, topics, kafka.granule_topic)
    with CommitterFactory(kafka).open(topics) as committer:
        committer.commit(granules, kafka.group)


def is_fed_by(db: Database, kafka: KafkaSettings) -> bool:
    """Return whether a worker has read this granule topic into the store, or has stopped while trying to."""
    stop = last_stop(db)
    return kafka.granule_topic in [*(cursor.topic for cursor in cursors(db)), stop and stop.topic]


def skip_in_store(kafka: KafkaSettings, db: Database, topics: TopicAdmin, progress: Progress) -> list[Gap]:
    """Bring the store up to date as a worker would, but accept every gap on the way. Return those gaps."""
    gaps: list[Gap] = []
    with open_ingester(kafka, db, topics, gaps.append) as ingester:
        ingester.catch_up(progress)
    return gaps


def repair(kafka: KafkaSettings, topics: TopicAdmin, *, abort: bool, dry_run: bool) -> Iterator[str]:
    """Finish the hanging transactions, and yield a line about each. Raise `FifgError` if any is left open.

    No outcome is guessed. A transaction is committed only if Kafka shows that it was, and aborted only with `abort`.
    """
    if not any(_watch_group(kafka, topics)):
        raise FifgError(f"a granulator of group {kafka.group} is running. Stop them all, and try again")
    left_open = []
    for transaction, verdict in find_open_transactions(kafka, topics).items():
        commit = verdict is TransactionVerdict.COMMITTED
        if not (commit or (abort and verdict is TransactionVerdict.UNPROVEN)):
            left_open.append(f"{transaction} is still open: {_LEFT_OPEN[verdict]}")
        elif dry_run:
            yield f"Would {'commit' if commit else 'abort'} {transaction}."
        else:
            write_marker(kafka, transaction, commit=commit)
            yield f"{'Committed' if commit else 'Aborted'} {transaction}."
    if left_open:
        raise FifgError("; ".join(left_open))


def _watch_group(kafka: KafkaSettings, topics: TopicAdmin) -> Iterator[bool]:
    """Yield again and again whether the group is idle, until any granulator that has died must have left it."""
    deadline_s = time.monotonic() + kafka.timeouts.member_expiry_s
    while True:
        yield not topics.count_group_members()
        if time.monotonic() > deadline_s:
            return
        time.sleep(0.2)

"""Commands that administer the topics and the group."""

import json
import logging
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from fifg_stream.broker.settings import KafkaSettings
from fifg_stream.cli.groups import option
from fifg_stream.cli.kafka_options import KafkaGroup
from fifg_stream.cli.options import DEFAULT_STORE, StoreOption, SummaryFormatOption
from fifg_stream.cli.terminal import print_table, progress_bar
from fifg_stream.errors import InputError, NotAllowed
from fifg_stream.model.source import Gap
from fifg_stream.store.sqlite.database import open_store
from fifg_stream.store.sqlite.worker_state import copy_position
from fifg_stream.text import printable

if TYPE_CHECKING:
    from fifg_stream.broker.topics import TopicAdmin

_MAX_PARTITIONS = 1000
_HOUR_MS = 3_600_000

log = logging.getLogger(__name__)


def topics(
    kafka: KafkaGroup,
    create: Annotated[bool, option("--create", "First create those that are missing.")] = False,
    partitions: Annotated[
        int | None,
        option("--partitions", "With --create: give the transaction topic this many.", min=1, max=_MAX_PARTITIONS),
    ] = None,
    replication_factor: Annotated[
        int | None,
        option("--replication-factor", "With --create: copies of each new topic.", min=1, max=_MAX_PARTITIONS),
    ] = None,
    output: SummaryFormatOption = "table",
) -> None:
    """Show the topics, or create them."""
    if (partitions or replication_factor) and not create:
        raise InputError("--partitions and --replication-factor need --create")
    from fifg_stream.broker.provisioning import TopicRole, ensure_topic, topic_notes, topic_problems, topic_roles
    from fifg_stream.broker.topics import open_topic_admin

    found = []
    with open_topic_admin(kafka) as cluster:
        for name, role in topic_roles(kafka).items():
            facts = _describe_topic(cluster, name)
            if role is TopicRole.NAMES and not facts["exists"]:  # it is made only when there are names to publish
                continue
            if create:
                wanted = partitions if role is TopicRole.TRANSACTIONS else None
                ensure_topic(
                    kafka, cluster, name, partitions=wanted, replicas=replication_factor, allow_compaction=True
                )
                facts = _describe_topic(cluster, name)
            found.append({"role": role, "name": name, **facts})
        problems, notes = topic_problems(kafka, cluster), topic_notes(kafka, cluster)
    if output == "json":
        print(json.dumps({"topics": found, "problems": problems, "notes": notes}))
    else:
        print_table(
            ("role", "topic", "partitions", "replicas", "records", "keeps"), list(map(_topic_row, found)), "<<>>><"
        )
        for problem in problems:
            print(f"PROBLEM  {printable(problem)}")
        for note in notes:
            print(f"NOTE     {printable(note)}")


def skip(
    kafka: KafkaGroup,
    store: StoreOption = DEFAULT_STORE,
    dry_run: Annotated[bool, option("--dry-run", "Only say which gaps would be accepted.")] = False,
) -> None:
    """Accept the gaps that have stopped a granulator or a worker, so that it can go on. `status` keeps showing them."""
    from fifg_stream.consumers.recovery import group_gaps, move_group_past

    def report(gaps: Iterable[Gap]) -> None:
        for gap in gaps:
            print(f"{'Would accept' if dry_run else 'Accepted'}: {printable(str(gap))}")

    with _open_existing_topics(kafka) as cluster:
        in_group = group_gaps(kafka, cluster)
        if in_group and not dry_run:
            move_group_past(kafka, cluster, in_group)
        report(in_group.values())
        in_store = _skip_in_store(kafka, cluster, store, dry_run)
        report(in_store)
    if not in_group and not in_store:
        print("Nothing to skip.")


def repair(
    kafka: KafkaGroup,
    abort: Annotated[bool, option("--abort", "Abort those that Kafka does not show to have committed.")] = False,
    dry_run: Annotated[bool, option("--dry-run", "Only say what would be done.")] = False,
) -> None:
    """Finish the granulators' transactions that Kafka has left hanging. Stop the granulators first."""
    from fifg_stream.consumers.recovery import repair

    repaired = 0
    with _open_existing_topics(kafka) as cluster:
        for line in repair(kafka, cluster, abort=abort, dry_run=dry_run):
            print(line)
            repaired += 1
    if not repaired:
        print("No transaction hangs.")


@contextmanager
def _open_existing_topics(kafka: KafkaSettings) -> Iterator[TopicAdmin]:
    """Connect for the length of a block. Raise `InputError` if there is no transaction topic and no granule topic."""
    from fifg_stream.broker.topics import open_topic_admin

    names = (*kafka.topics, kafka.granule_topic)
    with open_topic_admin(kafka) as cluster:
        if not any(map(cluster.find, names)):
            raise InputError(f"there is no topic {' or '.join(names)} at {','.join(kafka.servers)}")
        yield cluster


def _skip_in_store(kafka: KafkaSettings, cluster: TopicAdmin, store: Path, dry_run: bool) -> list[Gap]:
    """Accept the gaps that a worker of this store would meet, and return them. A dry run uses a temporary copy."""
    from fifg_stream.consumers.recovery import is_fed_by, skip_in_store

    with ExitStack() as stack:
        db = stack.enter_context(open_store(store)) if store.exists() else None
        if db is None or not is_fed_by(db, kafka):
            log.info("There is no store of %s at %s, so only the group was looked at.", kafka.granule_topic, store)
            return []
        target = stack.enter_context(open_store(None if dry_run else store, create=True))
        if dry_run:
            copy_position(db, target)
        return skip_in_store(kafka, target, cluster, stack.enter_context(progress_bar()))


def _describe_topic(cluster: TopicAdmin, name: str) -> dict[str, Any]:
    """Return what `fifg topics` shows of a topic. For one that is missing or hidden, that is only "exists".

    A value is None if the access rules hide it, or a partition has no leader. "records" counts offsets, so it includes
    transaction markers and records that compaction has removed.
    """
    try:
        topic = cluster.find(name)
    except NotAllowed:
        return {"exists": None}
    if topic is None:
        return {"exists": False}
    configs = cluster.configs(topic)
    ranges = cluster.offset_ranges(topic)
    return {
        "exists": True,
        "id": topic.id,
        "partitions": len(topic.partitions),
        "replicas": topic.replicas,
        "records": sum(map(len, ranges.values())) if len(ranges) == len(topic.partitions) else None,
        "cleanup_policy": configs and configs.values["cleanup.policy"],
        "retention_ms": configs and int(configs.values["retention.ms"]),
        "retention_bytes": configs and int(configs.values["retention.bytes"]),
    }


def _topic_row(facts: dict[str, Any]) -> list[str]:
    if not facts["exists"]:
        reason = "(unknown without Describe)" if facts["exists"] is None else "(not created)"
        return [facts["role"], facts["name"], "-", "-", "-", reason]
    numbers = ["-" if facts[key] is None else f"{facts[key]:,}" for key in ("partitions", "replicas", "records")]
    return [facts["role"], facts["name"], *numbers, _keeps(facts)]


def _keeps(facts: dict[str, Any]) -> str:
    """Return in words how long a topic keeps its records."""
    if facts["cleanup_policy"] is None:
        return "(unknown without DescribeConfigs)"
    limits = ["the latest of each key"] if "compact" in facts["cleanup_policy"] else []
    if "delete" in facts["cleanup_policy"]:
        hours = facts["retention_ms"] / _HOUR_MS
        if hours >= 0:
            limits.append(f"{hours / 24:.4g} d" if hours >= 24 else f"{hours:.3g} h")
        if facts["retention_bytes"] >= 0:
            limits.append(f"{facts['retention_bytes']:,} bytes a partition")
    return ", ".join(limits) or "for ever"

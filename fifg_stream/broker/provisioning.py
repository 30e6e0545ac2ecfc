"""Creating missing topics, and making sure that no topic is set up in a way that loses records."""

import logging
from contextlib import suppress
from enum import StrEnum
from typing import Any

from kafka import errors
from kafka.admin import ConfigResource

from fifg_stream.broker.kafka_errors import KafkaAction, raise_for_code
from fifg_stream.broker.settings import KafkaSettings
from fifg_stream.broker.topics import Topic, TopicAdmin, TopicConfigs
from fifg_stream.errors import FifgError, InputError, NotAllowed
from fifg_stream.text import counted

_USUAL_REPLICAS = 3
_DELETE = {"cleanup.policy": "delete"}
_NO_RETENTION_LIMITS = {"retention.ms": "-1", "retention.bytes": "-1"}

log = logging.getLogger(__name__)


class TopicRole(StrEnum):
    """What a topic is used for."""

    TRANSACTIONS = "transactions"
    GRANULES = "granules"
    REJECTED = "rejected"
    ITEMSETS = "itemsets"
    NAMES = "names"


_KEPT_FOR_EVER = (TopicRole.GRANULES, TopicRole.REJECTED, TopicRole.NAMES)
_NEVER_COMPACTED = (TopicRole.GRANULES, TopicRole.REJECTED)
_WHEN_COMPACTION_IS_RIGHT = "each key is a receipt's id, and the granulators have --id-field @key without --lines"
_LAYOUTS: dict[TopicRole, dict[str, Any]] = {
    TopicRole.TRANSACTIONS: {"configs": _DELETE},
    # One partition keeps the granules in order.
    TopicRole.GRANULES: {"num_partitions": 1, "configs": _DELETE | _NO_RETENTION_LIMITS},
    TopicRole.REJECTED: {"num_partitions": 1, "configs": _DELETE | _NO_RETENTION_LIMITS},
    TopicRole.ITEMSETS: {"num_partitions": 1, "configs": {"cleanup.policy": "compact"}},
    TopicRole.NAMES: {"num_partitions": 1, "configs": {"cleanup.policy": "compact"}},
}


def topic_roles(kafka: KafkaSettings) -> dict[str, TopicRole]:
    """Return the role of each topic that the settings name."""
    return {
        **dict.fromkeys(kafka.topics, TopicRole.TRANSACTIONS),
        kafka.granule_topic: TopicRole.GRANULES,
        kafka.rejected_topic: TopicRole.REJECTED,
        kafka.itemset_topic: TopicRole.ITEMSETS,
        **dict.fromkeys(kafka.name_topics, TopicRole.NAMES),
    }


def ensure_topic(
    kafka: KafkaSettings,
    topics: TopicAdmin,
    name: str,
    *,
    partitions: int | None = None,
    replicas: int | None = None,
    allow_compaction: bool = False,
) -> Topic:
    """Return the topic, after creating it if it is missing and growing it to `partitions`. Refuse an unsafe one.

    `allow_compaction` applies only to a transaction topic.
    """
    role = topic_roles(kafka)[name]
    topic = topics.find(name)
    if topic is None:
        replicas = replicas or _replicas_in_use(kafka, topics) or min(topics.count_brokers(), _USUAL_REPLICAS)
        layout = _LAYOUTS[role] | {"replication_factor": replicas}
        if partitions:
            layout["num_partitions"] = partitions
        topics.ask(KafkaAction(f"creating topic {name}", "Create", name), lambda client: _create(client, name, layout))
        topic = topics.wait_for(name)
    if configs := topics.configs(topic):
        if limits := _default_retention_limits(role, configs):
            _remove_limits(topics, name, limits)
        if role in _NEVER_COMPACTED and configs.is_compacted:
            raise FifgError(_compaction_problem(name, configs))
        if role is TopicRole.TRANSACTIONS and not allow_compaction:
            refuse_compacted(name, configs)
    elif role in _KEPT_FOR_EVER:
        log.warning("Topic %s may lose old records: its retention cannot be checked without DescribeConfigs", name)
    return topic if partitions is None else _grow(topics, topic, partitions)


def refuse_compacted(name: str, configs: TopicConfigs) -> None:
    """Raise `FifgError` if a transaction topic is compacted."""
    if configs.is_compacted:
        raise FifgError(f"{_compaction_problem(name, configs)}, unless {_WHEN_COMPACTION_IS_RIGHT}")


def topic_notes(kafka: KafkaSettings, topics: TopicAdmin) -> list[str]:
    """Return a remark on each transaction topic that is compacted.

    Whether that is a problem depends on the granulators' options. They know, and refuse the topic if it is.
    """
    return [
        f"topic {topic.name} is compacted, which is right only if {_WHEN_COMPACTION_IS_RIGHT}. Others refuse it"
        for topic in map(topics.find_if_allowed, kafka.topics)
        if topic and (configs := topics.configs(topic)) and configs.is_compacted
    ]


def topic_problems(kafka: KafkaSettings, topics: TopicAdmin) -> list[str]:
    """Return a description of each setting that may lose records. Topics that the access rules hide are skipped."""
    problems = []
    least_replicas = max(_replicas_in_use(kafka, topics), min(topics.count_brokers(), 2))
    for name, role in topic_roles(kafka).items():
        topic = topics.find_if_allowed(name)
        if topic is None:
            continue
        if topic.replicas < least_replicas:
            problems.append(
                f"topic {name} has {counted(topic.replicas, 'replica')}, too few to be safe from failed disks. "
                f"Give it {least_replicas} or more with kafka-reassign-partitions.sh"
            )
        problems += [f"{name}[{number}] has no leader" for number in topic.offline]
        if configs := topics.configs(topic):
            if role in _NEVER_COMPACTED and configs.is_compacted:
                problems.append(_compaction_problem(name, configs))
            if limits := _default_retention_limits(role, configs):
                problems.append(
                    f"topic {name} loses old records by the broker's default. Set {_no_limit_settings(limits)}"
                )
    return problems


def check_transactions_possible(topics: TopicAdmin) -> None:
    """Raise `FifgError` if the cluster has too few brokers for the internal topics that transactions need.

    Kafka creates those topics when they are first needed. With too few brokers, it only ever answers "not yet".
    """

    def broker_configs(client: Any) -> Any:
        broker = str(topics.live_brokers()[0])
        return client.describe_configs([ConfigResource("broker", broker)], config_filter="all")["broker"][broker]

    for name, setting in (
        ("__transaction_state", "transaction.state.log.replication.factor"),
        ("__consumer_offsets", "offsets.topic.replication.factor"),
    ):
        with suppress(NotAllowed):
            if topics.find(name) is None:
                config = topics.ask(KafkaAction("reading the broker's settings"), broker_configs).get(setting)
                brokers = topics.count_brokers()
                if config and int(config["value"]) > brokers:
                    raise FifgError(
                        f"the broker's {setting} is {config['value']}, and the cluster has "
                        f"{counted(brokers, 'broker')}. Start the others, or lower that setting"
                    )


def _compaction_problem(name: str, configs: TopicConfigs) -> str:
    return (
        f"topic {name} has cleanup.policy={configs.values['cleanup.policy']}, so Kafka keeps only the last record of "
        "each key and removes the others. Set cleanup.policy=delete on it"
    )


def _default_retention_limits(role: TopicRole, configs: TopicConfigs) -> list[str]:
    """Return the retention settings that expire a topic which should keep its records, though nobody chose them.

    Any client that asks for a missing topic can make the broker create it, with the default retention of a week.
    """
    if role not in _KEPT_FOR_EVER or "delete" not in configs.values["cleanup.policy"]:
        return []
    return [
        key
        for key, no_limit in _NO_RETENTION_LIMITS.items()
        if configs.values[key] != no_limit and key not in configs.chosen
    ]


def _remove_limits(topics: TopicAdmin, name: str, limits: list[str]) -> None:
    """Turn off a topic's retention `limits`, or log a warning if the broker refuses."""

    def alter(client: Any) -> Any:
        change = ConfigResource("topic", name, {key: _NO_RETENTION_LIMITS[key] for key in limits})
        return client.alter_configs([change], raise_on_unknown=False)["topic"][name]

    outcome = topics.ask(KafkaAction(f"setting the retention of {name}", "AlterConfigs", name), alter)
    if outcome != "OK":
        log.warning(
            "Topic %s may lose old records. Set %s, or grant AlterConfigs: %s",
            name,
            _no_limit_settings(limits),
            outcome,
        )


def _no_limit_settings(limits: list[str]) -> str:
    return " and ".join(f"{key}={_NO_RETENTION_LIMITS[key]}" for key in limits)


def _replicas_in_use(kafka: KafkaSettings, topics: TopicAdmin) -> int:
    """Return the most replicas that a transaction topic or the granule topic has, or 0 if there is none yet."""
    found = map(topics.find_if_allowed, (*kafka.topics, kafka.granule_topic))
    return max((topic.replicas for topic in found if topic), default=0)


def _create(client: Any, name: str, layout: dict[str, Any]) -> None:
    (created,) = client.create_topics({name: layout}, raise_errors=False)["topics"]
    raise_for_code(created["error_code"], created["error_message"], unless=errors.TopicAlreadyExistsError)


def _grow(topics: TopicAdmin, topic: Topic, partitions: int) -> Topic:
    """Return a topic once it has that many partitions, adding any that are missing."""
    if partitions < len(topic.partitions):
        raise InputError(f"{topic.name} has {len(topic.partitions)} partitions, and Kafka cannot take any away")
    if partitions > len(topic.partitions):
        adding = KafkaAction(f"adding partitions to {topic.name}", "Alter", topic.name)
        topics.ask(adding, lambda client: client.create_partitions({topic.name: partitions}))
    return topics.wait_for(topic.name, partitions)

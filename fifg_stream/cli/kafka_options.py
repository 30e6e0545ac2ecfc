"""The options that say where Kafka is, which topics to use, and how long to wait."""

from functools import partial
from pathlib import Path
from typing import Annotated, Any

from fifg_stream.broker.settings import DEFAULT_SERVERS, DEFAULT_TOPIC, KafkaSettings, Timeouts
from fifg_stream.cli.groups import OptionGroup, option
from fifg_stream.options.declaration import parse_duration_s
from fifg_stream.registry.settings import RegistrySettings

_kafka = partial(option, panel="Kafka")
_timeout = partial(option, panel="Kafka timeouts", metavar="TIME")


def _timeouts(
    connect_timeout: Annotated[
        str, _timeout("--connect-timeout", "How long to wait for a broker or a registry to answer.")
    ] = f"{Timeouts.connect_s}s",
    request_timeout: Annotated[
        str, _timeout("--request-timeout", "How long to wait for one request.")
    ] = f"{Timeouts.request_s}s",
    session_timeout: Annotated[
        str, _timeout("--session-timeout", "How long a granulator that has died keeps its partitions.")
    ] = f"{Timeouts.session_s}s",
    transaction_timeout: Annotated[
        str, _timeout("--transaction-timeout", "How long a granulator's commit may take.")
    ] = f"{Timeouts.transaction_s}s",
    check_interval: Annotated[
        str, _timeout("--check-interval", "How often a service checks its topics and its health.")
    ] = f"{Timeouts.check_s}s",
) -> Timeouts:
    return Timeouts(
        connect_s=parse_duration_s(connect_timeout, "--connect-timeout"),
        request_s=parse_duration_s(request_timeout, "--request-timeout"),
        session_s=parse_duration_s(session_timeout, "--session-timeout"),
        transaction_s=parse_duration_s(transaction_timeout, "--transaction-timeout"),
        check_s=parse_duration_s(check_interval, "--check-interval"),
    )


def _kafka_settings(
    timeouts: Annotated[Timeouts, OptionGroup(_timeouts)],
    bootstrap_servers: Annotated[
        str | None,
        _kafka("--bootstrap-servers", f"Brokers, separated by commas. Default: {DEFAULT_SERVERS}", metavar="HOST:PORT"),
    ] = None,
    client_config: Annotated[
        Path | None, _kafka("--client-config", "TLS, SASL and registry settings, as name=value lines.", metavar="FILE")
    ] = None,
    topic: Annotated[
        list[str] | None,
        _kafka("--topic", f"The transaction topic. Repeat it for more; TOPIC is the first. Default: {DEFAULT_TOPIC}"),
    ] = None,
    granule_topic: Annotated[str | None, _kafka("--granule-topic", "Default: TOPIC.granules")] = None,
    itemset_topic: Annotated[str | None, _kafka("--itemset-topic", "Default: TOPIC.itemsets")] = None,
    rejected_topic: Annotated[str | None, _kafka("--rejected-topic", "Default: TOPIC.rejected")] = None,
    name_topic: Annotated[str | None, _kafka("--name-topic", "Default: TOPIC.names")] = None,
    group: Annotated[str | None, _kafka("--group", "The granulators' group. Default: TOPIC.granulators")] = None,
) -> KafkaSettings:
    given = (bootstrap_servers, client_config, topic, granule_topic, itemset_topic, rejected_topic, name_topic, group)
    servers = DEFAULT_SERVERS if bootstrap_servers is None else bootstrap_servers
    topics = tuple(dict.fromkeys(topic or [DEFAULT_TOPIC]))
    first = topics[0]
    security: dict[str, Any] = {}
    registry = RegistrySettings()
    if client_config is not None:
        from fifg_stream.broker.security import read_client_config

        security, registry = read_client_config(client_config)
    return KafkaSettings(
        tuple(server.strip() for server in servers.split(",")),
        topics,
        granule_topic or f"{first}.granules",
        itemset_topic or f"{first}.itemsets",
        rejected_topic or f"{first}.rejected",
        (name_topic,) if name_topic else tuple(f"{name}.names" for name in topics),
        group or f"{first}.granulators",
        security,
        is_default=all(value is None for value in given),
        timeouts=timeouts,
        registry=registry,
    )


KafkaGroup = Annotated[KafkaSettings, OptionGroup(_kafka_settings)]

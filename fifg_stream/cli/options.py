"""The shared options, and the settings that they build."""

from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import Annotated

from fifg_stream.api.arguments import granule_settings_of
from fifg_stream.broker.settings import DEFAULT_SERVERS, DEFAULT_TOPIC, KafkaSettings, Timeouts
from fifg_stream.cli.groups import OptionGroup, option
from fifg_stream.granulation.settings import (
    DEFAULT_MAX_AGE_S,
    DEFAULT_SIZE,
    MAX_SIZE,
    MIN_SIZE,
    ColRule,
    GranuleSettings,
)
from fifg_stream.options.values import parse_duration_s

DEFAULT_STORE = Path("fifg.db")


class Format(StrEnum):
    TABLE = "table"
    JSON = "json"
    CSV = "csv"
    FIMI = "fimi"


class ListFormat(StrEnum):
    TABLE = "table"
    JSON = "json"
    CSV = "csv"


class SummaryFormat(StrEnum):
    TABLE = "table"
    JSON = "json"


_kafka = partial(option, panel="Kafka")
_granule = partial(option, panel="Granules")
_timeout = partial(option, panel="Kafka timeouts", metavar="TIME")


def _timeouts(
    connect_timeout: Annotated[
        str, _timeout("--connect-timeout", "How long to wait for a broker to answer.")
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
        Path | None, _kafka("--client-config", "TLS and SASL settings, as name=value lines.", metavar="FILE")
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
    security = {}
    if client_config is not None:
        from fifg_stream.broker.security import read_security

        security = read_security(client_config)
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
    )


def _col_rule(
    granule_size: Annotated[
        int | None,
        _granule("--granule-size", f"Baskets to aim for, {MIN_SIZE} to {MAX_SIZE:,}. Default: {DEFAULT_SIZE}"),
    ] = None,
    alpha: Annotated[float | None, _granule("--alpha", "The paper's coverage constant.")] = None,
    beta: Annotated[float | None, _granule("--beta", "The paper's specificity constant.")] = None,
    lag: Annotated[int | None, _granule("--lag", "The paper's q: baskets over which growth is measured.")] = None,
    epsilon: Annotated[float | None, _granule("--epsilon", "The growth rate that closes a granule. Default: 0")] = None,
) -> ColRule:
    return granule_settings_of(locals()).rule


ColOptions = Annotated[ColRule, OptionGroup(_col_rule)]


def _granule_settings(
    rule: ColOptions,
    max_age: Annotated[
        str, _granule("--max-age", "Close a live feed's granule after this long.", metavar="TIME")
    ] = f"{DEFAULT_MAX_AGE_S:g}s",
    fuzzy_only: Annotated[
        bool, _granule("--fuzzy-only", "Leave the baskets out, as in the paper. Rules out exact counts.")
    ] = False,
) -> GranuleSettings:
    return GranuleSettings(rule, parse_duration_s(max_age, "--max-age"), fuzzy_only)


KafkaOptions = Annotated[KafkaSettings, OptionGroup(_kafka_settings)]
GranuleOptions = Annotated[GranuleSettings, OptionGroup(_granule_settings)]
StoreOption = Annotated[Path, option("--store", "The granule store.")]
KeepOption = Annotated[Path | None, option("--store", "Keep the granules in this store, and mine all that it holds.")]
FormatOption = Annotated[Format, option("--format", "A table shows the first rows; the others list them all.")]
ListFormatOption = Annotated[ListFormat, option("--format", "A table shows some rows; the others list them all.")]
SummaryFormatOption = Annotated[SummaryFormat, option("--format", "How to print it.")]
ZoneOption = Annotated[str, option("--timezone", "The zone of times that name none, such as Europe/London.")]
SeedOption = Annotated[int, option("--seed", "The seed of the synthetic feed.", min=0)]

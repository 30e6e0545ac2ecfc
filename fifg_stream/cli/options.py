"""The shared options, and the settings that they build."""

import re
from datetime import UTC, tzinfo
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import Annotated

from fifg_stream.broker.settings import DEFAULT_SERVERS, DEFAULT_TOPIC, KafkaSettings
from fifg_stream.cli.groups import Group, option
from fifg_stream.errors import InputError
from fifg_stream.formats.text import iso_time, iso_to_ms
from fifg_stream.granulation.rule import DEFAULT_SIZE, MAX_SIZE, MIN_SIZE, ColRule
from fifg_stream.granulation.settings import DEFAULT_MAX_AGE_S, GranuleSettings
from fifg_stream.mining.query import DEFAULT_MAX_RESULTS, DEFAULT_TOP, Measure, Query, parse_share

DEFAULT_STORE = Path("fifg.db")

_SECONDS_IN = {"ms": 0.001, "s": 1, "": 1, "m": 60, "h": 3600, "d": 86_400}


class Format(StrEnum):
    TABLE = "table"
    JSON = "json"
    CSV = "csv"
    FIMI = "fimi"


class ReportFormat(StrEnum):
    TABLE = "table"
    JSON = "json"


def parse_zone(name: str) -> tzinfo:
    from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

    try:
        return UTC if name == "UTC" else ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise InputError(f"--timezone must be an IANA name such as Europe/London, not {name!r}") from None


def parse_time_ms(text: str, name: str, zone: tzinfo) -> int:
    try:
        iso_time(time_ms := iso_to_ms(text, zone))  # it must print, too
        return time_ms
    except (ValueError, OverflowError):
        raise InputError(f"{name} must be a time such as 2026-03-01 or 2026-03-01T09:30:00Z, not {text!r}") from None


def parse_duration_s(text: str, name: str) -> float:
    match = re.fullmatch(r"\s*(\d{0,12}\.?\d{1,12})\s*(ms|s|m|h|d|)\s*", text)
    if not match or not float(match[1]):
        raise InputError(f"{name} must be a length of time such as 500ms, 30s, 5m, 2h or 1d, not {text!r}")
    return float(match[1]) * _SECONDS_IN[match[2]]


def parse_age_s(text: str, name: str) -> float:
    """For options that delete: a bare 90 is more likely days than seconds."""
    if text.strip()[-1:].isdecimal():
        raise InputError(f"{name} needs a unit, as in 90d or 12h, not {text!r}")
    return parse_duration_s(text, name)


_kafka = partial(option, panel="Kafka")
_granule = partial(option, panel="Granules")
_mining = partial(option, panel="Mining")


def _kafka_settings(
    bootstrap_servers: Annotated[
        str | None,
        _kafka("--bootstrap-servers", f"Brokers, separated by commas. Default: {DEFAULT_SERVERS}", metavar="HOST:PORT"),
    ] = None,
    client_config: Annotated[
        Path | None, _kafka("--client-config", "TLS and SASL settings, as name=value lines.", metavar="FILE")
    ] = None,
    topic: Annotated[str | None, _kafka("--topic", f"The transaction topic. Default: {DEFAULT_TOPIC}")] = None,
    granule_topic: Annotated[str | None, _kafka("--granule-topic", "Default: TOPIC.granules")] = None,
    itemset_topic: Annotated[str | None, _kafka("--itemset-topic", "Default: TOPIC.itemsets")] = None,
    rejected_topic: Annotated[str | None, _kafka("--rejected-topic", "Default: TOPIC.rejected")] = None,
    name_topic: Annotated[str | None, _kafka("--name-topic", "Default: TOPIC.names")] = None,
    group: Annotated[str | None, _kafka("--group", "The granulators' group. Default: TOPIC.granulators")] = None,
) -> KafkaSettings:
    given = (bootstrap_servers, client_config, topic, granule_topic, itemset_topic, rejected_topic, name_topic, group)
    servers = DEFAULT_SERVERS if bootstrap_servers is None else bootstrap_servers
    topic = DEFAULT_TOPIC if topic is None else topic
    security = {}
    if client_config is not None:
        from fifg_stream.broker.security import read_security

        security = read_security(client_config)
    return KafkaSettings(
        tuple(server.strip() for server in servers.split(",")),
        topic,
        granule_topic or f"{topic}.granules",
        itemset_topic or f"{topic}.itemsets",
        rejected_topic or f"{topic}.rejected",
        name_topic or f"{topic}.names",
        group or f"{topic}.granulators",
        security,
        is_default=all(value is None for value in given),
    )


def _granule_settings(
    granule_size: Annotated[
        int | None,
        _granule("--granule-size", f"Baskets to aim for, {MIN_SIZE} to {MAX_SIZE:,}. Default: {DEFAULT_SIZE}"),
    ] = None,
    alpha: Annotated[float | None, _granule("--alpha", "The paper's coverage constant.")] = None,
    beta: Annotated[float | None, _granule("--beta", "The paper's specificity constant.")] = None,
    lag: Annotated[int | None, _granule("--lag", "The paper's q: baskets over which growth is measured.")] = None,
    epsilon: Annotated[float | None, _granule("--epsilon", "The growth rate that closes a granule. Default: 0")] = None,
    max_age: Annotated[
        str, _granule("--max-age", "Close a live feed's granule after this long.", metavar="TIME")
    ] = f"{DEFAULT_MAX_AGE_S:g}s",
    fuzzy_only: Annotated[
        bool, _granule("--fuzzy-only", "Leave the baskets out, as in the paper. Rules out exact counts.")
    ] = False,
) -> GranuleSettings:
    if (alpha, beta, lag, epsilon) == (None, None, None, None):
        rule = ColRule.for_size(DEFAULT_SIZE if granule_size is None else granule_size)
    elif granule_size is not None:
        raise InputError("give --granule-size or the paper's --alpha, --beta, --lag and --epsilon, not both")
    elif alpha is None or beta is None or lag is None:
        raise InputError("the paper's rule needs all of --alpha, --beta and --lag")
    else:
        rule = ColRule(alpha, beta, lag, epsilon or 0.0)
    return GranuleSettings(rule, parse_duration_s(max_age, "--max-age"), fuzzy_only)


def _query(
    min_support: Annotated[
        str | None, _mining("--min-support", "The share of baskets needed: 0.01 or 1%.", metavar="SHARE")
    ] = None,
    min_count: Annotated[int | None, _mining("--min-count", "The number of baskets needed.")] = None,
    top: Annotated[
        int | None, _mining("--top", f"Only the K best. Default with no threshold: {DEFAULT_TOP}", metavar="K")
    ] = None,
    min_length: Annotated[
        int | None, _mining("--min-length", "Fewest items. Default: 1 with a threshold, 2 without.")
    ] = None,
    max_length: Annotated[int | None, _mining("--max-length", "Most items. Default: no limit.")] = None,
    length: Annotated[int | None, _mining("--length", "Exactly this many items. Default under gsup: 3")] = None,
    measure: Annotated[
        Measure, _mining("--measure", "True counts, or a fuzzy measure that reads no baskets.")
    ] = Measure.EXACT,
    strictness: Annotated[str, _mining("--strictness", "Gsup's lambda, above 0 and up to 1.", metavar="SHARE")] = "1",
    gamma: Annotated[
        float, _mining("--gamma", "The paper's dynamic minimum support, with --length. Can drop frequent itemsets.")
    ] = 0.0,
    max_results: Annotated[
        int, _mining("--max-results", "Refuse a result with more itemsets than this.")
    ] = DEFAULT_MAX_RESULTS,
) -> Query:
    return Query(
        measure=measure,
        min_support=None if min_support is None else parse_share(min_support, "--min-support"),
        min_count=min_count,
        top=top,
        min_length=min_length,
        max_length=max_length,
        length=length,
        strictness=parse_share(strictness, "--strictness"),
        gamma=gamma,
        max_results=max_results,
    )


KafkaOptions = Annotated[KafkaSettings, Group(_kafka_settings)]
GranuleOptions = Annotated[GranuleSettings, Group(_granule_settings)]
MiningOptions = Annotated[Query, Group(_query)]
StoreOption = Annotated[Path, option("--store", "The granule store.")]
KeepOption = Annotated[Path | None, option("--store", "Keep the granules in this store, and mine all that it holds.")]
FormatOption = Annotated[Format, option("--format", "A table shows the first rows; the others list them all.")]
ReportFormatOption = Annotated[ReportFormat, option("--format", "How to print it.")]
ZoneOption = Annotated[str, option("--timezone", "The zone of times that name none, such as Europe/London.")]
SeedOption = Annotated[int, option("--seed", "The seed of the synthetic feed.", min=0)]

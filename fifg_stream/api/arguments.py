"""Keyword arguments, named as the command line's options are, and the settings that they come to."""

from collections.abc import Iterable, Mapping
from datetime import date, datetime, timedelta, tzinfo
from enum import StrEnum
from fractions import Fraction
from typing import Any, TypedDict

from fifg_stream.errors import InputError
from fifg_stream.granulation.settings import DEFAULT_SIZE, ColRule, GranuleSettings
from fifg_stream.model.selection import Selection
from fifg_stream.options.mining import query_of as query_of
from fifg_stream.options.mining import rule_query_of as rule_query_of
from fifg_stream.options.values import parse_age_s, parse_time_ms, parse_zone
from fifg_stream.parsing.settings import FieldPaths, TimeFormat
from fifg_stream.readers.settings import ColumnNames, InputFormat, Layout, ReadSettings
from fifg_stream.text import label_of

Share = float | str | Fraction  # 0.01 or "1%", taken exactly as it is written
Item = str | int | float
OneOrMore = Item | Iterable[Item]
Time = str | datetime | date


class ExactArgs(TypedDict, total=False):
    min_support: Share | None
    min_count: int | None
    top: int | None
    min_length: int | None
    max_length: int | None
    length: int | None
    ignore: OneOrMore | None
    containing: OneOrMore | None
    max_results: int


class MiningArgs(ExactArgs, total=False):
    target: str
    measure: str
    strictness: Share
    gamma: float


class RuleOnlyArgs(TypedDict, total=False):
    min_confidence: Share
    min_lift: float | None
    consequent: OneOrMore | None
    max_consequent: int | None
    keep_redundant: bool
    sort: str | None


class RuleArgs(ExactArgs, RuleOnlyArgs, total=False):
    pass


class SelectionArgs(TypedDict, total=False):
    since: Time | None
    until: Time | None
    last: str | timedelta | None
    segment: OneOrMore | None
    timezone: str | tzinfo


class GranuleArgs(TypedDict, total=False):
    granule_size: int | None
    alpha: float | None
    beta: float | None
    lag: int | None
    epsilon: float | None
    fuzzy_only: bool


class InputArgs(GranuleArgs, total=False):
    basket_column: OneOrMore | None
    item_column: Item | None
    time_column: Item | None
    segment_column: Item | None
    quantity_column: Item | None
    name_column: Item | None
    ignore_column: OneOrMore | None
    items_field: str | None
    time_field: str | None
    segment_field: str | None
    quantity_field: str | None
    input_format: str | None
    encoding: str | None
    delimiter: str | None
    header_line: int | None
    layout: str | None
    time_format: str | None
    timezone: str | tzinfo


class DataArgs(InputArgs, MiningArgs, total=False):
    pass


def check_names(given: Mapping[str, Any], kind: Any) -> None:
    """As Python would, had each been a parameter."""
    if unknown := given.keys() - kind.__annotations__.keys():
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}: it takes {', '.join(kind.__annotations__)}")


def labels(given: OneOrMore | None) -> tuple[str, ...]:
    some = () if given is None else given if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    return tuple(dict.fromkeys(map(label_of, some)))


def selection_of(given: Mapping[str, Any]) -> Selection:
    zone, last = parse_zone(given.get("timezone") or "UTC", "--timezone"), given.get("last")
    since_ms, until_ms = (time_of(given.get(key), key, zone) for key in ("since", "until"))
    last_ms = None if last is None else length_ms(last, "--last")
    return Selection(since_ms, until_ms, last_ms, labels(given.get("segment")), zone)


def length_ms(given: str | timedelta, option: str) -> int:
    return max(round(1000 * parse_age_s(given, option)), 1)


def time_of(given: Time | None, key: str, zone: tzinfo) -> int | None:
    return None if given is None else parse_time_ms(given, _option(key), zone)


def granule_settings_of(given: Mapping[str, Any]) -> GranuleSettings:
    size, alpha, beta, lag, epsilon = map(given.get, ("granule_size", "alpha", "beta", "lag", "epsilon"))
    if (alpha, beta, lag, epsilon) == (None, None, None, None):
        rule = ColRule.for_size(DEFAULT_SIZE if size is None else size)
    elif size is not None:
        raise InputError("give --granule-size or the paper's --alpha, --beta, --lag and --epsilon, not both")
    elif alpha is None or beta is None or lag is None:
        raise InputError("the paper's rule needs all of --alpha, --beta and --lag")
    else:
        rule = ColRule(alpha, beta, lag, epsilon or 0.0)
    return GranuleSettings(rule, fuzzy_only=given.get("fuzzy_only", False))


def reading_of(given: Mapping[str, Any]) -> ReadSettings:
    item, time, segment, quantity, name = (
        next(iter(labels(given.get(f"{role}_column"))), None)
        for role in ("item", "time", "segment", "quantity", "name")
    )
    choices = _choices(_chosen(given, InputArgs), input_format=InputFormat, layout=Layout)
    return ReadSettings(
        choices.get("input_format"),
        given.get("encoding"),
        "\t" if given.get("delimiter") in ("tab", r"\t") else given.get("delimiter"),
        given.get("header_line"),
        choices.get("layout"),
        ColumnNames(
            labels(given.get("basket_column")),
            item,
            {k: v for k, v in {"time": time, "segment": segment}.items() if v is not None},
            quantity,
            name,
            labels(given.get("ignore_column")),
        ),
        FieldPaths(
            given.get("items_field"),
            given.get("quantity_field"),
            {r: given[f"{r}_field"] for r in ("time", "segment") if given.get(f"{r}_field") is not None},
        ),
        TimeFormat(parse_zone(given.get("timezone") or "UTC", "--timezone"), given.get("time_format")),
    )


def _chosen(given: Mapping[str, Any], kind: Any) -> dict[str, Any]:
    return {key: value for key, value in given.items() if key in kind.__annotations__ and value is not None}


def _choices(given: Mapping[str, Any], **kinds: type[StrEnum]) -> dict[str, Any]:
    for key, kind in kinds.items():
        if key in given and given[key] not in list(kind):
            raise InputError(f"{_option(key)} must be one of {', '.join(kind)}, not {given[key]!r}")
    return {key: kind(given[key]) for key, kind in kinds.items() if key in given}


def _option(key: str) -> str:
    return "--" + key.replace("_", "-")

"""Keyword arguments, named as the command line's options are, and the settings that they come to."""

from collections.abc import Iterable, Mapping
from datetime import date, datetime, timedelta, tzinfo
from enum import StrEnum
from fractions import Fraction
from typing import Any, TypedDict

from fifg_stream.errors import InputError
from fifg_stream.formats.options import parse_age_s, parse_time_ms, parse_zone
from fifg_stream.formats.reading import Clock, Columns, Fields, InputFormat, Layout, Reading
from fifg_stream.formats.text import label_of
from fifg_stream.granulation.rule import DEFAULT_SIZE, ColRule
from fifg_stream.granulation.settings import GranuleSettings
from fifg_stream.mining.query import Measure, Query, RuleQuery, Sort, Target, parse_share
from fifg_stream.store.scope import Selection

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


def query_of(given: Mapping[str, Any]) -> Query:
    fields = _chosen(given, MiningArgs)
    fields |= {key: _share(fields[key], key) for key in ("min_support", "strictness") if key in fields}
    fields |= {key: labels(fields.get(key)) for key in ("ignore", "containing")}
    return Query(**fields | _choices(fields, measure=Measure, target=Target))


def rule_query_of(given: Mapping[str, Any]) -> RuleQuery:
    fields = _chosen(given, RuleOnlyArgs)
    fields |= {key: _share(fields[key], key) for key in ("min_confidence", "min_lift") if key in fields}
    fields["consequent"] = labels(fields.get("consequent"))
    return RuleQuery(**fields | _choices(fields, sort=Sort))


def selection_of(given: Mapping[str, Any]) -> Selection:
    zone, last = parse_zone(given.get("timezone") or "UTC"), given.get("last")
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


def reading_of(given: Mapping[str, Any]) -> Reading:
    item, time, segment, quantity, name = (
        next(iter(labels(given.get(f"{role}_column"))), None)
        for role in ("item", "time", "segment", "quantity", "name")
    )
    choices = _choices(_chosen(given, InputArgs), input_format=InputFormat, layout=Layout)
    return Reading(
        choices.get("input_format"),
        given.get("encoding"),
        "\t" if given.get("delimiter") in ("tab", r"\t") else given.get("delimiter"),
        given.get("header_line"),
        choices.get("layout"),
        Columns(
            labels(given.get("basket_column")), item, time, segment, quantity, name, labels(given.get("ignore_column"))
        ),
        Fields(*(given.get(f"{role}_field") for role in ("items", "time", "segment", "quantity"))),
        Clock(parse_zone(given.get("timezone") or "UTC"), given.get("time_format")),
    )


def _share(given: Share, key: str) -> Fraction:
    """A float stands for the plain fraction that gives it, so that 5 baskets of 6 meet `5 / 6`."""
    share = parse_share(str(given), _option(key))
    plain = share.limit_denominator(10**9)
    return plain if isinstance(given, float) and float(plain) == given else share


def _chosen(given: Mapping[str, Any], kind: Any) -> dict[str, Any]:
    return {key: value for key, value in given.items() if key in kind.__annotations__ and value is not None}


def _choices(given: Mapping[str, Any], **kinds: type[StrEnum]) -> dict[str, Any]:
    for key, kind in kinds.items():
        if key in given and given[key] not in list(kind):
            raise InputError(f"{_option(key)} must be one of {', '.join(kind)}, not {given[key]!r}")
    return {key: kind(given[key]) for key, kind in kinds.items() if key in given}


def _option(key: str) -> str:
    return "--" + key.replace("_", "-")

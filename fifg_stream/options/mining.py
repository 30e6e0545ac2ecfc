"""The options that say which itemsets, rules, changes or suggestions to find, and the queries that they come to."""

import math
from collections.abc import Iterable, Mapping
from functools import partial
from typing import Annotated, Any, TypedDict

from fifg_stream.analysis.queries import RuleQuery, Sort
from fifg_stream.errors import InputError
from fifg_stream.mining.query import DEFAULT_MAX_RESULTS, DEFAULT_TOP, MOST_RESULTS, Measure, Query, Target
from fifg_stream.options.declaration import (
    OneOrMore,
    Option,
    Share,
    Time,
    parse_count,
    parse_labels,
    parse_options,
    parse_share,
)

_GSUP_LENGTH = 3  # Gsup passes every combination of frequent items, so it cannot be left without a limit
_STRICTNESS_STEPS = 1_000_000  # keeps Gsup's integer sums inside 64 bits

_mining = partial(Option, panel="Mining")
_rule = partial(Option, panel="Rules")
_against = partial(Option, panel="Against")
_items = partial(Option, kind=list[str], default=(), parse=parse_labels, metavar="ITEM", panel="Mining")
_parse_baskets = partial(parse_count, most=1 << 53)
_parse_length = partial(parse_count, most=100)


class _Ignoring(TypedDict, total=False):
    ignore: Annotated[OneOrMore | None, _items("Act as if this item never sold. Can be repeated.")]


class _Limits(TypedDict, total=False):
    min_support: Annotated[
        Share | None, _mining("The share of baskets needed: 0.01 or 1%.", parse=parse_share, metavar="SHARE")
    ]
    min_count: Annotated[int | None, _mining("The number of baskets needed.", int, parse=_parse_baskets)]
    top: Annotated[
        int | None,
        _mining(f"Only the K best. With no threshold, itemsets and rules give {DEFAULT_TOP}.", int, metavar="K"),
    ]
    min_length: Annotated[
        int | None, _mining("Fewest items. Default: 1 with a threshold, 2 without.", int, parse=_parse_length)
    ]
    max_length: Annotated[int | None, _mining("Most items. Default: no limit.", int, parse=_parse_length)]
    length: Annotated[int | None, _mining("Exactly this many items.", int, parse=_parse_length)]


class ExactOptions(_Limits, _Ignoring, total=False):
    """The options that choose itemsets by their exact counts. Rules and comparisons take these too."""

    containing: Annotated[OneOrMore | None, _items("Only sets with this item. Can be repeated.")]
    max_results: Annotated[
        int,
        _mining(
            "Refuse a result with more rows than this.",
            int,
            DEFAULT_MAX_RESULTS,
            partial(parse_count, most=MOST_RESULTS),
        ),
    ]


class ItemsetOptions(ExactOptions, total=False):
    """The options of the question `itemsets`."""

    target: Annotated[str, _mining("closed: no superset is as common. maximal: none is frequent.", Target, Target.ALL)]
    measure: Annotated[
        str,
        _mining("True counts, or a fuzzy measure that reads no baskets. gsup's length is 3.", Measure, Measure.EXACT),
    ]
    strictness: Annotated[Share, _mining("Gsup's lambda, above 0 and up to 1.", str, "1", parse_share, "SHARE")]
    gamma: Annotated[
        float, _mining("The paper's dynamic minimum support, with --length. Can drop frequent itemsets.", float, 0.0)
    ]


class RuleFilterOptions(TypedDict, total=False):
    """The options that choose and order the rules that some itemsets give."""

    min_confidence: Annotated[
        Share, _rule("The share of the antecedent's baskets needed.", str, "0.1", parse_share, "SHARE")
    ]
    min_lift: Annotated[float | None, _rule("How many times as often as by chance.", float, parse=parse_share, least=0)]
    consequent: Annotated[
        OneOrMore | None, _items("Only rules that lead to this item. Can be repeated.", panel="Rules")
    ]
    max_consequent: Annotated[
        int | None, _rule("Most items that a rule leads to. Default: no limit.", int, parse=_parse_length)
    ]
    keep_redundant: Annotated[bool, _rule("Keep rules that a simpler one matches or beats.", bool, False)]
    sort: Annotated[str | None, _rule("Default: support in `rules`, and otherwise leverage.", Sort)]


class RuleOptions(ExactOptions, RuleFilterOptions, total=False):
    """The options of the question `rules`, and of the report."""


class CompareOptions(ExactOptions, total=False):
    """The options of the question `compare`."""

    against_since: Annotated[Time | None, _against("The other period's start.", metavar="TIME")]
    against_until: Annotated[Time | None, _against("The other period's end.", metavar="TIME")]
    against_segment: Annotated[
        OneOrMore | None, _items("The other segment. Can be repeated.", metavar="NAME", panel="Against")
    ]
    significance: Annotated[float, Option("The corrected p-value at which a change counts.", float, 0.05)]


class RecommendOptions(_Ignoring, total=False):
    """The options of the question `recommend`."""

    top: Annotated[
        int, Option("How many to suggest, at most.", int, 10, partial(parse_count, most=DEFAULT_MAX_RESULTS), "K")
    ]
    min_count: Annotated[int, Option("The fewest baskets that a rule may rest on.", int, 3, _parse_baskets)]


def query_of(given: Mapping[str, Any]) -> Query:
    """Return the query that some `ItemsetOptions` come to. Raise `InputError` if they are bad or do not go together."""
    values = parse_options(given, ItemsetOptions)
    length, shortest, longest = values.pop("length"), values.pop("min_length"), values.pop("max_length")
    if length:
        if shortest or longest:
            raise InputError("--length sets both --min-length and --max-length: give it alone")
        shortest = longest = length
    elif values["measure"] is Measure.GSUP and not longest:
        shortest = shortest or _GSUP_LENGTH
        longest = max(shortest, _GSUP_LENGTH)
    lists_single_items = values["min_support"] is not None or values["min_count"] or longest == 1
    query = Query(shortest=shortest or (1 if lists_single_items else 2), longest=longest, **values)
    _check(query)
    return query


def rule_query_of(given: Mapping[str, Any]) -> RuleQuery:
    """Return the query that some `RuleFilterOptions` come to. Raise `InputError` if they are bad."""
    values = parse_options(given, RuleFilterOptions)
    query = RuleQuery(**{keyword: value for keyword, value in values.items() if value is not None})
    if query.min_confidence > 1:
        raise InputError(f"--min-confidence must be from 0 to 1, or a percentage, not {float(query.min_confidence):g}")
    return query


def check_not_ignored(asked_for: Iterable[str], query: Query) -> None:
    """Raise `InputError` if the query ignores an item that is asked for."""
    if both := set(query.ignore).intersection(asked_for):
        raise InputError(f"{min(both)!r} cannot be both ignored and asked for")


def _check(query: Query) -> None:
    """Raise `InputError` for a value that is out of range, or for values that do not go together."""
    if query.top is not None:
        parse_count(query.top, "--top", most=query.max_results)
    if query.min_support is not None and not 0 < query.min_support <= 1:
        raise InputError(
            f"--min-support must be above 0 and at most 1, not {float(query.min_support):g}: "
            "write a percentage as 5%, and a number of baskets as --min-count 5"
        )
    if not 0 < query.strictness <= 1 or query.strictness.denominator > _STRICTNESS_STEPS:
        raise InputError("--strictness must be above 0 and at most 1, with at most six decimal places")
    if not 0 <= query.gamma < math.inf:
        raise InputError(f"--gamma must be a number from 0 up, not {query.gamma}")

    if query.target is not Target.ALL and (query.measure is not Measure.EXACT or query.gamma):
        raise InputError(f"--target {query.target} needs the exact measure, with no --gamma")
    if query.target is Target.MAXIMAL and not query.has_threshold:
        raise InputError("--target maximal needs --min-support or --min-count, to say what is frequent")
    if query.gamma and query.containing:
        raise InputError("give --gamma or --containing, not both")
    check_not_ignored(query.containing, query)
    if query.min_support is not None and query.min_count is not None:
        raise InputError("give --min-support or --min-count, not both")
    if query.longest is not None and query.shortest > query.longest:
        raise InputError(f"--min-length {query.shortest} is above --max-length {query.longest}")
    if query.gamma and (query.shortest != query.longest or not query.has_threshold):
        raise InputError("--gamma needs --length, and --min-support or --min-count")

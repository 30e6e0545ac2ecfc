"""The options that say what to ask, and of which baskets. Each group gives the Python interface's arguments."""

from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any

from fifg_stream.analysis.queries import Sort
from fifg_stream.api import arguments
from fifg_stream.cli.groups import OptionGroup, option
from fifg_stream.cli.options import ZoneOption
from fifg_stream.errors import InputError
from fifg_stream.mining.query import DEFAULT_MAX_RESULTS, DEFAULT_TOP, Measure, Target

_mining = partial(option, panel="Mining")
_rule = partial(option, panel="Rules")
_selecting = partial(option, panel="Selection")

IgnoreOption = Annotated[
    list[str] | None, _mining("--ignore", "Act as if this item never sold. Can be repeated.", metavar="ITEM")
]


def _thresholds(
    min_support: Annotated[
        str | None, _mining("--min-support", "The share of baskets needed: 0.01 or 1%.", metavar="SHARE")
    ] = None,
    min_count: Annotated[int | None, _mining("--min-count", "The number of baskets needed.")] = None,
    top: Annotated[
        int | None,
        _mining("--top", f"Only the K best. With no threshold, itemsets and rules give {DEFAULT_TOP}.", metavar="K"),
    ] = None,
    min_length: Annotated[
        int | None, _mining("--min-length", "Fewest items. Default: 1 with a threshold, 2 without.")
    ] = None,
    max_length: Annotated[int | None, _mining("--max-length", "Most items. Default: no limit.")] = None,
    length: Annotated[int | None, _mining("--length", "Exactly this many items.")] = None,
    ignore: IgnoreOption = None,
    containing: Annotated[
        list[str] | None, _mining("--containing", "Only sets with this item. Can be repeated.", metavar="ITEM")
    ] = None,
    max_results: Annotated[
        int, _mining("--max-results", "Refuse a result with more rows than this.")
    ] = DEFAULT_MAX_RESULTS,
) -> dict[str, Any]:
    return dict(locals())


def _any_measure(
    thresholds: Annotated[dict[str, Any], OptionGroup(_thresholds)],
    target: Annotated[
        Target, _mining("--target", "closed: no superset is as common. maximal: none is frequent.")
    ] = Target.ALL,
    measure: Annotated[
        Measure, _mining("--measure", "True counts, or a fuzzy measure that reads no baskets. gsup's length is 3.")
    ] = Measure.EXACT,
    strictness: Annotated[str, _mining("--strictness", "Gsup's lambda, above 0 and up to 1.", metavar="SHARE")] = "1",
    gamma: Annotated[
        float, _mining("--gamma", "The paper's dynamic minimum support, with --length. Can drop frequent itemsets.")
    ] = 0.0,
) -> dict[str, Any]:
    arguments.query_of(
        given := thresholds | {"target": target, "measure": measure, "strictness": strictness, "gamma": gamma}
    )
    return given


def _only_exact(measure: Annotated[Measure, option("--measure", "", hidden=True)] = Measure.EXACT) -> None:
    if measure is not Measure.EXACT:
        raise InputError(f"this command needs the exact measure, not --measure {measure}")


OnlyExact = Annotated[None, OptionGroup(_only_exact)]


def _exact(thresholds: Annotated[dict[str, Any], OptionGroup(_thresholds)], _: OnlyExact) -> dict[str, Any]:
    arguments.query_of(thresholds)
    return thresholds


def _rules(
    min_confidence: Annotated[
        str, _rule("--min-confidence", "The share of the antecedent's baskets needed.", metavar="SHARE")
    ] = "0.1",
    min_lift: Annotated[float | None, _rule("--min-lift", "How many times as often as by chance.", min=0)] = None,
    consequent: Annotated[
        list[str] | None, _rule("--consequent", "Only rules that lead to this item. Can be repeated.", metavar="ITEM")
    ] = None,
    max_consequent: Annotated[
        int | None, _rule("--max-consequent", "Most items that a rule leads to. Default: no limit.")
    ] = None,
    keep_redundant: Annotated[
        bool, _rule("--keep-redundant", "Keep rules that a simpler one matches or beats.")
    ] = False,
    sort: Annotated[Sort | None, _rule("--sort", "Default: support in `rules`, and otherwise leverage.")] = None,
) -> dict[str, Any]:
    arguments.rule_query_of(given := dict(locals()))
    return given


@dataclass(frozen=True)
class Selecting:
    given: dict[str, Any]
    by_segment: bool


def _selection(
    since: Annotated[str | None, _selecting("--since", "From this time on: 2026-03-01, say.", metavar="TIME")] = None,
    until: Annotated[str | None, _selecting("--until", "Up to but not including this time.", metavar="TIME")] = None,
    last: Annotated[
        str | None, _selecting("--last", "This long before --until, or before now: 7d, say.", metavar="TIME")
    ] = None,
    segment: Annotated[
        list[str] | None, _selecting("--segment", "This shop, region or channel. Can be repeated.", metavar="NAME")
    ] = None,
    by_segment: Annotated[bool, _selecting("--by-segment", "An answer for each segment.")] = False,
    timezone: ZoneOption = "UTC",
) -> Selecting:
    arguments.selection_of(
        given := {"since": since, "until": until, "last": last, "segment": segment, "timezone": timezone}
    )
    return Selecting(given, by_segment)


MiningOptions = Annotated[dict[str, Any], OptionGroup(_any_measure)]
ExactOptions = Annotated[dict[str, Any], OptionGroup(_exact)]
RuleOptions = Annotated[dict[str, Any], OptionGroup(_rules)]
SelectionOptions = Annotated[Selecting, OptionGroup(_selection)]

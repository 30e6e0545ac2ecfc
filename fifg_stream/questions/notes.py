"""What a reader must know so as not to misread itemsets or rules."""

import numpy as np

from fifg_stream.analysis.queries import COUNT_FLOOR
from fifg_stream.analysis.rules import Rules
from fifg_stream.analysis.suggestions import STAPLE_SHARE
from fifg_stream.mining.query import Measure
from fifg_stream.mining.result import MiningResult
from fifg_stream.text import counted

_CAVEATS = {
    Measure.GSUP: "Gsup figures are upper bounds on support: these items may never have been bought together.",
    Measure.MIN: "Figures under min are upper bounds on support: these items may never have been bought together.",
    Measure.PRODUCT: "Figures under product are estimates that assume items sell independently within a granule.",
}


def refusal_of(segment: str, error: Exception) -> str:
    return f"there is no answer for the segment {segment!r}: {error}"


def least_count(result: MiningResult) -> int | None:
    """The threshold in baskets, where it is a count."""
    query = result.query
    if query.measure is not Measure.EXACT or not query.has_threshold:
        return None
    return int(query.floor(result.baskets, query.shortest))


def itemset_notes(result: MiningResult) -> list[str]:
    query = result.query
    said = [_CAVEATS[query.measure]] if query.measure in _CAVEATS else []
    if query.measure is Measure.GSUP and query.longest == max(query.shortest, 3):
        lengths = query.longest if query.shortest == query.longest else f"{query.shortest} to {query.longest}"
        said.append(f"Under gsup the length is {lengths}, unless --length or --max-length says otherwise.")
    if query.gamma:
        said.append("The dynamic minimum support (--gamma) can drop itemsets that are frequent.")
    if result.best_missed is not None:
        share = result.best_missed / result.baskets
        best = f"{result.best_missed}/{result.baskets}"
        said.append(f"No itemset was found at this threshold. The best support is {best} ({share * 100:.3g}%).")
    elif result.baskets and not result:
        said.append(f"No itemset was found {'at this threshold' if query.has_threshold else 'of this length'}.")
    return said


def rule_notes(rules: Rules, has_threshold: bool) -> list[str]:
    source, least = rules.source, least_count(rules.source) or COUNT_FLOOR
    said = itemset_notes(source) if has_threshold else []
    if rules.is_floored and source.baskets:
        said.append(f"A rule needs {COUNT_FLOOR} baskets or more, unless --min-count or --min-support says otherwise.")
    if rules.pool:
        said.append(
            f"These are the best of the {rules.pool:,} best-supported rules: give --min-count to weigh them all."
        )
    if rules.is_cut_short:
        said.append(f"Only the {len(source):,} commonest itemsets were tried: give --min-count to go further.")
    if source and has_threshold and not rules:
        said.append("No rule was found at these thresholds.")
    if rules and least < COUNT_FLOOR:
        said.append(
            f"At this threshold a rule may rest on just {counted(least, 'basket')} of {source.baskets:,}, "
            f"so many will be chance: try --min-count {COUNT_FLOOR}."
        )
    if rules.redundant:
        said.append(
            f"Left out {counted(rules.redundant, 'rule')} that a simpler one matches or beats: see --keep-redundant."
        )
    return [*said, *_common_item(rules)]


def _common_item(rules: Rules) -> list[str]:
    """A carrier bag gets into most rules, and says nothing."""
    source = rules.source
    if len(rules) < 10 or (counts := source.gsup.item_counts[source.ids]).max() < STAPLE_SHARE * source.baskets:
        return []
    label, is_holder = source.labels[item := int(counts.argmax())], np.zeros(len(rules.lattice.items), np.bool_)
    is_holder[np.flatnonzero(rules.lattice.items == item) // rules.lattice.items.shape[1]] = True
    held = np.count_nonzero(is_holder.take(rules.rows[:, 0]))
    if 3 * held < len(rules) or label in source.query.containing:
        return []
    return [
        f"{label!r} is in {counts[item] / source.baskets:.0%} of baskets and {held:,} of these rules: "
        "--ignore leaves it out, and --sort leverage puts the real links first."
    ]

"""Each kind of answer as a sheet, with the notes that keep it from being misread."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from fifg_stream.arrays import Longs
from fifg_stream.formats.sheets import Column, Items, Setting, Sheet
from fifg_stream.formats.text import counted, iso_time
from fifg_stream.mining.comparison import Comparison
from fifg_stream.mining.query import COUNT_FLOOR, Measure, Target
from fifg_stream.mining.result import Result
from fifg_stream.mining.rules import Rules
from fifg_stream.mining.suggestions import STAPLE_SHARE, Suggestion

SEGMENT, CHAIN, BEST_SELLERS = "segment", "chain", "best-sellers"

_CAVEATS = {
    Measure.GSUP: "Gsup figures are upper bounds on support: these items may never have been bought together.",
    Measure.MIN: "Figures under min are upper bounds on support: these items may never have been bought together.",
    Measure.PRODUCT: "Figures under product are estimates that assume items sell independently within a granule.",
}


def itemset_sheet(result: Result, setting: Setting) -> Sheet:
    query, found, n = result.query, result.itemsets, max(result.baskets, 1)
    header = {
        "baskets": result.baskets,
        "granules": result.granules,
        "measure": query.measure.value,
        "min_count": _min_count(result),
        "top": query.best,
        "min_length": query.shortest,
        "max_length": query.longest,
        "target": query.target.value,
    }
    columns: dict[str, Column] = {
        "items": Items(found.items, result.labels),
        "length": found.lengths,
        "count": found.values.astype(np.int64) if query.measure is Measure.EXACT else np.full(len(found), np.nan),
        "support": found.values / n,
        "gsup": result.gsup_values / n,
    }
    title = (
        f"{_itemset_title(result)}, from {counted(result.baskets, 'basket')} in {counted(result.granules, 'granule')}"
    )
    return Sheet("itemsets", title, header, columns, _noted(setting, _itemset_notes(result)), frozenset({"length"}))


def rule_sheet(rules: Rules, setting: Setting, *, has_threshold: bool = True) -> Sheet:
    source, query = rules.source, rules.query
    header = {
        "baskets": source.baskets,
        "min_count": _min_count(source),
        "min_confidence": float(query.min_confidence),
        "redundant": rules.redundant,
    }
    columns: dict[str, Column] = {
        "antecedent": _rule_items(rules, 1),
        "consequent": _rule_items(rules, 2),
        **rules.measures(),
    }
    least = f"{float(100 * query.min_confidence):.4g}%"
    title = (
        f"{counted(len(rules), 'rule')} with a confidence of {least} or more, from {counted(source.baskets, 'basket')}"
    )
    return Sheet("rules", title, header, columns, _noted(setting, _rule_notes(rules, has_threshold)))


def _rule_items(rules: Rules, column: int) -> Items:
    rows, lattice = rules.rows[:, column].astype(np.intp), rules.lattice
    narrow = lattice.items[:, : lattice.lengths.take(rows).max(initial=1)].astype(rules.source.itemsets.items.dtype)
    return Items(narrow.take(rows, axis=0), rules.source.labels)


def change_sheet(found: Comparison, setting: Setting, against: Setting, significance: float) -> Sheet:
    columns: dict[str, Column] = {
        "items": Items(found.items, found.labels),
        "change": [kind.value for kind in found.kinds],
    }
    for side, prefix in enumerate(("", "against_")):
        counts, n = found.counts[side], max(found.baskets[side], 1)
        columns |= {f"{prefix}count": counts, f"{prefix}support": counts / n, f"{prefix}lift": found.lifts[side]}
    columns |= {"p_value": found.p_values, "link_p_value": found.link_p_values}
    header = {
        "baskets": found.baskets[0],
        "against_baskets": found.baskets[1],
        "against": against.selection,
        "tests": found.tests,
        "significance": significance,
    }
    notes = [f"Set against: {note}" for note in against.notes if note not in setting.notes]
    if found.untested_up_to:
        notes.append(f"Some itemsets in {found.untested_up_to:,} baskets or fewer were not tested: see --min-count.")
    top = f"Top {len(found.kinds):,} of " * (len(found.kinds) < found.changed)
    if all(found.baskets) and not found.kinds:
        notes.append(f"Nothing changed by more than chance would explain, over {counted(found.tests, 'test')}.")
    sides = f"{counted(found.baskets[0], 'basket')}, against {found.baskets[1]:,}"
    title = f"{top}{counted(found.changed, 'change')} in {sides}"
    return Sheet("changes", title, header, columns, _noted(setting, notes))


def suggestion_sheet(
    cart: Sequence[str],
    found: Sequence[tuple[str, Suggestion]],
    baskets: int,
    min_count: int,
    setting: Setting,
    *,
    by_segment: bool,
) -> Sheet:
    """Each suggestion comes with its source."""
    sources, rows = [source for source, _ in found], [suggestion for _, suggestion in found]
    columns: dict[str, Column] = {
        "item": [row.item for row in rows],
        "antecedent": Items(
            np.array([[r if row.because else -1] for r, row in enumerate(rows)], np.int32).reshape(-1, 1),
            [row.because for row in rows],
        ),
        "source": sources,
        **{name: np.array([getattr(row, name) for row in rows]) for name in ("count", "confidence", "lift", "score")},
    }
    notes = []
    if BEST_SELLERS in sources:
        notes.append(
            f"No rule for this cart is well above chance in {min_count:,} baskets or more, so these are best-sellers."
        )
    elif by_segment and CHAIN in sources:
        notes.append("The segment has too few rules for this cart, so those marked chain are from all segments.")
    header = {"baskets": baskets, "items": list(cart), "min_count": min_count}
    return Sheet(
        "suggestions",
        f"{counted(len(rows), 'suggestion')}, from {counted(baskets, 'basket')}",
        header,
        columns,
        _noted(setting, notes),
    )


def support_sheet(items: Sequence[str], count: int, baskets: int, setting: Setting) -> Sheet:
    header = {"baskets": baskets, "items": list(items), "count": count, "support": count / baskets if baskets else None}
    columns = {
        "items": Items(np.arange(len(items), dtype=np.int32)[None], items),
        **_shares(np.array([baskets]), np.array([count])),
    }
    return Sheet(
        "support", f"In {count:,} of {counted(baskets, 'basket')}", header, columns, setting, frozenset(columns)
    )


def trend_sheet(whole: Sheet, bounds_ms: Sequence[int], baskets: Longs, counts: Longs) -> Sheet:
    times = list(map(iso_time, bounds_ms))
    columns = {"since": times[:-1], "until": times[1:], **_shares(baskets, counts)}
    return replace(whole, key="periods", columns=columns, csv_only=frozenset())


def refusal_of(segment: str, error: Exception) -> str:
    return f"there is no answer for the segment {segment!r}: {error}"


def _shares(baskets: Longs, counts: Longs) -> Mapping[str, Any]:
    return {"baskets": baskets, "count": counts, "support": counts / np.where(baskets, baskets, np.nan)}


def _noted(setting: Setting, notes: list[str]) -> Setting:
    return replace(setting, notes=[*notes, *setting.notes])


def _min_count(result: Result) -> int | None:
    """The threshold in baskets, where it is a count."""
    query = result.query
    if query.measure is not Measure.EXACT or not query.has_threshold:
        return None
    return int(query.floor(result.baskets, query.shortest))


def _itemset_title(result: Result) -> str:
    query = result.query
    noun = "itemset" if query.target is Target.ALL else f"{query.target} itemset"
    title = f"{'Top ' if query.best and result else ''}{counted(len(result), noun)}"
    if query.shortest == query.longest:
        title += f" of {counted(query.shortest, 'item')}"
    elif query.longest:
        title += f" of {query.shortest} to {query.longest} items"
    elif query.shortest > 1:
        title += f" of {query.shortest} or more items"
    if query.measure is not Measure.EXACT:
        return f"{title} by {query.measure.value}"
    return f"{title} with a count of {least:,} or more" if (least := _min_count(result)) else title


def _itemset_notes(result: Result) -> list[str]:
    query = result.query
    said = [_CAVEATS[query.measure]] if query.measure in _CAVEATS else []
    if query.measure is Measure.GSUP and query.length is None and query.max_length is None:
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


def _rule_notes(rules: Rules, has_threshold: bool) -> list[str]:
    source, least = rules.source, _min_count(rules.source) or COUNT_FLOOR
    said = _itemset_notes(source) if has_threshold else []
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

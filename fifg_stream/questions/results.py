"""Each kind of answer as a sheet."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from fifg_stream.analysis.comparison import Comparison
from fifg_stream.analysis.rules import Rules
from fifg_stream.analysis.suggestions import Suggestion
from fifg_stream.mining.query import Measure, Target
from fifg_stream.mining.result import MiningResult
from fifg_stream.model.arrays import Longs
from fifg_stream.model.times import iso_time
from fifg_stream.output.result_table import Column, ItemLists, ResultContext, ResultTable
from fifg_stream.questions.notes import itemset_notes, least_count, rule_notes
from fifg_stream.text import counted

SEGMENT, CHAIN, BEST_SELLERS = "segment", "chain", "best-sellers"


def itemset_sheet(result: MiningResult, setting: ResultContext) -> ResultTable:
    query, found, n = result.query, result.itemsets, max(result.baskets, 1)
    header = {
        "baskets": result.baskets,
        "granules": result.granules,
        "measure": query.measure.value,
        "min_count": least_count(result),
        "top": query.best,
        "min_length": query.shortest,
        "max_length": query.longest,
        "target": query.target.value,
    }
    columns: dict[str, Column] = {
        "items": ItemLists(found.items, result.labels),
        "length": found.lengths,
        "count": found.values.astype(np.int64) if query.measure is Measure.EXACT else np.full(len(found), np.nan),
        "support": found.values / n,
        "gsup": result.gsup_values / n,
    }
    title = (
        f"{_itemset_title(result)}, from {counted(result.baskets, 'basket')} in {counted(result.granules, 'granule')}"
    )
    return ResultTable(
        "itemsets", title, header, columns, _noted(setting, itemset_notes(result)), frozenset({"length"})
    )


def rule_sheet(rules: Rules, setting: ResultContext, *, has_threshold: bool = True) -> ResultTable:
    source, query = rules.source, rules.query
    header = {
        "baskets": source.baskets,
        "min_count": least_count(source),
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
    return ResultTable("rules", title, header, columns, _noted(setting, rule_notes(rules, has_threshold)))


def _rule_items(rules: Rules, column: int) -> ItemLists:
    rows, lattice = rules.rows[:, column].astype(np.intp), rules.lattice
    narrow = lattice.items[:, : lattice.lengths.take(rows).max(initial=1)].astype(rules.source.itemsets.items.dtype)
    return ItemLists(narrow.take(rows, axis=0), rules.source.labels)


def change_sheet(found: Comparison, setting: ResultContext, against: ResultContext, significance: float) -> ResultTable:
    columns: dict[str, Column] = {
        "items": ItemLists(found.items, found.labels),
        "change": found.kinds,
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
    return ResultTable("changes", title, header, columns, _noted(setting, notes))


def suggestion_sheet(
    cart: Sequence[str],
    found: Sequence[tuple[str, Suggestion]],
    baskets: int,
    min_count: int,
    setting: ResultContext,
    *,
    by_segment: bool,
) -> ResultTable:
    """Each suggestion comes with its source."""
    sources, rows = [source for source, _ in found], [suggestion for _, suggestion in found]
    columns: dict[str, Column] = {
        "item": [row.item for row in rows],
        "antecedent": ItemLists(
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
    return ResultTable(
        "suggestions",
        f"{counted(len(rows), 'suggestion')}, from {counted(baskets, 'basket')}",
        header,
        columns,
        _noted(setting, notes),
    )


def support_sheet(items: Sequence[str], count: int, baskets: int, setting: ResultContext) -> ResultTable:
    header = {"baskets": baskets, "items": list(items), "count": count, "support": count / baskets if baskets else None}
    columns = {
        "items": ItemLists(np.arange(len(items), dtype=np.int32)[None], items),
        **_shares(np.array([baskets]), np.array([count])),
    }
    return ResultTable(
        "support", f"In {count:,} of {counted(baskets, 'basket')}", header, columns, setting, frozenset(columns)
    )


def trend_sheet(whole: ResultTable, bounds_ms: Sequence[int], baskets: Longs, counts: Longs) -> ResultTable:
    times = list(map(iso_time, bounds_ms))
    columns = {"since": times[:-1], "until": times[1:], **_shares(baskets, counts)}
    return replace(whole, key="periods", columns=columns, csv_only=frozenset())


def _shares(baskets: Longs, counts: Longs) -> Mapping[str, Any]:
    return {"baskets": baskets, "count": counts, "support": counts / np.where(baskets, baskets, np.nan)}


def _noted(setting: ResultContext, notes: list[str]) -> ResultContext:
    return replace(setting, notes=[*notes, *setting.notes])


def _itemset_title(result: MiningResult) -> str:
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
    return f"{title} with a count of {least:,} or more" if (least := least_count(result)) else title

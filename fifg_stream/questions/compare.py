"""The question `compare`: what changed between two periods, or differs between two sets of segments?"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from fifg_stream.analysis.comparison import Comparison, compare
from fifg_stream.errors import InputError
from fifg_stream.model.selection import Selection
from fifg_stream.model.times import LATEST_TIME_MS, WEEK_MS
from fifg_stream.options.declaration import parse_options
from fifg_stream.options.mining import CompareOptions, query_of
from fifg_stream.options.selection import selection_of
from fifg_stream.output.json_text import selection_json
from fifg_stream.output.result_table import CellStyle, Column, ItemLists, ResultContext, ResultTable, ShownColumn
from fifg_stream.questions.scope import Scope
from fifg_stream.runtime.clock import now_ms
from fifg_stream.text import counted

_SHOWN = (
    ShownColumn("count", "count", CellStyle.COUNT),
    ShownColumn("against", "against_count", CellStyle.COUNT),
    ShownColumn("support", "support", CellStyle.SHARE),
    ShownColumn("against", "against_support", CellStyle.SHARE),
    ShownColumn("p-value", "p_value", CellStyle.P_VALUE),
    ShownColumn("of link", "link_p_value", CellStyle.P_VALUE),
    ShownColumn("change", "change", CellStyle.TEXT),
    ShownColumn("items", "items", CellStyle.ITEMS),
)


@dataclass(frozen=True, slots=True)
class Change:
    """An itemset that changed, with its figures in the selection and in what that is set against."""

    items: tuple[str, ...]
    change: str
    count: int
    support: float
    lift: float | None
    against_count: int
    against_support: float
    against_lift: float | None
    p_value: float
    link_p_value: float | None


def ask_compare(scope: Scope, options: Mapping[str, Any]) -> ResultTable:
    """Return the itemsets that changed between a scope and what some `CompareOptions` set it against."""
    values, query = parse_options(options, CompareOptions), query_of(options)
    significance = values["significance"]
    if not 0 < significance < 1:
        raise InputError(f"--significance must be above 0 and below 1, not {significance}")
    against = selection_of(values, scope.zone, "against_")
    with_single_items = query.shortest > 1 and not (query.has_threshold or values["min_length"] or values["length"])
    with scope.snapshot() as snapshot:
        _, end_ms = snapshot.time_range(Selection()) or (0, now_ms())
        this, other = map(scope.reselected, _sides(scope.selection, against, end_ms, over_time=scope.group is not None))
        found = compare((this.miner(), other.miner()), query, significance, with_single_items=with_single_items)
        context = this.context(found.baskets[0], found.labels, (*query.ignore, *query.containing))
        return _table(found, context, other.context(found.baskets[1], ()), significance)


def _sides(selection: Selection, against: Selection, end_ms: int, *, over_time: bool) -> tuple[Selection, Selection]:
    """Return both sides of a comparison in full, from what the user gave of each.

    `end_ms` is just after the store's newest basket. A filter with no period is set against the baskets that it leaves
    out, unless `over_time` asks for two periods.
    """
    if against.filters and not against.is_timed:
        this = selection if selection.filters else _inverted(replace(selection, filters=against.filters))
        other = replace(selection, filters=against.filters)
    elif selection.filters and not (selection.is_timed or against.is_timed or over_time):
        this, other = selection, _inverted(selection)
    else:
        this, other = _periods(selection, against, end_ms)
    if _overlap(this, other):  # the tests take the two sides to be independent
        raise InputError("the two sides overlap: give periods or segments that have no basket in common")
    return this, other


def _periods(selection: Selection, against: Selection, end_ms: int) -> tuple[Selection, Selection]:
    """Return two periods. By default the first is the store's last week, and the other is the one before it."""
    until_ms = max(end_ms, (selection.since_ms or 0) + 1) if selection.until_ms is None else selection.until_ms
    since_ms = until_ms - WEEK_MS if selection.since_ms is None else selection.since_ms
    length_ms = until_ms - since_ms
    if against.since_ms is None:
        other_until_ms = since_ms if against.until_ms is None else against.until_ms
        other_since_ms = other_until_ms - length_ms
    else:
        other_since_ms = against.since_ms
        other_until_ms = other_since_ms + length_ms if against.until_ms is None else against.until_ms
    if other_since_ms >= other_until_ms:
        raise InputError("--against-until must be after --against-since")
    other_until_ms = min(max(other_until_ms, 0), LATEST_TIME_MS)
    other = Selection(max(other_since_ms, 0), other_until_ms, against.filters or selection.filters)
    return replace(selection, since_ms=max(since_ms, 0), until_ms=until_ms), other


def _inverted(selection: Selection) -> Selection:
    """Return the selection with its last filter inverted, so that the two have no basket in common."""
    return selection.with_filter(replace(selection.filters[-1], is_inverted=True))


def _overlap(this: Selection, other: Selection) -> bool:
    """Return whether a basket could be in both selections. Only one of the two may have an inverted filter."""
    since_ms = max(this.since_ms or 0, other.since_ms or 0)
    if any(side.until_ms is not None and side.until_ms <= since_ms for side in (this, other)):
        return False
    for test in other.filters:
        own = this.filter_on(test.column)
        if own and not any(own.accepts(label) and test.accepts(label) for label in own.values | test.values):
            return False
    return True


def _table(found: Comparison, context: ResultContext, against: ResultContext, significance: float) -> ResultTable:
    n_baskets, n_against = found.baskets
    columns: dict[str, Column] = {"items": ItemLists(found.items, found.labels), "change": found.kinds}
    for prefix, counts, lifts, n in zip(("", "against_"), found.counts, found.lifts, found.baskets, strict=True):
        columns |= {f"{prefix}count": counts, f"{prefix}support": counts / max(n, 1), f"{prefix}lift": lifts}
    columns |= {"p_value": found.p_values, "link_p_value": found.link_p_values}
    notes = [f"Set against: {note}" for note in against.notes if note not in context.notes]
    if found.untested_up_to:
        notes.append(f"Some itemsets in {found.untested_up_to:,} baskets or fewer were not tested: see --min-count.")
    if n_baskets and n_against and not found.kinds:
        notes.append(f"Nothing changed by more than chance would explain, over {counted(found.tests, 'test')}.")
    title = f"{counted(found.changed, 'change')} in {counted(n_baskets, 'basket')}, against {n_against:,}"
    if len(found.kinds) < found.changed:
        title = f"Top {len(found.kinds):,} of {title}"
    return ResultTable(
        key="changes",
        title=title,
        header={
            "baskets": n_baskets,
            "against_baskets": n_against,
            "against": selection_json(against.selection),
            "tests": found.tests,
            "significance": significance,
        },
        columns=columns,
        shown=_SHOWN,
        context=replace(context.with_notes(notes), against=against.selection),
    )

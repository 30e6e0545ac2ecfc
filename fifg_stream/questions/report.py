"""The two HTML pages: `report`, which asks several of the other questions, and the plot of a store's granules."""

from collections.abc import Mapping
from dataclasses import replace
from datetime import timedelta
from pathlib import Path
from typing import Any

from fifg_stream.analysis.queries import Sort
from fifg_stream.granulation.col import ColScan
from fifg_stream.granulation.settings import ColRule
from fifg_stream.model.baskets import Baskets
from fifg_stream.model.labels import Labels
from fifg_stream.model.selection import Selection
from fifg_stream.model.times import DAY_MS, WEEK_MS
from fifg_stream.options.declaration import given_in
from fifg_stream.options.mining import ExactOptions, query_of
from fifg_stream.output.files import check_file
from fifg_stream.output.html.pages import write_granules_page, write_report_page
from fifg_stream.output.result_table import ResultTable
from fifg_stream.questions.compare import ask_compare
from fifg_stream.questions.itemsets import ask_itemsets
from fifg_stream.questions.rules import ask_rules
from fifg_stream.questions.scope import Scope
from fifg_stream.questions.support import ask_trends
from fifg_stream.runtime.clock import now_ms
from fifg_stream.store.interface import Snapshot
from fifg_stream.store.sqlite.database import open_store
from fifg_stream.store.sqlite.snapshot import SqliteStore

_ROWS = 200
_TRENDS = 12
_CURVES = 6
_NO_BASKETS = "The curves need baskets, which --fuzzy-only leaves out, and this store has none."
_OTHER_RULE = "The granules were cut by another rule: give its --granule-size, or its --alpha, --beta and --lag."


def write_report(scope: Scope, path: Path, options: Mapping[str, Any]) -> None:
    """Write the report that some `RuleOptions` ask for, as one HTML file."""
    check_file(path, "html")
    query = query_of(options)
    exact = given_in(options, ExactOptions) | {"top": query.top or min(_ROWS, query.max_results)}
    no_single_items = {"min_length": 2} if query.shortest == 1 and query.longest != 1 else {}
    best_rules = {"sort": options.get("sort") or Sort.LEVERAGE, "min_lift": options.get("min_lift") or 1}
    with scope.snapshot() as snapshot:
        itemsets = ask_itemsets(scope, exact | no_single_items).table
        rules = ask_rules(scope, {**options, **exact, **best_rules})
        held = snapshot.time_range(scope.selection)
        changes, trends = None, []
        if held:
            changes = ask_compare(scope.reselected(_period_to_compare(snapshot, scope.selection, held)), exact)
            trends = ask_trends(scope, _pairs_to_follow(changes, rules), _trend_step(held[1] - held[0]))
        granules = snapshot.granule_sizes(scope.selection)
    write_report_page(path, itemsets, rules, changes, trends, granules, held, scope.zone, now_ms())


def write_granule_plot(store: Path, rule: ColRule, path: Path) -> str | None:
    """Write a page that has the granules' sizes and the Col rule's curves. Return why it has no curves, if so.

    A store does not know the rule that cut its granules, so a granule is drawn only if this rule would cut it so.
    """
    check_file(path, "html")
    curves, why_none = {}, _NO_BASKETS
    with open_store(store) as db, SqliteStore(db).snapshot() as snapshot:
        sizes = snapshot.granule_sizes(Selection())
        for granule_id, closed_by_col, baskets in snapshot.sample_granules(_CURVES):
            why_none = _OTHER_RULE
            scan = ColScan(rule, Baskets.numbered(baskets.offsets, Labels(snapshot.labels, baskets.ids)))
            if scan.closing_size(0, len(baskets)) == (len(baskets) if closed_by_col else None):
                curves[granule_id] = scan.curves(len(baskets))
    write_granules_page(path, sizes, curves, why_none)
    return None if curves else why_none


def _period_to_compare(snapshot: Snapshot, selection: Selection, held: tuple[int, int]) -> Selection:
    """Return the selection if the store goes back before it, and otherwise its last week or its later half."""
    if selection.since_ms and snapshot.time_range(Selection(until_ms=selection.since_ms)):
        return selection
    start_ms, end_ms = held
    length_ms = max(min(WEEK_MS, (end_ms - start_ms) // 2), 1)
    return replace(selection, since_ms=end_ms - length_ms, until_ms=end_ms)


def _pairs_to_follow(changes: ResultTable, rules: ResultTable) -> list[tuple[str, ...]]:
    """Return the itemsets whose trends are drawn: some whose link changed, and then the pairs in the best rules."""
    changed = [row["items"] for row in changes.rows() if row["change"].startswith("link")]
    in_rules = (tuple(sorted(row["antecedent"] + row["consequent"])) for row in rules.rows())
    return list(dict.fromkeys([*changed[: _TRENDS // 2], *(items for items in in_rules if len(items) == 2)]))[:_TRENDS]


def _trend_step(span_ms: int) -> timedelta:
    if span_ms < 3 * DAY_MS:
        return timedelta(hours=1)
    return timedelta(days=1 if span_ms < 120 * DAY_MS else 7)

"""Asking what the report shows, and writing it."""

from collections.abc import Mapping
from datetime import timedelta
from pathlib import Path
from typing import Any

from fifg_stream.analysis.queries import Sort
from fifg_stream.api import arguments
from fifg_stream.api.sales import Sales
from fifg_stream.model.selection import Scope, Selection
from fifg_stream.model.times import DAY_MS
from fifg_stream.output.html.report import ReportContents, write_findings
from fifg_stream.output.result_table import ResultTable
from fifg_stream.questions.curves import granule_sizes
from fifg_stream.questions.periods import WEEK_MS
from fifg_stream.questions.remarks import time_range
from fifg_stream.runtime.clock import now_ms
from fifg_stream.store.sqlite.pruning import timeless_baskets

_ROWS = 200
_TRENDS = 12


def write_report(sales: Sales, path: Path, given: Mapping[str, Any]) -> None:
    with sales.session.looking():
        contents = _contents(sales, given)
    write_findings(path, contents)


def _contents(sales: Sales, given: Mapping[str, Any]) -> ReportContents:
    reader, scope, query = sales.session.reader, sales.selection.scope(now_ms()), arguments.query_of(given)
    fixed = Selection(scope.since_ms, scope.until_ms, None, sales.selection.segments, sales.selection.zone)
    sales, rows = Sales(sales.session, fixed), query.top or min(_ROWS, query.max_results)
    exact: Any = {key: value for key, value in given.items() if key in arguments.ExactArgs.__annotations__}
    itemsets = sales.itemsets(
        **exact | {"top": rows} | ({"min_length": 2} if query.shortest < 2 <= (query.longest or 2) else {})
    ).sheet
    best: Any = {"top": rows, "sort": given.get("sort") or Sort.LEVERAGE, "min_lift": given.get("min_lift") or 1}
    rules = sales.rules(**{**given, **best}).sheet
    changes, trends = None, list[ResultTable]()
    if not timeless_baskets(reader.db) and (held := time_range(reader, scope)):
        changes = _compared(sales, scope, held).compare(**exact | {"top": rows}).sheet
        followed = [row["items"] for row in changes.rows() if row["change"].startswith("link")][: _TRENDS // 2]
        followed += [
            tuple(sorted(pair)) for row in rules.rows() if len(pair := row["antecedent"] + row["consequent"]) == 2
        ]
        span_ms = held[1] - held[0]
        every = timedelta(
            milliseconds=DAY_MS / 24 if span_ms < 3 * DAY_MS else DAY_MS if span_ms < 120 * DAY_MS else WEEK_MS
        )
        trends = [trend.sheet for trend in sales.trends(list(dict.fromkeys(followed))[:_TRENDS], every)]
    granules = granule_sizes(reader.db, scope)
    return ReportContents(itemsets, rules, changes, trends, granules, time_range(reader, scope), fixed.zone, now_ms())


def _compared(sales: Sales, scope: Scope, held: tuple[int, int]) -> Sales:
    """The selection, if the store goes back before it; otherwise its last week, or its later half."""
    if scope.since_ms and time_range(sales.session.reader, Scope(until_ms=scope.since_ms)):
        return sales
    length_ms = max(min(WEEK_MS, (held[1] - held[0]) // 2), 1)
    return Sales(sales.session, Selection(held[1] - length_ms, held[1], None, sales.selection.segments))

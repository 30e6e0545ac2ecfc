"""The question `support`: how many baskets hold all of these items, in all or in each period?"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta, tzinfo
from itertools import count

import numpy as np

from fifg_stream.errors import InputError
from fifg_stream.mining.itemsets import NO_ITEM
from fifg_stream.mining.measures import exact_count
from fifg_stream.model.arrays import Longs
from fifg_stream.model.labels import ids_of
from fifg_stream.model.selection import Selection
from fifg_stream.model.times import DAY_MS, WEEK_MS, epoch_ms, iso_time
from fifg_stream.options.declaration import OneOrMore, parse_labels, parse_length_ms
from fifg_stream.output.result_table import CellStyle, Column, ItemLists, ResultTable, ShownColumn
from fifg_stream.questions.scope import Scope, check_timed
from fifg_stream.store.interface import Snapshot
from fifg_stream.text import counted

_SHOWN = (
    ShownColumn("count", "count", CellStyle.COUNT),
    ShownColumn("support", "support", CellStyle.SHARE),
    ShownColumn("items", "items", CellStyle.ITEMS),
)

_MAX_PERIODS = 100_000
_TREND_SHOWN = (
    ShownColumn("from", "since", CellStyle.TIME),
    ShownColumn("baskets", "baskets", CellStyle.COUNT),
    ShownColumn("count", "count", CellStyle.COUNT),
    ShownColumn("support", "support", CellStyle.SHARE),
)


@dataclass(frozen=True, slots=True)
class Support:
    """How many of the baskets hold all of some items. `support` is None if there are no baskets."""

    items: tuple[str, ...]
    baskets: int
    count: int
    support: float | None


def ask_support(scope: Scope, items: OneOrMore) -> ResultTable:
    """Return one row that has the exact count of any itemset, frequent or not."""
    itemset = _parse_itemset(items)
    with scope.snapshot() as snapshot:
        miner, ids = scope.miner(), ids_of(itemset, snapshot.labels)
        count = int(miner.count(ids.reshape(1, -1))[0]) if len(ids) == len(itemset) else 0
        return _table(scope, itemset, count, miner.source.n_baskets)


def _parse_itemset(items: OneOrMore) -> tuple[str, ...]:
    """Return one item or several as distinct labels in text order. Raise `InputError` for none, or a blank one."""
    labels = parse_labels(items)
    if not labels or "" in labels:
        raise InputError("give one item or more, and none blank")
    return tuple(sorted(labels))


def _table(scope: Scope, itemset: Sequence[str], count: int, n_baskets: int) -> ResultTable:
    """Return the table for an itemset that `count` of a scope's baskets hold."""
    support = count / n_baskets if n_baskets else None
    items = ItemLists(np.arange(len(itemset), dtype=np.int32).reshape(1, -1), itemset)
    return ResultTable(
        key=None,
        title=f"In {count:,} of {counted(n_baskets, 'basket')}",
        header={"baskets": n_baskets, "items": list(itemset), "count": count, "support": support},
        columns={"items": items, **_columns(np.array([n_baskets]), np.array([count]))},
        shown=_SHOWN,
        context=scope.context(n_baskets, itemset, itemset),
    )


def _columns(baskets: Longs, counts: Longs) -> dict[str, Column]:
    """Return the columns `baskets`, `count` and `support`. A row that has no baskets has no support."""
    return {"baskets": baskets, "count": counts, "support": counts / np.where(baskets, baskets, np.nan)}


@dataclass(frozen=True, slots=True)
class Period:
    """One period of a trend, from `since` up to but not including `until`, both in ISO 8601."""

    since: str
    until: str
    baskets: int
    count: int
    support: float | None


def ask_trends(scope: Scope, itemsets: Iterable[OneOrMore], every: str | timedelta) -> list[ResultTable]:
    """Return a table for each itemset that has its count in each period, from one reading of the store."""
    wanted, every_ms = list(map(_parse_itemset, itemsets)), parse_length_ms(every, "--every")
    with scope.snapshot() as snapshot:
        check_timed(snapshot)
        held = snapshot.time_range(scope.selection)
        if snapshot.timeless_baskets() and not scope.selection.is_timed:
            scope = scope.reselected(replace(scope.selection, since_ms=held[0] if held else 0))  # which leaves them out
        bounds_ms = _period_bounds(held, every_ms, scope.zone, scope.selection) if held else [0]
        baskets, counts = _count_by_period(snapshot, scope.selection, wanted, np.array(bounds_ms))
        times, tables = list(map(iso_time, bounds_ms)), []
        for itemset, its_counts in zip(wanted, counts.T, strict=True):
            total = _table(scope, itemset, int(its_counts.sum()), int(baskets.sum()))
            columns = {"since": times[:-1], "until": times[1:], **_columns(baskets, its_counts)}
            tables.append(replace(total, key="periods", columns=columns, shown=_TREND_SHOWN))
    return tables


def _count_by_period(
    snapshot: Snapshot, selection: Selection, itemsets: list[tuple[str, ...]], bounds_ms: Longs
) -> tuple[Longs, Longs]:
    """Return the number of baskets in each period, and the count of each itemset (column) in each period (row)."""
    rows = np.full((len(itemsets), max(map(len, itemsets), default=1)), NO_ITEM, np.int32)
    for row, itemset in zip(rows, itemsets, strict=True):
        ids = ids_of(itemset, snapshot.labels)
        if len(ids) == len(itemset):
            row[: len(ids)] = ids
    is_known = rows[:, 0] != NO_ITEM  # the others have an item that never sold
    baskets = np.zeros(len(bounds_ms) - 1, np.int64)
    counts = np.zeros((len(baskets), len(itemsets)), np.int64)
    for period, part in snapshot.read_by_period(selection, bounds_ms):
        baskets[period] += len(part)
        counts[period, is_known] += exact_count(part, len(snapshot.labels), rows[is_known]).astype(np.int64)
    return baskets, counts


def _period_bounds(held: tuple[int, int], every_ms: int, zone: tzinfo, selection: Selection) -> list[int]:
    """Return the bounds of periods that cover a range of times, with the first and last cut to the selection.

    Days start at the zone's midnight, and weeks on a Monday.
    """
    start_ms, end_ms = held
    if (end_ms - start_ms) // every_ms >= _MAX_PERIODS:
        raise InputError(f"that is over {_MAX_PERIODS:,} periods: raise --every, or narrow the selection")
    if every_ms >= end_ms:  # a period this long could end after the last date that can be written
        return [start_ms, end_ms]
    midnight = datetime.fromtimestamp(start_ms / 1000, zone).replace(hour=0, minute=0, second=0, microsecond=0)
    if every_ms % WEEK_MS == 0:
        midnight -= timedelta(days=midnight.weekday())
    if every_ms % DAY_MS == 0:  # step by the calendar, because a day has 23 or 25 hours when the clocks change
        steps: Iterator[int] = (epoch_ms(midnight + timedelta(milliseconds=k * every_ms), zone) for k in count())
    else:
        steps = count(start_ms - (start_ms - epoch_ms(midnight, zone)) % every_ms, every_ms)
    bounds = [next(steps)]
    while bounds[-1] < end_ms:
        bounds.append(next(steps))
    return [max(bounds[0], selection.since_ms or 0), *bounds[1:-1], min(bounds[-1], selection.until_ms or bounds[-1])]

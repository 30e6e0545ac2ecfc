"""The question `support`: how many baskets hold all of these items?"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fifg_stream.errors import InputError
from fifg_stream.model.arrays import Longs
from fifg_stream.model.labels import ids_of
from fifg_stream.options.values import OneOrMore, parse_labels
from fifg_stream.output.result_table import CellStyle, Column, ItemLists, ResultTable, ShownColumn
from fifg_stream.questions.scope import Scope
from fifg_stream.text import counted

_SHOWN = (
    ShownColumn("count", "count", CellStyle.COUNT),
    ShownColumn("support", "support", CellStyle.SHARE),
    ShownColumn("items", "items", CellStyle.ITEMS),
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
    itemset = parse_itemset(items)
    with scope.snapshot() as snapshot:
        miner, ids = scope.miner(), ids_of(itemset, snapshot.labels)
        count = int(miner.count(ids.reshape(1, -1))[0]) if len(ids) == len(itemset) else 0
        return support_table(scope, itemset, count, miner.source.n_baskets)


def parse_itemset(items: OneOrMore) -> tuple[str, ...]:
    """Return one item or several as distinct labels in text order. Raise `InputError` for none, or a blank one."""
    labels = parse_labels(items)
    if not labels or "" in labels:
        raise InputError("give one item or more, and none blank")
    return tuple(sorted(labels))


def support_table(scope: Scope, itemset: Sequence[str], count: int, n_baskets: int) -> ResultTable:
    """Return the table for an itemset that `count` of a scope's baskets hold."""
    support = count / n_baskets if n_baskets else None
    header = {"baskets": n_baskets, "items": list(itemset), "count": count, "support": support}
    items = ItemLists(np.arange(len(itemset), dtype=np.int32).reshape(1, -1), itemset)
    columns = {"items": items, **support_columns(np.array([n_baskets]), np.array([count]))}
    title = f"In {count:,} of {counted(n_baskets, 'basket')}"
    return ResultTable(None, title, header, columns, _SHOWN, scope.context(n_baskets, itemset, itemset))


def support_columns(baskets: Longs, counts: Longs) -> dict[str, Column]:
    """Return the columns `baskets`, `count` and `support`. A row that has no baskets has no support."""
    return {"baskets": baskets, "count": counts, "support": counts / np.where(baskets, baskets, np.nan)}

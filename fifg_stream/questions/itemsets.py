"""The question `itemsets`: which items sell together?"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from fifg_stream.mining.chunks import ChunkedMiner
from fifg_stream.mining.incremental import IncrementalMiner
from fifg_stream.mining.miner import MiningResult, mine
from fifg_stream.mining.query import Measure, Query, Target
from fifg_stream.model.baskets import Baskets
from fifg_stream.model.chunks import ChunkSource
from fifg_stream.model.granule_set import GranuleSet, RaggedIds
from fifg_stream.options.mining import query_of
from fifg_stream.output.result_table import CellStyle, ItemLists, ResultContext, ResultTable, ShownColumn
from fifg_stream.questions.notes import with_advice
from fifg_stream.questions.scope import Scope
from fifg_stream.text import counted

_CAVEATS = {
    Measure.GSUP: "Gsup figures are upper bounds on support: these items may never have been bought together.",
    Measure.MIN: "Figures under min are upper bounds on support: these items may never have been bought together.",
    Measure.PRODUCT: "Figures under product are estimates that assume items sell independently within a granule.",
}


@dataclass(frozen=True, slots=True)
class Itemset:
    """Some items, with how many baskets hold them all and what share of the baskets that is."""

    items: tuple[str, ...]
    count: int | None  # None under a fuzzy measure
    support: float
    gsup: float


@dataclass(frozen=True)
class FoundItemsets:
    """The answer to `itemsets`. Its table is made only on demand, because sorting can take longer than mining."""

    result: MiningResult
    context: ResultContext = field(default_factory=ResultContext)
    has_default_length: bool = False  # the user set no limit on the length

    @cached_property
    def table(self) -> ResultTable:
        """The itemsets in result order, with their figures."""
        result, query = self.result, self.result.query
        itemsets, n_baskets, is_exact = result.itemsets, max(result.baskets, 1), query.measure is Measure.EXACT
        return ResultTable(
            key="itemsets",
            title=_title(result),
            header={
                "baskets": result.baskets,
                "granules": result.granules,
                "measure": query.measure.value,
                "min_count": threshold_count(result),
                "top": query.top_k,
                "min_length": query.shortest,
                "max_length": query.longest,
                "target": query.target.value,
            },
            columns={
                "items": ItemLists(itemsets.items, result.labels),
                "length": itemsets.lengths,
                "count": itemsets.values.astype(np.int64) if is_exact else np.full(len(itemsets), np.nan),
                "support": itemsets.values / n_baskets,
                "gsup": result.gsup_values / n_baskets,
            },
            shown=_shown(query.measure),
            context=self.context.with_notes(itemset_notes(result, has_default_length=self.has_default_length)),
            not_in_json=frozenset({"length"}),
        )


def ask_itemsets(
    scope: Scope, options: Mapping[str, Any], incremental: IncrementalMiner | None = None
) -> FoundItemsets:
    """Return the itemsets that some `ItemsetOptions` ask for. The worker gives a miner that has followed the store."""
    query = query_of(options)
    with scope.snapshot():
        miner = scope.miner(query.strictness, with_baskets=query.measure is Measure.EXACT)
        result = incremental.result(miner) if incremental else mine(miner, query)
        context = scope.context(result.baskets, result.labels, (*query.ignore, *query.containing))
    return FoundItemsets(result, context, has_default_length=not (options.get("length") or options.get("max_length")))


@with_advice()
def itemsets_in_memory(baskets: Baskets, query: Query) -> FoundItemsets:
    """Return the exact itemsets of baskets that are in no store. It is the same search, with no granulating first."""
    granules = GranuleSet.uncut(baskets.items.names, RaggedIds(baskets.offsets, baskets.items.ids))
    return FoundItemsets(mine(ChunkedMiner(ChunkSource.of(granules)), query))


def threshold_count(result: MiningResult) -> int | None:
    """Return the number of baskets that an itemset needed, or None if the query has no threshold on exact counts."""
    query = result.query
    if query.measure is not Measure.EXACT or not query.has_threshold:
        return None
    return int(query.min_value(result.baskets, query.shortest))


def itemset_notes(result: MiningResult, *, has_default_length: bool = False) -> list[str]:
    """Return what a reader must know so as not to misread some itemsets, or the lack of any."""
    query = result.query
    notes = [_CAVEATS[query.measure]] if query.measure in _CAVEATS else []
    if query.measure is Measure.GSUP and has_default_length:
        lengths = query.longest if query.shortest == query.longest else f"{query.shortest} to {query.longest}"
        notes.append(f"Under gsup the length is {lengths}, unless --length or --max-length says otherwise.")
    if query.gamma:
        notes.append("The dynamic minimum support (--gamma) can drop itemsets that are frequent.")
    if result.best_missed is not None:
        best = f"{result.best_missed}/{result.baskets} ({result.best_missed / result.baskets * 100:.3g}%)"
        notes.append(f"No itemset was found at this threshold. The best support is {best}.")
    elif result.baskets and not result:
        notes.append(f"No itemset was found {'at this threshold' if query.has_threshold else 'of this length'}.")
    return notes


def _shown(measure: Measure) -> list[ShownColumn]:
    """Return the columns that people see. Gsup has a column under every measure, so it needs none of its own."""
    shown = [ShownColumn("gsup", "gsup", CellStyle.SHARE), ShownColumn("items", "items", CellStyle.ITEMS)]
    if measure is Measure.EXACT:
        return [
            ShownColumn("count", "count", CellStyle.COUNT),
            ShownColumn("support", "support", CellStyle.SHARE),
            *shown,
        ]
    return shown if measure is Measure.GSUP else [ShownColumn(measure.value, "support", CellStyle.SHARE), *shown]


def _title(result: MiningResult) -> str:
    query = result.query
    title = counted(len(result), "itemset" if query.target is Target.ALL else f"{query.target} itemset")
    if query.top_k and result:
        title = f"Top {title}"
    if query.shortest == query.longest:
        title += f" of {counted(query.shortest, 'item')}"
    elif query.longest:
        title += f" of {query.shortest} to {query.longest} items"
    elif query.shortest > 1:
        title += f" of {query.shortest} or more items"
    if query.measure is not Measure.EXACT:
        title += f" by {query.measure.value}"
    elif query.has_threshold:
        title += f" with a count of {threshold_count(result):,} or more"
    return f"{title}, from {counted(result.baskets, 'basket')} in {counted(result.granules, 'granule')}"

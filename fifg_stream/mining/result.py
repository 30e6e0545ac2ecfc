"""The answer to a query for itemsets."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fifg_stream.mining.gsup import Gsup
from fifg_stream.mining.itemsets import ItemsetArray
from fifg_stream.mining.query import Query
from fifg_stream.model.arrays import Floats, Ids
from fifg_stream.model.granule_set import in_text_order


def in_result_order(itemsets: ItemsetArray, labels: Sequence[str]) -> tuple[Ids, ItemsetArray]:
    """Return the ids in use, in text order, and the ranked itemsets with each item as its place in that list."""
    is_used = np.zeros(len(labels) + 1, np.bool_)  # the last entry takes the padding
    is_used[itemsets.items] = True
    ids = in_text_order(is_used[:-1], labels)
    places = np.zeros(len(labels), np.int32)
    places[ids] = np.arange(len(ids))
    return ids, itemsets.renumbered(places).ranked()


@dataclass(frozen=True, eq=False)
class MiningResult:
    """The itemsets that answer a query. They are sorted only when needed, since that can take longer than mining."""

    query: Query
    baskets: int  # how many were mined
    granules: int
    all_labels: Sequence[str]
    found: ItemsetArray  # in any order, with items as places in `all_labels`; for a top K there may be more than K
    gsup: Gsup
    best_missed: int | None = None  # if nothing met the threshold, the highest count that any itemset has

    def __len__(self) -> int:
        return min(len(self.found), self.query.best or len(self.found))

    @cached_property
    def _ordered(self) -> tuple[Ids, ItemsetArray]:
        return in_result_order(self.found, self.all_labels)

    @property
    def ids(self) -> Ids:
        """The place in `all_labels` of each of `labels`."""
        return self._ordered[0]

    @cached_property
    def labels(self) -> list[str]:
        """The labels of the items that were found, in text order."""
        return [self.all_labels[item] for item in self.ids.tolist()]

    @property
    def itemsets(self) -> ItemsetArray:
        """The itemsets in result order, with items as places in `labels`."""
        return self._ordered[1][: len(self)]

    @property
    def gsup_values(self) -> Floats:
        """The Gsup of each of `itemsets`, times the number of baskets."""
        return self.gsup.restricted(self.ids)(self.itemsets.items)

"""The answer to a query for itemsets."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fifg_stream.mining.gsup import Gsup
from fifg_stream.mining.itemsets import NO_ITEM, ItemsetArray
from fifg_stream.mining.query import Query
from fifg_stream.model.arrays import Floats, Ids
from fifg_stream.model.granule_set import in_text_order


def in_result_order(itemsets: ItemsetArray, labels: Sequence[str]) -> tuple[Ids, ItemsetArray]:
    """The ids that are used, in text order; and the itemsets, ranked, with each item as its place among those."""
    used = np.zeros(len(labels) + 1, np.bool_)
    used[itemsets.items] = True
    ids, number = in_text_order(used[:NO_ITEM], labels), np.zeros(len(labels), np.int32)
    number[ids] = np.arange(len(ids))
    return ids, itemsets.renumbered(number).ranked()


@dataclass(frozen=True, eq=False)
class MiningResult:
    """It is put in order when that is first needed, since sorting can take longer than mining did."""

    query: Query
    baskets: int
    granules: int
    all_labels: Sequence[str]
    found: ItemsetArray  # of ids into `all_labels`, in any order; for a top K there may be more
    gsup: Gsup
    best_missed: int | None = None  # when nothing met the threshold, the best count that there is

    def __len__(self) -> int:
        return min(len(self.found), self.query.best or len(self.found))

    @cached_property
    def _ordered(self) -> tuple[Ids, ItemsetArray]:
        return in_result_order(self.found, self.all_labels)

    @property
    def ids(self) -> Ids:
        """Beside `labels`: their places in `all_labels`."""
        return self._ordered[0]

    @cached_property
    def labels(self) -> list[str]:
        return list(map(self.all_labels.__getitem__, self.ids.tolist()))

    @property
    def itemsets(self) -> ItemsetArray:
        """Of ids into `labels`, in result order."""
        return self._ordered[1][: len(self)]

    @property
    def gsup_values(self) -> Floats:
        """Beside `itemsets.values`, and like them times the number of baskets."""
        return self.gsup.restricted(self.ids)(self.itemsets.items)

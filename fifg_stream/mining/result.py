"""The answer to a query."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from fifg_stream.arrays import Floats
from fifg_stream.mining.itemsets import Itemsets
from fifg_stream.mining.query import Measure, Query

_ROWS_AT_ONCE = 1 << 14


class Row(NamedTuple):
    items: list[int]  # into `Result.labels`, in text order
    count: int | None  # type: ignore[assignment]  # None under a fuzzy measure
    support: float
    gsup: float


@dataclass(frozen=True, eq=False)
class Result:
    query: Query
    baskets: int
    granules: int
    labels: Sequence[str]
    itemsets: Itemsets  # in result order
    gsup_values: Floats  # beside `itemsets.values`, and like them times the number of baskets
    best_missed: int | None = None  # when nothing met the threshold, the best count that there is
    omissions: Sequence[str] = ()  # sentences on what the store leaves out
    names: Mapping[str, str] = field(default_factory=dict)  # of the products that have one, by label

    def __len__(self) -> int:
        return len(self.itemsets)

    def count_and_support(self, value: float) -> tuple[int | None, float]:
        return int(value) if self.query.measure is Measure.EXACT else None, value / self.baskets

    def rows(self) -> Iterator[Row]:
        for start in range(0, len(self), _ROWS_AT_ONCE):
            block = slice(start, start + _ROWS_AT_ONCE)
            part = self.itemsets[block]
            columns = (part.items, part.lengths, part.values, self.gsup_values[block])
            for items, length, value, gsup in zip(*(column.tolist() for column in columns), strict=True):
                yield Row(items[:length], *self.count_and_support(value), gsup / self.baskets)

"""A batch of baskets, held in arrays with no Python object for each basket."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise

import numpy as np

from fifg_stream.model.arrays import Bools, Longs, offsets_of
from fifg_stream.model.columns import TIME
from fifg_stream.model.labels import Labels
from fifg_stream.model.source import INDEX_BITS

NO_TIME = -1  # stands for a missing value in a basket column of numbers

BasketColumn = Labels | Longs


@dataclass(frozen=True, eq=False)
class Baskets:
    """Baskets in arrival order. Basket b holds `items[offsets[b]:offsets[b + 1]]`, with no item twice.

    `columns` has a value for each basket, and `line_columns` has one for each entry of `items`. Both are keyed by the
    names in `columns.py`. A missing value is "" among labels, `NO_TIME` in a basket column of numbers, and 0 in a line
    column. A column may be left out if all its values are missing.
    """

    offsets: Longs
    items: Labels
    ends: Longs  # the position just after each basket, which is where a reader that has taken it resumes
    columns: Mapping[str, BasketColumn] = field(default_factory=dict)
    line_columns: Mapping[str, Longs] = field(default_factory=dict)

    @staticmethod
    def numbered(offsets: Longs, items: Labels, first: int = 0) -> Baskets:
        """Return baskets that have no columns. Each counts as one record, and the first has the offset `first`."""
        return Baskets(offsets, items, _ends(first, len(offsets) - 1))

    @staticmethod
    def empty() -> Baskets:
        """Return a batch that has no baskets."""
        return Baskets.numbered(np.zeros(1, np.int64), Labels([], np.zeros(0, np.int32)))

    @staticmethod
    def joined(parts: Sequence[Baskets]) -> Baskets:
        """Return one batch that has the baskets of all the parts, in order, with the columns of them all."""
        filled = [part for part in parts if part]
        if len(filled) < 2:
            return filled[0] if filled else parts[-1]
        examples = {name: column for part in filled for name, column in part.columns.items()}
        columns: dict[str, BasketColumn] = {
            name: Labels.joined([part.labels(name) for part in filled])
            if isinstance(column, Labels)
            else np.concatenate([part.numbers(name) for part in filled])
            for name, column in examples.items()
        }
        line_columns = {
            name: np.concatenate([part.line_numbers(name) for part in filled])
            for name in {name for part in filled for name in part.line_columns}
        }
        offsets = offsets_of(np.concatenate([np.diff(part.offsets) for part in filled]))
        items = Labels.joined([part.items for part in filled])
        return Baskets(offsets, items, np.concatenate([part.ends for part in filled]), columns, line_columns)

    def __len__(self) -> int:
        return len(self.ends)

    @property
    def times_ms(self) -> Longs | None:
        """The time column, or None if there is none. A basket that has no time where others do has `NO_TIME`."""
        times = self.columns.get(TIME)
        return times if isinstance(times, np.ndarray) else None

    @property
    def time_span_ms(self) -> tuple[int, int] | None:
        """The times of the oldest and the newest basket, or None if no basket has a time."""
        times = self.numbers(TIME)
        times = times[times != NO_TIME]
        return (int(times.min()), int(times.max())) if len(times) else None

    @property
    def has_mixed_times(self) -> bool:
        """Whether some of the baskets have a time and others have none."""
        return self.times_ms is not None and 0 < int(np.count_nonzero(self.times_ms == NO_TIME)) < len(self)

    def labels(self, name: str) -> Labels:
        """Return a basket column of labels. A basket that has no value in it has the label ""."""
        column = self.columns.get(name)
        return column if isinstance(column, Labels) else Labels([""], np.zeros(len(self), np.int32))

    def numbers(self, name: str) -> Longs:
        """Return a basket column of numbers. A basket that has no value in it has `NO_TIME`."""
        column = self.columns.get(name)
        return column if isinstance(column, np.ndarray) else np.full(len(self), NO_TIME)

    def line_numbers(self, name: str) -> Longs:
        """Return a line column. An item that has no value in it has 0."""
        return self.line_columns[name] if name in self.line_columns else np.zeros(len(self.items.ids), np.int64)

    def with_columns(self, columns: Mapping[str, BasketColumn]) -> Baskets:
        """Return the same baskets with more basket columns, which replace any that have their names."""
        return replace(self, columns={**self.columns, **columns})

    def without(self, *names: str) -> Baskets:
        """Return the same baskets without the named columns, of either kind."""
        columns = {name: column for name, column in self.columns.items() if name not in names}
        line_columns = {name: column for name, column in self.line_columns.items() if name not in names}
        return Baskets(self.offsets, self.items, self.ends, columns, line_columns)

    def numbered_from(self, first: int) -> Baskets:
        """Return the same baskets, each counted as one record, with the first at the offset `first`."""
        return replace(self, ends=_ends(first, len(self)))

    def between(self, start: int, stop: int) -> Baskets:
        """Return the baskets from number `start` up to but not including number `stop`."""
        offsets = self.offsets[start : stop + 1]
        return self._taken(offsets - offsets[0], slice(start, stop), slice(offsets[0], offsets[-1]))

    def where(self, chosen: Bools) -> Baskets:
        """Return the baskets for which `chosen` is true."""
        if chosen.all():
            return self
        sizes = np.diff(self.offsets)
        return self._taken(offsets_of(sizes[chosen]), chosen, np.repeat(chosen, sizes))

    def taken(self, rows: Longs) -> Baskets:
        """Return the baskets that have these numbers, in this order."""
        if np.array_equal(rows, np.arange(len(self))):
            return self
        sizes = np.diff(self.offsets)[rows]
        offsets = offsets_of(sizes)
        return self._taken(offsets, rows, np.repeat(self.offsets[rows] - offsets[:-1], sizes) + np.arange(offsets[-1]))

    def with_only_lines(self, chosen: Bools) -> Baskets:
        """Return all the baskets, with only the entries of `items` for which `chosen` is true."""
        return self._taken(offsets_of(chosen)[self.offsets], slice(None), chosen)

    def count_up_to(self, place: int) -> int:
        """Return how many of the baskets lie before a position in their source."""
        return int(np.searchsorted(self.ends, place, side="right"))

    def as_lists(self) -> list[list[str]]:
        """Return each basket as a list of its items' labels."""
        flat = list(self.items)
        return [flat[start:stop] for start, stop in pairwise(self.offsets.tolist())]

    def _taken(self, offsets: Longs, baskets: slice | Bools | Longs, lines: slice | Bools | Longs) -> Baskets:
        columns = {name: column[baskets] for name, column in self.columns.items()}
        line_columns = {name: column[lines] for name, column in self.line_columns.items()}
        return Baskets(offsets, self.items[lines], self.ends[baskets], columns, line_columns)


def has_value(column: BasketColumn, missing: int) -> Bools:
    """Return whether each entry of a column has a value. A column of numbers has `missing` where it has none."""
    return column.name_bytes[column.ids] > 0 if isinstance(column, Labels) else np.not_equal(column, missing)


def _ends(first: int, n: int) -> Longs:
    return np.arange(first + 1, first + n + 1, dtype=np.int64) << INDEX_BITS

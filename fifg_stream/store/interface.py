"""What a store must offer so that questions can be asked of it.

`sqlite/` implements it, and docs/architecture.md says how to add another kind of store.
"""

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any, NamedTuple, Protocol

from fifg_stream.model.arrays import Longs
from fifg_stream.model.chunks import ChunkSource
from fifg_stream.model.granule_set import GranuleSet, RaggedIds
from fifg_stream.model.selection import Selection


class BasketChange(NamedTuple):
    """The baskets that came into a selection, and those that left it."""

    came: GranuleSet
    left: GranuleSet


class Snapshot(Protocol):
    """One unchanging view of a store. A group is the baskets that have one label in a column, such as one segment."""

    @property
    def labels(self) -> Sequence[str]:
        """The label of each item id. Later snapshots keep these ids, and may add more."""

    @property
    def version(self) -> Hashable:
        """The place in the change log. What was read at one version may be reused for as long as it is the same."""

    def chunk_source(
        self, selection: Selection, n_baskets: int | None = None, *, with_baskets: bool = True
    ) -> ChunkSource:
        """Return the selected baskets, not yet read.

        A caller that knows `n_baskets` spares the store from counting them. Without `with_baskets`, the chunks may
        hold only fuzzy sets.
        """

    def group_sizes(self, selection: Selection, column: str) -> Counter[str]:
        """Return how many of the selected baskets have each label of a basket column."""

    def group_sources(self, selection: Selection, column: str, sizes: Mapping[str, int]) -> Iterator[ChunkSource]:
        """Yield the selected baskets of each group in `sizes`, in that order, reading the store as seldom as it can."""

    def read_by_period(self, selection: Selection, bounds_ms: Longs) -> Iterator[tuple[int, RaggedIds]]:
        """Yield the selected baskets in parts, each with the number of its period. A period may have several parts.

        Period p runs from `bounds_ms[p]` up to `bounds_ms[p + 1]`. The periods must cover the selection.
        """

    def bookmark(self, selection: Selection) -> Any:
        """Return a mark in the change log for a caller that has counted the selection as it is now."""

    def changes_since(
        self, bookmark: Any, selection: Selection, column: str | None, most_baskets: int
    ) -> Mapping[str | None, BasketChange] | None:
        """Return what came and left between the bookmarked selection and this one.

        The key None has the change to the whole selection. If a column is given, each group that changed has a key too.
        Return None if the caller must start afresh, because the log cannot tell or over `most_baskets` changed.
        """

    def time_range(self, selection: Selection) -> tuple[int, int] | None:
        """Return the oldest time in the selection's period and the time just after the newest, or None if it is empty.

        The range may be too wide, because it goes by whole granules and does not apply the filters.
        """

    def granule_sizes(self, selection: Selection) -> list[tuple[int, str]]:
        """Return the size of each granule that has baskets and overlaps the selection's period, and why it closed."""

    def timeless_baskets(self) -> int:
        """Return how many of the store's baskets have no time."""

    def pruned_before_ms(self, selection: Selection) -> int:
        """Return the time before which granules were pruned, or are left out as if they were. It is 0 if none are."""

    def has_accepted_gaps(self) -> bool:
        """Return whether an operator has accepted that some records are not counted."""

    def names_of(self, labels: Iterable[str]) -> dict[str, str]:
        """Return the product name of each of the labels that has one."""

    def labels_named(self, name: str) -> list[str]:
        """Return the labels of the products that have a given name, in upper or lower case."""


class Store(Protocol):
    """A store of baskets, which another process may be writing to while it is read."""

    def snapshot(self) -> AbstractContextManager[Snapshot]:
        """Open a view of the store as it is now. Inside the block, this thread gets the same view if it asks again."""

    def close(self) -> None:
        """Release the store's files and connections."""

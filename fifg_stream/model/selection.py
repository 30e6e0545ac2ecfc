"""Which of a store's baskets a question is about. A selection is a plain value that any kind of store can apply."""

from dataclasses import dataclass, replace


@dataclass(frozen=True)
class LabelFilter:
    """A test on one basket column of labels, such as "the segment is leeds or york"."""

    column: str
    values: frozenset[str]
    is_inverted: bool = False  # if so, every label passes except those in `values`

    def accepts(self, label: str) -> bool:
        """Return whether a basket that has this label in the column passes the filter."""
        return (label in self.values) != self.is_inverted


@dataclass(frozen=True)
class Selection:
    """The baskets that pass every filter, and whose own time is from `since_ms` up to but not including `until_ms`."""

    since_ms: int | None = None
    until_ms: int | None = None
    filters: tuple[LabelFilter, ...] = ()  # at most one for each column
    as_if_pruned_ms: int | None = None  # leaves out the granules that pruning up to this time would drop

    @property
    def is_timed(self) -> bool:
        """Whether the selection has a start or an end."""
        return self.since_ms is not None or self.until_ms is not None

    @property
    def is_everything(self) -> bool:
        """Whether the selection has neither a period nor a filter."""
        return not self.is_timed and not self.filters

    def filter_on(self, column: str) -> LabelFilter | None:
        """Return the selection's filter on a column, if it has one."""
        return next((test for test in self.filters if test.column == column), None)

    def with_filter(self, test: LabelFilter) -> Selection:
        """Return the selection with one more filter, which replaces any filter on the same column."""
        return replace(self, filters=(*(other for other in self.filters if other.column != test.column), test))

    def only(self, column: str, *values: str) -> Selection:
        """Return the selection with a column limited to the given values, whatever it was limited to before."""
        return self.with_filter(LabelFilter(column, frozenset(values)))

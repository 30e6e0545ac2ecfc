"""A selection as SQL conditions on the table of granules. Only numbers go into the SQL, never a user's text."""

from dataclasses import dataclass, replace

from fifg_stream.model.selection import Selection


def prunable(before_ms: int | None) -> str:
    """Return SQL for the granules whose newest basket is before a time. With no time, no granule matches.

    A granule that has no baskets goes by the voids and returns that it holds. If it has none, it has no time, so it
    matches once a later granule does.
    """
    if before_ms is None:
        return "0"
    is_old = f"newest_ms < {before_ms:d}"
    by_receipts = f"(SELECT last_ms < {before_ms:d} FROM receipts WHERE receipts.granule = id)"
    return f"coalesce({is_old}, {by_receipts}, n = 0 AND id < (SELECT max(id) FROM granules WHERE {is_old}), 0)"


@dataclass(frozen=True)
class SqlSelection:
    """A selection, limited to the granules that meet an SQL condition."""

    selection: Selection
    condition: str = "1"
    table: str = "granules"  # or the change log's "old_granules"

    @property
    def overlapping(self) -> str:
        """SQL for the granules that may hold some of the selected baskets."""
        return self._in_period("newest_ms", "oldest_ms")

    @property
    def whole(self) -> str:
        """SQL for the granules that are known to hold only selected baskets."""
        return "0" if self.selection.filters else self._in_period("oldest_ms", "newest_ms")

    @property
    def cut(self) -> str:
        """SQL for the granules whose baskets must be tested one by one."""
        return "0" if self.selection.is_everything else f"{self.overlapping} AND n AND NOT ({self.whole})"

    def among(self, condition: str) -> SqlSelection:
        """Return the part of this selection in the granules that also meet another condition."""
        return replace(self, condition=f"{self.condition} AND ({condition})")

    def _in_period(self, compared_to_since: str, compared_to_until: str) -> str:
        selection = self.selection
        since = "1" if selection.since_ms is None else f"{compared_to_since} >= {selection.since_ms:d}"
        until = "1" if selection.until_ms is None else f"{compared_to_until} < {selection.until_ms:d}"
        return f"{self.condition} AND NOT {prunable(selection.as_if_pruned_ms)} AND {since} AND {until}"

"""What a reader of an answer must know of the store behind it."""

import difflib
from collections.abc import Iterable, Sequence

from fifg_stream.model.selection import Scope
from fifg_stream.model.source import GRANULE_TOPIC_ID
from fifg_stream.model.times import iso_time
from fifg_stream.output.result_table import ResultContext
from fifg_stream.store.sqlite.names import labels_named, names_of
from fifg_stream.store.sqlite.pruning import pruned_so_far
from fifg_stream.store.sqlite.reader import Reader

_MOST_SHOWN = 20
_MOST_COMPARED = 100_000


def setting_of(
    reader: Reader,
    scope: Scope,
    n_baskets: int,
    labels: Iterable[str],
    asked: Sequence[str] = (),
    about_to_prune_ms: int | None = None,
) -> ResultContext:
    """`labels` are those in the answer, and `asked` those in the question."""
    unknown = sorted(set(asked).difference(reader.labels)) if asked else []
    notes = [*_omissions(reader, scope, about_to_prune_ms), *(_unknown(reader, item) for item in unknown[:_MOST_SHOWN])]
    if not n_baskets:
        notes.insert(0, _emptiness(reader, scope))
    return ResultContext(scope.fields(), notes, names_of(reader.db, labels))


def time_range(reader: Reader, scope: Scope) -> tuple[int, int] | None:
    """From the oldest basket to just after the newest, as far as granules say and within the scope."""
    query = f"SELECT min(oldest_ms), max(newest_ms) + 1 FROM granules WHERE {scope.overlapping}"
    oldest_ms, after_ms = reader.db.execute(query).fetchone()
    if oldest_ms is None:
        return None
    return max(oldest_ms, scope.since_ms or 0), min(after_ms, scope.until_ms or after_ms)


def _omissions(reader: Reader, scope: Scope, about_to_prune_ms: int | None) -> list[str]:
    said, pruned = [], pruned_so_far(reader.db)
    if (before_ms := max(pruned.before_ms if pruned else 0, about_to_prune_ms or 0)) > max(scope.since_ms or 0, 0):
        said.append(f"Granules that ended before {iso_time(before_ms)} were pruned, and are not counted.")
    gaps = "SELECT count(accepted_ms) AND max(source NOT LIKE ?) FROM gaps"  # lost granules may have been made again
    if reader.db.execute(gaps, [f"{GRANULE_TOPIC_ID}%"]).fetchone()[0]:
        said.append("Some records are not counted: `fifg status` lists the gaps that were accepted.")
    return said


def _emptiness(reader: Reader, scope: Scope) -> str:
    if not scope.fields() or not reader.totals(scope.where)[0]:
        return "There are no baskets."
    said = "No basket is in this selection."
    if held := time_range(reader, Scope(where=scope.where)):
        said += f" The store runs from {iso_time(held[0])} to {iso_time(held[1] - 1)}."
    if scope.segments and (
        names := sorted(reader.segment_sizes(Scope(scope.since_ms, scope.until_ms, where=scope.where)))
    ):
        listed = ", ".join(map(repr, names[:_MOST_SHOWN])) + ", ..." * (len(names) > _MOST_SHOWN)
        said += " Its baskets have no segment." if names == [""] else f" Its segments are {listed}."
    return said


def _unknown(reader: Reader, item: str) -> str:
    close = labels_named(reader.db, item) or [label for label in reader.labels if label.casefold() == item.casefold()]
    close = close or difflib.get_close_matches(item, reader.labels[:_MOST_COMPARED], 1, 0.8)
    return f"The store has no item {item!r}." + (f" Did you mean {close[0]!r}?" if close else "")

"""The tallies of the entries that are not counted as baskets. Pruning does not lower them."""

from collections import Counter, defaultdict
from typing import NamedTuple

from fifg_stream.matching.status import Status
from fifg_stream.store.sqlite.database import Database


class Tallied(NamedTuple):
    """Numbers of entries, under the names that users see."""

    duplicates: int = 0
    replaced: int = 0
    merged: int = 0
    voided: int = 0
    passed_over: int = 0
    rejects: int = 0  # those that the store itself could not take


_NAMES = {
    Status.UNSOLD: "passed_over",
    Status.SKIPPED: "passed_over",
    Status.MERGED: "merged",
    Status.DUPLICATE: "duplicates",
    Status.REPLACED: "replaced",
    Status.VOIDED: "voided",
    Status.TOO_LARGE: "rejects",
}


def tallies_by_source(db: Database) -> dict[str, Tallied]:
    """Return the tallies of each source that has any, by its id."""
    counts = defaultdict[str, Counter[str]](Counter)
    for source_id, status, count in db.execute("SELECT source, status, count FROM tallies"):
        counts[source_id][_NAMES[status]] += count
    return {source_id: Tallied(**by_name) for source_id, by_name in counts.items()}


def total_tallies(db: Database) -> Tallied:
    """Return the tallies of all the sources together."""
    return Tallied(*map(sum, zip(*tallies_by_source(db).values(), strict=True)))

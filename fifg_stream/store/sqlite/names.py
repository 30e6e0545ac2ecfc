"""The names of products. They change nothing that is counted, and the latest name of each product is kept."""

from collections.abc import Iterable, Mapping
from contextlib import nullcontext

from fifg_stream.store.sqlite.database import Database

_LABELS_AT_ONCE = 500  # before 3.32, SQLite takes at most 999 parameters


def set_names(db: Database, names: Mapping[str, str]) -> None:
    """Store names by label, in the caller's write transaction or else in one of its own.

    A row is written only if the name differs, so the last rowid shows whether any name has changed.
    """
    if not names:
        return
    with nullcontext() if db.connection.in_transaction else db.transaction(write=True):
        db.connection.executemany(
            "INSERT OR REPLACE INTO names SELECT ?1, ?2 WHERE ?2 IS NOT (SELECT name FROM names WHERE label = ?1)",
            names.items(),
        )


def names_of(db: Database, labels: Iterable[str]) -> dict[str, str]:
    """Return the product name of each of the labels that has one."""
    if not db.execute("SELECT 1 FROM names").fetchone():
        return {}
    # A label that a user asked about may not be valid Unicode, and sqlite3 would refuse it as text.
    encoded = [label.encode(errors="surrogatepass") for label in labels]
    names: dict[str, str] = {}
    for first in range(0, len(encoded), _LABELS_AT_ONCE):
        some = encoded[first : first + _LABELS_AT_ONCE]
        places = ", ".join(["CAST(? AS TEXT)"] * len(some))
        names.update(db.execute(f"SELECT label, name FROM names WHERE name != '' AND label IN ({places})", some))
    return names

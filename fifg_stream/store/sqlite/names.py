"""Products' names. They change nothing that is counted, and the latest of each is kept."""

import sqlite3
from collections.abc import Iterable, Mapping

_LABELS_AT_ONCE = 500  # before 3.32, SQLite takes at most 999 parameters


def set_names(db: sqlite3.Connection, names: Mapping[str, str]) -> None:
    """Belongs in a transaction. A row is written only if it changes, so the last rowid says when any did."""
    db.executemany(
        "INSERT OR REPLACE INTO names SELECT ?1, ?2 WHERE ?2 IS NOT (SELECT name FROM names WHERE label = ?1)",
        names.items(),
    )


def names_of(db: sqlite3.Connection, labels: Iterable[str]) -> dict[str, str]:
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


def labels_named(db: sqlite3.Connection, name: str) -> list[str]:
    return [
        label
        for (label,) in db.execute(
            "SELECT label FROM names WHERE name = ? COLLATE NOCASE", [name.encode(errors="replace").decode()]
        )
    ]

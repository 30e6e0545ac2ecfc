"""Products' names. They change nothing that is counted, and the latest of each is kept."""

import json
import sqlite3
from collections.abc import Iterable, Mapping


def set_names(db: sqlite3.Connection, names: Mapping[str, str]) -> None:
    """Belongs in a transaction. A row is written only if it changes, so the last rowid says when any did."""
    db.executemany(
        "INSERT OR REPLACE INTO names SELECT ?1, ?2 WHERE ?2 IS NOT (SELECT name FROM names WHERE label = ?1)",
        names.items(),
    )


def names_of(db: sqlite3.Connection, labels: Iterable[str]) -> dict[str, str]:
    if not db.execute("SELECT 1 FROM names").fetchone():
        return {}
    query = "SELECT label, name FROM names WHERE name != '' AND label IN (SELECT value FROM json_each(?))"
    return dict(db.execute(query, [json.dumps(list(labels))]))


def labels_named(db: sqlite3.Connection, name: str) -> list[str]:
    return [
        label
        for (label,) in db.execute(
            "SELECT label FROM names WHERE name = ? COLLATE NOCASE", [name.encode(errors="replace").decode()]
        )
    ]

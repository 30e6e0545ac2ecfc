"""Stored granules' sizes, and the Col rule's curves worked out again from their baskets."""

import sqlite3

from fifg_stream.granulation.col import ColScan
from fifg_stream.granulation.settings import ColRule
from fifg_stream.model.arrays import Floats
from fifg_stream.model.baskets import Baskets
from fifg_stream.model.labels import Labels
from fifg_stream.model.selection import Scope
from fifg_stream.store.sqlite.checksums import check_table
from fifg_stream.store.sqlite.reader import Reader

_SHOWN = 6
_OTHER_RULE = "The granules were cut by another rule: give its --granule-size, or its --alpha, --beta and --lag."


def granule_sizes(db: sqlite3.Connection, scope: Scope) -> list[tuple[int, str]]:
    """Each with why it closed."""
    return db.execute(f"SELECT n, closed_by FROM granules WHERE {scope.overlapping} AND n ORDER BY id").fetchall()


def col_curves(reader: Reader, rule: ColRule) -> tuple[dict[int, dict[str, Floats]], str]:
    """Of some granules from the first to the last, by id; and why there are none, if so.

    A store does not know the rule that cut its granules, so one is drawn only if this rule would cut it just so.
    """
    check_table(reader.db, "baskets")
    query = "SELECT id, n, closed_by = 'col' FROM granules WHERE n AND id IN (SELECT granule FROM baskets) ORDER BY id"
    rows = reader.db.execute(query).fetchall()
    if not rows:
        return {}, "The curves need baskets, which --fuzzy-only leaves out, and this store has none."
    rows, curves = [row for row in rows if row[2]] or rows, {}
    for number, n, by_col in dict.fromkeys(rows[k * (len(rows) - 1) // (_SHOWN - 1)] for k in range(_SHOWN)):
        baskets = reader.read(Scope(where=f"id = {number:d}")).with_baskets()
        scan = ColScan(rule, Baskets.numbered(baskets.offsets, Labels(reader.labels, baskets.ids)))
        if scan.closing_size(0, n) == (n if by_col else None):
            curves[number] = scan.curves(n)
    return curves, _OTHER_RULE

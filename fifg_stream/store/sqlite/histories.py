"""Reading and writing the receipts of one granule, as its baskets and the histories that are kept beside them."""

from collections.abc import Iterator
from zlib import crc32

import msgspec
import numpy as np

from fifg_stream.granulation.caps import ByteScan
from fifg_stream.matching.history import (
    GRANULE,
    HOME,
    SOURCE,
    STATUS,
    WINDOW,
    as_separate_receipts,
    baskets_of,
    in_home_order,
    needs_history,
)
from fifg_stream.matching.status import Status
from fifg_stream.model.baskets import NO_TIME, Baskets
from fifg_stream.model.columns import SENT, TIME
from fifg_stream.model.receipts import has_ids
from fifg_stream.model.source import PARTITION_ID
from fifg_stream.model.times import LATEST_TIME_MS
from fifg_stream.store.sqlite.checksums import damaged
from fifg_stream.store.sqlite.database import Database
from fifg_stream.store.sqlite.granule_table import GranuleTable
from fifg_stream.store.sqlite.packed_histories import pack_histories, unpack_histories


def span_of(entries: Baskets) -> tuple[int, int]:
    """Return a period that covers the entries' times and when they were sent. It is all time if one has no time."""
    times, sent = entries.numbers(TIME), entries.numbers(SENT)
    if times.min(initial=0) == NO_TIME:
        return 0, LATEST_TIME_MS
    both = np.append(times, sent[sent != NO_TIME])
    return int(both.min(initial=LATEST_TIME_MS)), int(both.max(initial=0))


def read_receipts_row(db: Database, granule_id: int) -> tuple[int, int, bytes | None]:
    """Return the period of a granule's receipts, and their packed histories. The granule must have had ids."""
    *row, checksum = db.execute("SELECT * FROM receipts WHERE granule = ?", [granule_id]).fetchone() or [None]
    if crc32(msgspec.msgpack.encode(row)) != checksum:
        raise damaged(f"the receipts of granule {granule_id} fail their checksum")
    _, first_ms, last_ms, packed = row
    return first_ms, last_ms, packed


def write_receipts_row(db: Database, granule_id: int, span_ms: tuple[int, int], packed: bytes | None = None) -> None:
    """Record that a granule has receipts with ids."""
    row = [granule_id, *span_ms, packed]
    db.execute("INSERT OR REPLACE INTO receipts VALUES (?, ?, ?, ?, ?)", [*row, crc32(msgspec.msgpack.encode(row))])


def read_entries(db: Database, table: GranuleTable, granule_id: int) -> Baskets:
    """Return the histories of all a granule's receipts, in home order. The granule must have had ids."""
    baskets, source_id = table.baskets(granule_id), table.source_of(granule_id)
    assert baskets is not None
    assert source_id is not None
    entries = as_separate_receipts(baskets, source_id)
    _, _, packed = read_receipts_row(db, granule_id)
    if packed:
        histories = unpack_histories(packed, baskets, source_id)
        others = entries.where(~np.isin(entries.ends, histories.numbers(HOME)))
        entries = in_home_order(Baskets.joined([others, histories]))
    return entries.with_columns({GRANULE: np.full(len(entries), granule_id)})


def write_entries(db: Database, table: GranuleTable, granule_id: int, entries: Baskets) -> dict[int, Baskets]:
    """Make a granule hold the receipts that have these histories. Return the entries that went to each granule.

    Baskets that do not fit, and those with no time among others that have one, go to new granules beside it.
    """
    source_id = table.source_of(granule_id)
    assert source_id is not None
    entries = entries.without(GRANULE, WINDOW)
    first, *others = _pieces(baskets_of(entries).without(SOURCE, STATUS, HOME))
    pieces, written = {granule_id: first}, {granule_id: entries}
    for piece in others:
        new_id = table.insert_beside(granule_id)
        moves = np.isin(written[granule_id].numbers(HOME), piece.ends)
        pieces[new_id], written[new_id] = piece, written[granule_id].where(moves)
        written[granule_id] = written[granule_id].where(~moves)
    for piece_id, its_entries in written.items():
        table.set_baskets(piece_id, pieces[piece_id])
        histories = its_entries.where(needs_history(its_entries, source_id))
        if has_ids(its_entries):
            packed = pack_histories(histories, pieces[piece_id], source_id) if histories else None
            write_receipts_row(db, piece_id, span_of(its_entries), packed)
        else:
            db.execute("DELETE FROM receipts WHERE granule = ?", [piece_id])
        _write_shares(db, piece_id, source_id, histories)
    return written


def _pieces(baskets: Baskets) -> Iterator[Baskets]:
    """Yield the baskets in one or more pieces, each of which fits a granule, and has times for all or for none."""
    is_timed = baskets.numbers(TIME) != NO_TIME
    for kind in [baskets.where(is_timed), baskets.where(~is_timed)] if baskets.has_mixed_times else [baskets]:
        scan, start = ByteScan(kind), 0
        while (size := scan.fitting(start, len(kind) - start)) < len(kind) - start:
            yield kind.between(start, start + size)
            start += size
        yield kind.between(start, len(kind))


def _write_shares(db: Database, granule_id: int, own_source_id: str, histories: Baskets) -> None:
    """Record which other sources have entries in a granule, and how many of its baskets are theirs."""
    db.execute("DELETE FROM shares WHERE granule = ?", [granule_id])
    sources = histories.labels(SOURCE)
    for source_id in sorted({sources.names[number] for number in np.unique(sources.ids)} - {own_source_id}):
        if source_id.startswith(PARTITION_ID) and own_source_id.startswith(PARTITION_ID):
            continue  # shares are for listing and removing files
        its_own = histories.where(sources.equals(source_id))
        n_baskets = int(np.count_nonzero(its_own.numbers(STATUS) == Status.BASKET))
        span_ms = its_own.time_span_ms or (None, None)
        db.execute("INSERT INTO shares VALUES (?, ?, ?, ?, ?)", [granule_id, source_id, n_baskets, *span_ms])

"""Finds the segment of a void that names none, as a tombstone cannot."""

from collections import defaultdict

import numpy as np

from fifg_stream.matching.history import WINDOW
from fifg_stream.model.arrays import Bools, Longs
from fifg_stream.model.baskets import NO_TIME, Baskets, has_value
from fifg_stream.model.columns import ACTION, RECEIPT_HASH, SEGMENT, SENT
from fifg_stream.model.receipts import Action


def is_void_without_segment(entries: Baskets) -> Bools:
    """Return whether each entry is a void that has no segment."""
    found: Bools = (entries.numbers(ACTION) == Action.VOID) & ~has_value(entries.labels(SEGMENT), NO_TIME)
    return found


def with_void_segments(stored: Baskets, new: Baskets) -> tuple[Baskets, int]:
    """Return the stored entries and then the new ones, and how many of them are to be matched as stored.

    A void with no segment gets that of the latest entry with its id. If there is none yet, the receipt may still be on
    its way through another partition. The void then waits, and is matched again after the first entry with its id.
    """
    entries = Baskets.joined([stored, new])
    segments, is_void = entries.labels(SEGMENT), is_void_without_segment(entries)
    if not is_void.any() or not any(segments.names):
        return entries, len(stored)
    voids, targets = _targets(entries, is_void, len(stored))
    moves = ~segments[targets].equals("")
    voids, targets = voids[moves], targets[moves]

    rows, places = np.arange(len(entries)), 2 * np.arange(len(entries))
    rows[voids] = targets
    places[voids] = 2 * np.maximum(voids, targets) + 1
    windows = entries.numbers(WINDOW).copy()
    windows[voids] = windows[np.maximum(voids, targets)]
    entries = entries.with_columns({SEGMENT: segments[rows], WINDOW: windows})
    return entries.taken(np.argsort(places, kind="stable")), int(np.count_nonzero(places < 2 * len(stored)))


def _targets(entries: Baskets, is_void: Bools, n_stored: int) -> tuple[Longs, Longs]:
    """Return the numbers of the voids that can take a segment from another entry, and that entry's number for each."""
    ids, sent = entries.numbers(RECEIPT_HASH), entries.numbers(SENT)
    is_line, segments = entries.numbers(ACTION) == Action.LINE, entries.labels(SEGMENT).ids
    latest: dict[int, int] = {}  # by id
    waiting = defaultdict[int, list[int]](list)  # the voids, by id
    begun = set()  # the receipts of lines, for which only the first line counts, as a store keeps no others
    pairs = []
    for row in np.flatnonzero(np.isin(ids, ids[is_void])).tolist():
        id_hash = int(ids[row])
        if is_void[row] and row >= n_stored and id_hash in latest:
            pairs.append((row, latest[id_hash]))
        elif is_void[row]:
            if sent[row] != NO_TIME:
                waiting[id_hash].append(row)
        elif not (is_line[row] and (id_hash, segments[row]) in begun):
            begun.add((id_hash, segments[row]))
            if row >= n_stored and sent[row] != NO_TIME:
                pairs += [(void, row) for void in waiting.pop(id_hash, [])]
            if sent[row] >= sent[latest.get(id_hash, row)]:
                latest[id_hash] = row
    voids, targets = np.array(pairs, np.int64).reshape(-1, 2).T
    return voids, targets

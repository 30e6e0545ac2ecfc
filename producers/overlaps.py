"""Settles the receipts that several files of one replay have with different content.

On Kafka, a later record replaces an earlier one that has its id, so publishing both would silently lose a sale. The
files' entries are numbered from 0, through all the files in order, and only a few numbers are kept for each.
"""

from dataclasses import dataclass, replace

import numpy as np

from fifg_stream.granulation.settings import DEFAULT_ID_WINDOW_MS
from fifg_stream.matching.history import content_hashes, receipt_keys
from fifg_stream.model.arrays import Bools, Longs, offsets_of
from fifg_stream.model.baskets import NO_TIME, Baskets
from fifg_stream.model.columns import RECEIPT, RECEIPT_HASH, TIME
from fifg_stream.model.conflicts import OnConflict
from fifg_stream.model.labels import LabelEncoder, Labels
from fifg_stream.model.receipts import is_sold, with_hashed_ids

_VERSION = np.dtype(
    [("entry", "i8"), ("file", "i4"), ("key", "u8"), ("content", "u8"), ("time", "i8"), ("is_sold", "?")]
)


@dataclass(frozen=True)
class Overlaps:
    """What becomes of the entries of receipts that have several versions. Each array is in the order of the entries."""

    conflicts: Longs  # for each receipt on which files disagree, the first entry that differs from an earlier file's
    earlier_files: Longs  # for each of those, the number of that earlier file
    left_out: Longs  # the entries that are not to be published as they stand
    parts: Longs  # those of them that are to be merged
    part_receipts: Longs  # for each part, a number that it shares with the other parts of its receipt


class ReceiptVersions:
    """The versions of each receipt in some files: which file has it, and a hash of its content."""

    def __init__(self, on_conflict: OnConflict) -> None:
        self._on_conflict = on_conflict
        self._items = LabelEncoder()  # contents can be compared only if their items are numbered alike
        self._batches = [np.zeros(0, _VERSION)]

    def add(self, entries: Baskets, first_entry: int, file: int) -> None:
        """Take note of a batch's entries that have ids."""
        if RECEIPT not in entries.columns:
            return
        ids = self._items.recode(entries.items)
        entries = with_hashed_ids(replace(entries, items=Labels(self._items.labels, ids)))
        versions = np.zeros(len(entries), _VERSION)
        versions["entry"] = first_entry + np.arange(len(entries))
        versions["file"] = file
        versions["key"] = receipt_keys(entries)
        versions["content"] = content_hashes(entries, with_amounts=self._on_conflict == OnConflict.MERGE)
        versions["time"] = entries.numbers(TIME)
        versions["is_sold"] = is_sold(entries)
        self._batches.append(versions[entries.numbers(RECEIPT_HASH) != NO_TIME])

    def overlaps(self) -> Overlaps:
        """Return where the files disagree, and what to publish so that the topic comes to what `run` stores."""
        versions, receipts = _by_receipt(np.concatenate(self._batches))
        # Within a file, as on Kafka, the last version of a receipt is the one that counts.
        finals = np.flatnonzero(_ends_run(receipts, versions["file"]))
        firsts = finals[np.diff(receipts[finals], prepend=-1) != 0]  # by receipt, like `lasts`
        lasts = finals[_ends_run(receipts[finals])]
        differing = finals[_differ(versions[finals], versions[firsts[receipts[finals]]])]
        disputed, places = np.unique(receipts[differing], return_index=True)

        # A version that sells nothing has no record, so it cannot replace those before it once they are published.
        standing = versions[(firsts if self._on_conflict == OnConflict.SKIP else lasts)[receipts]]
        is_left_out = _differ(versions, standing) & ((versions["file"] != standing["file"]) | ~standing["is_sold"])
        parts = finals[:0]
        if self._on_conflict == OnConflict.MERGE:
            is_left_out |= np.isin(receipts, disputed)
            parts = finals[np.isin(receipts[finals], disputed)]
            facts = np.column_stack(
                [receipts[parts], versions["content"][parts].view(np.int64), versions["time"][parts]]
            )
            parts = parts[np.unique(facts, axis=0, return_index=True)[1]]  # a part that two files have counts once
            parts = parts[np.argsort(versions["entry"][parts])]
        conflicts = versions["entry"][differing[places]]
        order = np.argsort(conflicts)
        return Overlaps(
            conflicts[order],
            versions["file"][firsts[disputed]][order].astype(np.int64),
            np.sort(versions["entry"][is_left_out]),
            versions["entry"][parts],
            receipts[parts],
        )


def _by_receipt(versions: np.ndarray) -> tuple[np.ndarray, Longs]:
    """Return the versions in order of receipt and then of entry, and the number of each one's receipt.

    Versions with one key are different receipts if their times are further apart than the granulator's default window.
    """
    versions = versions[np.lexsort([versions["time"], versions["key"]])]
    keys, times = versions["key"], versions["time"]
    is_far = np.diff(times) > DEFAULT_ID_WINDOW_MS
    is_far &= ~np.isin(keys[1:], keys[times == NO_TIME])  # a version with no time may match any other
    receipts = offsets_of((keys[1:] != keys[:-1]) | is_far)[: len(versions)]
    return versions[np.lexsort([versions["entry"], receipts])], receipts


def _ends_run(*columns: np.ndarray) -> Bools:
    """Return whether each row is the last of a run that agrees in some columns, which hold no negative number."""
    return np.asarray(np.any([np.diff(column, append=-1) != 0 for column in columns], axis=0))


def _differ(some: np.ndarray, others: np.ndarray) -> Bools:
    """Return whether versions differ in their items or, where both have one, in their times."""
    are_timed = (some["time"] != NO_TIME) & (others["time"] != NO_TIME)
    differ: Bools = (some["content"] != others["content"]) | (are_timed & (some["time"] != others["time"]))
    return differ

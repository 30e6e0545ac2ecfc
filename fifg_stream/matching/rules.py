"""The rules by which a new entry bears on the receipt that has its id. docs/receipts.md gives them for users.

They are applied to one entry after another, so they are a kernel. It looks only at each entry's columns and at a hash
of its items. `outcome.py` prepares those, and then moves the items.
"""

from typing import NamedTuple

import numpy as np

from fifg_stream.matching.status import Status
from fifg_stream.model.arrays import Bools, Ids, Longs, Words
from fifg_stream.model.baskets import NO_TIME
from fifg_stream.model.receipts import Action
from fifg_stream.runtime.jit import kernel, step

# What to do with an entry whose receipt has other content. `LATER_WINS` is the rule for a stream's records.
# `REFUSE` is `SKIP` but for voids, and it is for the caller to refuse what it skips.
LATER_WINS, REPLACE, MERGE, SKIP, REFUSE = range(5)
NONE = -1  # stands for no entry
_MOST_REUSES = 1000  # an entry is compared with at most this many receipts that have its key


class MatchTable(NamedTuple):
    """The arrays that the rules read and write, each with a value for every entry.

    The entries are sorted by key. Under one key, the stored entries come first, a receipt at a time, and then the new
    ones in the order in which they came. A receipt is known by the number of its first entry.
    """

    keys: Words
    actions: Longs
    contents: Words  # a hash of the items; for the first part of a stored receipt, of all its parts together
    times: Longs  # likewise the time of the whole receipt
    has_own_time: Bools  # false if it has no time, or only its record's timestamp
    sent: Longs
    sources: Ids
    positions: Longs
    windows: Longs
    is_final: Bools  # for a stored entry, whether the file that is being loaded must leave its receipt as it is
    receipts: Longs  # NONE for a new entry, until it is matched
    statuses: Longs
    is_kept: Bools  # whether the entry stays in its receipt's history
    joins: Longs  # the entry that takes over this one's items, which is itself unless it is a line
    # These have a value for each receipt.
    heads: Longs  # the entry that stands for it
    latest: Longs  # its newest record from Kafka, or its head if it has none
    earlier: Longs  # an entry that it has from the file that is being loaded, if that was loaded before, or NONE
    replaced_at: Longs  # the last entry that took the place of all those before it


@kernel
def apply_rules(table: MatchTable, on_conflict: int, new_source: int) -> None:
    """Give each new entry its receipt, and bring the statuses and the receipts' arrays up to date.

    Under any rule but `LATER_WINS`, the new entries are all from the file `new_source`.
    """
    with_key = np.empty(len(table.keys), np.int64)  # the receipts that have the present key
    count = 0
    for entry in range(len(table.keys)):
        if entry and table.keys[entry] != table.keys[entry - 1]:
            count = 0
        is_stored = table.receipts[entry] != NONE
        if not is_stored:
            table.receipts[entry] = _nearest_receipt(table, entry, with_key[max(count - _MOST_REUSES, 0) : count])
        receipt = table.receipts[entry]
        if receipt == entry:
            with_key[count] = entry
            count += 1
            table.heads[receipt] = table.latest[receipt] = table.replaced_at[receipt] = entry
            table.earlier[receipt] = NONE
        if is_stored:
            if table.sent[entry] != NO_TIME and table.statuses[entry] != Status.MERGED.value:
                table.latest[receipt] = entry
            is_first_or_counts = table.earlier[receipt] == NONE or table.statuses[entry] != Status.SKIPPED.value
            if table.sources[entry] == new_source and is_first_or_counts:
                table.earlier[receipt] = entry
        elif receipt != entry and on_conflict == LATER_WINS:
            _apply_record(table, entry, receipt)
        elif receipt != entry:
            _apply_file_entry(table, entry, receipt, SKIP if table.is_final[table.heads[receipt]] else on_conflict)


@step
def _nearest_receipt(table: MatchTable, entry: int, receipts: Longs) -> int:
    """Return the receipt that is nearest to an entry in time, or the entry itself if none is within its window."""
    nearest, least_ms = entry, table.windows[entry]
    for receipt in receipts:
        apart_ms = min(_apart_ms(table, entry, table.heads[receipt]), _apart_ms(table, entry, table.latest[receipt]))
        if apart_ms <= least_ms:
            nearest, least_ms = receipt, apart_ms
    return nearest


@step
def _apply_record(table: MatchTable, entry: int, receipt: int) -> None:
    """Apply a record from a stream: a line joins its receipt, and of any other two records the later one stands."""
    head, latest = table.heads[receipt], table.latest[receipt]
    is_void, is_voided = table.actions[entry] == Action.VOID.value, table.actions[head] == Action.VOID.value
    has_lines = table.actions[head] == Action.LINE.value
    # A receipt of lines has no one time at which it was sent, so its void holds whenever it comes.
    is_later = _is_later(table, entry, latest) or (is_void and has_lines)
    if table.actions[entry] == Action.LINE.value:
        if is_voided:
            _drop(table, entry, Status.VOIDED.value)
        else:
            _join(table, entry, head)
    elif not has_lines and _are_same(table, entry, head):
        table.statuses[entry] = Status.VOIDED.value if is_void else Status.DUPLICATE.value
        # A copy is kept to show when the receipt was last sent, or that another source has it too.
        table.is_kept[entry] = is_later and (table.sent[entry] != NO_TIME or not _are_one_stream(table, entry, head))
        if is_later and table.sent[entry] != NO_TIME:
            table.is_kept[latest] = latest == head
            table.latest[receipt] = entry
    elif is_later:
        _take_over(table, entry, receipt)
    else:
        _drop(table, entry, Status.VOIDED.value if is_void or is_voided else Status.REPLACED.value)


@step
def _apply_file_entry(table: MatchTable, entry: int, receipt: int, on_conflict: int) -> None:
    """Apply all that a file has for a receipt that is stored already."""
    head, earlier = table.heads[receipt], table.earlier[receipt]
    is_same, is_void = _are_same(table, entry, head), table.actions[entry] == Action.VOID.value
    was_skipped = earlier != NONE and table.statuses[earlier] == Status.SKIPPED.value
    overrules = on_conflict == REPLACE or (on_conflict == MERGE and was_skipped)
    if earlier != NONE and (is_same or not overrules):
        _drop(table, entry, Status.DUPLICATE.value)  # the receipt has this very entry already
    elif is_same:
        table.statuses[entry] = Status.DUPLICATE.value
    elif on_conflict == REPLACE or (is_void and on_conflict != SKIP):
        _take_over(table, entry, receipt)
    elif on_conflict == MERGE and table.actions[head] != Action.VOID.value:
        table.statuses[entry] = Status.MERGED.value
    else:
        table.statuses[entry] = Status.SKIPPED.value


@step
def _take_over(table: MatchTable, entry: int, receipt: int) -> None:
    """Put an entry in the place of everything that its receipt had. A void that gives way stays tallied as one."""
    head = table.heads[receipt]
    if table.actions[head] != Action.VOID.value:
        table.statuses[head] = (
            Status.VOIDED.value if table.actions[entry] == Action.VOID.value else Status.REPLACED.value
        )
    table.heads[receipt] = table.latest[receipt] = table.replaced_at[receipt] = entry


@step
def _join(table: MatchTable, line: int, head: int) -> None:
    """Add a line to a receipt. It is kept apart only if the receipt came from elsewhere, such as a file."""
    table.statuses[line] = Status.MERGED.value
    table.actions[head] = Action.LINE.value
    if _are_one_stream(table, line, head):
        table.is_kept[line], table.joins[line] = False, head
        table.sent[head] = min(table.sent[head], table.sent[line])
        if table.times[line] != NO_TIME and not NO_TIME < table.times[head] <= table.times[line]:
            table.times[head] = table.times[line]


@step
def _drop(table: MatchTable, entry: int, status: int) -> None:
    table.statuses[entry], table.is_kept[entry] = status, False


@step
def _are_same(table: MatchTable, one: int, other: int) -> bool:
    """Return whether two entries have the same items and, if both give a time, the same time. Voids are all alike."""
    times_differ = table.has_own_time[one] and table.has_own_time[other] and table.times[one] != table.times[other]
    is_void = table.actions[one] == Action.VOID.value
    return bool(table.contents[one] == table.contents[other] and (is_void or not times_differ))


@step
def _is_later(table: MatchTable, entry: int, other: int) -> bool:
    """Return whether a new entry was sent after one that came before it. Partitions are stored in no fixed order."""
    if table.sent[entry] == NO_TIME or table.sent[other] == NO_TIME:
        return True
    if table.sources[entry] == table.sources[other]:
        return bool(table.positions[entry] > table.positions[other])
    return bool(table.sent[entry] >= table.sent[other])


@step
def _apart_ms(table: MatchTable, one: int, other: int) -> int:
    """Return how far apart two entries are: by their own times if both have one, or else by when they were sent."""
    are_both_sent = table.sent[one] != NO_TIME and table.sent[other] != NO_TIME
    if are_both_sent and not (table.has_own_time[one] and table.has_own_time[other]):
        return int(abs(table.sent[one] - table.sent[other]))
    if table.times[one] == NO_TIME or table.times[other] == NO_TIME:
        return 0
    return int(abs(table.times[one] - table.times[other]))


@step
def _are_one_stream(table: MatchTable, one: int, other: int) -> bool:
    """Return whether two entries came from one source, or both from Kafka."""
    return bool(
        table.sources[one] == table.sources[other] or (table.sent[one] != NO_TIME and table.sent[other] != NO_TIME)
    )

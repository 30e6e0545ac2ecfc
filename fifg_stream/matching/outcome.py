"""Matches new entries with stored receipts, or takes a source's entries out, and returns what is left."""

from collections import Counter
from dataclasses import dataclass, field, replace

import numpy as np

from fifg_stream.matching import rules
from fifg_stream.matching.history import (
    GRANULE,
    HOME,
    SOURCE,
    STATUS,
    WINDOW,
    content_hashes,
    in_home_order,
    is_part,
    receipt_keys,
    receipt_numbers,
    status_as_receipt,
    summed,
    totals,
)
from fifg_stream.matching.segments import with_void_segments
from fifg_stream.matching.status import Status
from fifg_stream.model.arrays import Bools, Longs
from fifg_stream.model.baskets import Baskets
from fifg_stream.model.columns import ACTION, SENT, TIME
from fifg_stream.model.conflicts import OnConflict
from fifg_stream.model.limits import as_basket_sets
from fifg_stream.model.receipts import Action
from fifg_stream.model.times import DAY_MS

# A refused entry is matched as a skipped one, and it is for the caller to refuse it. `ADD` leaves no ids to match.
_RULES = {
    OnConflict.REFUSE: rules.SKIP,
    OnConflict.SKIP: rules.SKIP,
    OnConflict.REPLACE: rules.REPLACE,
    OnConflict.MERGE: rules.MERGE,
}

_FAR_APART_MS = DAY_MS // 2

Tallies = Counter[tuple[str, int]]  # numbers of entries, by the id of their source and their status


@dataclass(frozen=True)
class Outcome:
    """What some receipts are after a change."""

    entries: Baskets  # their histories, in home order
    tallies: Tallies  # of all the entries that went in, whether they are kept or not
    replacements: set[tuple[str, str]] = field(default_factory=set)  # a source, and one whose entries it replaced
    n_far_apart: int = 0  # receipts that a record with a very different time replaced, as if its id were used again


def tallies_of(entries: Baskets) -> Tallies:
    """Return how many of the entries have each source and status."""
    sources = entries.labels(SOURCE)
    counts = np.bincount(sources.ids.astype(np.int64) * len(Status) + entries.numbers(STATUS))
    tallies = Tallies()
    for number in np.flatnonzero(counts).tolist():
        source, status = divmod(number, len(Status))
        tallies[sources.names[source], status] += int(counts[number])
    return tallies


def match(stored: Baskets, new: Baskets, on_conflict: OnConflict | None) -> Outcome:
    """Return the receipts after new entries are added. With no `on_conflict`, the entries are a stream's records.

    `stored` has whole histories, in home order. `new` has entries that are `alone`, in the order in which they came.
    """
    if on_conflict is None:
        return _apply(stored, new, rules.LATER_WINS)
    if (
        np.diff(np.sort(receipt_keys(new))).all() and ACTION not in new.columns
    ):  # as in a table: nothing within it matches
        return _apply(stored, new, _RULES[on_conflict])
    within_file = _apply(stored.between(0, 0), new, rules.LATER_WINS)
    outcome = _apply(stored, within_file.entries, _RULES[on_conflict])
    tallies = outcome.tallies + (within_file.tallies - tallies_of(within_file.entries))
    return replace(outcome, tallies=tallies, n_far_apart=within_file.n_far_apart)


def without_source(stored: Baskets, source_id: str) -> Outcome:
    """Return the receipts without one source's entries. Where that takes a part away, other sources' copies step in.

    If a receipt has no such copy and no other part, the first version that was skipped steps in.
    """
    receipts, is_gone = receipt_numbers(stored), stored.labels(SOURCE).equals(source_id)
    lost_part = np.isin(receipts, receipts[is_gone & is_part(stored)])[~is_gone]
    left, receipts = stored.where(~is_gone), receipts[~is_gone]
    statuses = np.where(lost_part & (left.numbers(STATUS) == Status.DUPLICATE), Status.MERGED, left.numbers(STATUS))
    order = np.lexsort([statuses == Status.SKIPPED, receipts])
    statuses = np.where(np.diff(receipts, prepend=-1) != 0, Status.BASKET, statuses[order])
    entries = _settled(left.taken(order).with_columns({STATUS: statuses}))
    return Outcome(entries, tallies_of(entries))


def _apply(stored: Baskets, new: Baskets, rule: int) -> Outcome:
    """Run the rules over the entries, and then gather each receipt's history at its home."""
    entries, n_stored = with_void_segments(stored, new)
    order = np.argsort(receipt_keys(entries), kind="stable")
    table = _match_table(entries, n_stored, order, with_amounts=rule in (rules.REPLACE, rules.MERGE))
    entries = entries.taken(order)
    rules.apply_rules(table, rule)

    numbers = np.arange(len(entries))
    replaced_at = table.replaced_at[table.receipts]
    is_live = numbers >= replaced_at
    homes = {name: entries.numbers(name)[table.receipts] for name in (GRANULE, HOME)}
    entries = entries.with_columns({**homes, STATUS: table.statuses, ACTION: table.actions, SENT: table.sent})
    needed = np.flatnonzero(is_live & table.is_kept[table.joins])
    needed = needed[np.argsort(table.joins[needed], kind="stable")]
    kept = _settled(in_home_order(summed(entries.taken(needed), table.joins[needed])))

    sources = entries.labels(SOURCE)
    pairs = np.unique(np.column_stack([sources.ids[replaced_at], sources.ids])[~is_live], axis=0)
    replacements = {(sources.names[one], sources.names[other]) for one, other in pairs.tolist() if one != other}
    times, is_dated = entries.numbers(TIME), entries.numbers(TIME) != entries.numbers(SENT)
    is_far = (table.statuses == Status.REPLACED) & is_dated & is_dated[replaced_at]
    is_far &= np.abs(times - times[replaced_at]) >= _FAR_APART_MS
    tallies = tallies_of(kept) + tallies_of(entries.where(~(is_live & table.is_kept)))
    return Outcome(kept, tallies, replacements, int(np.count_nonzero(is_far)) if rule == rules.LATER_WINS else 0)


def _match_table(entries: Baskets, n_stored: int, order: Longs, *, with_amounts: bool) -> rules.MatchTable:
    """Return the rules' table for some entries, of which the first are stored ones, with its rows in a given order.

    `with_amounts` is for a file that corrects receipts or adds to them, so that other quantities are other content.
    """
    stored = entries.between(0, n_stored)
    receipts = receipt_numbers(stored)
    firsts = np.flatnonzero(np.diff(receipts, prepend=-1))
    whole = totals(stored)
    contents, times = content_hashes(entries, with_amounts=with_amounts), entries.numbers(TIME).copy()
    contents[firsts], times[firsts] = content_hashes(whole, with_amounts=with_amounts), whole.numbers(TIME)
    first_rows = np.full(len(entries), rules.NONE)
    first_rows[:n_stored] = np.argsort(order)[firsts[receipts]]
    return rules.MatchTable(
        keys=receipt_keys(entries)[order],
        actions=entries.numbers(ACTION)[order],
        contents=contents[order],
        times=times[order],
        sent=entries.numbers(SENT)[order],
        sources=entries.labels(SOURCE).ids[order],
        positions=entries.ends[order],
        windows=entries.numbers(WINDOW)[order],
        receipts=first_rows[order],
        statuses=entries.numbers(STATUS)[order],
        is_kept=np.ones(len(entries), np.bool_),
        joins=np.arange(len(entries)),
        heads=np.empty(len(entries), np.int64),
        latest=np.empty(len(entries), np.int64),
        replaced_at=np.empty(len(entries), np.int64),
    )


def _settled(entries: Baskets) -> Baskets:
    """Return histories in which no part counts twice, and each first entry has the status that its receipt has now."""
    receipts = receipt_numbers(entries)
    statuses = np.where(_repeats_a_part(entries, receipts), Status.DUPLICATE, entries.numbers(STATUS))
    whole = totals(entries.with_columns({STATUS: statuses}))
    _, _, too_large = as_basket_sets(whole.offsets, whole.items)
    was_too_large = whole.numbers(STATUS) == Status.TOO_LARGE
    firsts = np.flatnonzero(np.diff(receipts, prepend=-1))
    statuses[firsts] = np.where(was_too_large, Status.TOO_LARGE, status_as_receipt(whole))
    if too_large:  # such a receipt becomes a void, so that its further lines are dropped and it stops growing
        statuses[firsts[list(too_large)]] = Status.TOO_LARGE
        is_void = np.isin(receipts, list(too_large))
        entries = entries.with_only_lines(~np.repeat(is_void, np.diff(entries.offsets)))
        entries = entries.with_columns({ACTION: np.where(is_void, Action.VOID, entries.numbers(ACTION))})
    return entries.with_columns({STATUS: statuses})


def _repeats_a_part(entries: Baskets, receipts: Longs) -> Bools:
    """Return whether each entry is a merged part that equals an earlier part of its receipt. Lines may well repeat."""
    repeats = np.zeros(len(entries), np.bool_)
    may_repeat = (entries.numbers(STATUS) == Status.MERGED) & (entries.numbers(ACTION) != Action.LINE)
    if may_repeat.any():
        contents = content_hashes(entries, with_amounts=True).astype(np.int64)
        facts = np.column_stack([receipts, contents, entries.numbers(TIME)])
        parts = np.flatnonzero(is_part(entries))
        repeats[parts] = may_repeat[parts]
        repeats[parts[np.unique(facts[parts], axis=0, return_index=True)[1]]] = False
    return repeats

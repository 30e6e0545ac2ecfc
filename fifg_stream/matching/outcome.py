"""Matches new entries with stored receipts, or takes a source's entries out, and returns what is left."""

from collections import Counter
from collections.abc import Set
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
from fifg_stream.model.arrays import Bools, Longs, Words
from fifg_stream.model.baskets import NO_TIME, Baskets
from fifg_stream.model.columns import ACTION, SENT, TIME, UNDATED
from fifg_stream.model.conflicts import OnConflict
from fifg_stream.model.limits import as_basket_sets
from fifg_stream.model.receipts import Action
from fifg_stream.model.times import DAY_MS

# `ADD` has no rule, as it leaves no ids to match.
_RULES = {
    OnConflict.REFUSE: rules.REFUSE,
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


def match(stored: Baskets, new: Baskets, on_conflict: OnConflict | None, final: Set[str] = frozenset()) -> Outcome:
    """Return the receipts after new entries are added. With no `on_conflict`, the entries are a stream's records.

    `stored` has whole histories, in home order. `new` has entries from `as_separate_receipts`, in order of arrival.
    A file changes no receipt that one of the `final` sources stands for.
    """
    if on_conflict is None:
        return _apply(stored, new, rules.LATER_WINS)
    has_repeats = not np.diff(np.sort(receipt_keys(new))).all()
    if not has_repeats and ACTION not in new.columns:  # as in a table, where nothing matches within the file
        return _apply(stored, new, _RULES[on_conflict], final)
    within_file = _apply(stored.between(0, 0), new, rules.LATER_WINS)
    outcome = _apply(stored, within_file.entries, _RULES[on_conflict], final)
    tallies = outcome.tallies + (within_file.tallies - tallies_of(within_file.entries))
    return replace(outcome, tallies=tallies, n_far_apart=within_file.n_far_apart)


def without_source(stored: Baskets, source_id: str) -> Outcome:
    """Return the receipts without one source's entries. Where that takes a part away, another entry steps in.

    That is a copy of the whole receipt if there is one, and otherwise any copies of its parts. If nothing else is left,
    it is the first version that was skipped.
    """
    receipts, is_gone = receipt_numbers(stored), stored.labels(SOURCE).equals(source_id)
    statuses = stored.numbers(STATUS)
    lost_part = np.isin(receipts, receipts[is_gone & is_part(stored)])
    is_copy, is_skipped = lost_part & ~is_gone & (statuses == Status.DUPLICATE), statuses == Status.SKIPPED
    is_whole_copy = is_copy & (content_hashes(stored) == content_hashes(totals(stored))[receipts])
    statuses = np.where(is_copy, Status.MERGED, statuses)
    statuses[np.isin(receipts, receipts[is_whole_copy]) & ~is_skipped] = Status.DUPLICATE
    left = np.lexsort([is_skipped, ~is_whole_copy, receipts])
    left = left[~is_gone[left]]
    statuses[left[np.diff(receipts[left], prepend=-1) != 0]] = Status.BASKET
    entries = _with_final_statuses(stored.with_columns({STATUS: statuses}).taken(left))
    return Outcome(entries, tallies_of(entries))


def _apply(stored: Baskets, new: Baskets, rule: int, final: Set[str] = frozenset()) -> Outcome:
    """Run the rules over the entries, and then gather each receipt's history at its home."""
    entries, n_stored = with_void_segments(stored, new)
    keys = receipt_keys(entries)
    order = np.argsort(keys, kind="stable")
    table = _match_table(entries, n_stored, keys, order, final, with_amounts=rule in (rules.REPLACE, rules.MERGE))
    rules.apply_rules(table, rule, int(entries.labels(SOURCE).ids[-1]) if entries else rules.NONE)
    entries = entries.taken(order)

    numbers = np.arange(len(entries))
    replaced_at = table.replaced_at[table.receipts]
    is_live = numbers >= replaced_at
    homes = {name: entries.numbers(name)[table.receipts] for name in (GRANULE, HOME)}
    entries = entries.with_columns({**homes, STATUS: table.statuses, ACTION: table.actions, SENT: table.sent})
    needed = np.flatnonzero(is_live & table.is_kept[table.joins])
    needed = needed[np.argsort(table.joins[needed], kind="stable")]
    kept = _with_final_statuses(in_home_order(summed(entries.taken(needed), table.joins[needed])))

    sources = entries.labels(SOURCE)
    pairs = np.unique(np.column_stack([sources.ids[replaced_at], sources.ids])[~is_live], axis=0)
    replacements = {(sources.names[one], sources.names[other]) for one, other in pairs.tolist() if one != other}
    times, is_dated = entries.numbers(TIME), table.has_own_time
    is_far = (table.statuses == Status.REPLACED) & is_dated & is_dated[replaced_at]
    is_far &= np.abs(times - times[replaced_at]) >= _FAR_APART_MS
    tallies = tallies_of(kept) + tallies_of(entries.where(~(is_live & table.is_kept)))
    return Outcome(kept, tallies, replacements, int(np.count_nonzero(is_far)) if rule == rules.LATER_WINS else 0)


def _match_table(
    entries: Baskets, n_stored: int, keys: Words, order: Longs, final: Set[str], *, with_amounts: bool
) -> rules.MatchTable:
    """Return the rules' table for some entries, of which the first are stored ones, with its rows in a given order.

    `with_amounts` is for a file that corrects receipts or adds to them, so that other quantities are other content.
    """
    stored = entries.between(0, n_stored)
    receipts = receipt_numbers(stored)
    firsts = np.flatnonzero(np.diff(receipts, prepend=-1))
    whole = totals(stored)
    contents, times = content_hashes(entries, with_amounts=with_amounts), entries.numbers(TIME).copy()
    contents[firsts], times[firsts] = content_hashes(whole, with_amounts=with_amounts), whole.numbers(TIME)
    sources = entries.labels(SOURCE)
    first_rows = np.full(len(entries), rules.NONE)
    first_rows[:n_stored] = np.argsort(order)[firsts[receipts]]
    return rules.MatchTable(
        keys=keys[order],
        actions=entries.numbers(ACTION)[order],
        contents=contents[order],
        times=times[order],
        has_own_time=_has_own_time(entries)[order],
        sent=entries.numbers(SENT)[order],
        sources=sources.ids[order],
        positions=entries.ends[order],
        windows=entries.numbers(WINDOW)[order],
        is_final=np.array([name in final for name in sources.names], np.bool_)[sources.ids[order]],
        receipts=first_rows[order],
        statuses=entries.numbers(STATUS)[order],
        is_kept=np.ones(len(entries), np.bool_),
        joins=np.arange(len(entries)),
        heads=np.empty(len(entries), np.int64),
        latest=np.empty(len(entries), np.int64),
        earlier=np.empty(len(entries), np.int64),
        replaced_at=np.empty(len(entries), np.int64),
    )


def _has_own_time(entries: Baskets) -> Bools:
    has_own_time: Bools = (entries.numbers(TIME) != NO_TIME) & (entries.numbers(UNDATED) == NO_TIME)
    return has_own_time


def _with_final_statuses(entries: Baskets) -> Baskets:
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

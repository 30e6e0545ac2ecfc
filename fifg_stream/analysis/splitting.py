"""Splits itemsets into an antecedent and a consequent, in every way that makes a rule.

The itemsets are first linked to their subsets in a `Lattice`, so that a rule's counts are found by following links and
not by searching.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fifg_stream.errors import TooManyRules, TooManySubsets
from fifg_stream.mining.itemsets import NO_ITEM, SPARE_ITEMSETS, ItemsetArray
from fifg_stream.model.arrays import Floats, Ids, Longs
from fifg_stream.runtime.jit import kernel, signed, step, unsigned
from fifg_stream.runtime.parallel import CORES, parallel_map, split_range

_HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_FIRST_BLOCK_RULES = 1 << 16
_REDUNDANT_PER_RULE = 5  # how many redundant rules may be weighed for each rule that the budget lets a search hold


class Lattice(NamedTuple):
    """Some itemsets, in their given order, and after them all of their other subsets. Each has a row in every array."""

    items: Ids  # rising, and padded with NO_ITEM
    lengths: Ids
    counts: Longs
    without: Ids  # `without[x, j]` is the row of itemset x without its j-th item


def lattice_of(itemsets: ItemsetArray, count: Callable[[Ids], Floats], max_rows: int) -> Lattice:
    """Return the lattice of some itemsets, whose ids must rise within each row.

    `count` is asked for the counts of the subsets that are not among the itemsets. Raise `TooManySubsets` if the
    lattice needs far more than `max_rows` rows.
    """
    n_given, width = itemsets.items.shape
    size = n_given + 4096
    while True:
        items, without = np.empty((2, size, width), np.int32)
        items[:n_given] = itemsets.items
        lengths = np.empty(size, np.int32)
        n_rows = _link_subsets(items, n_given, np.full(1 << (2 * size).bit_length(), -1, np.int32), lengths, without)
        if n_rows >= 0:
            counts = np.concatenate([itemsets.values, count(items[n_given:n_rows])]).astype(np.int64)
            return Lattice(items[:n_rows], lengths[:n_rows], counts, without[:n_rows])
        if size > max_rows or width > max_rows.bit_length():  # one itemset alone has 2 ** width subsets
            raise TooManySubsets("these itemsets have too many parts to make rules of")
        size *= 4


@kernel
def _link_subsets(items: Ids, n_rows: int, table: Ids, lengths: Ids, without: Ids) -> int:
    """Append the missing subsets of the first `n_rows` rows of `items`, and fill `lengths` and `without` for all rows.

    Those three arrays are as in `Lattice`. `table` is an empty hash table of row numbers: all -1, with a size that is a
    power of two. Return the new number of rows, or -1 if they do not fit.
    """
    for row in range(n_rows):
        lengths[row] = 0
        while lengths[row] < items.shape[1] and items[row, lengths[row]] != NO_ITEM:
            lengths[row] += 1
        table[_find_slot(items, lengths, table, row, lengths[row], _itemset_hash(items, row, lengths[row]))] = row
    row = 0
    while row < n_rows:  # which rises as subsets are appended, so that they are linked in their turn
        whole_hash = _itemset_hash(items, row, lengths[row])
        if lengths[row] > 1:
            for j in range(lengths[row]):
                slot = _find_slot(items, lengths, table, row, j, whole_hash - _item_hash(items[row, j]))
                if table[slot] < 0:
                    if n_rows == len(items):
                        return -1
                    for c in range(items.shape[1]):  # copy the row, stepping over column j
                        items[n_rows, c] = items[row, c + (c >= j)] if c < lengths[row] - 1 else NO_ITEM
                    table[slot], lengths[n_rows] = n_rows, lengths[row] - 1
                    n_rows += 1
                without[row, j] = table[slot]
        row += 1
    return n_rows


@step
def _find_slot(items: Ids, lengths: Ids, table: Ids, row: int, left_out: int, itemset_hash: np.uint64) -> int:
    """Return the slot of the hash `table` that has an itemset's row number, or else the empty slot where it belongs.

    The itemset is `items[row, :lengths[row]]` without the item at place `left_out`, which may be past the end to leave
    nothing out. Collisions are settled by linear probing.
    """
    slot = signed(itemset_hash * _HASH_MULTIPLIER >> np.uint64(32)) & (len(table) - 1)
    length = lengths[row] - (left_out < lengths[row])
    while table[unsigned(slot)] >= 0:
        other = table[unsigned(slot)]
        c = 0
        while c < length and items[other, c] == items[row, c + (c >= left_out)]:
            c += 1
        if c == length == lengths[other]:
            break
        slot = (slot + 1) & (len(table) - 1)
    return int(slot)


@step
def _itemset_hash(items: Ids, row: int, length: int) -> np.uint64:
    """Return the hash of `items[row, :length]`. It is a sum, so a subset's hash is found by taking one term away."""
    total = np.uint64(0)
    for c in range(length):
        total += _item_hash(items[row, c])
    return total


@step
def _item_hash(item: int) -> np.uint64:
    """Return the item's id, scrambled over all 64 bits."""
    mixed = np.uint64(item + 1) * _HASH_MULTIPLIER
    mixed = (mixed ^ mixed >> np.uint64(32)) * _HASH_MULTIPLIER
    return mixed ^ mixed >> np.uint64(29)


class RuleLimits(NamedTuple):
    """Which splits are kept as rules.

    The thresholds can be floats, because a quotient of counts that equals one rounds to the same float as it does.
    """

    n_baskets: float
    min_confidence: float
    min_lift: float
    longest_consequent: int
    keep_redundant: bool
    consequent: Ids  # the items that every consequent must have


def split_into_rules(lattice: Lattice, rows: Longs, limits: RuleLimits, budget: int) -> tuple[Ids, int]:
    """Return the rules that these rows of the lattice give, and how many more were left out as redundant.

    Each rule is the lattice rows of its whole itemset, its antecedent and its consequent. Raise `TooManyRules` if there
    are more than `budget` rules, or too many redundant ones to weigh.
    """
    rules_by_block: list[int] = []  # all the threads append to these two
    redundant_by_block: list[int] = []

    def split_part(part: tuple[int, int]) -> list[Ids]:
        remaining = rows[slice(*part)]
        block_size = _FIRST_BLOCK_RULES
        blocks = []
        while len(remaining):
            block = np.empty((block_size, 3), np.int32)
            n_done, n_rules, n_redundant = _split(lattice, remaining, limits, block, SPARE_ITEMSETS)
            blocks.append(block[:n_rules])
            rules_by_block.append(n_rules)
            redundant_by_block.append(n_redundant)
            if (
                sum(rules_by_block) > budget
                or sum(redundant_by_block) > _REDUNDANT_PER_RULE * (budget + SPARE_ITEMSETS)
                or (block_size > budget and not n_done)
            ):
                raise TooManyRules(f"there are too many rules to list or weigh within the limit of {budget:,}")
            remaining = remaining[n_done:]
            block_size *= 1 if n_done else 4  # a block must hold all the rules of one itemset
        return blocks

    parts = parallel_map(split_part, split_range(len(rows), min(4 * CORES, len(rows) // 2000)))
    rules = np.concatenate([np.zeros((0, 3), np.int32), *(block for blocks in parts for block in blocks)])
    return rules, sum(redundant_by_block)


@kernel
def _split(lattice: Lattice, rows: Longs, limits: RuleLimits, rules: Ids, most_redundant: int) -> tuple[int, int, int]:
    """Write the rules of each of these lattice `rows` in turn, with an itemset's consequents in text order.

    A row of `rules` gets the lattice rows of a rule's whole itemset, its antecedent and its consequent. Consequents are
    tried depth first, by moving one item at a time out of the antecedent.

    Return how many itemsets were finished before `rules` was full or more than `most_redundant` rules were redundant,
    how many rules those itemsets gave, and how many more were redundant.
    """
    counts, width = lattice.counts, lattice.items.shape[1]
    # Two stacks: the place in the itemset of each item moved, and the antecedent's row with that many items moved.
    moved, antecedents = np.empty((2, width + 1), np.int64)
    places, stack = np.empty(width, np.int64), np.empty((width + 1, 3), np.int64)  # scratch for the steps below
    n_rules = n_redundant = 0
    for n_done in range(len(rows)):
        whole = antecedents[0] = rows[n_done]
        end = n_rules  # the itemset's rules count only once all of them fit
        n_dropped = n_moved = place = 0
        while n_moved or place < lattice.lengths[whole]:
            if place == lattice.lengths[whole] or n_moved == min(limits.longest_consequent, lattice.lengths[whole] - 1):
                if not n_moved:
                    break
                n_moved, place = n_moved - 1, moved[n_moved - 1] + 1  # move the latest item back, and try the next
                continue
            antecedent = lattice.without[antecedents[n_moved], place - n_moved]
            if counts[whole] / counts[antecedent] >= limits.min_confidence:  # moving more items can only lower it
                moved[n_moved], antecedents[n_moved + 1] = place, antecedent
                n_moved += 1
                consequent = _consequent_row(lattice, whole, moved, n_moved, places)
                lift = counts[whole] * limits.n_baskets / (float(counts[antecedent]) * counts[consequent])
                if lift >= limits.min_lift and _has_all(lattice.items, consequent, n_moved, limits.consequent):
                    if not limits.keep_redundant and _is_redundant(lattice, whole, antecedent, places, stack):
                        n_dropped += 1
                    elif end == len(rules):
                        return n_done, n_rules, n_redundant
                    else:
                        rules[end, 0], rules[end, 1], rules[end, 2] = whole, antecedent, consequent
                        end += 1
            place += 1
        n_rules, n_redundant = end, n_redundant + n_dropped
        if n_redundant > most_redundant:
            return n_done + 1, n_rules, n_redundant
    return len(rows), n_rules, n_redundant


@step
def _consequent_row(lattice: Lattice, whole: int, moved: Longs, n_moved: int, places: Longs) -> int:
    """Return the lattice row of the items that are at the rising places `moved[:n_moved]` in the itemset `whole`.

    `places` gets the places of the other items, which are the antecedent.
    """
    row = whole
    n_left = lattice.lengths[whole] - n_moved
    for place in range(lattice.lengths[whole] - 1, -1, -1):
        if n_moved and moved[n_moved - 1] == place:
            n_moved -= 1
        else:
            row, n_left = lattice.without[row, place], n_left - 1
            places[n_left] = place
    return row


@step
def _has_all(items: Ids, row: int, length: int, required: Ids) -> bool:
    """Return whether the itemset `items[row, :length]` has all the required items."""
    n_found = 0
    for item in required:
        for column in range(length):
            n_found += items[row, column] == item
    return n_found == len(required)


@step
def _is_redundant(lattice: Lattice, whole: int, antecedent: int, places: Longs, stack: Longs) -> bool:
    """Return whether a rule from part of the antecedent to the same consequent is at least as confident.

    `whole` and `antecedent` are lattice rows, and `places` has the place of each antecedent item in the whole itemset.
    Items are removed last first, so that the places of the others stay the same. Each row of `stack` is one simpler
    rule: the rows of its itemset and of its antecedent, and how many of the antecedent's first items may still go.
    """
    counts, without = lattice.counts, lattice.without
    stack[0, 0], stack[0, 1], stack[0, 2] = whole, antecedent, lattice.lengths[antecedent]
    depth, is_first_visit = 0, True
    while depth >= 0:
        itemset, part, n_left = stack[depth, 0], stack[depth, 1], stack[depth, 2]
        if not n_left or lattice.lengths[part] == 1:
            depth, is_first_visit = depth - 1, False
            continue
        if is_first_visit:  # rules with one item fewer are the likeliest, so all are tried before going deeper
            for j in range(n_left):
                if counts[without[itemset, places[j]]] * counts[antecedent] >= counts[whole] * counts[without[part, j]]:
                    return True
        stack[depth, 2] = j = n_left - 1
        depth, is_first_visit = depth + 1, True
        stack[depth, 0], stack[depth, 1], stack[depth, 2] = without[itemset, places[j]], without[part, j], j
    return False

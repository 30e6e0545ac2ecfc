"""The kernels that search for closed and maximal itemsets.

Each root is searched over its commoner partners. A branch is left as soon as all of it is known to
have a superset. What comes out is closed or maximal among the root and its partners; `dominance` settles the rest.
"""

from typing import NamedTuple

import numpy as np

from fifg_stream.mining.search.extensions import BITS, COUNT, ITEM, Room, extend, partners_of, set_aside
from fifg_stream.mining.search.index import Index
from fifg_stream.model.arrays import Bools, Ids, Longs, Words
from fifg_stream.runtime.jit import inner_kernel, kernel, signed, step


class Aim(NamedTuple):
    min_count: int
    shortest: int
    longest: int
    is_maximal: bool


class Found(NamedTuple):
    """Itemset x is `ranks[ends[x]:ends[x + 1]]`."""

    ends: Longs
    ranks: Ids
    counts: Ids


class Focus(NamedTuple):
    """The maximal itemsets of one root so far."""

    masks: Words  # for each, a bit for each partner
    holders: Ids  # a stack: for each itemset on the path, those that hold it


@kernel
def search_closed(
    index: Index, roots: Ids, aim: Aim, has_twin: Bools, room: Room, focus: Focus, found: Found, n: int
) -> tuple[int, int]:
    """Add to `found` from `n` on. Returns how many roots were searched before room ran out, and the new `n`.

    An item that is in just the same baskets as one of a later rank is in no closed itemset without it.
    """
    for searched in range(len(roots)):
        root = signed(roots[searched])
        if has_twin[root]:
            continue
        partners, words = partners_of(index, root, aim.min_count, aim.longest + 1, room)
        for p in range(partners):
            if room.extensions[p, COUNT] == index.counts[room.extensions[p, ITEM]]:
                has_twin[room.extensions[p, ITEM]] = True
        more = _descend(root, index.counts[root], partners, words, aim, room, focus, found, n) if partners >= 0 else -1
        if more < 0:
            return searched, n
        n = more
    return len(roots), n


@inner_kernel
def _descend(
    root: int, count: int, size: int, words: int, aim: Aim, room: Room, focus: Focus, found: Found, n: int
) -> int:
    """Partners are known by their number here. Gives the new `n`, or -1 if anything is too small."""
    extensions, bits = room.extensions, room.bits
    ranks, head = np.empty(size, np.int32), np.empty(size + 1, np.int32)
    for p in range(size):
        ranks[p], extensions[p, ITEM] = extensions[p, ITEM], p
    # For each itemset on the path: its next extension, where the stacks end while it is current, and `n` at its start.
    cursor, end, bits_end, head_end, focus_end, since = np.zeros((6, size + 2), np.int64)
    mask_words, base = (size + 63) // 64, n
    depth, length, top, bits_top = 1, 0, size, (size + 1) * words
    while True:
        first = end[depth - 1]
        last, length = set_aside(extensions, first, top, count, head, length, True)
        is_open = length < aim.longest and length + 1 + last - first >= aim.shortest
        held = focus_end[depth - 1]
        if is_open and aim.is_maximal and depth > 1:
            parents = (focus_end[depth - 2], held, since[depth - 1] - base, n - base)
            held = _narrow(focus, mask_words, head[head_end[depth - 1]], parents)
            if held < 0:
                return -1
            is_open = not _is_covered(focus, mask_words, focus_end[depth - 1], held, extensions, first, last)
        if is_open and length + 1 >= aim.shortest and (first == last or not aim.is_maximal):
            if not _add(root, head, length, ranks, count, found, n):
                return -1
            if aim.is_maximal and not _remember(head, length, focus.masks, mask_words, n - base):
                return -1
            n += 1
        cursor[depth], end[depth], bits_end[depth] = first if is_open else last, last, bits_top
        head_end[depth], focus_end[depth], since[depth] = length, held, n
        while True:  # on to the next itemset
            if not depth:
                return n
            e = cursor[depth]
            if e == end[depth]:
                depth -= 1
                continue
            cursor[depth] += 1
            if not _is_within_an_earlier(e, depth, cursor, end, extensions, bits, words):
                break
        count, length = extensions[e, COUNT], head_end[depth] + 1
        head[length - 1] = extensions[e, ITEM]
        top, bits_top = extend(e, end[depth], bits_end[depth], words, aim.min_count, extensions, bits)
        if top < 0:
            return -1
        depth += 1


@step
def _is_within_an_earlier(
    e: int, depth: int, cursor: Longs, end: Longs, extensions: Longs, bits: Words, words: int
) -> bool:
    """Whether an item that is no longer on offer is in all of the extension's baskets."""
    own = extensions[e, BITS]
    for level in range(1, depth + 1):
        for other in range(cursor[level] - 2, end[level - 1] - 1, -1):
            if extensions[other, COUNT] < extensions[e, COUNT]:  # they are rarest first
                break
            w = 0
            while w < words and not bits[own + w] & ~bits[extensions[other, BITS] + w]:
                w += 1
            if w == words:
                return True
    return False


@step
def _narrow(focus: Focus, mask_words: int, item: int, parents: tuple[int, int, int, int]) -> int:
    """Stack those that hold the item, of the parent's holders and those found under it. Returns the stack's end."""
    start, stop, first_new, last_new = parents
    top = stop
    if top + stop - start + last_new - first_new > len(focus.holders):
        return -1
    for j in range(start, stop + last_new - first_new):
        m = focus.holders[j] if j < stop else first_new + j - stop
        focus.holders[top] = m
        top += _has(focus.masks, m * mask_words, item)
    return top


@step
def _is_covered(focus: Focus, mask_words: int, start: int, stop: int, extensions: Longs, first: int, last: int) -> bool:
    """Whether one of those holders has all of the extensions too."""
    for j in range(start, stop):
        e = first
        while e < last and _has(focus.masks, focus.holders[j] * mask_words, extensions[e, ITEM]):
            e += 1
        if e == last:
            return True
    return False


@step
def _has(masks: Words, start: int, item: int) -> int:
    return int(signed(masks[start + (item >> 6)] >> np.uint64(item & 63)) & 1)


@step
def _remember(head: Ids, length: int, masks: Words, mask_words: int, m: int) -> bool:
    if (m + 1) * mask_words > len(masks):
        return False
    for w in range(mask_words):
        masks[m * mask_words + w] = 0
    for j in range(length):
        masks[m * mask_words + (head[j] >> 6)] |= np.uint64(1) << np.uint64(head[j] & 63)
    return True


@step
def _add(root: int, head: Ids, length: int, ranks: Ids, count: int, found: Found, n: int) -> bool:
    start = found.ends[n]
    if n == len(found.counts) or start + length >= len(found.ranks):
        return False
    found.ranks[start], found.ends[n + 1], found.counts[n] = root, start + length + 1, count
    for j in range(length):
        found.ranks[start + 1 + j] = ranks[head[j]]
    return True
